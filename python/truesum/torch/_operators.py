"""The registered operators. A gradient is made of them too, so it has the same bits on every device.

They count dimensions from the end, and keep those that they reduce.
"""

import math
from typing import Any

import torch
from torch import Tensor

from .. import _gradients
from . import _attention, _indexing, _kernels, _norms, _sums
from ._registration import Call, batch_first, define

Needs = tuple[bool, ...]


def _like(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def _reduced(x: Tensor, dims: list[int], dtype: torch.dtype, *_: Any) -> Tensor:
    return x.new_empty(
        [1 if dim - x.dim() in dims else size for dim, size in enumerate(x.shape)], dtype=dtype
    )


def _total_backward(
    gradient: Tensor, _: Needs, shape: torch.Size, dims: list[int], dtype: torch.dtype, is_mean: bool
) -> list[Tensor]:
    count = math.prod([shape[dim] for dim in dims])
    return [(_divide(gradient, count, dtype) if is_mean else gradient.to(dtype)).expand(shape)]


total = define(
    "total(Tensor x, int[] dims, ScalarType dtype, bool is_mean) -> Tensor",
    lambda x, dims, dtype, is_mean: _kernels.reduce("mean" if is_mean else "sum", x, dims, True, dtype),
    _reduced,
    batch_first,
    keep=lambda _, x, dims, dtype, is_mean: (x.shape, dims, x.dtype, is_mean),
    backward=_total_backward,
)
_divide: Call = define(
    "divide(Tensor x, SymInt count, ScalarType dtype) -> Tensor",
    lambda x, count, dtype: _kernels.formula("quotient", x, x, count, dtype=dtype),
    lambda x, count, dtype: torch.empty_like(x, dtype=dtype),
    batch_first,
    keep=lambda _, x, count, dtype: (count, x.dtype),
    backward=lambda gradient, _, count, dtype: [_divide(gradient, count, dtype)],
)


def _summed_to(x: Tensor, shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """The gradient of a tensor that was broadcast to x's shape."""
    dims = _kernels.broadcast_dims(shape, x.shape)
    return (total(x, dims, dtype, False) if dims else x.to(dtype)).reshape(shape)


def _run_reduce(x: Tensor, dims: list[int], dtype: torch.dtype, op: str, parameter: float) -> Tensor:
    if op == "vector_norm":
        return _sums.vector_norm(x, parameter, dims, True, dtype)
    return _kernels.reduce(op, x, dims, True, dtype, parameter if op in ("var", "std") else None)


# The parameter is a spread's correction, or a norm's order.
reduce = define(
    "reduce(Tensor x, int[] dims, ScalarType dtype, str op, float parameter) -> Tensor",
    _run_reduce,
    _reduced,
    batch_first,
    keep=lambda result, x, dims, dtype, op, parameter: (x, result, op, dims, parameter),
    backward=lambda gradient, _, *kept: [_reduce_backward(gradient, *kept)],
)
_reduce_backward: Call = define(
    "reduce_backward(Tensor gradient, Tensor x, Tensor result, str op, int[] dims, float parameter)"
    " -> Tensor",
    _sums.reduction_backward,
    lambda gradient, x, *_: torch.empty_like(x),
)


def _scanned(x: Tensor, dim: int, dtype: torch.dtype, *_: Any) -> Tensor:
    return x.new_empty(x.shape, dtype=dtype)


cumsum: Call = define(
    "cumsum(Tensor x, int dim, ScalarType dtype, bool reverse) -> Tensor",
    lambda *arguments: _kernels.scan("sum", *arguments),
    _scanned,
    batch_first,
    keep=lambda _, x, dim, dtype, reverse: (dim, x.dtype, not reverse),
    backward=lambda gradient, _, *kept: [cumsum(gradient, *kept)],
)
cumprod = define(
    "cumprod(Tensor x, int dim, ScalarType dtype) -> Tensor",
    lambda *arguments: _kernels.scan("prod", *arguments),
    _scanned,
    batch_first,
    keep=lambda _, x, dim, dtype: (x, dim),
    backward=lambda gradient, _, *kept: [_cumprod_backward(gradient, *kept)],
)
_cumprod_backward: Call = define(
    "cumprod_backward(Tensor gradient, Tensor x, int dim) -> Tensor",
    _sums.cumprod_backward,
    lambda gradient, x, dim: _like(x),
)


def _fake_matmul(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    torch._check(a.shape[-1] == b.shape[-2], lambda: f"shapes {a.shape} and {b.shape} cannot be multiplied")
    return a.new_empty(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


def _matmul_backward(gradient: Tensor, needs: Needs, a: Tensor, b: Tensor, bias: Any) -> list[Tensor | None]:
    def product(first: Tensor, second: Tensor, like: Tensor) -> Tensor:
        return _gradients.summed_product(torch, lambda x, y: matmul(x, y, None), first, second, like.shape)

    return [
        product(gradient, b.mT, a) if needs[0] else None,
        product(a.mT, gradient, b) if needs[1] else None,
        _summed_to(gradient, bias, a.dtype) if needs[2] else None,
    ]


# Both factors are matrices, or stacks of them.
matmul = define(
    "matmul(Tensor a, Tensor b, Tensor? bias) -> Tensor",
    _kernels.matmul,
    _fake_matmul,
    batch_first,
    keep=lambda _, a, b, bias: (a, b, None if bias is None else bias.shape),
    backward=_matmul_backward,
)

# The name says whether it is the log.
softmax = define(
    "softmax(Tensor x, int dim, str name) -> Tensor",
    lambda x, dim, name: _norms.along(name, dim, x),
    _like,
    batch_first,
    keep=lambda y, x, dim, name: (y, dim, name),
    backward=lambda gradient, _, *kept: [_softmax_backward(gradient, *kept)],
)
_softmax_backward: Call = define(
    "softmax_backward(Tensor gradient, Tensor y, int dim, str name) -> Tensor",
    lambda gradient, y, dim, name: _norms.along(f"{name}_backward", dim, gradient, y),
    _like,
    batch_first,
)


def _run_norm_backward(
    gradient: Tensor, x: Tensor, weight: Tensor | None, mean: Tensor | None, scale: Tensor
) -> tuple[Tensor, Tensor]:
    of_x, of_weight = _norms.norm_backward(gradient, x, weight, mean, scale)
    return of_x, x.new_empty(0) if of_weight is None else of_weight


def _norm_gradients(gradient: Tensor, needs: Needs, bias: Any, *kept: Any) -> list[Tensor | None]:
    of_x, of_weight = _norm_backward(gradient, *kept)
    return [of_x, of_weight if needs[1] else None, _summed_to(gradient, *bias) if needs[2] else None]


def _outline(x: Tensor | None) -> Any:
    return None if x is None else (x.shape, x.dtype)


# Both norms are over the last dimension.
layer_norm = define(
    "layer_norm(Tensor x, Tensor? weight, Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)",
    _norms.layer_norm,
    lambda x, *_: (_like(x), _norms.empty_statistic(x), _norms.empty_statistic(x)),
    batch_first,
    keep=lambda results, x, weight, bias, eps: (_outline(bias), x, weight, *results[1:]),
    backward=_norm_gradients,
)
rms_norm = define(
    "rms_norm(Tensor x, Tensor? weight, float eps) -> (Tensor, Tensor)",
    _norms.rms_norm,
    lambda x, *_: (_like(x), _norms.empty_statistic(x)),
    batch_first,
    keep=lambda results, x, weight, eps: (None, x, weight, None, results[1]),
    backward=_norm_gradients,
)
_norm_backward = define(
    "norm_backward(Tensor gradient, Tensor x, Tensor? weight, Tensor? mean, Tensor scale)"
    " -> (Tensor, Tensor)",
    _run_norm_backward,
    lambda gradient, x, weight, *_: (_like(x), x.new_empty(0) if weight is None else _like(weight)),
)


def _index_add_backward(
    gradient: Tensor, needs: Needs, dim: int, index: Tensor, alpha: float, shape: Any
) -> Any:
    of_source = gradient.index_select(dim, index).reshape(shape) if needs[3] else None
    # Every device multiplies by a number in the same way.
    return [gradient, None, None, of_source if alpha == 1 or of_source is None else of_source * alpha]


index_add = define(
    "index_add(Tensor x, int dim, Tensor index, Tensor source, float alpha) -> Tensor",
    _indexing.index_add,
    _like,
    keep=lambda _, x, dim, index, source, alpha: (dim, index, alpha, source.shape),
    backward=_index_add_backward,
)

_TENSORS = "Tensor query, Tensor key, Tensor value, Tensor? mask"
_OPTIONS = "bool is_causal, float scale, float dropout_p, int random_key"


def _fake_attention_backward(
    gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Any, wants_mask: bool, *_: Any
) -> tuple[Tensor, ...]:
    of_scores = query.new_empty(*query.shape[:-1], key.shape[-2], dtype=_kernels.wide(query.dtype))
    return _like(query), _like(key), _like(value), of_scores if wants_mask else query.new_empty(0)


def _attention_gradients(gradient: Tensor, needs: Needs, *arguments: Any) -> list[Tensor | None]:
    *found, of_scores = _attention_backward(gradient, *arguments[:4], needs[3], *arguments[4:])
    return [*found, _summed_to(of_scores, *_outline(arguments[3])) if needs[3] else None]


attention = define(
    f"attention({_TENSORS}, {_OPTIONS}) -> Tensor",
    _attention.attention,
    lambda query, key, value, *_: query.new_empty(*query.shape[:-1], value.shape[-1]),
    keep=lambda _, *arguments: arguments,
    backward=_attention_gradients,
)
_attention_backward = define(
    f"attention_backward(Tensor gradient, {_TENSORS}, bool wants_mask, {_OPTIONS})"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    _attention.attention_backward,
    _fake_attention_backward,
)
