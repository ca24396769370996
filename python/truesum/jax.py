"""Reductions and matrix products for JAX, rounded once, under ``jit``, ``grad`` and ``vmap``.

They have the signatures and result types of `jax.numpy`. On CUDA they are queued on XLA's own stream.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import _gradients, _xla

__all__ = ["logsumexp", "matmul", "max", "mean", "min", "std", "sum", "var"]

Array = Any
Axis = int | Sequence[int] | None


def _wide() -> Any:
    """It is f32 outside JAX's 64-bit mode."""
    return jax.dtypes.canonicalize_dtype(np.float64)


# Its axes count from the end, so that they stay where they are under vmap, and they are kept.
@partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4, 5))
def _reduce(x: Array, mask: Array, op: str, axes: tuple[int, ...], ddof: int | None, dtype: Any) -> Array:
    return _xla.reduce(op, x, mask, axes, ddof, dtype)


def _reduce_forward(x: Array, mask: Array, *options: Any) -> tuple[Array, Any]:
    result = _reduce(x, mask, *options)
    return result, (x, mask, result)


def _reduce_backward(
    op: str, axes: tuple[int, ...], ddof: int | None, _: Any, kept: Any, gradient: Array
) -> Any:
    x, mask, result = kept
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return None, None
    count = math.prod(x.shape[axis] for axis in axes) if mask is None else jnp.sum(mask, axes, keepdims=True)

    def over(op: str, terms: Array) -> Array:
        # The mask may leave a row nothing to take the greatest of.
        if op == "max" and mask is not None:
            return _xla.reduce(op, jnp.where(mask, terms, -math.inf), None, axes, None, _wide())
        return _xla.reduce(op, terms, mask, axes, None, _wide())

    def like_x(name: str, *inputs: Any, is_wide: bool = False) -> Array:
        return _xla.formula(name, inputs, x.shape, _wide() if is_wide else x.dtype)

    of_x = _gradients.of_reduction(op, (gradient, x, result), count, ddof or 0, over, like_x)
    return of_x if mask is None else jnp.where(mask, of_x, 0), None


_reduce.defvjp(_reduce_forward, _reduce_backward)


def _real(name: str, a: Any) -> Array:
    if isinstance(a, list | tuple):
        raise TypeError(f"truesum.jax.{name} takes an array or a number, not a {type(a).__name__}")
    a = jnp.asarray(a)
    if a.dtype.name not in _xla.TYPES:
        raise TypeError(
            f"truesum.jax.{name} does not take {a.dtype}; cast it to a real type of 16 bits or more"
        )
    return a


def _reduction(
    op: str, a: Any, axis: Axis, keepdims: bool, where: Any, ddof: int | None, **options: Any
) -> Array:
    """The options are those that decide the type of JAX's own result."""
    a, peer = _real(op, a), jax.nn.logsumexp if op == "logsumexp" else getattr(jnp, op)
    if options.pop("out", None) is not None:
        raise NotImplementedError(f"JAX's arrays cannot be changed, so truesum.jax.{op} takes no out")
    dtype = jax.eval_shape(partial(peer, **options), jax.ShapeDtypeStruct((1,), a.dtype)).dtype
    axes = np.lib.array_utils.normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    mask = None if where is None else jnp.broadcast_to(where, a.shape)
    if mask is not None and mask.dtype != bool:
        raise TypeError(f"where must be bool, not {mask.dtype}")
    if not jnp.issubdtype(dtype, jnp.floating):
        # Integers wrap, which no order changes.
        return peer(a, axis, keepdims=keepdims, where=where, **options)
    result = _reduce(a, mask, op, tuple(axis - a.ndim for axis in axes), ddof, dtype)
    return result if keepdims else result.squeeze(axes)


def _terms(x: Array, dtype: Any) -> Array:
    """Floats along the last axis with the same sum. A long integer is two, since one would be rounded."""
    if jnp.issubdtype(x.dtype, jnp.floating) and x.dtype != dtype:
        # XLA's own cast would flush subnormals to zero.
        return _reduction("sum", x[..., None], -1, False, None, None, dtype=dtype)
    if x.dtype == dtype or x.dtype.itemsize < 4:
        return x.astype(dtype)
    low = x % (1 << 4 * x.dtype.itemsize)
    return jnp.concatenate([x - low, low], -1).astype(dtype)


def _initial(given: Any, dtype: Any, is_term: bool) -> Array:
    """It takes the result's type, unless it is a term of a sum and has a type of its own that JAX keeps."""
    if isinstance(given, jax.Array):
        return given if is_term and not given.weak_type else given.astype(dtype)
    has_own = hasattr(given, "dtype") and jax.dtypes.canonicalize_dtype(given.dtype) == given.dtype
    return jnp.asarray(np.asarray(given, None if is_term and has_own else dtype))


def _rows(a: Array, axis: Axis) -> tuple[Array, tuple[int, ...]]:
    """The reduced elements along a last axis, and the shape with its axes kept."""
    axes = np.lib.array_utils.normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    moved = jnp.moveaxis(a, axes, range(-len(axes), 0))
    rows = moved.reshape(*moved.shape[: a.ndim - len(axes)], math.prod(a.shape[axis] for axis in axes))
    return rows, tuple(1 if axis in axes else length for axis, length in enumerate(a.shape))


