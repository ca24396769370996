"""Sends each reduction to the native module, or to what builds it from the native module's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _masked, _native, _times
from ._arrays import adopt, is_complex, is_lent, is_time, namespace_of, type_name
from ._call import Request, delivered, filled, run, type_of_out
from ._joint import QUOTIENTS
from ._options import Axis, axes_of, device_name
from ._plain import (
    first_rounded,
    is_dask_array,
    is_numpy_masked,
    refuse_masked,
    to_number,
    to_numpy,
    unlabelled,
)
from ._tensors import BARE_TESTS, empty, to_torch

_TRUTHS = ("any", "all", "count_nonzero")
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
    request = Request._make(
        (op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof, initial, second, *rest)
    )
    if is_numpy_masked(a) or is_numpy_masked(second) or is_numpy_masked(where):
        return _masked.reduce(request, perform)
    if _is_native(request):
        return run(request._replace(op="dot") if request.op == "vecdot" else request)
    if request.op == "ptp":
        return _range(request)

    request = request._replace(a=_in_memory(a), second=second if second is None else _in_memory(second))
    if is_time(request.a):
        return filled(request.out, _times.reduce(request))
    if request.op in _TRUTHS:
        return run(request._replace(a=_nonzeros(request)))
    if request.op == "prod":
        return _product_from_initial(request)
    return delivered(request, QUOTIENTS[request.op](request).result)


def _typed(a: Any) -> Any:
    """The same with a type. A Python number has none, since it may take its neighbour's."""
    is_typed = type(a) in _BARE or is_numpy_masked(a) or is_dask_array(unlabelled(a))
    return a if is_typed or type(a) in (int, float) else _in_memory(a)


def _in_memory(a: Any) -> Any:
    return a if is_lent(a) else to_numpy(a)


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


def _nonzeros(request: Request) -> Any:
    """Which complex numbers count as true. Unlike a comparison, `any` never takes a subnormal for zero."""
    z, library = request.a, namespace_of(request.a)
    real, imaginary = (run(Request("any", part(z), ())) for part in (library.real, library.imag))
    # A NaN that stays true changes nothing for `all`.
    return (real | imaginary) & (z == z) if request.skip_nan and request.op != "all" else real | imaginary


def _on_host(a: Any) -> tuple[Any, str]:
    """Real numbers in NumPy, and the name of their type. NumPy itself has no bfloat16."""
    name = type_name(a.dtype)
    if isinstance(a, np.ndarray | np.generic) and name != "bfloat16":
        return np.asarray(a), name
    return np.asarray(_native.cast(adopt(a)[0], "float32" if name == "bfloat16" else name)), name


def _range(request: Request) -> Any:
    """``ptp``: the exact difference of the extrema."""
    ends = [perform(request._replace(op=op, out=None, dtype=None)) for op in ("min", "max")]
    if is_time(ends[0]):
        durations = np.dtype(ends[0].dtype.str.replace("M", "m", 1))
        _times.check_type(request, durations)
        signed = np.stack([_times.ticks_of(ends[0]), _times.ticks_of(ends[1])]).view(durations)
        signed[0] = -signed[0]
        return filled(request.out, _times.reduce(Request("sum", signed, 0)))
    (least, name), (greatest, _) = map(_on_host, ends)
    if name == "bool":
        raise TypeError("ptp does not take bool, whose values have no difference")
    both, dtype = np.stack([least, greatest]), request.dtype or name
    if both.dtype.kind == "f":
        op, terms, signs = "dot", both, np.array([-1, 1], np.int8)
    else:
        # It is from 0 to 2^64 - 1, so the difference that wraps around is the true one.
        op, terms, signs = "sum", np.diff(both.astype(np.uint64), axis=0), None
    return delivered(
        request,
        lambda export: _native.reduce(op, terms, 0, 0, 0, None, second=signs, dtype=dtype, export=export),
    )


def _product_from_initial(request: Request) -> Any:
    """A product has no state that takes one more factor, so the factor joins a copy of each series."""
    if request.grid is not None:
        raise ValueError("coarsen takes an initial value for min and max, not prod")
    if is_complex(request.a):
        raise TypeError("prod does not take complex numbers")
    (values, name), initial = _on_host(request.a), to_number("initial", request.initial)
    dtype = request.dtype or {"b": "int64", "i": "int64", "u": "uint64"}.get(values.dtype.kind, name)
    if isinstance(initial, complex) or ("int" in dtype and not float(initial).is_integer()):
        raise ValueError(f"the initial value {initial} is not a {dtype}, as the result is")
    factor = np.asarray(int(initial) if "int" in dtype else initial)
    with np.errstate(all="ignore"):
        factor = factor.astype(values.dtype) if factor.astype(values.dtype).item() == initial else factor
    common = np.result_type(values, factor.dtype)
    if integer := first_rounded(values, common) or first_rounded(factor, common):
        raise ValueError(
            f"no type holds both the initial value {initial} and elements of {name}, such as {integer}"
        )
    axes = axes_of(request.axis, values.ndim)
    kept = [length for axis, length in enumerate(values.shape) if axis not in axes]
    length = int(np.prod([values.shape[axis] for axis in axes]))

    def lengthened(array: Any, last: Any) -> Any:
        series = np.moveaxis(array, axes, range(-len(axes), 0)).reshape((*kept, length))
        joined = np.concatenate([series, np.full((*kept, 1), last)], axis=-1)
        return np.expand_dims(joined, axes) if request.keepdims else joined

    factors, mask = lengthened(values, factor), request.where
    if mask is not None:
        mask = lengthened(np.broadcast_to(_on_host(_in_memory(mask))[0], values.shape), True)
    return delivered(
        request,
        lambda export: _native.reduce(
            "prod",
            factors,
            -1,
            False,
            request.skip_nan,
            request.device,
            mask=mask,
            dtype=dtype,
            export=export,
        ),
    )
