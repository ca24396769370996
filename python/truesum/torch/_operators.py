"""The registered operators. A gradient is made of them too, so it has the same bits on every device.

They count dimensions from the end, and keep those that they reduce.
"""

import math
from typing import Any

import torch
from torch import Tensor

from .. import _gradients
from . import _attention, _indexing, _kernels, _norms, _sums
from ._registration import batch_first, define, differentiate

Needs = tuple[bool, ...]


def _like(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def _reduced(x: Tensor, dims: list[int], dtype: torch.dtype, *_: Any) -> Tensor:
    return x.new_empty(
        [1 if dim - x.dim() in dims else size for dim, size in enumerate(x.shape)], dtype=dtype
    )


def _run_total(x: Tensor, dims: list[int], dtype: torch.dtype, is_mean: bool) -> Tensor:
    return _kernels.reduce("mean" if is_mean else "sum", x, dims, True, dtype)


def _total_backward(
    gradient: Tensor, _: Needs, shape: torch.Size, dims: list[int], dtype: torch.dtype, is_mean: bool
) -> list[Tensor]:
    count = math.prod([shape[dim] for dim in dims])
    return [(_divide(gradient, count, dtype) if is_mean else gradient.to(dtype)).expand(shape)]


total = define(
    "total(Tensor x, int[] dims, ScalarType dtype, bool is_mean) -> Tensor", _run_total, _reduced, batch_first
)
differentiate(total, lambda _, x, dims, dtype, is_mean: (x.shape, dims, x.dtype, is_mean), _total_backward)

_divide = define(
    "divide(Tensor x, SymInt count, ScalarType dtype) -> Tensor",
    lambda x, count, dtype: _kernels.formula("quotient", x, x, count, dtype=dtype),
    lambda x, count, dtype: torch.empty_like(x, dtype=dtype),
    batch_first,
)
differentiate(
    _divide,
    lambda _, x, count, dtype: (count, x.dtype),
    lambda gradient, _, count, dtype: [_divide(gradient, count, dtype)],
)


def summed_to(x: Tensor, shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """The gradient of a tensor that was broadcast to x's shape."""
    dims = [dim for dim in range(-x.dim(), 0) if dim < -len(shape) or shape[dim] != x.shape[dim]]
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
)
_reduce_backward = define(
    "reduce_backward(Tensor gradient, Tensor x, Tensor result, str op, int[] dims, float parameter) -> Tensor",
    _sums.reduction_backward,
    lambda gradient, x, *_: torch.empty_like(x),
)
differentiate(
    reduce,
    lambda result, x, dims, dtype, op, parameter: (x, result, op, dims, parameter),
    lambda gradient, _, *kept: [_reduce_backward(gradient, *kept)],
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
        summed_to(gradient, bias, a.dtype) if needs[2] else None,
    ]


# Both factors are matrices, or stacks of them.
matmul = define(
    "matmul(Tensor a, Tensor b, Tensor? bias) -> Tensor", _kernels.matmul, _fake_matmul, batch_first
)
differentiate(matmul, lambda _, a, b, bias: (a, b, None if bias is None else bias.shape), _matmul_backward)

softmax = define(
    "softmax(Tensor x, int dim, str name) -> Tensor",
    lambda x, dim, name: _norms.along(name, dim, x),
    _like,
    batch_first,
)
_softmax_backward = define(
    "softmax_backward(Tensor gradient, Tensor y, int dim, str name) -> Tensor",
    lambda gradient, y, dim, name: _norms.along(f"{name}_backward", dim, gradient, y),
    _like,
    batch_first,
)
differentiate(
    softmax,
    lambda y, x, dim, name: (y, dim, name),
    lambda gradient, _, *kept: [_softmax_backward(gradient, *kept)],
)


def _run_norm_backward(
    gradient: Tensor, x: Tensor, weight: Tensor | None, statistics: list[Tensor], name: str
) -> tuple[Tensor, Tensor]:
    of_x, of_weight = _norms.norm_backward(name, gradient, x, weight, statistics)
    return of_x, x.new_empty(0) if of_weight is None else of_weight


_norm_backward = define(
    "norm_backward(Tensor gradient, Tensor x, Tensor? weight, Tensor[] statistics, str name) -> (Tensor, Tensor)",
    _run_norm_backward,
    lambda gradient, x, weight, *_: (_like(x), x.new_empty(0) if weight is None else _like(weight)),
)


def _norm_gradients(
    gradient: Tensor,
    needs: Needs,
    name: str,
    bias: Any,
    x: Tensor,
    weight: Tensor | None,
    *statistics: Tensor,
) -> list[Tensor | None]:
    of_x, of_weight = _norm_backward(gradient, x, weight, statistics, name)
    return [of_x, of_weight if needs[1] else None, summed_to(gradient, *bias) if needs[2] else None]


# Both norms are over the last dimension.
layer_norm = define(
    "layer_norm(Tensor x, Tensor? weight, Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)",
    _norms.layer_norm,
    lambda x, *_: (_like(x), _norms.empty_statistic(x), _norms.empty_statistic(x)),
    batch_first,
)
differentiate(
    layer_norm,
    lambda results, x, weight, bias, eps: (
        "layer_norm",
        None if bias is None else (bias.shape, bias.dtype),
        x,
        weight,
        *results[1:],
    ),
    _norm_gradients,
)
rms_norm = define(
    "rms_norm(Tensor x, Tensor? weight, float eps) -> (Tensor, Tensor)",
    _norms.rms_norm,
    lambda x, *_: (_like(x), _norms.empty_statistic(x)),
    batch_first,
)
differentiate(
    rms_norm, lambda results, x, weight, eps: ("rms_norm", None, x, weight, results[1]), _norm_gradients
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
)
differentiate(
    index_add, lambda _, x, dim, index, source, alpha: (dim, index, alpha, source.shape), _index_add_backward
)

_OPTIONS = "bool is_causal, float scale, float dropout_p, int random_key"


def _fake_attention_backward(
    gradient: Tensor, tensors: list[Tensor], mask: Any, wants_mask: bool, *_: Any
) -> Any:
    query, key, _ = tensors
    of_mask = query.new_empty(*query.shape[:-1], key.shape[-2], dtype=_kernels.wide(query.dtype))
    return [*map(_like, tensors), *[of_mask][:wants_mask]]


def _attention_gradients(
    gradient: Tensor, needs: Needs, query: Tensor, key: Tensor, value: Tensor, mask: Any, *options: Any
) -> list[Tensor]:
    found = _attention_backward(gradient, [query, key, value], mask, needs[3], *options)
    return [*found[:3], *(summed_to(of_mask, mask.shape, mask.dtype) for of_mask in found[3:])]


attention = define(
    f"attention(Tensor query, Tensor key, Tensor value, Tensor? mask, {_OPTIONS}) -> Tensor",
    lambda *arguments: _attention.attention(*arguments[:4], _attention.Options(*arguments[4:])),
    lambda query, key, value, *_: query.new_empty(*query.shape[:-1], value.shape[-1]),
)
_attention_backward = define(
    f"attention_backward(Tensor gradient, Tensor[] tensors, Tensor? mask, bool wants_mask, {_OPTIONS}) -> Tensor[]",
    lambda *arguments: _attention.attention_backward(*arguments[:4], _attention.Options(*arguments[4:])),
    _fake_attention_backward,
)
differentiate(attention, lambda _, *arguments: arguments, _attention_gradients)