def _with_initial(
    op: str, a: Any, axis: Axis, keepdims: bool, where: Any, initial: Any, **options: Any
) -> Array:
    a = _real(op, a)
    if not jnp.issubdtype(options.get("dtype") or a.dtype, jnp.floating):
        return getattr(jnp, op)(a, axis, keepdims=keepdims, where=where, initial=initial, **options)
    if initial is None and op != "sum":
        # It raises for a mask, or for no elements, as JAX does.
        jax.eval_shape(lambda a: getattr(jnp, op)(a, axis, where=where), a)
    if initial is None:
        return _reduction(op, a, axis, keepdims, where, None, **options)
    dtype = options.get("dtype") or a.dtype
    initial = _initial(initial, dtype, op == "sum")
    types = (x.dtype if jnp.issubdtype(x.dtype, jnp.floating) else _wide() for x in (a, initial))
    common = jnp.result_type(dtype, *types)
    neutral = {"sum": False, "max": -math.inf, "min": math.inf}[op]
    rows, kept = _rows(a if where is None else jnp.where(where, a, neutral), axis)
    parts = [_terms(x, common) for x in (rows, jnp.full((*rows.shape[:-1], 1), initial))]
    options |= {"dtype": dtype} if op == "sum" else {}
    result = _reduction(op, jnp.concatenate(parts, -1), -1, False, None, None, **options)
    return result.reshape(kept) if keepdims else result


def sum(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    promote_integers: bool = True,
) -> Array:
    """`jax.numpy.sum`, exact and rounded once."""
    options = {"dtype": dtype, "out": out, "promote_integers": promote_integers}
    return _with_initial("sum", a, axis, keepdims, where, initial, **options)


def max(
    a: Any,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Array:
    """`jax.numpy.max`, where -0 is below +0."""
    return _with_initial("max", a, axis, keepdims, where, initial, out=out)


def min(
    a: Any,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Array:
    """`jax.numpy.min`, where -0 is below +0."""
    return _with_initial("min", a, axis, keepdims, where, initial, out=out)


def mean(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> Array:
    """`jax.numpy.mean`, exact and rounded once."""
    return _reduction("mean", a, axis, keepdims, where, None, dtype=dtype, out=out)


def _spread(
    op: str, ddof: int, correction: int | None, centre: Any, *arguments: Any, **options: Any
) -> Array:
    if centre is not None or (ddof and correction is not None):
        raise ValueError(
            f"truesum.jax.{op} works out the exact mean itself, and takes either ddof or correction"
        )
    ddof = ddof if correction is None else correction
    if ddof < 0 or ddof % 1:
        raise ValueError("ddof must be a whole number, and not negative")
    a, axis, keepdims, where = arguments
    return _reduction(op, a, axis, keepdims, where, ddof, **options)


def var(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: Any = None,
    mean: None = None,
    correction: int | None = None,
) -> Array:
    """`jax.numpy.var`, exact and rounded once."""
    return _spread("var", ddof, correction, mean, a, axis, keepdims, where, dtype=dtype, out=out)


def std(
    a: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: Any = None,
    mean: None = None,
    correction: int | None = None,
) -> Array:
    """`jax.numpy.std`, exact and rounded once."""
    return _spread("std", ddof, correction, mean, a, axis, keepdims, where, dtype=dtype, out=out)


def logsumexp(
    a: Any,
    axis: Axis = None,
    b: None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: Any = None,
) -> Array:
    """`jax.nn.logsumexp`, with the same bits in any order of the elements."""
    if b is not None or return_sign:
        raise NotImplementedError("truesum.jax.logsumexp takes neither b nor return_sign")
    return _reduction("logsumexp", a, axis, keepdims, where, None)


# Both factors are stacks of matrices, with the same number of axes.
@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(a: Array, b: Array, dtype: Any) -> Array:
    return _xla.matmul(a, b, dtype)


def _matmul_backward(_: Any, factors: tuple[Array, Array], gradient: Array) -> Any:
    def product(first: Array, second: Array, like: Array) -> Array:
        if not jnp.issubdtype(like.dtype, jnp.floating):
            return None
        return _gradients.summed_product(jnp, partial(_matmul, dtype=like.dtype), first, second, like.shape)

    a, b = factors
    return product(gradient, b.mT, a), product(a.mT, gradient, b)


_matmul.defvjp(lambda a, b, dtype: (_matmul(a, b, dtype), (a, b)), _matmul_backward)


def matmul(a: Any, b: Any, *, precision: Any = None, preferred_element_type: Any = None) -> Array:
    """`jax.numpy.matmul`. Each entry is exact and rounded once, whatever the ``precision``."""
    a, b = _real("matmul", a), _real("matmul", b)
    peer = partial(jnp.matmul, preferred_element_type=preferred_element_type)
    result = jax.eval_shape(peer, a, b)
    if not jnp.issubdtype(result.dtype, jnp.floating):
        return peer(a, b)
    factors = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    rank = np.max([factor.ndim for factor in factors])
    a, b = (factor[(None,) * (rank - factor.ndim)] for factor in factors)
    return _matmul(a, b, result.dtype).reshape(result.shape)
