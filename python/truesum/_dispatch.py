"""Sends each reduction to the native module, or to what builds it from the native module's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _masked, _native, _times
from ._arrays import in_memory, is_complex, is_time, type_name
from ._call import Request, delivered, filled, run, type_of_out
from ._composed import nonzeros, over_both_parts, product_from_initial, range_of
from ._joint import QUOTIENTS
from ._options import Axis, device_name
from ._plain import (
    is_dask_array,
    is_numpy_masked,
    refuse_masked,
    to_numpy,
    unlabelled,
)
from ._tensors import BARE_TESTS, empty, to_torch

_TRUTHS = ("any", "all", "count_nonzero")
# As in NumPy, these let a single number pass for a vector.
_TAKING_ONE_ELEMENT = ("sum", "prod", "min", "max", "ptp", "argmin", "argmax", *_TRUTHS)
_BARE = {type(None), np.ndarray}
_COMPLEX_TYPES = ("complex64", "complex128")


def reduce(
    op: str,
    a: Any,
    axis: Axis,
    dtype: Any,
    out: Any,
    keepdims: bool,
    where: Any,
    skip_nan: bool,
    device: Any,
    wait: bool,
    ddof: int | None = None,
    initial: Any = None,
    second: Any = None,
    grid: Sequence[int] | None = None,
) -> Any:
    is_bare = BARE_TESTS.get(type(a)) if out is where is device is initial is None else None
    own = "dot" if op == "vecdot" else op
    try:
        if is_bare and is_bare(a) and (second is None or (type(second) is type(a) and is_bare(second))):
            name, caller = dtype if dtype is None else type_name(dtype), (a, None, empty, bool(wait))
            result = _native.reduce(
                own, a, axis, keepdims, skip_nan, None, ddof, None, second, None, name, grid, True, caller
            )
            return to_torch(result) if type(result) is _native.DeviceArray else result
        if (
            type(a) is np.ndarray
            and out is device is initial is None
            and {type(second), type(where)} <= _BARE
        ):
            name = dtype if dtype is None else type_name(dtype)
            return _native.reduce(
                own, a, axis, keepdims, skip_nan, None, ddof, None, second, where, name, grid
            )
    except (BufferError, TypeError):
        pass  # Nothing has run, and the long way names the cause or copes with it.
    return perform(
        Request(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof, initial, second, grid)
    )


def perform(request: Request) -> Any:
    op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof, initial, second, *rest = request
    where = to_numpy(where).astype(bool) if isinstance(where, list | tuple) else where
    where, dtype = None if where is True else where, dtype if dtype is None else type_name(dtype)
    dtype, device = dtype if out is None else type_of_out(out, dtype), device_name(device)
    refuse_masked(initial)
    a, second = _typed(a), _typed(second)
    # DLPack does not ask an array to have `ndim`.
    is_single = type(a) in (int, float) or getattr(a, "ndim", None) == 0
    if is_single and op in _TAKING_ONE_ELEMENT and type(axis) is int and axis in (0, -1):
        axis = None
    request = Request._make(
        (op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof, initial, second, *rest)
    )
    if is_numpy_masked(a) or is_numpy_masked(second) or is_numpy_masked(where):
        return _masked.reduce(request, perform)
    if _is_native(request):
        return run(request._replace(op="dot") if request.op == "vecdot" else request)
    if request.op == "ptp":
        return range_of(request, perform)

    request = request._replace(a=in_memory(a), second=second if second is None else in_memory(second))
    if is_time(request.a):
        return filled(request.out, _times.reduce(request))
    if request.op in _TRUTHS:
        return run(request._replace(a=nonzeros(request)))
    if request.op == "prod":
        return product_from_initial(request)
    if op in ("sum_squares", "norm2") and out is request.grid is None and dtype not in _COMPLEX_TYPES:
        return over_both_parts(request)
    return delivered(request, QUOTIENTS[request.op](request).result)


def _typed(a: Any) -> Any:
    """The same with a type. A Python number has none, since it may take its neighbour's."""
    is_typed = type(a) in _BARE or is_numpy_masked(a) or is_dask_array(unlabelled(a))
    return a if is_typed or type(a) in (int, float) else in_memory(a)


def _is_native(request: Request) -> bool:
    """Whether the native module has it, or else knows best why not."""
    op, a = request.op, request.a
    if op in ("ptp", "sum_of_weights") or is_time(a):
        return False
    if request.initial is not None and op in ("sum", "prod"):
        return False
    if request.centre is not None or request.correction is not None:
        return False
    if is_complex(a) or is_complex(request.second):
        is_linear = op in ("sum", "mean", "average") and request.second is None
        return is_linear or (op not in QUOTIENTS and op not in _TRUTHS)
    return request.dtype not in _COMPLEX_TYPES or op not in QUOTIENTS
