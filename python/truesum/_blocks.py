"""The blocks of Dask arrays: checks on what they hold, and other ways to cut them."""

import math
from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np

from ._arrays import is_lent
from ._grouping import Indices
from ._plain import as_declared, is_dask_array, to_numpy
from ._statistic import Arrays

# A state takes the time of dozens of elements, and the memory of eight or more.
_WANTED_ELEMENTS_A_STATE, _LEAST_ELEMENTS_A_STATE = 128, 16
_MANY_STATES = 1024
_JOINED_BYTES = 1 << 26


def checked_block(declared: np.dtype[Any], block: Any) -> Any:
    block = as_declared(block, declared)
    return block if is_lent(block) else to_numpy(block)


def wider_error(declared: np.dtype[Any]) -> TypeError:
    return TypeError(
        f"this Dask array is declared {declared}, and some of its chunks have a wider type; "
        "give them all one with astype"
    )


def _of_declared_type(block: Any, declared: np.dtype[Any]) -> Any:
    block = checked_block(declared, block)
    if block.dtype != declared:
        raise wider_error(declared)
    return block


def checked(a: Any) -> Any:
    """The same array, with blocks that are safe to join. Dask would drop their masks, and cast them."""
    return a.map_blocks(_of_declared_type, a.dtype, dtype=a.dtype, meta=a._meta)


def rechunked(a: Any, chunks: Any) -> Any:
    return a if a.rechunk(chunks).chunks == a.chunks else checked(a).rechunk(chunks)


def without_empty_blocks(a: Any) -> Any:
    """Dask cannot reshape or broadcast an array that has some."""
    if a.size == 0:
        return dask.array.empty(a.shape, dtype=a.dtype, chunks=-1)
    has_some = any(0 in lengths for lengths in a.chunks) and a.size > 0
    return rechunked(a, tuple(tuple(filter(None, lengths)) for lengths in a.chunks)) if has_some else a


def _joined(a: Any, joined: dict[int, tuple[int, ...]], axes: Sequence[int]) -> Any:
    """With longer blocks along some of ``axes``, and if they would be large, shorter ones along the rest.

    Those are cut within their old bounds, so that no task waits for blocks that it has no part of.
    """
    chunks = dict(enumerate(a.chunks)) | joined
    for axis in (axis for axis in range(a.ndim) if axis not in axes):
        pieces = math.ceil(math.prod(map(max, chunks.values())) * a.itemsize / _JOINED_BYTES)
        step = max(1, max(chunks[axis]) // pieces)
        chunks[axis] = tuple(min(step, own - at) for own in chunks[axis] for at in range(0, own, step))
    return rechunked(a, chunks)


def with_whole_series(a: Any, axes: Sequence[int]) -> Any:
    """One block along these axes."""
    if all(a.numblocks[axis] == 1 for axis in axes):
        return a
    # An unknown size is NaN, and Dask then says what to do.
    return _joined(a, {axis: (a.shape[axis],) for axis in axes}, axes) if a.size > 0 else rechunked(a, -1)


def _most_shared(keys: Indices, lengths: Sequence[int]) -> int:
    """The most groups that a block shares with others. A group within one block seldom needs a state."""
    present = keys_of_blocks(keys, lengths)
    is_shared = np.bincount(np.concatenate(present)) > 1
    return max(int(is_shared[groups].sum()) for groups in present)


def thickened(a: Any, axes: Sequence[int], keys: Indices | None) -> Any:
    """Joins blocks that would give few elements to each of many states, such as single maps of a record."""
    if not (axes and a.size > 0):
        return a
    axis, size = 0 if keys is not None else max(axes, key=a.numblocks.__getitem__), a.chunksize
    outputs = math.prod(length for each, length in enumerate(size) if each not in axes)
    lengths, row = a.chunks[axis], math.prod(size) // size[axis]
    while len(lengths) > 1:
        states = outputs * (1 if keys is None else _most_shared(keys, lengths))
        elements = row * max(lengths)
        is_small = 2 * elements * a.itemsize <= _JOINED_BYTES
        wanted = _WANTED_ELEMENTS_A_STATE if is_small else _LEAST_ELEMENTS_A_STATE
        if states < _MANY_STATES or elements >= wanted * states:
            break
        lengths = tuple(sum(lengths[at : at + 2]) for at in range(0, len(lengths), 2))
    return a if lengths == a.chunks[axis] else _joined(a, {axis: lengths}, axes)


def keys_of_blocks(keys: Indices, lengths: Sequence[int]) -> list[Indices]:
    """The groups that occur in each."""
    return [np.unique(block[block >= 0]) for block in np.split(keys, np.cumsum(lengths)[:-1])]


def together(arrays: Arrays, shape: tuple[int, ...]) -> Arrays:
    """Arrays of NumPy and Dask as Dask's, in the blocks of the lazy ones. The values get this shape."""
    lazy = [a for a in arrays if is_dask_array(a)]
    chunks = [
        next((a.chunks[axis] for a in lazy if a.shape[axis] == length), (length,))
        for axis, length in enumerate(shape)
    ]

    def as_dask(a: Any) -> Any:
        own = tuple((1,) if length == 1 else each for length, each in zip(a.shape, chunks, strict=True))
        return a if is_dask_array(a) else dask.array.from_array(a, own)

    arrays = arrays.map(as_dask)
    if arrays.values.shape == shape:
        return arrays
    return arrays._replace(values=dask.array.broadcast_to(checked(arrays.values), shape, tuple(chunks)))


def fitted(a: Any, like: Any) -> Any:
    """With the blocks of ``like``, along the axes where it does not broadcast."""
    chunks = tuple((1,) if length == 1 else own for length, own in zip(a.shape, like.chunks, strict=True))
    return a if a.chunks == chunks else rechunked(a, chunks)
