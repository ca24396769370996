"""A statistic of one of xarray's variables, in memory or on Dask."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray

from ._grouping import Indices, of_groups
from ._labels import Keys
from ._plain import is_dask_array, to_numpy
from ._statistic import Arrays, Statistic

# What a combination of keys that never occurs gives, where the result's type has no NaN.
_OF_NOTHING = {"count": 0, "sum": 0, "sum_squares": 0, "norm1": 0, "prod": 1}


def _laid_out(variable: Any, names: Sequence[Hashable], joined: dict[Hashable, int]) -> Any:
    """Its array, with one axis for any ``joined`` dimensions together, and then one for each name."""
    if is_dask_array(variable.data):
        from ._blocks import without_empty_blocks

        variable = xarray.Variable(variable.dims, without_empty_blocks(variable.data))
    is_along = any(name in joined for name in variable.dims)
    sizes = {name: size if is_along else 1 for name, size in joined.items()}
    sizes |= {name: variable.sizes.get(name, 1) for name in names}
    is_repeated = any(size > 1 and name not in variable.dims for name, size in sizes.items())
    data = variable.set_dims(sizes if is_repeated else list(sizes)).data
    data = data if is_dask_array(data) else to_numpy(data)
    if len(joined) < 2:
        return data
    return data.reshape((math.prod(data.shape[: len(joined)]), *data.shape[len(joined) :]))


def _computed(statistic: Statistic, arrays: Arrays, axes: tuple[int, ...], keys: Keys | None) -> Any:
    given = [a for a in arrays if a is not None]
    shape = np.broadcast_shapes(*(a.shape for a in given), (1,) * arrays.values.ndim)
    shape = shape if keys is None else (len(keys.numbers), *shape[1:])
    if not any(map(is_dask_array, given)):
        arrays = arrays._replace(values=np.broadcast_to(arrays.values, shape))
        if keys is None:
            return statistic.of(arrays, axes)
        return of_groups(statistic, arrays, axes, keys.groups, np.arange(len(keys.groups.sizes)))

    from . import _blocks, _chunks

    return _chunks.reduce(statistic, _blocks.together(arrays, shape), axes, keys and keys.numbers)


def _on_grid(result: Any, keys: Keys, op: str) -> Any:
    """With an axis for each key, in place of that of the groups."""
    shape = [label.size for label in keys.labels]
    if len(result) < math.prod(shape):
        kind = result.dtype.kind
        if kind in "biu" and op not in _OF_NOTHING:
            raise ValueError(
                f"some combinations of the keys never occur, and integers have no {op} for those"
            )
        nothing = _OF_NOTHING[op] if kind in "biu" else "NaT" if kind in "mM" else np.nan
        groups: Indices = np.full(shape, len(result))
        groups[keys.places] = np.arange(len(result))
        result = np.concatenate([result, np.full((1, *result.shape[1:]), nothing, result.dtype)])[
            groups.ravel()
        ]
    return result.reshape((*shape, *result.shape[1:]))


def reduced(
    statistic: Statistic, variables: Arrays, names: Sequence[Hashable], keys: Keys | None, sizes: Any
) -> Any:
    """Over those of the dimensions that it has. The keys' dimensions stand where the first of theirs did."""
    every = list(dict.fromkeys(name for each in variables if each is not None for name in each.dims))
    joined = {name: sizes[name] for name in keys.dimensions} if keys else {}
    rest = [name for name in every if name not in joined]
    axes = [axis + bool(joined) for axis, name in enumerate(rest) if name in names]
    arrays = variables.map(lambda variable: _laid_out(variable, rest, joined))
    result = _computed(statistic, arrays, (0, *axes) if keys else tuple(axes), keys)
    kept, levels = [name for name in rest if name not in names], ["quantile"][: np.ndim(statistic.q)]
    if keys is None:
        return xarray.Variable(kept + levels, result).transpose(*levels, ...)
    grouped = [label.name for label in keys.labels]
    if clashing := [name for name in grouped if name in kept]:
        raise ValueError(f"the key {clashing[0]!r} has the name of a dimension that is kept; rename it")
    before = [name for name in every[: min(map(every.index, set(every) & set(joined)))] if name in kept]
    result = xarray.Variable(grouped + kept + levels, _on_grid(result, keys, statistic.op))
    return result.transpose(*levels, *before, *grouped, ...)
