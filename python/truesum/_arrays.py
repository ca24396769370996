"""Adapts each library's arrays to the native module, and results back to the same kind."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import DeviceArray

# Makes the caller's kind of array from a result. None stands for NumPy, which the native module makes.
Restore = Callable[[DeviceArray], Any] | None

_CUDA_DEVICE_TYPES = (2, 13)
# truesum runs on CUDA's legacy default stream. A producer that is told so orders it after its own work.
_OUR_STREAM = 1

# Names that NumPy lacks. Others keep its meaning: "f16" has 16 bytes there, and "i8" has 8.
_OWN_NAMES = {"bfloat16": "bfloat16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}


def adopt(a: Any) -> tuple[object, Restore]:
    """``a`` as a NumPy array or a DLPack capsule over the same memory, and the way back."""
    if type(a) is np.ndarray:
        return a, None
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(a, torch.Tensor):
        return _torch_capsule(torch, a), _to_torch
    jax = sys.modules.get("jax")
    if jax is not None and isinstance(a, jax.core.Tracer):
        raise TypeError("truesum cannot run on a traced JAX array, inside jit, grad or vmap")
    if isinstance(a, np.ndarray) or not hasattr(a, "__dlpack__"):
        return to_numpy(a), None

    on_gpu = a.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES
    return _capsule(a, {"stream": _OUR_STREAM} if on_gpu else {}), _restorer(a, on_gpu)


def to_numpy(a: Any) -> NDArray[Any]:
    """As ``np.asarray``, but it drops no mask and rounds no integer."""
    array = np.asanyarray(a)
    if "numpy.ma" in sys.modules:
        _refuse_masked([a, array])
    # pandas' integers become floats where some are missing.
    may_be_whole = isinstance(a, list | tuple) or getattr(getattr(a, "dtype", None), "kind", "") in ("i", "u")
    if may_be_whole and array.dtype == np.float64 and np.fmax.reduce(np.abs(array), None, initial=0) >= 2**53:
        for item in np.asarray(a, object).flat:
            if isinstance(item, int | np.integer) and int(item) != float(item):
                raise ValueError(f"NumPy would round {item} to float64; pass an array of the type you mean")
    return np.asarray(array)


def _capsule(a: Any, options: dict[str, int]) -> object:
    try:
        return a.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # The protocol's way to find a producer from before version 1.
        return a.__dlpack__(**options)


def _refuse_masked(items: Sequence[Any]) -> None:
    """NumPy drops the masks of arrays within a sequence."""
    for item in items:
        if isinstance(item, float | int | str | bytes | range | memoryview):
            continue
        if isinstance(item, np.ma.MaskedArray):
            raise TypeError(
                "truesum does not take a MaskedArray; pass a.filled(np.nan), "
                "or to a reduction a.data with where=~np.ma.getmaskarray(a)"
            )
        if isinstance(item, Sequence):
            _refuse_masked(item)


def _torch_capsule(torch: Any, tensor: Any) -> object:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            "truesum has no gradients, and this tensor has requires_grad set; "
            "pass tensor.detach(), or call it under torch.no_grad()"
        )
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(f"truesum does not take a {type(tensor).__name__}; pass a plain tensor")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError(f"truesum does not take a nested or {tensor.layout} tensor; pass a dense one")
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise RuntimeError("truesum has no gradients, and this is a dual tensor; pass its primal")
    # These hold a flag in place of their values.
    if tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor():
        tensor = tensor.clone()
    # `accelerator`, from PyTorch 2.6 on, answers in a quarter of the time. The default stream's id is 0.
    if (
        tensor.is_cuda
        and getattr(torch, "accelerator", torch.cuda).current_stream(tensor.get_device()).stream_id
    ):
        torch.cuda.default_stream(tensor.device).wait_stream(torch.cuda.current_stream(tensor.device))
    return torch.utils.dlpack.to_dlpack(tensor)


def _to_torch(result: DeviceArray) -> Any:
    return sys.modules["torch"].utils.dlpack.from_dlpack(result.__dlpack__())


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
