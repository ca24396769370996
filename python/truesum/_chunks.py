"""Dask's tasks for a statistic: a state for each block, a tree that merges them, and one rounding."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import dask.array
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ._blocks import checked_block, fitted, keys_of_blocks, thickened, wider_error, with_whole_series
from ._grouping import Groups, Indices, of_groups, picked
from ._plain import to_numpy
from ._statistic import Arrays, State, Statistic

_FAN_IN = 8
# For each group, its state, or its result if it had all its elements in one block.
_Partial = dict[int, Any]


class _Share(NamedTuple):
    """What one block has of some groups."""

    numbers: Indices
    groups: Groups
    is_whole: Any


class _Job(NamedTuple):
    statistic: Statistic
    axes: tuple[int, ...]
    # The type of each array that is there.
    declared: Arrays

    def _arrays(self, blocks: Sequence[Any]) -> Arrays:
        rest = iter(blocks)
        return Arrays(
            *(dtype if dtype is None else checked_block(dtype, next(rest)) for dtype in self.declared)
        )

    def start(self, is_whole: bool, *blocks: Any) -> _Partial:
        return {0: (self.statistic.of if is_whole else self.statistic.state)(self._arrays(blocks), self.axes)}

    def start_groups(self, share: _Share, *blocks: Any) -> _Partial:
        (numbers, groups, is_whole), arrays = share, self._arrays(blocks).map(to_numpy)
        found = {}
        for group in np.flatnonzero(~is_whole):
            lines = arrays.map(partial(picked, groups.rows_of(np.array([group]))))
            found[numbers[group]] = self.statistic.state(lines.map(itemgetter(0)), self.axes)
        if is_whole.any():
            results = of_groups(self.statistic, arrays, self.axes, groups, np.flatnonzero(is_whole))
            found |= dict(zip(numbers[is_whole], results, strict=True))
        return found

    def merge(self, *partials: _Partial) -> _Partial:
        found: dict[int, list[Any]] = {}
        for group, state in itertools.chain.from_iterable(each.items() for each in partials):
            found.setdefault(group, []).append(state)
        try:
            return {
                group: self.statistic.merged(states, self.axes) if len(states) > 1 else states[0]
                for group, states in found.items()
            }
        except TypeError as error:
            raise wider_error(self.declared.values) from error

    def finish(self, has_groups: bool, *partials: _Partial) -> Any:
        found = sorted(self.merge(*partials).items())
        results = [state.result() if isinstance(state, State) else state for _, state in found]
        return np.stack(results) if has_groups else results[0]


def _bands(keys: Indices, lengths: Sequence[int], is_rest_whole: bool) -> list[dict[int, _Share]]:
    """Consecutive groups, with the share of each block that has any of them.

    A band has as many groups as the fullest block, so no task holds more states than a block has rows.
    """
    blocks, sizes = np.split(keys, np.cumsum(lengths)[:-1]), np.bincount(keys[keys >= 0])
    present = keys_of_blocks(keys, lengths)
    width = max(map(len, present))
    bands: list[dict[int, _Share]] = [{} for _ in range(0, len(sizes), width)]
    for place, block in enumerate(blocks):
        for band in np.unique(present[place] // width):
            numbers, groups = Groups.of(np.where(block // width == band, block, -1))
            bands[band][place] = _Share(numbers, groups, (groups.sizes == sizes[numbers]) & is_rest_whole)
    return bands


def _add_tree(
    graph: dict[Any, Any], key: Any, tasks: list[Any], merge: Any, finish: Any, fan_in: int
) -> None:
    """Adds the tasks, and those that merge their results into ``key``."""
    for level in itertools.count():
        keys = [(f"{key[0]}-part", level, place, *key[1:]) for place in range(len(tasks))]
        graph.update(zip(keys, tasks, strict=True))
        if len(keys) <= fan_in:
            graph[key] = (finish, *keys)
            return
        tasks = [(merge, *keys[first : first + fan_in]) for first in range(0, len(keys), fan_in)]


def reduce(
    statistic: Statistic,
    arrays: Arrays,
    axes: tuple[int, ...],
    keys: Indices | None = None,
    fan_in: int | None = None,
) -> Any:
    """`Statistic.of` for Dask arrays, or with ``keys`` that of each group along the first axis.

    The groups are numbered from 0, with none empty. A negative key is in none.
    """
    # One element shows the result's type, and raises any error now that the workers would.
    sample = np.asarray(statistic.of(arrays.map(lambda a: np.ones((1,) * a.ndim, a.dtype)), axes))
    a = arrays.values
    a = thickened(a, axes, keys) if statistic.has_state(arrays) else with_whole_series(a, axes)
    arrays = arrays._replace(values=None).map(partial(fitted, like=a))._replace(values=a)
    job, given = _Job(statistic, axes, arrays.map(lambda a: a.dtype)), [x for x in arrays if x is not None]
    kept = [axis for axis in range(a.ndim) if axis not in axes]
    others = axes if keys is None else axes[1:]
    is_whole = all(a.numblocks[axis] == 1 for axis in others)

    # For each block of the result's groups: the first task of each block along the groups' axis.
    starts: list[dict[tuple[int, ...], Callable[..., _Partial]]] = [{(): partial(job.start, is_whole)}]
    chunks = [*(a.chunks[axis] for axis in kept), *((length,) for length in sample.shape[len(kept) :])]
    if keys is not None:
        bands = _bands(keys, a.chunks[0], is_whole)
        starts = [{(at,): partial(job.start_groups, share) for at, share in band.items()} for band in bands]
        numbers = [np.concatenate([share.numbers for share in band.values()]) for band in bands]
        chunks.insert(0, tuple(int(each.max() - each.min()) + 1 for each in numbers))

    def blocks(along: Sequence[int]) -> Any:
        return itertools.product(*(range(a.numblocks[axis]) for axis in along))

    def inputs(places: tuple[int, ...]) -> list[Any]:
        index = [place for _, place in sorted(zip((*axes, *kept), places, strict=True))]
        return [(x.name, *(at % count for at, count in zip(index, x.numblocks, strict=True))) for x in given]

    token = tokenize(tuple(vars(statistic).values()), tuple(arrays), axes, keys, fan_in)
    name = f"truesum_{statistic.op}-{token}"
    graph: dict[Any, Any] = {}
    merge, finish = partial(job.merge), partial(job.finish, keys is not None)
    for (band, firsts), output in itertools.product(enumerate(starts), blocks(kept)):
        tasks = [
            (start, *inputs(at + rest + output)) for at, start in firsts.items() for rest in blocks(others)
        ]
        key = (name, *[band][: keys is not None], *output, *[0] * (sample.ndim - len(kept)))
        _add_tree(graph, key, tasks, merge, finish, fan_in or _FAN_IN)
    layers = HighLevelGraph.from_collections(name, graph, dependencies=given)
    return dask.array.Array(layers, name, tuple(chunks), meta=np.empty((0,) * len(chunks), sample.dtype))
