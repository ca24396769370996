"""Calls the native module from within an XLA computation, on its buffers."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from . import _native

Array = Any

TYPES = {"bool", "bfloat16", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_CPU = 1

# XLA does not lend its allocator, so each stream keeps the largest scratch memory that it has needed. Calls
# on a stream may share that, if their launches do not interleave.
_scratch: dict[int, tuple[int, object, int]] = {}
_queuing = threading.Lock()


def _is_on_cpu(buffer: Any) -> bool:
    return bool(buffer.__dlpack_device__()[0] == _CPU)


def _lent(buffer: Any) -> object:
    return buffer.__dlpack__(max_version=(1, 0))


def _caller(stream: int, out: Any) -> Any:
    def allocate(like: object, shape: tuple[int, ...], dtype: str) -> tuple[object, int]:
        # Scratch memory is asked for as bytes, and every result has floats.
        if dtype != "uint8":
            if (shape, dtype) != (tuple(out.shape), out.dtype.name):
                raise RuntimeError(f"XLA made room for {out.dtype}{out.shape}, not {dtype}{shape}")
            return None, _native.address_of(like)
        if _scratch.get(stream, (0,))[0] < shape[0]:
            _scratch[stream] = shape[0], *_native.bytes_beside(like, shape[0])
        return _scratch[stream][1:]

    return _lent(out), stream, allocate, False


def _call(
    run: Callable[..., Any], shape: tuple[int, ...], dtype: Any, vmap_method: str, *arrays: Array
) -> Array:
    """``run`` takes the arrays and who to queue the call for, and on the CPU returns the result."""

    def callback(context: Any, out: Any, *buffers: Any) -> None:
        if 0 in out.shape:
            return
        inputs = [None if buffer is None else _lent(buffer) for buffer in buffers]
        if _is_on_cpu(out):
            np.asarray(out)[...] = run(*inputs, None)
            return
        with _queuing:
            run(*inputs, _caller(context.stream, out))

    return buffer_callback(callback, jax.ShapeDtypeStruct(shape, dtype), vmap_method=vmap_method)(*arrays)


def reduce(op: str, x: Array, mask: Array, axes: tuple[int, ...], ddof: int | None, dtype: Any) -> Array:
    """The axes count from the end, and are kept."""

    def run(x: object, mask: object, caller: object) -> Any:
        return _native.reduce(
            op, x, axes, True, False, None, ddof, mask=mask, dtype=dtype.name, caller=caller
        )

    shape = tuple(1 if axis - x.ndim in axes else length for axis, length in enumerate(x.shape))
    return _call(run, shape, dtype, "broadcast_all", x, mask)


def matmul(a: Array, b: Array, dtype: Any) -> Array:
    def run(a: object, b: object, caller: object) -> Any:
        return _native.matmul(a, b, None, dtype.name, None, False, caller)

    shape = *jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
    return _call(run, shape, dtype, "expand_dims", a, b)


def formula(name: str, inputs: tuple[Any, ...], shape: tuple[int, ...], dtype: Any) -> Array:
    """Each input is a number, or an array with as many axes as the result."""
    numbers = {at: x for at, x in enumerate(inputs) if isinstance(x, int | float)}

    def callback(context: Any, out: Any, *buffers: Any) -> None:
        operands = tuple(
            numbers[at] if buffer is None else _lent(buffer) for at, buffer in enumerate(buffers)
        )
        _native.formula(name, operands, (_lent(out),), None if _is_on_cpu(out) else context.stream)

    result = jax.ShapeDtypeStruct(shape, dtype)
    arrays = (None if at in numbers else x for at, x in enumerate(inputs))
    return buffer_callback(callback, result, vmap_method="expand_dims")(*arrays)
