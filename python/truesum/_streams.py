"""Queues a call on the current stream of PyTorch or CuPy, with its result in that library's memory."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _tensors
from ._arrays import adopt
from ._plain import library_of, refuse_masked

# One of the library's arrays; its stream, unless DLPack's exchange interface gives that; what makes an array
# beside it, and gives the address; and whether to wait.
Caller = tuple[Any, int | None, Callable[[Any, tuple[int, ...], str], tuple[Any, int]], bool]

# DLPack's way to ask a producer to order nothing.
_NO_STREAM = -1


def _place(a: Any) -> tuple[str, int] | None:
    cupy = sys.modules.get("cupy")
    if cupy is not None and isinstance(a, cupy.ndarray):
        return "cupy", a.device.id
    is_on_cuda = _tensors.is_tensor(a) and a.is_cuda and not sys.modules["torch"].version.hip
    return ("torch", a.get_device()) if is_on_cuda else None


def _empty_in_cupy(like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
    with like.device:
        made = sys.modules["cupy"].empty(shape, dtype)
    return made, made.data.ptr


def caller_of(arrays: Sequence[Any], device: str | None, wait: bool) -> Caller | None:
    """Who to queue a call for, if all its arrays are of one library and on the GPU where it is to run."""
    first, place = arrays[0], _place(arrays[0])
    if place is None or any(a is not None and _place(a) != place for a in arrays[1:]):
        return None
    library, index = place
    if device not in (None, f"cuda:{index}") and (device, index) != ("cuda", 0):
        return None
    if library == "torch":
        return first, sys.modules["torch"].cuda.current_stream(index).cuda_stream, _tensors.empty, wait
    return first, sys.modules["cupy"].cuda.get_current_stream(index).ptr, _empty_in_cupy, wait


def lent(a: Any, caller: Caller | None) -> object:
    """An array for the native module. One that stays on its own stream needs no ordering."""
    if a is None or caller is None:
        return a if a is None else adopt(a)[0]
    if library_of(a) not in ("torch", "cupy"):
        refuse_masked(a)
    return _tensors.capsule(a, is_queued=True) if _tensors.is_tensor(a) else a.__dlpack__(stream=_NO_STREAM)
