"""PyTorch's functions, with its signatures and result types, on the registered operators."""

import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from . import _operators
from ._kernels import FLOATS, wide
from ._norms import flattened
from ._sums import Dims, as_type


def check(name: str, *tensors: Tensor | None) -> None:
    for x in tensors:
        if x is not None and x.dtype not in FLOATS:
            raise TypeError(f"truesum.torch.{name} takes f16, bf16, f32 or f64, not {x.dtype}; cast it first")
        if x is not None and (x.device.type not in ("cpu", "cuda", "meta") or x.layout != torch.strided):
            raise TypeError(
                f"truesum.torch.{name} takes dense tensors on the CPU or CUDA, not {x.layout} on {x.device}"
            )


def _from_end(x: Tensor, dim: int) -> int:
    rank = max(x.dim(), 1)
    if not -rank <= dim < rank:
        raise IndexError(f"dimension {dim} is out of range for a tensor with {x.dim()} dimensions")
    return operator.index(dim) % rank - rank


def _reduce(
    name: str, x: Tensor, dim: Dims, keepdim: bool, dtype: torch.dtype | None = None, parameter: float = 0
) -> Tensor:
    x = as_type(x, dtype)
    check(name, x)
    listed = () if dim is None else dim if isinstance(dim, Sequence) else [dim]
    dims = [_from_end(x, each) for each in listed or range(max(x.dim(), 1))]
    if len(set(dims)) < len(dims):
        raise RuntimeError(f"a dimension appears more than once in {dim}")
    if x.dim() == 0:
        x, keepdim = x.unsqueeze(0), False
    if name in ("sum", "mean"):
        result = _operators.total(x, dims, dtype or x.dtype, name == "mean")
    else:
        result = _operators.reduce(x, dims, dtype or x.dtype, name.removeprefix("a"), parameter)
    return result if keepdim else result.squeeze(dims)


def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    """`torch.sum`, exact and rounded once."""
    return _reduce("sum", input, dim, keepdim, dtype)


def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    """`torch.mean`, exact and rounded once."""
    return _reduce("mean", input, dim, keepdim, dtype)


def prod(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    """`torch.prod`, exact and rounded once."""
    return _reduce("prod", input, dim, keepdim, dtype)


def cumsum(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.cumsum`, with each entry exact and rounded once."""
    x = as_type(input, dtype)
    check("cumsum", x)
    return _operators.cumsum(torch.atleast_1d(x), _from_end(x, dim), dtype or x.dtype, False).view(x.shape)


def cumprod(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.cumprod`, with each entry exact and rounded once."""
    x = as_type(input, dtype)
    check("cumprod", x)
    return _operators.cumprod(torch.atleast_1d(x), _from_end(x, dim), dtype or x.dtype).view(x.shape)


def _spread(
    name: str, x: Tensor, dim: Dims, unbiased: bool, keepdim: bool, correction: float | None
) -> Tensor:
    if isinstance(dim, bool):
        return _spread(name, x, None, dim, keepdim, correction)
    return _reduce(name, x, dim, keepdim, None, int(unbiased) if correction is None else correction)


def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: int | None = None,
) -> Tensor:
    """`torch.var`, exact and rounded once. The correction is a whole number."""
    return _spread("var", input, dim, unbiased, keepdim, correction)


def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: int | None = None,
) -> Tensor:
    """`torch.std`, exact and rounded once. The correction is a whole number."""
    return _spread("std", input, dim, unbiased, keepdim, correction)


def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """`torch.amax`, where -0 is below +0."""
    return _reduce("amax", input, dim, keepdim)


def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """`torch.amin`, where -0 is below +0."""
    return _reduce("amin", input, dim, keepdim)


def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """`torch.logsumexp`, with the same bits in any order of the elements."""
    return _reduce("logsumexp", input, dim, keepdim)


def vector_norm(
    x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    """`torch.linalg.vector_norm`. The orders 0, 1, 2 and infinity are exact and rounded once."""
    return _reduce("vector_norm", x, dim, keepdim, dtype, ord)


def _product(name: str, a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    check(name, a, b, bias)
    if a.dim() == 0 or b.dim() == 0 or any(x is not None and x.dtype != a.dtype for x in (b, bias)):
        raise RuntimeError(f"the factors of {name} need a dimension each, and all its tensors the same dtype")
    bias = bias.unsqueeze(-1) if bias is not None and b.dim() == 1 else bias
    result = _operators.matmul(
        a.unsqueeze(0) if a.dim() == 1 else a, b.unsqueeze(1) if b.dim() == 1 else b, bias
    )
    added = [dim for dim, factor in ((-2, a), (-1, b)) if factor.dim() == 1]
    return result.squeeze(added) if added else result


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """`torch.matmul`. Each entry is exact and rounded once, and so is each entry of its gradients."""
    return _product("matmul", input, other, None)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`. The bias is added before the one rounding."""
    return _product("linear", input, weight.t(), bias)


def _softmax(name: str, x: Tensor, dim: int, dtype: torch.dtype | None) -> Tensor:
    x = x if dtype is None else x.to(dtype)
    check(name, x)
    rows = _operators.softmax(x if x.dim() else x.unsqueeze(0), _from_end(x, dim), name)
    return rows if x.dim() else rows.squeeze(0)


def softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.softmax`. A row depends on neither its order nor any masked elements in it."""
    return _softmax("softmax", input, dim, dtype)


def log_softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.log_softmax`. A row depends on neither its order nor any masked elements in it."""
    return _softmax("log_softmax", input, dim, dtype)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`torch.nn.functional.layer_norm`, worked out in f64."""
    check("layer_norm", input, weight, bias)
    y = _operators.layer_norm(*flattened(normalized_shape, input, weight, bias), eps)[0]
    return y if len(normalized_shape) == 1 else y.view(input.shape)


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """`torch.nn.functional.rms_norm`, worked out in f64."""
    check("rms_norm", input, weight)
    eps = torch.finfo(wide(input.dtype)).eps if eps is None else eps
    y = _operators.rms_norm(*flattened(normalized_shape, input, weight), eps)[0]
    return y if len(normalized_shape) == 1 else y.view(input.shape)


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """`torch.index_add`. Each element and all that is added to it are summed exactly, and rounded once."""
    check("index_add", input, source)
    return _operators.index_add(input, _from_end(input, dim), index, source, alpha)
