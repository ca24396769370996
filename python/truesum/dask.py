"""Lazy reductions, scans and windows of Dask arrays, with the same bits for any chunks and any workers.

Each returns a Dask array. A parameter means what it does in `truesum`, though not all are here. Every worker
needs truesum.

The reductions also take Dask's ``split_every``, and ``sum``, ``mean``, ``var`` and ``std`` take ``weights``.
Weights that sum to zero give NaN, and so does an extremum of floats where ``where`` leaves none. Products,
quantiles and scans first rechunk, so that each series is in one chunk. A window needs only an overlap.
"""

import builtins
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import dask.array
import numpy as np

from . import _chunks, _series
from ._blocks import checked, with_whole_series, without_empty_blocks
from ._frames import is_frame_or_column
from ._options import Axis, axes_of, whole
from ._plain import is_dask_array, to_numpy, unlabelled
from ._statistic import Arrays, Statistic

__all__ = [
    "average",
    "count",
    "cumprod",
    "cumsum",
    "cumulative",
    "max",
    "mean",
    "median",
    "min",
    "norm1",
    "norm2",
    "prod",
    "quantile",
    "rms",
    "rolling",
    "sem",
    "std",
    "sum",
    "sum_squares",
    "var",
]


def _to_dask(a: Any) -> Any:
    """As ``dask.array.asarray``, but it drops no mask and rounds no integer."""
    a = unlabelled(a)
    if is_dask_array(a):
        return a
    if hasattr(a, "to_dask_array"):
        return a.map_partitions(to_numpy)
    if isinstance(a, list | tuple) and any(map(is_dask_array, a)):
        return dask.array.stack([_to_dask(item) for item in a])
    # An array in a file is left there, and each chunk is checked as it is read.
    is_stored = isinstance(getattr(a, "dtype", None), np.dtype) and not isinstance(a, np.ndarray | np.generic)
    return dask.array.from_array(a if is_stored and not is_frame_or_column(a) else to_numpy(a), asarray=False)


def _beside(name: str, other: Any, a: Any) -> Any:
    """Weights or a mask, with the rank of ``a``."""
    if other is None or other is True:
        return None
    other = _to_dask(
        np.asarray(other, bool) if name == "where" and isinstance(other, list | tuple) else other
    )
    pairs = zip(other.shape[::-1], a.shape[::-1], strict=False)
    if other.ndim > a.ndim or any(own not in (1, length) for own, length in pairs):
        advice = "; call compute_chunk_sizes() first" if math.isnan(a.size * other.size) else ""
        raise ValueError(f"{name} of shape {other.shape} cannot be broadcast to {a.shape}{advice}")
    return other[(None,) * (a.ndim - other.ndim)]


def _reduce(
    statistic: Statistic,
    a: Any,
    axis: Axis,
    keepdims: bool,
    weights: Any = None,
    where: Any = None,
    split_every: Any = None,
) -> Any:
    a = _to_dask(a)
    axes = axes_of(axis, a.ndim)
    if weights is not None:
        weights = _to_dask(weights)
        # As in NumPy, they may have just the reduced axes, in the order given.
        if axis is not None and a.shape != weights.shape == tuple(a.shape[each] for each in axes):
            padded = weights[(..., *[None] * (a.ndim - len(axes)))]
            weights = dask.array.moveaxis(padded, tuple(range(len(axes))), axes)
    arrays = Arrays(a, _beside("weights", weights, a), _beside("where", where, a))
    fan_in = math.prod(split_every.values()) if isinstance(split_every, dict) else split_every
    result = _chunks.reduce(statistic, arrays, tuple(sorted(axes)), fan_in=fan_in and builtins.max(fan_in, 2))
    return (
        result[tuple(None if each in axes else slice(None) for each in range(a.ndim))] if keepdims else result
    )


class Lazy(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        keepdims: bool = False,
        weights: Any = None,
        where: Any = None,
        skip_nan: bool = False,
        ddof: int | None = None,
        split_every: Any = None,
    ) -> Any: ...


