"""PyTorch's tensors, many of which are more than the numbers in their memory."""

import sys
from typing import Any

from ._native import DeviceArray


def is_tensor(a: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(a, torch.Tensor)


def refuse_unless_plain(tensor: Any) -> None:
    torch = sys.modules["torch"]
    if _is_tracing(torch):
        raise TypeError(
            "truesum cannot run on a traced tensor, inside torch.jit.trace, make_fx or torch.export: "
            "its result would be frozen as a constant"
        )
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
    # ROCm's PyTorch calls its devices "cuda".
    if not tensor.is_cpu and (not tensor.is_cuda or torch.version.hip):
        raise unreadable_device("ROCm" if tensor.is_cuda else tensor.device.type.upper())


def unreadable_device(name: str) -> BufferError:
    return BufferError(f"truesum reads arrays on the CPU or CUDA, and this is on {name}; move it to the CPU")


def _is_tracing(torch: Any) -> bool:
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return torch.jit.is_tracing() or (proxies is not None and proxies.get_innermost_proxy_mode() is not None)


def capsule(tensor: Any) -> object:
    torch = sys.modules["torch"]
    refuse_unless_plain(tensor)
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


def to_torch(result: DeviceArray) -> Any:
    return sys.modules["torch"].utils.dlpack.from_dlpack(result.__dlpack__())
