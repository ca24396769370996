"""A reduction with its options, for the blocks of a Dask array and the variables of xarray."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._arrays import adopt, is_complex, is_time, type_name
from ._call import Request
from ._dispatch import perform
from ._exact import Quotient
from ._groups import ACCUMULATED, Accumulator
from ._joint import QUOTIENTS
from ._quantiles import median, quantile

State = Accumulator | Quotient

# What an operation is with a second array.
_PAIRED = {"sum": "dot", "mean": "average_or_nan", "var": "weighted_var", "std": "weighted_std"}
_PAIRED |= {"cov": "cov", "corr": "corr"}
_MOST_WRITTEN_OUT = 1 << 21


class Arrays(NamedTuple):
    """They have one rank, and the others broadcast to the values."""

    values: Any
    second: Any = None
    where: Any = None

    def map(self, function: Any) -> "Arrays":
        return Arrays(*(a if a is None else function(a) for a in self))


def _repeated(weights: Any, shape: tuple[int, ...]) -> Any:
    """Weights such as a latitude's are written out for one whole map, which the kernels read in place."""
    first = next((axis for axis, length in enumerate(weights.shape) if length != 1), len(shape))
    inner = (1,) * first + shape[first:]
    if weights.shape != inner and math.prod(inner) <= min(_MOST_WRITTEN_OUT, math.prod(shape) // 8):
        weights = np.broadcast_to(weights, inner).copy()
    return np.broadcast_to(weights, shape)


@dataclass(frozen=True)
class Statistic:
    """Weights that sum to zero give NaN, and so does an extremum where the mask leaves no float."""

    op: str
    dtype: Any = None
    skip_nan: bool = False
    ddof: int | None = None
    # The options of a quantile.
    q: Any = None
    method: str = "linear"

    def has_state(self, arrays: Arrays) -> bool:
        """Whether the elements of an output can come in parts."""
        if arrays.second is not None or self.op == "count":
            return True
        if is_complex(arrays.values):
            return self.op in QUOTIENTS
        return self.op in ACCUMULATED and not is_time(arrays.values)

    def _request(self, arrays: Arrays, axes: tuple[int, ...]) -> Request:
        (values, second, where), op = arrays, self.op
        if second is not None:
            if op not in _PAIRED:
                raise TypeError(f"{op} takes no weights; sum, mean, var and std do")
            if is_time(values) or is_time(second):
                raise TypeError(f"{op} with a second array does not take dates or durations")
            op, second = _PAIRED[op], _repeated(second, values.shape)
        elif op == "count" and (is_time(values) or is_complex(values)):
            kept = (values == values) | (not self.skip_nan)
            values, where = kept, kept if where is None else kept & where
        elif op in ("min", "max") and where is not None and self.skip_nan and values.dtype.kind == "f":
            # A plain call applies the mask sooner. Its skipped NaN is the result where nothing is left.
            request = Request(op, values, axes, keepdims=True, where=where, skip_nan=True, initial=np.nan)
            values, where = np.asarray(perform(request)), None
        dtype = self.dtype if self.dtype is None else type_name(self.dtype)
        return Request(
            op, values, axes, dtype, where=where, skip_nan=self.skip_nan, ddof=self.ddof, second=second
        )

    def _accumulator(self, axes: tuple[int, ...]) -> Accumulator:
        return Accumulator(self.op, axes, dtype=self.dtype, skip_nan=self.skip_nan, ddof=self.ddof)

    def merged(self, states: Sequence[Any], axes: tuple[int, ...]) -> State:
        """It changes none of them, since Dask may run a task again."""
        if isinstance(states[0], Quotient):
            return states[0].merged(states[1:])
        return functools.reduce(Accumulator.merge, states, self._accumulator(axes))

    def state(self, arrays: Arrays, axes: tuple[int, ...]) -> State:
        request = self._request(arrays, axes)
        if request.second is not None or (is_complex(request.a) and request.op in QUOTIENTS):
            return QUOTIENTS[request.op](request)
        state = self._accumulator(axes)
        if request.where is None:
            return state.add(request.a)
        state._core.add_masked(adopt(request.a)[0], adopt(request.where)[0])
        return state

    def of(self, arrays: Arrays, axes: tuple[int, ...]) -> Any:
        """The result of all the elements, in NumPy. It has the axes that are kept, and then any of ``q``."""
        if self.op == "quantile":
            result = quantile(arrays.values, self.q, axes, method=self.method, skip_nan=self.skip_nan)
            return np.moveaxis(result, range(np.ndim(self.q)), range(-np.ndim(self.q), 0))
        if self.op == "median":
            return median(arrays.values, axes, skip_nan=self.skip_nan)
        request = self._request(arrays, axes)
        # A plain reduction is the quicker, where there is one and it gives NumPy's array.
        is_plain = isinstance(arrays.values, np.ndarray) and request.op not in ("count", "cov", "corr")
        is_plain &= not request.op.startswith("weighted") and not (
            self.op in ("min", "max") and request.where is not None
        )
        if is_plain or not self.has_state(arrays):
            try:
                return perform(request._replace(op=request.op.removesuffix("_or_nan")))
            except ZeroDivisionError:
                pass  # The state gives NaN for just those outputs.
        return self.state(arrays, axes).result()
