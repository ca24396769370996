"""Quantiles, percentiles and medians."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from ._options import Axis
from ._plain import refuse_masked
from ._series import call, index_of

_Q = """q : float or array_like of floats
    From 0 to {whole}. The result has the shape of ``q``, and then the axes that are kept.
method : str
    For a quantile between two elements: ``"linear"``, ``"lower"``, ``"higher"``, ``"nearest"`` or
    ``"midpoint"``, as in NumPy.
"""

_PARAMETERS = """

It is found by selection. One that lies between two elements is the exact point between them, rounded once.

Parameters
----------
a : array_like
    Any real array that `sum` takes. It is never changed, whatever ``overwrite_input`` says.
{more}axis, out, keepdims, dtype, skip_nan, device, wait
    As in `sum`.

Returns
-------
The same kind of array as ``a``, on the same device. Floats keep their type. Integers give f64, unless the
method picks an element.
"""


def _quantile(name: str, is_percent: bool, skips: bool, summary: str) -> Callable[..., Any]:
    def quantile(
        a: Any,
        q: Any,
        axis: Axis = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        dtype: Any = None,
        skip_nan: bool = skips,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        refuse_masked(q)
        fractions = np.asarray(q.tolist() if hasattr(q, "tolist") else q)
        if fractions.dtype.kind not in "biuf":
            raise TypeError(f"q must be real numbers, not {q!r}")
        axes = axis if isinstance(axis, tuple | list | None) else [axis]
        own = axes and [index_of(each) for each in axes], bool(keepdims), method, is_percent
        listed = (fractions.ravel() if fractions.ndim else fractions).astype(float).tolist()
        if fractions.ndim > 1 and out is not None:
            raise ValueError("with out, q may have at most one dimension")
        result = call(
            _native.quantile,
            listed,
            a,
            own,
            dtype=dtype,
            out=out,
            skip_nan=skip_nan,
            device=device,
            wait=wait,
        )
        return result.reshape((*fractions.shape, *result.shape[1:])) if fractions.ndim > 1 else result

    quantile.__name__ = quantile.__qualname__ = name
    quantile.__doc__ = summary + _PARAMETERS.format(more=_Q.format(whole=100 if is_percent else 1))
    return quantile


quantile = _quantile("quantile", False, False, "The quantile ``q``.")
percentile = _quantile("percentile", True, False, "The percentile ``q``.")
nanquantile = _quantile("nanquantile", False, True, "The quantile ``q``, with NaNs left out.")
nanpercentile = _quantile("nanpercentile", True, True, "The percentile ``q``, with NaNs left out.")


def _median(name: str, skips: bool, summary: str) -> Callable[..., Any]:
    def median(
        a: Any,
        axis: Axis = None,
        out: Any = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
        *,
        dtype: Any = None,
        skip_nan: bool = skips,
        device: Any = None,
        wait: bool = True,
    ) -> Any:
        return quantile(
            a, 0.5, axis, out, keepdims=keepdims, dtype=dtype, skip_nan=skip_nan, device=device, wait=wait
        )

    median.__name__ = median.__qualname__ = name
    median.__doc__ = summary + _PARAMETERS.format(more="")
    return median


median = _median("median", False, "The median.")
nanmedian = _median("nanmedian", True, "The median, with NaNs left out.")
