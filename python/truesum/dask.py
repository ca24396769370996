"""Lazy reductions of Dask arrays, with the same bits for any chunks and any number of workers.

Each takes ``axis``, ``dtype``, ``keepdims``, ``skip_nan`` and Dask's ``split_every``, and returns a Dask
array. ``var``, ``std`` and ``sem`` take ``ddof`` too. Every worker needs truesum.
"""

import operator
from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

import dask.array
import numpy as np

from ._frames import is_frame_or_column
from ._groups import Accumulator
from ._options import Axis
from ._plain import as_declared, is_dask_array, to_numpy, unlabelled

__all__ = ["count", "max", "mean", "min", "norm1", "norm2", "rms", "sem", "std", "sum", "sum_squares", "var"]


def _to_dask(a: Any) -> Any:
    """As ``dask.array.asarray``, but it drops no mask and rounds no integer."""
    a = unlabelled(a)
    if is_dask_array(a):
        return a
    if hasattr(a, "to_dask_array"):
        return a.map_partitions(to_numpy)
    if isinstance(a, list | tuple) and any(map(is_dask_array, a)):
        return dask.array.stack([_to_dask(item) for item in a])
    # An array in a file is left there, and each chunk is checked as it is read.
    is_stored = isinstance(getattr(a, "dtype", None), np.dtype) and not isinstance(a, np.ndarray | np.generic)
    return dask.array.from_array(a if is_stored and not is_frame_or_column(a) else to_numpy(a), asarray=False)


def _states_in(nested: Any) -> Iterator[Accumulator]:
    if isinstance(nested, list):
        for item in nested:
            yield from _states_in(item)
    else:
        yield nested


def _step(
    given: Any,
    axis: Any,
    keepdims: bool,
    computing_meta: bool = False,
    *,
    stage: str,
    op: str,
    declared: Any,
    options: Any,
) -> Any:
    """A block's state, some states merged, or their result.

    The state is always a new one, since Dask may run a task again with the same inputs.
    """
    if computing_meta:
        return given
    whole = Accumulator(op, axis, **options)
    if stage == "chunk":
        return whole.add(as_declared(given, declared))
    for state in _states_in(given):
        try:
            whole.merge(state)
        except TypeError as error:
            raise TypeError(
                f"this Dask array is declared {declared}, and some of its chunks have a wider type; "
                "give them all one with astype"
            ) from error
    if stage == "combine":
        return whole
    return np.expand_dims(whole.result(), axis) if keepdims else whole.result()


class Lazy(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        keepdims: bool = False,
        skip_nan: bool = False,
        ddof: int | None = None,
        split_every: Any = None,
    ) -> Any: ...


def _lazy(op: str) -> Lazy:
    def reduce(
        a: Any,
        axis: Axis = None,
        *,
        dtype: Any = None,
        keepdims: bool = False,
        skip_nan: bool = False,
        ddof: int | None = None,
        split_every: Any = None,
    ) -> Any:
        a, options = _to_dask(a), {"dtype": dtype, "skip_nan": skip_nan, "ddof": ddof}
        # One element shows the result's type, and raises any error now that the workers would.
        sample = Accumulator(op, axis, **options).add(np.zeros((1,) * a.ndim, a.dtype)).result()
        axes = range(a.ndim) if axis is None else np.ravel(axis).tolist()
        axes = tuple(sorted(operator.index(each) % a.ndim for each in axes))
        chunk, combine, aggregate = (
            partial(_step, stage=stage, op=op, declared=a.dtype, options=options)
            for stage in ("chunk", "combine", "aggregate")
        )
        return dask.array.reduction(
            a,
            chunk,
            aggregate,
            axis=axes,
            keepdims=keepdims,
            dtype=sample.dtype,
            split_every=split_every,
            combine=combine,
            name=f"truesum_{op}",
            concatenate=False,
            meta=np.empty((0,) * (a.ndim if keepdims else sample.ndim), sample.dtype),
        )

    reduce.__name__ = reduce.__qualname__ = op
    reduce.__doc__ = f"The exact {op} of a Dask array, as a Dask array."
    return reduce


sum, mean, count, min, max, var, std = map(_lazy, ("sum", "mean", "count", "min", "max", "var", "std"))
sum_squares, norm1, norm2, rms, sem = map(_lazy, ("sum_squares", "norm1", "norm2", "rms", "sem"))
