"""Matrix products, and the covariances that are built on them."""

from typing import Any

import numpy as np

from . import _native
from ._arrays import adopt, type_name
from ._call import filled, type_of_out
from ._options import device_name, whole
from ._streams import caller_of, lent
from ._tensors import BARE_TESTS, empty, to_torch


def matmul(
    a: Any,
    b: Any,
    *,
    bias: Any = None,
    dtype: Any = None,
    out: Any = None,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """The matrix product. Each entry is the exact sum of its products and its bias, rounded once.

    So a row of the result depends on neither the other rows, the batch, the layout nor the device.

    Parameters
    ----------
    a, b : array_like
        Vectors, matrices or stacks of matrices, as `numpy.matmul` takes them, with any strides.
    bias : array_like, optional
        Added before the rounding. It broadcasts to the result, and joins in the promotion of types.
    dtype : dtype, optional
        The type of the result. By default it is that of `dot`, so integers give 64 bits.
    out, device, wait
        As in `sum`.

    Returns
    -------
    The same kind of array as ``a``, on the same device.
    """
    name = dtype if dtype is None else type_name(dtype)
    kind = type(a)
    is_bare = BARE_TESTS.get(kind) if out is device is None and type(b) is kind else None
    if is_bare and is_bare(a) and is_bare(b) and (bias is None or (type(bias) is kind and is_bare(bias))):
        try:
            result = _native.matmul(a, b, bias, name, None, True, (a, None, empty, bool(wait)))
        except BufferError:
            pass  # Nothing has run, and the long way names the cause or copes with it.
        else:
            return to_torch(result) if type(result) is _native.DeviceArray else result

    name = name if out is None else type_of_out(out, name)
    device = device_name(device)
    queued = None if b is None else caller_of((a, b, bias, out), device, bool(wait))
    a, restore = (lent(a, queued), None) if queued else adopt(a)
    if out is not None and not queued:
        restore = None if isinstance(out, np.ndarray) else adopt(out)[1]
    bias = bias if type(bias) in (int, float) else lent(bias, queued)
    b = lent(b, queued) if queued else adopt(b)[0]
    result = _native.matmul(a, b, bias, name, device, restore is not None, queued)
    return filled(out, result if restore is None else restore(result))


def _covariance(a: Any, b: Any, rowvar: bool, ddof: int | None, device: Any) -> Any:
    a, restore = adopt(a)
    result = _native.covariance(
        a, lent(b, None), bool(rowvar), ddof, device_name(device), restore is not None
    )
    return result if restore is None else restore(result)


def cov(a: Any, b: Any = None, *, rowvar: bool = True, ddof: int = 1, device: Any = None) -> Any:
    """The covariance matrix. Each entry is the exact covariance, rounded once.

    Parameters
    ----------
    a : array_like
        One variable, or a matrix with a variable in each row.
    b : array_like, optional
        More variables, which come after those of ``a``.
    rowvar : bool
        If false, the variables are the columns.
    ddof : int
        Divide by the count less this. The result is NaN if that is not positive.
    device : str, optional
        Where to multiply. By default, where ``a`` is.

    Returns
    -------
    The same kind of array as ``a``, with the type of `var`. One variable gives a single number.
    """
    return _covariance(a, b, rowvar, whole("ddof", ddof, 64), device)


def corrcoef(a: Any, b: Any = None, *, rowvar: bool = True, device: Any = None) -> Any:
    """Pearson's correlation coefficients, each exact and rounded once.

    They are from -1 to 1, and the diagonal is 1. Those of a constant variable are NaN. The parameters are
    those of `cov`.
    """
    return _covariance(a, b, rowvar, None, device)
