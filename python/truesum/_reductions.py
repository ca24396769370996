"""The public reductions. Those with one signature come from one factory, so that they stay alike.

Each calls the native module at once for a plain NumPy array: on a short one, a Python call costs as much
as the reduction.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from numpy import ndarray

from . import _native
from ._arrays import type_name
from ._call import reduce
from ._native import reduce as reduce_natively
from ._options import Axis, whole

_PARAMETERS = """

Parameters
----------
a : array_like
    A NumPy, PyTorch, CuPy or JAX array, anything else with DLPack, a list or a number.
    It is read in place, with any strides.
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
"""

_INITIAL = """initial : number, optional
    One more element of every output. Without it, reducing nothing is a ValueError.
"""

_PLAIN_INITIALS = (type(None), int, float)


class Plain(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        where: Any = None,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...


class Spread(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        out: Any = None,
        ddof: int = ...,
        keepdims: bool = False,
        where: Any = None,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...


class Extreme(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...


_Function = TypeVar("_Function")


def _publish(function: _Function, name: str, summary: str, more: str = "") -> _Function:
    # With the right name and module, a function can be pickled for another process.
    identity = {"__name__": name, "__qualname__": name, "__module__": "truesum"}
    for attribute, value in {**identity, "__doc__": summary + _PARAMETERS.format(more=more)}.items():
        setattr(function, attribute, value)
    return function


def _plain(name: str, summary: str) -> Plain:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        where: Any = None,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if type(a) is ndarray and dtype is out is where is device is None:
            return reduce_natively(op, a, axis, keepdims, skip_nan, None)
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait)

    return _publish(function, name, summary)


def _spread(name: str, summary: str, usual_ddof: int = 0) -> Spread:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        out: Any = None,
        ddof: int = usual_ddof,
        keepdims: bool = False,
        where: Any = None,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if type(a) is ndarray and dtype is out is where is device is None:
            return reduce_natively(op, a, axis, keepdims, skip_nan, None, ddof)
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof)

    return _publish(function, name, summary, _DDOF)


def _extreme(name: str, summary: str) -> Extreme:
    op = name.removeprefix("nan")

    def function(
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
        skip_nan: bool = op != name,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        if (
            type(a) is ndarray
            and dtype is out is where is device is None
            and type(initial) in _PLAIN_INITIALS
        ):
            return reduce_natively(op, a, axis, keepdims, skip_nan, None, 0, initial)
        return reduce(op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, 0, initial)

    return _publish(function, name, summary, _INITIAL)


sum = _plain("sum", "The exact sum, rounded once. An integer sum that does not fit is an OverflowError.")
mean = _plain("mean", "The exact mean, rounded once; NaN of nothing.")
prod = _plain(
    "prod", "The exact product, rounded once. An integer one that does not fit is an OverflowError."
)
sum_squares = _plain("sum_squares", "The exact sum of the squares, rounded once.")
norm1 = _plain("norm1", "The exact sum of the magnitudes, rounded once.")
norm2 = _plain("norm2", "The square root of the exact sum of the squares, rounded once.")
rms = _plain("rms", "The square root of the exact mean of the squares, rounded once; NaN of nothing.")
argmin = _plain("argmin", "The first index, in C order, of the least element or of a NaN.")
argmax = _plain("argmax", "The first index, in C order, of the greatest element or of a NaN.")
any = _plain("any", "Whether any element is not zero.")
all = _plain("all", "Whether no element is zero.")
count_nonzero = _plain("count_nonzero", "How many elements are not zero.")
logsumexp = _plain("logsumexp", "The log of the sum of the exponentials, reproducibly and without overflow.")
log_sum = _plain("log_sum", "The log of the exact sum, reproducibly and without overflow.")
var = _spread("var", "The exact variance, rounded once.")
std = _spread("std", "The square root of the exact variance, rounded once.")
sem = _spread("sem", "The standard error of the mean: the root of `var` over the count, rounded once.", 1)
min = amin = _extreme("min", "The least element, with -0 below +0; NaN if any is NaN.")
max = amax = _extreme("max", "The greatest element, with +0 above -0; NaN if any is NaN.")

nansum = _plain("nansum", "`sum`, leaving NaNs out.")
nanmean = _plain("nanmean", "`mean`, leaving NaNs out.")
nanprod = _plain("nanprod", "`prod`, leaving NaNs out.")
nanargmin = _plain("nanargmin", "`argmin`, leaving NaNs out; a ValueError if nothing is left.")
nanargmax = _plain("nanargmax", "`argmax`, leaving NaNs out; a ValueError if nothing is left.")
nanvar = _spread("nanvar", "`var`, leaving NaNs out.")
nanstd = _spread("nanstd", "`std`, leaving NaNs out.")
nanmin = _extreme("nanmin", "`min`, leaving NaNs out; NaN if nothing else is there.")
nanmax = _extreme("nanmax", "`max`, leaving NaNs out; NaN if nothing else is there.")


def dot(
    a: Any,
    b: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """The exact sum of ``a * b``, rounded once.

    This is `numpy.vecdot`, not a matrix product: above one dimension it needs ``axis``. The arrays
    broadcast and promote as in NumPy. The other parameters are those of `sum`.
    """
    return reduce("dot", a, axis, dtype, out, keepdims, where, skip_nan, device, wait, second=b)


def average(
    a: Any,
    axis: Axis = None,
    weights: Any = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """The exact weighted mean, rounded once.

    ``weights`` broadcasts with ``a``, or has just the reduced axes. If it repeats the values, as a row
    does a column's, that is a RuntimeWarning. Weights that sum to zero are a ZeroDivisionError. The
    other parameters are those of `sum`.
    """
    return reduce("average", a, axis, dtype, out, keepdims, where, skip_nan, device, wait, second=weights)


def coarsen(
    op: str,
    a: Any,
    shape: Sequence[int],
    *,
    dtype: Any = None,
    out: Any = None,
    ddof: int | None = None,
    initial: Any = None,
    weights: Any = None,
    where: Any = None,
    skip_nan: bool = False,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """Reduce tiles of ``a`` with the operation named ``op``, to a coarser grid of this shape.

    Along each axis a tile is ``a.shape[axis] // shape[axis]`` long, and the last takes the remainder.
    Global pooling of NHWC images is the shape ``(N, 1, 1, C)``. ``weights`` is the second array of
    ``"average"`` or ``"dot"``. The other parameters are those of the operation.
    """
    if [length for length in shape if length < 1]:
        raise ValueError(f"cannot coarsen to {tuple(shape)}: each axis needs a length of at least 1")
    return reduce(
        op, a, None, dtype, out, False, where, skip_nan, device, wait, ddof, initial, weights, shape
    )


def warm_up(
    op: str,
    shape: Sequence[int],
    input_dtype: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    skip_nan: bool = False,
    device: Any = "cuda",
) -> None:
    """Compile the kernels that the operation named ``op`` needs for a dense array of this shape and type.

    The first such call is then as quick as later ones, and can be captured in a CUDA graph. No array is
    needed, and several threads may compile at once. The other parameters are those of the operation.
    """
    array = [whole("a length", length, 63) for length in shape], type_name(input_dtype)
    _native.warm_up(
        op, array, axis, (dtype if dtype is None else type_name(dtype), bool(skip_nan)), str(device)
    )
