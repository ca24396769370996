"""Brings any arguments of a public function to the native module, and its result back."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import Restore, adopt, type_name

Axis = int | Sequence[int] | None


def reduce(
    op: str,
    a: Any,
    axis: Axis,
    dtype: Any,
    out: Any,
    keepdims: bool,
    where: Any,
    skip_nan: bool,
    device: Any,
    ddof: int = 0,
    initial: Any = None,
    second: Any = None,
    grid: Sequence[int] | None = None,
) -> Any:
    device = device if device is None else str(device)
    if second is not None:
        (a, first_type), (second, second_type) = _weak_scalar(a, second), _weak_scalar(second, a)
        dtype = first_type or second_type if dtype is None and out is None else dtype
    a, restore = adopt(a)
    second = second if second is None else adopt(second)[0]
    where = np.asarray(where, bool) if isinstance(where, list | tuple) else where
    mask = None if where is None or where is True else adopt(where)[0]
    dtype = dtype if dtype is None else type_name(dtype)
    if out is not None:
        dtype, restore = _target(out, dtype)
    export = restore is not None
    result = _native.reduce(
        op, a, axis, keepdims, skip_nan, device, ddof, initial, second, mask, dtype, grid, export
    )
    result = result if restore is None else restore(result)
    if out is None:
        return result
    if tuple(out.shape) != tuple(result.shape):
        raise ValueError(f"out has the shape {tuple(out.shape)}, but the result has {tuple(result.shape)}")
    out[...] = result
    return out


def _weak_scalar(value: Any, other: Any) -> tuple[Any, str | None]:
    """A Python number beside an array, in the type that the array's library would give it.

    One that this type would round stays as it is, and comes with the type, which is then the result's.
    """
    if type(value) not in (int, float) or not hasattr(other, "dtype"):
        return value, None
    torch = sys.modules.get("torch")
    if isinstance(other.dtype, np.dtype):
        with np.errstate(over="ignore"):
            weak, exact = np.asarray(value, np.result_type(other.dtype, value)), value
    elif torch is not None and isinstance(other, torch.Tensor):
        weak = torch.tensor(value, dtype=torch.result_type(other, value))
        exact = torch.from_numpy(np.asarray(value))
    else:
        return value, None
    return (weak, None) if weak.item() == value else (exact, type_name(weak.dtype))


def _target(out: Any, dtype: str | None) -> tuple[str, Restore]:
    """The type to round to, once, and the kind of array that can be assigned to ``out``."""
    if not hasattr(out, "__dlpack__") or isinstance(out, np.generic):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    own = type_name(out.dtype)
    if dtype is not None and dtype != own:
        raise TypeError(f"dtype is {dtype} but out holds {own}, which would round the result twice")
    return own, adopt(out)[1]
