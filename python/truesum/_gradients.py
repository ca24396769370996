"""The gradients that `truesum.torch` and `truesum.jax` share."""

import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def of_reduction(
    op: str,
    arrays: tuple[Any, Any, Any],
    count: Any,
    ddof: float,
    reduce: Callable[[str, Any], Any],
    formula: Callable[..., Any],
) -> Any:
    """The gradient of x, where the arrays are the result's gradient, x and the result.

    ``reduce`` gives a reduction over the same axes, which it keeps, in the widest float. ``formula`` gives
    an array like x, or with ``is_wide`` one of that float.
    """
    (gradient, x, result), freedom = arrays, (count - ddof) * (count > ddof)
    if op in ("sum", "mean"):
        return formula("quotient", gradient, count if op == "mean" else 1)
    if op in ("max", "min"):
        ties = reduce("sum", formula("extremum_backward", 1, x, result, 1))
        return formula("extremum_backward", gradient, x, result, ties)
    if op == "logsumexp":
        # The result is rounded, and may have lost all that the smaller elements added.
        greatest = reduce("max", x)
        total = reduce("sum", formula("logsumexp_backward", 1, x, greatest, 1, is_wide=True))
        return formula("logsumexp_backward", gradient, x, greatest, total)
    # A second mean takes up the rounding of the first, which matters if the spread is small.
    centred = formula("scaled_sum", x, reduce("mean", x), -1, is_wide=True)
    if op == "var":
        return formula("deviation_backward", gradient, centred, reduce("mean", centred), freedom / 2)
    return formula("root_backward", gradient, centred, reduce("mean", centred), result, freedom)


def summed_product(
    library: ModuleType, matmul: Callable[[Any, Any], Any], a: Any, b: Any, shape: Sequence[int]
) -> Any:
    """``a @ b``, summed over the leading axes that ``shape`` broadcasts along, with one rounding in all."""
    batch = tuple(library.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    wanted = (1,) * (len(batch) + 2 - len(shape)) + tuple(shape[:-2])
    summed = tuple(axis for axis, length in enumerate(batch) if length != wanted[axis])
    depth = math.prod([a.shape[-1], *(batch[axis] for axis in summed)])

    def deepened(factor: Any) -> Any:
        lines = library.broadcast_to(factor, (*batch, *factor.shape[-2:]))
        moved = library.moveaxis(lines, summed, tuple(range(-1 - len(summed), -1)))
        return moved.reshape((*wanted, factor.shape[-2], depth))

    return (matmul(deepened(a), deepened(b.mT).mT) if summed else matmul(a, b)).reshape(shape)
