"""PyTorch's tensors, many of which are more than the numbers in their memory."""

import sys
from collections.abc import Callable
from typing import Any

from ._native import DeviceArray


def is_tensor(a: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(a, torch.Tensor)


# For each type of array that has been met: a test for those that the native module can take as they are.
BARE_TESTS: dict[type, Callable[[Any], bool]] = {}


def learn_bare_test() -> None:
    """Adds the quick form of `refuse_unless_plain`. What it misses has no memory to lend."""
    torch = sys.modules["torch"]
    if torch.Tensor in BARE_TESTS or not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        return
    has_mode, forward = torch.overrides.has_torch_function_unary, torch.autograd.forward_ad
    is_tracing, dispatch_modes = torch._C._is_tracing, torch._C._len_torch_dispatch_stack

    def is_bare(a: Any) -> bool:
        is_more = a.requires_grad or a.is_neg() or has_mode(a) or is_tracing() or dispatch_modes()
        return not is_more and forward._current_level < 0

    BARE_TESTS[torch.Tensor] = is_bare


def empty(like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
    torch = sys.modules["torch"]
    # PyTorch parses a size more quickly by its name.
    made = torch.empty(size=shape, dtype=getattr(torch, dtype), device=like.device)
    return made, made.data_ptr()


def refuse_unless_plain(tensor: Any) -> None:
    torch = sys.modules["torch"]
    if _is_tracing(torch):
        raise TypeError(
            "truesum cannot run on a traced tensor, inside torch.jit.trace, make_fx or torch.export: "
            "its result would be frozen as a constant. Use truesum.torch"
        )
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            "this function has no gradients, and the tensor has requires_grad set; "
            "use truesum.torch, pass tensor.detach(), or call it under torch.no_grad()"
        )
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(f"truesum does not take a {type(tensor).__name__}; pass a plain tensor")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError(f"truesum does not take a nested or {tensor.layout} tensor; pass a dense one")
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise RuntimeError(
            "truesum has no forward-mode gradients, and this is a dual tensor; pass its primal"
        )
    # ROCm's PyTorch calls its devices "cuda".
    if not tensor.is_cpu and (not tensor.is_cuda or torch.version.hip):
        raise unreadable_device("ROCm" if tensor.is_cuda else tensor.device.type.upper())


def capture_error() -> RuntimeError:
    return RuntimeError(
        "this call has to wait for the GPU, so a CUDA graph cannot capture it; only a reduction, `matmul`, "
        "a scan, a window, a quantile, `group` with a size or `histogram` with a range can be captured, and "
        "its arrays must all be PyTorch's, or all CuPy's, on one GPU"
    )


def unreadable_device(name: str) -> BufferError:
    return BufferError(f"truesum reads arrays on the CPU or CUDA, and this is on {name}; move it to the CPU")


def _is_tracing(torch: Any) -> bool:
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return torch.jit.is_tracing() or (proxies is not None and proxies.get_innermost_proxy_mode() is not None)


def capsule(tensor: Any, is_queued: bool = False) -> object:
    """Unless the call is queued on the tensor's own stream, the default stream is made to wait for that."""
    torch = sys.modules["torch"]
    refuse_unless_plain(tensor)
    learn_bare_test()
    # These hold a flag in place of their values.
    if tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor():
        tensor = tensor.clone()
    if tensor.is_cuda and not is_queued and torch.cuda.current_stream(tensor.device).cuda_stream:
        if torch.cuda.is_current_stream_capturing():
            raise capture_error()
        torch.cuda.default_stream(tensor.device).wait_stream(torch.cuda.current_stream(tensor.device))
    return torch.utils.dlpack.to_dlpack(tensor)


def to_torch(result: DeviceArray) -> Any:
    return sys.modules["torch"].utils.dlpack.from_dlpack(result.__dlpack__())
