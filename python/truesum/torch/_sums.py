"""Reductions, scans and matrix products, rounded once."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _gradients
from ._kernels import REPLACEMENTS, NotReproducibleError, formula, matmul, reduce, replaces, scan, wide

Dims = Sequence[int] | int | None


def listed(x: Tensor, dims: Dims) -> list[int] | None:
    """PyTorch takes an empty list for all dimensions, and lets a scalar pass for one element."""
    if isinstance(dims, int):
        dims = [dims]
    if x.dim() == 0 and dims and not set(dims) <= {0, -1}:
        raise IndexError(f"dimension {dims} is out of range for a scalar")
    return list(dims) if dims and x.dim() else None


def as_type(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    """PyTorch casts the input to the result's type first. That changes nothing if the type is wider."""
    is_kept = dtype is None or (x.is_floating_point() and torch.promote_types(x.dtype, dtype) == dtype)
    return x if is_kept else x.to(dtype)


def _reduction(
    op: str, x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    if op == "logsumexp" and not x.is_floating_point():
        dtype = torch.get_default_dtype()
    return reduce(op, as_type(x, dtype), listed(x, dim), keepdim, dtype)


def _cumulative(op: str, x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    return scan(op, as_type(x, dtype), dim, dtype)


def _extremum(op: str, x: Tensor, *dim: Any) -> Any:
    # Along a dimension, every device picks the first of equal elements.
    return NotImplemented if dim else reduce(op, x)


def spread(
    op: str, x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    if correction is not None and (correction < 0 or correction % 1):
        raise NotReproducibleError(f"it takes only a whole correction that is not negative, not {correction}")
    return reduce(op, x, listed(x, dim), keepdim, ddof=1 if correction is None else correction)


def _spread_and_mean(
    op: str, x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    return spread(op, x, dim, correction, keepdim), _reduction("mean", x, dim, keepdim)


REPLACEMENTS.update(
    {op: partial(_reduction, op) for op in ("sum", "mean", "prod", "logsumexp")}
    | {f"cum{op}": partial(_cumulative, op) for op in ("sum", "prod")}
    | {f"a{op}": partial(_reduction, op) for op in ("max", "min")}
    | {op: partial(_extremum, op) for op in ("max", "min")}
    | {op: partial(spread, op) for op in ("var", "std")}
    | {f"{op}_mean": partial(_spread_and_mean, op) for op in ("var", "std")}
)


@replaces("linalg_vector_norm")
def vector_norm(
    x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    over = partial(reduce, dims=listed(x, dim), keepdim=keepdim, dtype=dtype or x.dtype)
    if ord in (1, 2):
        return over(f"norm{int(ord)}", x)
    if ord == 0:
        return over("sum", x != 0)
    if math.isinf(ord):
        return over("max" if ord > 0 else "min", x.abs())
    total = over("sum", formula("power", x, x.abs(), ord, dtype=torch.float64), dtype=torch.float64)
    return formula("power", total, total, 1 / ord, dtype=dtype or x.dtype)


@replaces("norm")
def _norm(x: Tensor, p: float | None = None, *arguments: Any, **options: Any) -> Tensor:
    return vector_norm(x, 2 if p is None else p, *arguments, **options)


@replaces("_foreach_norm")
def _norms(tensors: list[Tensor], ord: float = 2, dtype: torch.dtype | None = None) -> list[Tensor]:
    return [vector_norm(x, ord, dtype=dtype) for x in tensors]


def reduction_backward(
    gradient: Tensor, x: Tensor, result: Tensor, op: str, dims: list[int], parameter: float
) -> Tensor:
    """The parameter is a spread's correction, or a norm's order."""

    def over(op: str, terms: Tensor) -> Tensor:
        return reduce(op, terms, dims, True, torch.float64)

    def like_x(name: str, *inputs: Any, is_wide: bool = False) -> Tensor:
        return formula(name, x, *inputs, dtype=torch.float64 if is_wide else None)

    if op == "prod":
        is_zero = x == 0
        return like_x("prod_backward", gradient, x, over(op, x.masked_fill(is_zero, 1)), over("sum", is_zero))
    if op == "vector_norm" and math.isinf(parameter):
        shares = reduction_backward(gradient, x.abs(), result, "max", dims, 0)
        return like_x("product", shares, x.sign())
    if op == "vector_norm":
        return like_x("norm_backward", gradient, x, result, parameter) if parameter else torch.zeros_like(x)
    count = math.prod(x.shape[dim] for dim in dims)
    return _gradients.of_reduction(op, (gradient, x, result), count, parameter, over, like_x)


def cumprod_backward(gradient: Tensor, x: Tensor, dim: int) -> Tensor:
    """An element's gradient sums the products that it is in, less itself.

    Past the first zero those are all zero. At that zero they are the products with a one in its place.
    """

    def later_sums(factors: Tensor) -> Tensor:
        products = scan("prod", factors, dim, torch.float64)
        return scan("sum", formula("product", products, products, gradient), dim, reverse=True)

    is_zero = x == 0
    is_first_zero = is_zero & (is_zero.cumsum(dim) == 1)
    sums = later_sums(x.masked_fill(is_first_zero, 1)).where(is_first_zero, later_sums(x))
    return formula("quotient", sums, sums, x.masked_fill(is_zero, 1), dtype=x.dtype)


def _check_factors(ranks: tuple[int, int], a: Tensor, b: Tensor) -> None:
    if (a.dim(), b.dim()) != ranks or a.shape[:-2] != b.shape[:-2]:
        raise RuntimeError(
            f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied by this operator"
        )
    if a.dtype != b.dtype:
        raise RuntimeError(f"the factors must have the same dtype, but they have {a.dtype} and {b.dtype}")


def _product(ranks: tuple[int, int]) -> Callable[..., Tensor]:
    def multiply(a: Tensor, b: Tensor, out_dtype: torch.dtype | None = None) -> Tensor:
        _check_factors(ranks, a, b)
        return matmul(a, b, None, out_dtype)

    return multiply


def _biased_product(ranks: tuple[int, int]) -> Callable[..., Tensor]:
    def multiply(
        bias: Tensor, a: Tensor, b: Tensor, out_dtype: Any = None, beta: float = 1, alpha: float = 1
    ) -> Tensor:
        _check_factors(ranks, a, b)
        if alpha == 1 and beta in (0, 1):
            return matmul(a, b, bias if beta else None, out_dtype)
        products, dtype = matmul(a, b, None, wide(a.dtype)), out_dtype or a.dtype
        # As in BLAS, a factor of zero leaves its term out, NaNs and all.
        terms = products if alpha else 0, alpha, bias if beta else 0, beta
        return formula("weighted_sum", products, *terms, dtype=dtype)

    return multiply


REPLACEMENTS.update(
    mm=_product((2, 2)),
    bmm=_product((3, 3)),
    mv=_product((2, 1)),
    dot=_product((1, 1)),
    vdot=_product((1, 1)),
    addmm=_biased_product((2, 2)),
    baddbmm=_biased_product((3, 3)),
    addmv=_biased_product((2, 1)),
)
