"""The factories of the public reductions, one for each signature, so that they stay alike.

Each calls the native module at once for a plain NumPy array: on a short one, a Python call costs as much
as the reduction. After a TypeError nothing has run, and the long way names the cause or copes with it.
"""

from typing import Any, TypeVar

from numpy import ndarray

from ._call import Request
from ._dispatch import perform, reduce
from ._native import reduce as reduce_natively
from ._options import Axis
from ._signatures import Extreme, Plain, Search, Spread, Total

_PARAMETERS = """

Parameters
----------
a : array_like
    A NumPy, PyTorch, CuPy or JAX array, anything else with DLPack, a list or a number.
    It is read in place, with any strides. The masked elements of a MaskedArray are left out.
axis : int or tuple of ints, optional
    The axes to reduce. By default, all.
dtype : dtype, optional
    The type of the result. The input is never cast first.
out : array, optional
    Receives the result, rounded once to its type.
keepdims : bool
    Keep each reduced axis, with a length of one.
where : array_like of bool, optional
    Take only the elements where this is true. It broadcasts to ``a``.
skip_nan : bool
    Leave NaNs out, of the count too.
device : str, optional
    Where to run, as named by `truesum.devices`. By default, where ``a`` is.
wait : bool
    If false, a call on CUDA arrays of PyTorch or CuPy returns as soon as it is queued on the current stream.
    An error that only the data can show is then raised by `truesum.synchronize`.
{more}
Returns
-------
The same kind of array as ``a``, on the same device.
"""

_DDOF = """ddof : int
    Divide by the count less this. The result is NaN if that is not positive.
correction : float
    The array API's name for ``ddof``. It need not be whole.
mean : array_like, optional
    Measure the deviations from this, and not from the exact mean. It has the shape that ``keepdims`` gives.
"""

_ONE_MORE = """initial : number, optional
    One more element of every output, with its exact value.
"""

_INITIAL = """initial : number, optional
    One more element of every output. Without it, reducing nothing is a ValueError.
"""

_PLAIN_INITIALS = (type(None), int, float)


_Function = TypeVar("_Function")


def _publish(function: _Function, name: str, summary: str, more: str = "") -> _Function:
    # With the right name and module, a function can be pickled for another process.
    identity = {"__name__": name, "__qualname__": name, "__module__": "truesum"}
    for attribute, value in {**identity, "__doc__": summary + _PARAMETERS.format(more=more)}.items():
        setattr(function, attribute, value)
    return function


def total(name: str, summary: str) -> Total:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
        *,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if type(a) is ndarray and dtype is out is where is device is initial is None:
            try:
                return reduce_natively(op, a, axis, keepdims, skip_nan, None)
            except TypeError:
                pass
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, None, initial)

    return _publish(function, name, summary, _ONE_MORE)


def plain(name: str, summary: str) -> Plain:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = None,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if type(a) is ndarray and dtype is out is where is device is None:
            try:
                return reduce_natively(op, a, axis, keepdims, skip_nan, None)
            except TypeError:
                pass
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait)

    return _publish(function, name, summary)


def search(name: str, summary: str) -> Search:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = None,
        dtype: Any = None,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if type(a) is ndarray and dtype is out is where is device is None:
            try:
                return reduce_natively(op, a, axis, keepdims, skip_nan, None)
            except TypeError:
                pass
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait)

    return _publish(function, name, summary)


def spread(name: str, summary: str, usual_ddof: int = 0) -> Spread:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        ddof: int = usual_ddof,
        keepdims: bool = False,
        *,
        where: Any = None,
        mean: Any = None,
        correction: float | None = None,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if correction is not None:
            if ddof != usual_ddof:
                raise ValueError("ddof and correction can't be provided simultaneously; they mean the same")
            if correction >= 0 and float(correction).is_integer():
                ddof, correction = int(correction), None
        if mean is not None or correction is not None:
            request = Request(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof)
            return perform(request._replace(centre=mean, correction=correction))
        if type(a) is ndarray and dtype is out is where is device is None:
            try:
                return reduce_natively(op, a, axis, keepdims, skip_nan, None, ddof)
            except TypeError:
                pass
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof)

    return _publish(function, name, summary, _DDOF)


def extreme(name: str, summary: str) -> Extreme:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
        *,
        dtype: Any = None,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if (
            type(a) is ndarray
            and dtype is out is where is device is None
            and type(initial) in _PLAIN_INITIALS
        ):
            try:
                return reduce_natively(op, a, axis, keepdims, skip_nan, None, 0, initial)
            except TypeError:
                pass
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, 0, initial)

    return _publish(function, name, summary, _INITIAL)
