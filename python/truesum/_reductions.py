"""The public reductions."""

from collections.abc import Sequence
from typing import Any

from . import _native
from ._arrays import type_name
from ._call import Request
from ._dispatch import perform, reduce
from ._factories import extreme, plain, search, spread, total
from ._options import Axis, whole
from ._plain import is_numpy_masked

sum = total("sum", "The exact sum, rounded once. An integer sum that does not fit is an OverflowError.")
mean = plain("mean", "The exact mean, rounded once; NaN of nothing.")
prod = total("prod", "The exact product, rounded once. An integer one that does not fit is an OverflowError.")
sum_squares = plain("sum_squares", "The exact sum of the squares, rounded once.")
norm1 = plain("norm1", "The exact sum of the magnitudes, rounded once.")
norm2 = plain("norm2", "The square root of the exact sum of the squares, rounded once.")
rms = plain("rms", "The square root of the exact mean of the squares, rounded once; NaN of nothing.")
argmin = search("argmin", "The first index, in C order, of the least element or of a NaN.")
argmax = search("argmax", "The first index, in C order, of the greatest element or of a NaN.")
any = search("any", "Whether any element is not zero.")
all = search("all", "Whether no element is zero.")
count_nonzero = plain("count_nonzero", "How many elements are not zero.")
logsumexp = plain("logsumexp", "The log of the sum of the exponentials, reproducibly and without overflow.")
log_sum = plain("log_sum", "The log of the exact sum, reproducibly and without overflow.")
var = spread("var", "The exact variance, rounded once.")
std = spread("std", "The square root of the exact variance, rounded once.")
sem = spread("sem", "The standard error of the mean: the root of `var` over the count, rounded once.", 1)
min = amin = extreme("min", "The least element, with -0 below +0; NaN if any is NaN.")
max = amax = extreme("max", "The greatest element, with +0 above -0; NaN if any is NaN.")

nansum = total("nansum", "`sum`, leaving NaNs out.")
nanmean = plain("nanmean", "`mean`, leaving NaNs out.")
nanprod = total("nanprod", "`prod`, leaving NaNs out.")
nanargmin = search("nanargmin", "`argmin`, leaving NaNs out; a ValueError if nothing is left.")
nanargmax = search("nanargmax", "`argmax`, leaving NaNs out; a ValueError if nothing is left.")
nanvar = spread("nanvar", "`var`, leaving NaNs out.")
nanstd = spread("nanstd", "`std`, leaving NaNs out.")
nanmin = extreme("nanmin", "`min`, leaving NaNs out; NaN if nothing else is there.")
nanmax = extreme("nanmax", "`max`, leaving NaNs out; NaN if nothing else is there.")


def ptp(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    dtype: Any = None,
    where: Any = None,
    skip_nan: bool = False,
    device: Any = None,
) -> Any:
    """The greatest element less the least, rounded once, in the type of ``a``.

    An integer range that does not fit is an OverflowError, which a wider ``dtype`` avoids. The parameters
    are those of `sum`.
    """
    return perform(Request("ptp", a, axis, dtype, out, keepdims, where, skip_nan, device))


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

    This is no matrix product: above one dimension it needs ``axis``, and the arrays then broadcast and
    promote as in `vecdot`. Like `numpy.dot`, it conjugates neither. The other parameters are those of `sum`.
    """
    return reduce("dot", a, axis, dtype, out, keepdims, where, skip_nan, device, wait, second=b)


def vecdot(
    x1: Any,
    x2: Any,
    /,
    out: Any = None,
    *,
    axis: int = -1,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = None,
    skip_nan: bool = False,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """The exact sum of ``conj(x1) * x2`` along an axis, rounded once.

    Each array has that axis as its own, and their other axes broadcast. The other parameters are those
    of `sum`.
    """
    return reduce("vecdot", x1, axis, dtype, out, keepdims, where, skip_nan, device, wait, second=x2)


def average(
    a: Any,
    axis: Axis = None,
    weights: Any = None,
    returned: bool = False,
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
    does a column's, that is a RuntimeWarning. Weights that sum to zero are a ZeroDivisionError. With
    ``returned``, it gives the pair of the mean and the sum of the weights that it took, in the same type. The
    other parameters are those of `sum`.
    """
    mean = reduce("average", a, axis, dtype, out, keepdims, where, skip_nan, device, wait, second=weights)
    if not returned:
        return mean
    # A masked result has no type of its own.
    dtype = dtype if mean.ndim == 0 and is_numpy_masked(mean) else mean.dtype
    return mean, perform(
        Request("sum_of_weights", a, axis, dtype, None, keepdims, where, skip_nan, device, second=weights)
    )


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
