"""Histograms, and counts of integer keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import adopt, to_numpy, type_name
from ._frames import is_frame_or_column
from ._options import device_name, whole
from ._plain import unlabelled
from ._streams import caller_of, lent


def bincount(keys: Any, weights: Any = None, minlength: int = 0, *, device: Any = None) -> Any:
    """How often each integer from zero up occurs in ``keys``, or the exact sum of its weights.

    The result has at least ``minlength`` elements, and is the same kind of array as ``keys``. Counts are
    int64, and sums have the type of `sum`. `group` has more statistics and options.
    """
    keys, restore = adopt(keys)
    least = whole("minlength", minlength, 63)
    result = _native.bincount(keys, lent(weights, None), least, device_name(device), restore is not None)
    return result if restore is None else restore(result)


def _scalar(end: Any) -> Any:
    """An end of the range, without any array or labels around it."""
    bare = unlabelled(end)
    return bare[()] if isinstance(bare, np.ndarray) else bare


def _bins(a: Any, bins: Any, range: Any, weights: Any) -> object:
    """The number of equal bins, or else an array of edges."""
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError("the number of bins cannot be estimated with weights; give it, or the edges")
        return np.histogram_bin_edges(a, bins, range)
    if np.ndim(bins) > 0:
        return adopt(bins)[0]
    count = whole("bins", bins, 63)
    # NumPy's own scalars take part in the type of the edges.
    if range is not None and any(isinstance(end, np.generic) for end in range) and 0 < count <= 2**27:
        dtype = type_name(a.dtype) if hasattr(a, "dtype") else "float64"
        return np.histogram_bin_edges(np.empty(0, dtype.replace("bfloat16", "float32")), count, range)
    return count


def histogram(
    a: Any,
    bins: Any = 10,
    range: Sequence[Any] | None = None,
    weights: Any = None,
    *,
    dtype: Any = None,
    device: Any = None,
    wait: bool = True,
) -> tuple[Any, Any]:
    """How many elements fall in each bin, or the exact sum of their weights.

    A bin has the elements from its lower edge to just below its upper one, and the last has its upper edge
    too. Elements outside the edges, and NaNs, are left out.

    Parameters
    ----------
    a : array_like
        Any real array that `sum` takes.
    bins : int, array_like or str
        The number of equal bins, their edges in ascending order, or one of NumPy's rules, such as ``"fd"``.
    range : (float, float), optional
        The outer edges of equal bins. By default, the least and the greatest element.
    weights : array_like, optional
        Of the shape of ``a``.
    dtype, device, wait
        As in `sum`. Without a range or edges, it always waits.

    Returns
    -------
    The totals and the edges, as the same kind of array as ``a``. The edges are NumPy's.
    """
    if range is not None and len(range) != 2:
        raise ValueError(f"range must be two numbers, not {range!r}")
    range = None if range is None or np.ndim(bins) > 0 else tuple(map(_scalar, range))
    a = a if hasattr(a, "__dlpack__") and not is_frame_or_column(a) else to_numpy(a)
    is_rule = isinstance(bins, str)
    surveyed = to_numpy(a) if is_rule else a
    bins, device = _bins(surveyed, bins, range, weights), device_name(device)
    # The outer edges may be rounded, and must still hold the extremes.
    if is_rule and range is None and surveyed.dtype.kind in "iu" and surveyed.size:
        range = surveyed.min(), surveyed.max()
    has_edges = range is not None or not isinstance(bins, int)
    queued = caller_of((a, weights), device, bool(wait)) if has_edges else None
    a, restore = (lent(a, queued), None) if queued else adopt(a)
    options = dtype if dtype is None else type_name(dtype), False, device
    totals, edges = _native.histogram(
        (a, lent(weights, queued)), bins, range, options, (restore is not None, queued)
    )
    return (totals, edges) if restore is None else (restore(totals), restore(edges))
