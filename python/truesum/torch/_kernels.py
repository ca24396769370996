"""The native module's calls on plain tensors, below autograd. On CUDA they are queued, and never wait."""

from collections.abc import Callable, Sequence
from ctypes import c_float
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from .. import _native
from .._tensors import empty, to_torch

Function = TypeVar("Function", bound=Callable[..., Any])

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_NAMES = {dtype: str(dtype).removeprefix("torch.") for dtype in FLOATS}

# By the name of an ATen operator, a function with its arguments. It serves the in-place and `out=` forms too,
# and returns NotImplemented where PyTorch's own kernel is safe.
REPLACEMENTS: dict[str, Callable[..., Any]] = {}


# It is no NotImplementedError, which PyTorch catches in places and takes as leave to skip a step.
class NotReproducibleError(RuntimeError):
    """An operator, type or device whose bits truesum cannot promise."""

    __module__ = "truesum.torch"


def replaces(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        REPLACEMENTS.update(dict.fromkeys(names, function))
        return function

    return register


def wide(dtype: torch.dtype) -> torch.dtype:
    """The type that PyTorch keeps a layer's statistics in."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def present(tensor: Tensor | None, default: float) -> Tensor | float:
    return default if tensor is None else tensor


def broadcast_dims(shape: Sequence[int], whole: Sequence[int]) -> list[int]:
    """The dimensions, from the end, along which a shape is repeated to make the whole."""
    return [dim for dim in range(-len(whole), 0) if dim < -len(shape) or shape[dim] != whole[dim]]


def rounded(number: Any, dtype: torch.dtype) -> Any:
    """A Python number as PyTorch takes it beside a tensor: in f32, unless the result is f64.

    That also hides the last bits of a learning rate that went through the platform's own pow or cosine.
    """
    return number if dtype is torch.float64 or isinstance(number, Tensor) else c_float(number).value


def _float_name(dtype: torch.dtype) -> str:
    if dtype not in _NAMES:
        raise NotReproducibleError(f"it has no form for {dtype}")
    return _NAMES[dtype]


def formula(name: str, like: Tensor, *inputs: Any, dtype: torch.dtype | None = None) -> Tensor:
    """A formula's one output, laid out like ``like``."""
    out = torch.empty_like(like, dtype=dtype)
    _float_name(out.dtype)
    _native.formula(name, inputs, (out,))
    return out


def in_format_of(y: Tensor, *inputs: Tensor) -> Tensor:
    """With its channels last if any input's are, and else contiguous, since a model may `view` it so."""
    formats = (suggest_memory_format(x) for x in inputs if not x.is_contiguous())
    chosen = next((each for each in formats if each != torch.contiguous_format), torch.contiguous_format)
    return y.contiguous(memory_format=chosen)


def _tensor(result: Any) -> Tensor:
    return to_torch(result) if type(result) is _native.DeviceArray else result


def reduce(
    op: str,
    x: Tensor,
    dims: Sequence[int] | None = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    ddof: float | None = None,
    second: Tensor | None = None,
) -> Tensor:
    """The result has x's type, or else ``dtype``."""
    name, caller = _float_name(dtype or x.dtype), (x, None, empty, False)
    return _tensor(
        _native.reduce(op, x, dims, keepdim, False, None, ddof, None, second, None, name, None, True, caller)
    )


def scan(op: str, x: Tensor, dim: int, dtype: torch.dtype | None = None, reverse: bool = False) -> Tensor:
    options, caller = (_float_name(dtype or x.dtype), False, None), (x, None, empty, False)
    result = _tensor(_native.scan(op, x, (dim, reverse, None), options, (True, caller)))
    return result if x.dim() else result.squeeze(0)


def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None, dtype: torch.dtype | None = None) -> Tensor:
    return _tensor(
        _native.matmul(a, b, bias, _float_name(dtype or a.dtype), None, True, (a, None, empty, False))
    )


def group_sums(rows: Tensor, keys: Tensor, size: int, dtype: torch.dtype) -> Tensor:
    options, caller = ("sum", _float_name(dtype), False, None, None), (rows, None, empty, False)
    return _tensor(_native.group(options, (rows, None), keys, False, size, None, (True, caller)))
