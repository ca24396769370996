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

    ``reduce`` gives a reduction over the same axes in a wide type, and ``formula`` an array like x. Every
    reduced axis is kept.
    """
    (gradient, x, result), freedom = arrays, (count - ddof) * (count > ddof)
    match op:
        case "sum" | "mean":
            return formula("quotient", gradient, count if op == "mean" else 1)
        case "var":
            return formula("deviation_backward", gradient, x, reduce("mean", x), freedom / 2)
        case "std":
            return formula("root_backward", gradient, x, reduce("mean", x), result, freedom)
        case "max" | "min":
            ties = reduce("sum", formula("extremum_backward", 1, x, result, 1))
            return formula("extremum_backward", gradient, x, result, ties)
        case _:
            return formula(f"{op}_backward", gradient, x, result)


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