def _lazy(op: str) -> Lazy:
    def reduce(
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        keepdims: bool = False,
        weights: Any = None,
        where: Any = None,
        skip_nan: bool = False,
        ddof: int | None = None,
        split_every: Any = None,
    ) -> Any:
        statistic = Statistic(op, dtype, bool(skip_nan), ddof)
        return _reduce(statistic, a, axis, keepdims, weights, where, split_every)

    reduce.__name__ = reduce.__qualname__ = op
    reduce.__doc__ = f"The exact {op} of a Dask array, as a Dask array."
    return reduce


sum, mean, count, min, max, var, std = map(_lazy, ("sum", "mean", "count", "min", "max", "var", "std"))
sum_squares, norm1, norm2, rms, sem, prod = map(
    _lazy, ("sum_squares", "norm1", "norm2", "rms", "sem", "prod")
)


def average(a: Any, axis: Axis = None, weights: Any = None, **options: Any) -> Any:
    """`mean`, with the weights where NumPy has them."""
    return mean(a, axis, weights=weights, **options)


def quantile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    skip_nan: bool = False,
) -> Any:
    """The exact quantiles. Any axes of ``q`` come first."""
    q = q if np.ndim(q) == 0 else to_numpy(q)
    result = _reduce(Statistic("quantile", skip_nan=bool(skip_nan), q=q, method=method), a, axis, keepdims)
    return dask.array.moveaxis(result, tuple(range(-np.ndim(q), 0)), tuple(range(np.ndim(q))))


def median(a: Any, axis: Axis = None, *, keepdims: bool = False, skip_nan: bool = False) -> Any:
    """The exact median."""
    return _reduce(Statistic("median", skip_nan=bool(skip_nan)), a, axis, keepdims)


def _meta(function: Callable[[Any], Any], a: Any) -> Any:
    """One element shows the result's type, and raises any error now that the workers would."""
    return np.empty((0,) * a.ndim, function(np.ones((1,) * a.ndim, a.dtype)).dtype)


def cumulative(
    op: str,
    a: Any,
    axis: int | None = -1,
    *,
    ddof: int | None = None,
    dtype: Any = None,
    reverse: bool = False,
    skip_nan: bool = False,
) -> Any:
    """Each entry is the exact reduction of the elements up to it."""
    a, axis = (checked(without_empty_blocks(_to_dask(a))).ravel(), 0) if axis is None else (_to_dask(a), axis)
    scan = partial(
        _series.cumulative, op, axis=axis, ddof=ddof, dtype=dtype, reverse=reverse, skip_nan=skip_nan
    )
    meta = _meta(scan, a)
    return checked(with_whole_series(a, axes_of(axis, a.ndim))).map_blocks(scan, meta=meta)


def cumsum(a: Any, axis: int | None = None, **options: Any) -> Any:
    """The exact running totals. The options are those of `cumulative`."""
    return cumulative("sum", a, axis, **options)


def cumprod(a: Any, axis: int | None = None, **options: Any) -> Any:
    """The exact running products. The options are those of `cumulative`."""
    return cumulative("prod", a, axis, **options)


def _slide(op: str, window: int, axis: int, options: dict[str, Any], block: Any) -> Any:
    return _series.rolling(op, block, window, axis, **options)


def rolling(
    op: str,
    a: Any,
    window: int,
    axis: int = -1,
    *,
    min_count: int | None = None,
    center: bool = False,
    ddof: int | None = None,
    dtype: Any = None,
    skip_nan: bool = False,
) -> Any:
    """Each entry is the exact reduction of its own window."""
    options = {"min_count": min_count, "center": center, "ddof": ddof, "dtype": dtype, "skip_nan": skip_nan}
    a, slide = _to_dask(a), partial(_slide, op, window, axis, options)
    meta, (axis,), reach = _meta(slide, a), axes_of(axis, a.ndim), whole("window", window, 63) - 1
    # A length that is unknown is NaN, and rechunking then says what to do.
    if not reach < a.shape[axis] or not a.size:
        a = with_whole_series(a, [axis])
    if a.numblocks[axis] == 1 or not reach or not a.size:
        return checked(a).map_blocks(slide, meta=meta)
    after = reach // 2 if center else 0
    depth = {each: (reach - after, after) if each == axis else 0 for each in range(a.ndim)}
    return checked(a).map_overlap(slide, depth, "none", meta=meta)
