"""NumPy's masked arrays. Their masked elements are left out, and an output with too few others is masked."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import Request, filled, run
from ._options import axes_of
from ._plain import is_numpy_masked, to_numpy

# These are an error for an output with no elements.
_PICKING = ("min", "max", "ptp", "argmin", "argmax")


def _bare(a: Any) -> Any:
    return a.data if is_numpy_masked(a) else a


def _spread_out(mask: NDArray[Any], rank: int, own: Sequence[int], targets: Sequence[int]) -> NDArray[Any]:
    """With ``rank`` axes: its axes ``own`` at ``targets``, and the others in order at the end."""
    front = range(len(own))
    moved = np.moveaxis(mask, own, front)
    return np.moveaxis(
        np.expand_dims(moved, tuple(range(len(own), len(own) + rank - mask.ndim))), front, targets
    )


def _paired_masks(request: Request) -> list[NDArray[np.bool_]]:
    """The masks of the values and of any second array, with their axes as the operation pairs them."""
    arrays = [a for a in (request.a, request.second) if a is not None]
    masks = [np.broadcast_to(np.ma.getmask(a), np.shape(a)) for a in arrays]
    rank = max(mask.ndim for mask in masks)
    if len(masks) == 1 or request.axis is None:
        return masks
    axes = axes_of(request.axis, rank)
    if request.op in ("dot", "vecdot"):
        is_own = len(axes) == 1
        return [_spread_out(m, rank, axes_of(request.axis, m.ndim), axes) if is_own else m for m in masks]
    values, weights = masks
    if values.ndim == rank and values.shape != weights.shape == tuple(values.shape[axis] for axis in axes):
        return [values, _spread_out(weights, rank, range(len(axes)), axes)]
    return masks


def _kept(request: Request) -> Any:
    masks = _paired_masks(request)
    kept = np.asarray(~masks[0] if len(masks) == 1 else ~(masks[0] | masks[1]))
    if request.where is None:
        return kept
    where = request.where.filled(False) if is_numpy_masked(request.where) else request.where
    return kept & np.broadcast_to(to_numpy(where), kept.shape)


def _for_each_element(request: Request, outputs: Any, shape: tuple[int, ...]) -> Any:
    """Something of each output, in a shape that broadcasts to the elements."""
    if request.grid is None:
        return (
            outputs
            if request.keepdims or not shape
            else np.expand_dims(outputs, axes_of(request.axis, len(shape)))
        )
    for axis, (tiles, length) in enumerate(zip(request.grid, shape, strict=True)):
        outputs = outputs.take(np.minimum(np.arange(length) // (length // tiles), tiles - 1), axis)
    return outputs


def reduce(request: Request, perform: Callable[[Request], Any]) -> Any:
    """``perform`` does the same request for bare arrays."""
    kept, out, centre = _kept(request), request.out, request.centre
    counts = run(Request("count_nonzero", kept, request.axis, keepdims=request.keepdims, grid=request.grid))
    is_empty = counts <= max(request.freedom_lost(), 0)
    is_empty &= request.initial is None and request.op != "count_nonzero"
    if request.op in _PICKING and is_empty.any():
        # Those outputs get zeros, since what the mask hides could be a NaN or make a range overflow.
        is_filler, values = _for_each_element(request, is_empty, kept.shape), to_numpy(_bare(request.a))
        kept = kept | is_filler
        request = request._replace(a=np.where(is_filler, np.zeros((), values.dtype), values))
    if is_empty.any() and out is not None and not is_numpy_masked(out):
        raise ValueError("some results are masked, so out must be a MaskedArray")
    result = perform(
        request._replace(
            a=_bare(request.a),
            second=_bare(request.second),
            centre=np.where(centre.mask, np.nan, centre.data) if np.ma.is_masked(centre) else _bare(centre),
            where=kept,
            out=None,
        )
    )
    is_count = request.op == "count_nonzero" or request.op.startswith("arg")
    if np.ndim(result) == 0 and out is None:
        return np.ma.masked if is_empty else result
    return filled(out, result if is_count and not is_empty.any() else np.ma.MaskedArray(result, is_empty))
