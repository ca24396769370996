"""Reductions that are a plain one of other arrays, or a few plain ones in turn."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native, _times
from ._arrays import adopt, in_memory, is_complex, is_time, namespace_of, type_name
from ._call import Request, delivered, filled, run
from ._joint import with_whole_nans
from ._options import axes_of
from ._plain import first_rounded, to_number


def nonzeros(request: Request) -> Any:
    """Which complex numbers count as true. Unlike a comparison, `any` never takes a subnormal for zero."""
    z, library = request.a, namespace_of(request.a)
    real, imaginary = (run(Request("any", part(z), ())) for part in (library.real, library.imag))
    # A NaN that stays true changes nothing for `all`.
    return (real | imaginary) & (z == z) if request.skip_nan and request.op != "all" else real | imaginary


def over_both_parts(request: Request) -> Any:
    """The squares of complex numbers are those of their parts, which are one more axis to reduce."""
    z, library = with_whole_nans(request.a) if request.skip_nan else request.a, namespace_of(request.a)
    if library.__name__ == "torch":
        parts = library.view_as_real(z.resolve_conj())
    elif library.__name__ in ("numpy", "cupy"):
        parts = z[..., None].view(z.real.dtype)
    else:
        parts = library.stack([library.real(z), library.imag(z)], axis=-1)
    where = None if request.where is None else in_memory(request.where)[..., None]
    result = run(request._replace(a=parts, axis=(*axes_of(request.axis, z.ndim), -1), where=where))
    return result[..., 0] if request.keepdims else result


def _on_host(a: Any) -> tuple[Any, str]:
    """Real numbers in NumPy, and the name of their type. NumPy itself has no bfloat16."""
    name = type_name(a.dtype)
    if isinstance(a, np.ndarray | np.generic) and name != "bfloat16":
        return np.asarray(a), name
    return np.asarray(_native.cast(adopt(a)[0], "float32" if name == "bfloat16" else name)), name


def range_of(request: Request, perform: Callable[[Request], Any]) -> Any:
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


def product_from_initial(request: Request) -> Any:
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
        mask = lengthened(np.broadcast_to(_on_host(in_memory(mask))[0], values.shape), True)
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
