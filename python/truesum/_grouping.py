"""Any statistic of the groups along the first axis, as plain reductions of their rows.

Groups of one size are reduced together. Rows that are evenly spaced, as each January of monthly data is,
are read in place, and others are gathered a cacheful at a time.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ._statistic import Arrays, Statistic

Indices = NDArray[np.intp]

_GATHERED_BYTES = 1 << 22


class Groups(NamedTuple):
    """Group ``g`` has the rows ``rows[offsets[g] : offsets[g + 1]]``, in order. None is empty."""

    rows: Indices
    offsets: Indices

    @staticmethod
    def of(keys: Indices) -> tuple[Indices, "Groups"]:
        """The keys that occur, ascending, and their groups. A row with a negative key is in none."""
        # NumPy sorts short integers by their digits, in linear time.
        rows = np.argsort(keys.astype(np.int16) if keys.max(initial=0) < 2**15 else keys, kind="stable")
        rows = rows[np.count_nonzero(keys < 0) :]
        firsts = np.flatnonzero(np.diff(keys[rows], prepend=-1))
        return keys[rows[firsts]], Groups(rows, np.append(firsts, len(rows)))

    @property
    def sizes(self) -> Indices:
        return np.diff(self.offsets)

    def rows_of(self, groups: Indices) -> Indices:
        """A line for each of some groups of one size."""
        size = self.offsets[groups[0] + 1] - self.offsets[groups[0]]
        rows: Indices = self.rows[self.offsets[groups, None] + np.arange(size)]
        return rows


def _steps(rows: Indices) -> list[int] | None:
    """The step along each axis, if that is the same throughout."""
    steps = [np.diff(rows[:, 0]), np.diff(rows, axis=1).ravel()]
    if any(len(each) and each.min() != each.max() for each in steps):
        return None
    return [int(each[0]) if len(each) else 0 for each in steps]


def picked(rows: Indices, a: NDArray[Any]) -> Any:
    """``a[rows]``, as a view if it can be one. An array with a single row stands for all."""
    if len(a) == 1:
        return a[None]
    if (steps := _steps(rows)) is None:
        return a[rows]
    strides = [step * a.strides[0] for step in steps] + list(a.strides[1:])
    # A view of the bytes, since this function passes through the array interface, which has no bfloat16.
    raw = a[rows[0, 0] :].view(f"V{a.itemsize}")
    return as_strided(raw, rows.shape + a.shape[1:], strides, writeable=False).view(a.dtype)


def _slab(axis: int, part: slice, a: NDArray[Any]) -> Any:
    return a if a.shape[axis] == 1 else a[(slice(None),) * axis + (part,)]


def _of_lines(statistic: Statistic, arrays: Arrays, axes: tuple[int, ...], rows: Indices) -> Any:
    """The result for each line of ``rows``."""
    shape, shifted = arrays.values.shape, tuple(axis + 1 for axis in axes)
    pieces = math.ceil(rows.size * math.prod(shape[1:]) * arrays.values.itemsize / _GATHERED_BYTES)
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    if pieces <= 1 or _steps(rows) is not None or (len(rows) == 1 and not kept):
        return statistic.of(arrays.map(partial(picked, rows)), shifted)
    if len(rows) > 1:
        parts = np.array_split(rows, min(pieces, len(rows)))
        return np.concatenate([_of_lines(statistic, arrays, axes, part) for part in parts])
    # The outermost axis that will do leaves the longest runs to copy.
    axis = max(kept, key=lambda axis: min(shape[axis], pieces))
    slabs = (arrays.map(partial(_slab, axis, part)) for part in _slices(shape[axis], pieces))
    results = [statistic.of(slab.map(partial(picked, rows)), shifted) for slab in slabs]
    return np.concatenate(results, 1 + kept.index(axis))


def _slices(length: int, count: int) -> Iterator[slice]:
    step = math.ceil(length / count)
    return (slice(start, start + step) for start in range(0, length, step))


def of_groups(
    statistic: Statistic, arrays: Arrays, axes: tuple[int, ...], groups: Groups, chosen: Indices
) -> Any:
    """The result of each chosen group, along a first axis. The reduced ``axes`` include 0."""
    _, alike = Groups.of(groups.sizes[chosen])
    result = None
    for places in np.split(alike.rows, alike.offsets[1:-1]):
        some = _of_lines(statistic, arrays, axes, groups.rows_of(chosen[places]))
        if len(places) == len(chosen):
            return some
        result = np.empty((len(chosen), *some.shape[1:]), some.dtype) if result is None else result
        result[places] = some
    return result
