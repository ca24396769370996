"""Scans and moving windows, which have a result for each element."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._arrays import adopt, is_time, type_name
from ._call import filled, type_of_out
from ._options import device_name, whole
from ._streams import caller_of, lent


def index_of(axis: Any) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"an axis must be an integer, not {axis!r}")
    return operator.index(axis)


def call(
    native: Callable[..., Any],
    subject: Any,
    a: Any,
    own: tuple[Any, ...],
    *,
    dtype: Any,
    out: Any,
    skip_nan: bool,
    device: Any,
    wait: bool,
) -> Any:
    """Runs one of the native module's calls on series. ``own`` has the options that only it takes."""
    if is_time(a):
        raise TypeError(
            f"scans, windows and quantiles do not take dates or durations, such as {a.dtype}; "
            "divide durations by np.timedelta64(1, unit) to get numbers"
        )
    name, device = dtype if dtype is None else type_name(dtype), device_name(device)
    name = name if out is None else type_of_out(out, name)
    queued = caller_of((a, out), device, bool(wait))
    a, restore = (lent(a, queued), None) if queued else adopt(a)
    if out is not None and not queued:
        restore = None if isinstance(out, np.ndarray) else adopt(out)[1]
    result = native(subject, a, own, (name, bool(skip_nan), device), (restore is not None, queued))
    return filled(out, result if restore is None else restore(result))


def _ddof(ddof: int | None) -> int | None:
    return ddof if ddof is None else whole("ddof", ddof, 64)


def cumulative(
    op: str,
    a: Any,
    axis: int | None = -1,
    *,
    ddof: int | None = None,
    dtype: Any = None,
    out: Any = None,
    reverse: bool = False,
    skip_nan: bool = False,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """An operation of each element and all those before it.

    Each entry has the bits and the type that the plain reduction of those elements has.

    Parameters
    ----------
    op : str
        ``"sum"``, ``"prod"``, ``"mean"``, ``"var"``, ``"std"``, ``"sem"``, ``"min"`` or ``"max"``.
    a : array_like
        Any array that `sum` takes.
    axis : int or None
        The axis to go along. With None, all the elements are one series, in C order.
    ddof : int, optional
        For a spread: divide by the count less this. By default it is 0, or 1 for ``"sem"``.
    reverse : bool
        Cover each element and those after it instead.
    dtype, out, skip_nan, device, wait
        As in `sum`.

    Returns
    -------
    The same kind of array as ``a``, on the same device.
    """
    own = axis if axis is None else index_of(axis), bool(reverse), _ddof(ddof)
    return call(_native.scan, op, a, own, dtype=dtype, out=out, skip_nan=skip_nan, device=device, wait=wait)


def _scan(name: str, op: str, skips: bool, summary: str) -> Callable[..., Any]:
    def scan(
        a: Any,
        axis: int | None = None,
        dtype: Any = None,
        out: Any = None,
        *,
        reverse: bool = False,
        skip_nan: bool = skips,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        return cumulative(
            op, a, axis, dtype=dtype, out=out, reverse=reverse, skip_nan=skip_nan, device=device, wait=wait
        )

    scan.__name__ = scan.__qualname__ = name
    scan.__doc__ = (
        f"{summary}\n\nThe parameters are those of `cumulative`. By default all the elements are one series."
    )
    return scan


cumsum = _scan("cumsum", "sum", False, "The running totals, each exact and rounded once.")
cumprod = _scan("cumprod", "prod", False, "The running products, each exact and rounded once.")
nancumsum = _scan("nancumsum", "sum", True, "The running totals, with NaNs left out.")
nancumprod = _scan("nancumprod", "prod", True, "The running products, with NaNs left out.")


def rolling(
    op: str,
    a: Any,
    window: int,
    axis: int = -1,
    *,
    min_count: int | None = None,
    center: bool = False,
    ddof: int | None = None,
    skip_nan: bool = False,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """A statistic of the window that ends at each element, exact and rounded once.

    An element that has left a window leaves no trace, even if it is huge, infinite or NaN.

    Parameters
    ----------
    op : str
        ``"sum"``, ``"mean"``, ``"var"``, ``"std"``, ``"sem"``, ``"min"``, ``"max"``, ``"count"`` or
        ``"median"``.
    a : array_like
        Any array that `sum` takes.
    window : int
        The elements in a window.
    axis : int
        The axis to go along.
    min_count : int, optional
        An entry is NaN unless its window has this many elements, after any skipping. By default, ``window``.
    center : bool
        Put each entry in the middle of its window. An even window has one more element before it than after.
    ddof : int, optional
        For a spread: divide by the count less this. By default it is 0, or 1 for ``"sem"``.
    skip_nan, dtype, out, device, wait
        As in `sum`.

    Returns
    -------
    The same kind of array as ``a``, with its shape. It holds floats: f64 for integers and for ``"count"``.
    """
    least = min_count if min_count is None else whole("min_count", min_count, 63)
    own = whole("window", window, 63), index_of(axis), least, bool(center), _ddof(ddof)
    return call(
        _native.rolling, op, a, own, dtype=dtype, out=out, skip_nan=skip_nan, device=device, wait=wait
    )
