"""NumPy's dates and durations: counts of ticks, where the least int64 is NaT and acts as NaN does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._call import Request, run
from ._exact import Quotient, sums_of
from ._plain import to_numpy

_NAT, _LATEST = -(2**63), 2**63 - 1
# These give no time.
COUNTING = ("any", "all", "count_nonzero", "argmin", "argmax")


def ticks_of(times: Any) -> Any:
    times = np.asarray(times)
    return times.view(np.dtype(np.int64).newbyteorder(times.dtype.byteorder))


def times_of(ticks: Any, like: np.dtype[Any]) -> Any:
    return np.asarray(ticks).view(like.newbyteorder("="))[()]


def check_type(request: Request, own: np.dtype[Any]) -> None:
    """Another unit would round the result again."""
    own = own.newbyteorder("=")
    if request.dtype is not None and np.dtype(request.dtype) not in (own, np.dtype(own.char)):
        raise TypeError(f"{request.op} of {request.a.dtype} gives {own}, not {request.dtype}")


def _initial_ticks(request: Request) -> int | None:
    if request.initial is None:
        return None
    initial, own = request.initial, request.a.dtype
    # That of pandas is one of Python's too, with nanoseconds that only it knows of.
    given = np.asarray(initial.to_numpy() if hasattr(initial, "to_numpy") else initial)
    if given.dtype.kind in "iu":
        return int(given)
    given = given.astype(own.char) if given.dtype.kind == "O" else given
    if given.dtype.kind != own.kind or ticks_of(given.astype(own).astype(given.dtype)) != ticks_of(given):
        raise ValueError(f"the initial value {initial!r} is not a {own}")
    return int(ticks_of(given.astype(own)))


def _without_nat(request: Request) -> Request:
    """The request for the ticks that are times."""
    kept = request.a != _NAT
    return request._replace(where=kept if request.where is None else kept & to_numpy(request.where))


def _in_ticks(request: Request) -> Request:
    return request._replace(a=ticks_of(request.a), initial=_initial_ticks(request), out=None)


def quotient(request: Request) -> Quotient:
    """The ticks of ``sum`` or ``mean``."""
    if request.op == "sum" and request.a.dtype.kind == "M":
        raise TypeError("dates have no sum; durations do")
    check_type(request, request.a.dtype)
    ticks = _in_ticks(request)._replace(dtype=None)
    sums = sums_of(_without_nat(ticks), request.op, ticks.a)
    total = sums.linear if ticks.initial in (None, _NAT) else sums.linear + ticks.initial
    if not request.skip_nan:
        missing = sums_of(ticks, "sum", ticks.a == _NAT).linear + int(ticks.initial == _NAT)
        total *= (1 - missing).if_positive()
    return Quotient.of([total], sums.size if request.op == "mean" else 1, "int64", "ticks")


def _extremum(request: Request) -> Any:
    """NaT is the least, so `min` finds it and `max` skips it."""
    check_type(request, request.a.dtype)
    ticks = _in_ticks(request)._replace(dtype=None)
    if (request.op == "max") == bool(request.skip_nan):
        return run(ticks)
    is_nat = run(ticks._replace(op="max" if request.op == "min" else "min")) == _NAT
    initial = _LATEST if ticks.initial in (None, _NAT) else ticks.initial
    ticks = _without_nat(ticks)._replace(initial=initial) if request.skip_nan else ticks
    return np.where(is_nat, _NAT, run(ticks))


def _counted(request: Request) -> Any:
    ticks = _in_ticks(request)
    if request.skip_nan:
        return run(_without_nat(ticks))
    if request.op != "argmax":
        return run(ticks)
    has_nat = run(ticks._replace(op="min", dtype=None)) == _NAT
    return np.where(has_nat, run(ticks._replace(op="argmin")), run(ticks))[()]


_TICKS: dict[str, Callable[[Request], Any]] = {
    **dict.fromkeys(("sum", "mean"), lambda request: quotient(request).result()),
    **dict.fromkeys(("min", "max"), _extremum),
}


def reduce(request: Request) -> Any:
    if request.op == "average" and request.second is None:
        request = request._replace(op="mean")
    if request.op in COUNTING:
        return _counted(request)
    if request.op not in _TICKS or request.second is not None:
        raise TypeError(
            f"{request.op} does not take dates or durations, such as {request.a.dtype}; "
            "divide durations by np.timedelta64(1, unit) to get numbers"
        )
    return times_of(_TICKS[request.op](request), request.a.dtype)
