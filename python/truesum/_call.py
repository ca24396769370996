"""Brings the arrays of a reduction to the native module, and its result back."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import adopt, index_type, is_lent, type_name
from ._groups import ACCUMULATED
from ._options import Axis
from ._plain import is_dask_array, unlabelled
from ._streams import caller_of, lent


class Request(NamedTuple):
    """The arguments of a public reduction."""

    op: str
    a: Any
    axis: Axis = None
    dtype: Any = None
    out: Any = None
    keepdims: bool = False
    where: Any = None
    skip_nan: bool = False
    device: Any = None
    wait: bool = True
    ddof: int | None = None
    initial: Any = None
    second: Any = None
    grid: Sequence[int] | None = None
    # What a variance is measured from, if not the exact mean.
    centre: Any = None
    # In place of a ``ddof`` that is not a count.
    correction: float | None = None

    def freedom_lost(self) -> float:
        """What is taken from the count. An output needs more elements than this."""
        if self.correction is not None:
            return float(self.correction)
        return float(self.op == "sem" if self.ddof is None else self.ddof)


def run(request: Request) -> Any:
    """One of the native module's own reductions. The type, which is also that of ``out``, is a name."""
    op, a, axis, dtype, out, keepdims, where, skip_nan, device, wait, ddof, initial, second, grid, *_ = (
        request
    )
    if second is not None:
        (a, first_type), (second, second_type) = _weak_scalar(a, second), _weak_scalar(second, a)
        dtype = first_type or second_type if dtype is None else dtype
    queued = caller_of((a, second, where, out), device, bool(wait))
    restore = None
    if out is not None:
        restore = None if queued or isinstance(out, np.ndarray) else adopt(out)[1]
    elif dtype is None and op in ("argmin", "argmax"):
        dtype = index_type(a)
    mask = lent(where, queued)

    is_simple = mask is second is grid is None and restore is None and device in (None, "cpu")
    if is_simple and "dask.array" in sys.modules and _has_chunk_states(op, unlabelled(a), skip_nan, initial):
        result = _by_chunks(op, unlabelled(a), axis, keepdims, skip_nan, ddof, initial, dtype)
    else:
        a, own_kind = (lent(a, queued), None) if queued else adopt(a)
        restore = own_kind if out is None else restore
        second, export = lent(second, queued), restore is not None
        result = _native.reduce(
            op, a, axis, keepdims, skip_nan, device, ddof, initial, second, mask, dtype, grid, export, queued
        )
        result = result if restore is None else restore(result)
    return filled(out, result)


def delivered(request: Request, make: Callable[[bool], Any]) -> Any:
    """A result that is made on the host, as the kind of array that was given and on its device.

    ``make`` gives NumPy's array, or if its argument is true a `DeviceArray`.
    """
    like = request.a if request.out is None else request.out
    memory, restore = adopt(like) if is_lent(like) else (None, None)
    if restore is None:
        return filled(request.out, make(False))
    return filled(request.out, restore(_native.copy_beside(make(True).__dlpack__(), memory)))


def filled(out: Any, result: Any) -> Any:
    """``out`` with the result in it, or the result if there is no ``out``."""
    if out is None:
        return result
    if tuple(out.shape) != tuple(result.shape):
        raise ValueError(f"out has the shape {tuple(out.shape)}, but the result has {tuple(result.shape)}")
    out[...] = result
    return out


def _has_chunk_states(op: str, a: Any, skip_nan: bool, initial: Any) -> bool:
    """Whether ``a`` is a Dask array whose chunks an accumulator can take."""
    if not is_dask_array(a) or a.ndim == 0:
        return False
    if a.dtype.kind == "c":
        return op in ("sum", "mean") and not skip_nan
    # An accumulator has no initial value, so it needs an element. An unknown size is NaN.
    return op in ACCUMULATED and (initial is None or a.size > 0)


def _by_chunks(
    op: str,
    a: Any,
    axis: Axis,
    keepdims: bool,
    skip_nan: bool,
    ddof: int | None,
    initial: Any,
    dtype: str | None,
) -> Any:
    from . import dask

    # One element raises what a NumPy array would.
    sample = np.zeros((1,) * a.ndim, a.dtype)
    _native.reduce(op, sample, axis, keepdims, skip_nan, None, ddof, initial, dtype=dtype)
    lazy = partial(getattr(dask, op), a, axis, keepdims=bool(keepdims), skip_nan=skip_nan, ddof=ddof)
    if initial is None:
        return lazy(dtype=dtype).compute()
    return _native.reduce(
        op, np.asarray(lazy().compute()), (), False, skip_nan, None, 0, initial, dtype=dtype
    )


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


def type_of_out(out: Any, dtype: str | None) -> str:
    """The type to round to, once."""
    if not hasattr(out, "__dlpack__") or isinstance(out, np.generic):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    own = type_name(out.dtype)
    if dtype is not None and dtype != own:
        raise TypeError(f"dtype is {dtype} but out holds {own}, which would round the result twice")
    return own
