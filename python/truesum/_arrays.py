"""Adapts each library's arrays to the native module, and results back to the same kind."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _tensors
from ._frames import is_frame_or_column
from ._native import DeviceArray
from ._plain import library_of, refuse_masked
from ._plain import to_numpy as to_numpy

# Makes the caller's kind of array from a result. None stands for NumPy, which the native module makes.
Restore = Callable[[DeviceArray], Any] | None

_CUDA_DEVICE_TYPES = (2, 13)
_UNREADABLE_DEVICE_TYPES = {
    4: "OpenCL",
    7: "Vulkan",
    8: "Metal (MPS)",
    10: "ROCm",
    14: "oneAPI",
    15: "WebGPU",
}
# Unless a call is queued for its library, it runs on CUDA's legacy default stream. A producer that is told
# so orders it after its own work.
_OUR_STREAM = 1

# Names that NumPy lacks. Others keep its meaning: "f16" has 16 bytes there, and "i8" has 8.
_OWN_NAMES = {"bfloat16": "bfloat16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}


def is_lent(a: Any) -> bool:
    """Whether ``a`` is read through DLPack, and not by way of NumPy."""
    if isinstance(a, np.ndarray):
        return False
    jax = sys.modules.get("jax")
    if jax is not None and isinstance(a, jax.core.Tracer):
        raise TypeError("truesum cannot run on a traced JAX array, inside jit, grad or vmap; use truesum.jax")
    return hasattr(a, "__dlpack__") and not is_frame_or_column(a)


def in_memory(a: Any) -> Any:
    """An array of NumPy, or of a library that has DLPack."""
    return a if is_lent(a) else to_numpy(a)


def is_complex(a: Any) -> bool:
    dtype = getattr(a, "dtype", None)
    return dtype is not None and (
        dtype.kind == "c" if isinstance(dtype, np.dtype) else "complex" in str(dtype)
    )


def is_time(a: Any) -> bool:
    """Whether it holds NumPy's dates or durations."""
    dtype = getattr(a, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "mM"


def namespace_of(a: Any) -> Any:
    """The module with the elementwise functions for ``a``."""
    if _tensors.is_tensor(a) or library_of(a) == "cupy":
        return sys.modules["torch" if _tensors.is_tensor(a) else "cupy"]
    return a.__array_namespace__() if hasattr(a, "__array_namespace__") else np


def adopt(a: Any) -> tuple[object, Restore]:
    """``a`` as a NumPy array or a DLPack capsule over the same memory, and the way back."""
    if type(a) is np.ndarray:
        return a, None
    if _tensors.is_tensor(a):
        capsule = _tensors.capsule(a)
        if library_of(a) != "torch":
            refuse_masked(a)
        return capsule, _tensors.to_torch
    if not is_lent(a):
        return to_numpy(a), None

    refuse_masked(a)
    device_type = a.__dlpack_device__()[0]
    if device_type in _UNREADABLE_DEVICE_TYPES:
        raise _tensors.unreadable_device(_UNREADABLE_DEVICE_TYPES[device_type])
    on_gpu, cupy = device_type in _CUDA_DEVICE_TYPES, sys.modules.get("cupy")
    if cupy is not None and isinstance(a, cupy.ndarray) and cupy.cuda.get_current_stream().is_capturing():
        raise _tensors.capture_error()
    return _capsule(a, {"stream": _OUR_STREAM} if on_gpu else {}), _restorer(a, on_gpu)


def index_type(a: Any) -> str | None:
    """The type for indices into ``a``, if not int64: JAX cannot index with that outside its 64-bit mode."""
    jax = sys.modules.get("jax")
    is_narrow = jax is not None and isinstance(a, jax.Array) and not jax.config.jax_enable_x64
    return "int32" if is_narrow and a.size <= 2**31 else None


def _capsule(a: Any, options: dict[str, int]) -> object:
    try:
        return a.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # The protocol's way to find a producer from before version 1.
        return a.__dlpack__(**options)


def _to_jax(result: DeviceArray) -> Any:
    jax = sys.modules["jax"]
    # Outside its 64-bit mode, JAX would cut a 64-bit result down to 32 bits.
    with (jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64)(True):
        return jax.dlpack.from_dlpack(result)


def _restorer(a: Any, on_gpu: bool) -> Restore:
    cupy, jax = sys.modules.get("cupy"), sys.modules.get("jax")
    if cupy is not None and isinstance(a, cupy.ndarray):
        return _to_cupy
    if jax is not None and isinstance(a, jax.Array):
        return _to_jax
    if hasattr(a, "__array_namespace__"):
        restore: Restore = a.__array_namespace__().from_dlpack
        return restore
    return (lambda result: result) if on_gpu else None


def _to_cupy(result: DeviceArray) -> Any:
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(result.__dlpack_device__()[1]):
        return cupy.from_dlpack(result)


def type_name(dtype: Any) -> str:
    """NumPy's name for a type given as NumPy, PyTorch or JAX spell it."""
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    if isinstance(dtype, str) and dtype in _OWN_NAMES:
        return _OWN_NAMES[dtype]
    name: str = np.dtype(dtype).name
    return name
