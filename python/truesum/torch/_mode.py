"""The block within which PyTorch's operators are checked, and replaced where they must be."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ContextDecorator, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ._composites import COMPOSITES, decomposed
from ._kernels import FLOATS, NotReproducibleError
from ._optimisers import one_form_everywhere
from ._routing import DECOMPOSE, route_of

_ROUTES: dict[Any, Any] = {}


class _Open(threading.local):
    """A thread's blocks, the innermost last."""

    def __init__(self) -> None:
        self.blocks: list[reproducible] = []


_open = _Open()


def _misfit(arguments: Any) -> str | None:
    """Why the native module cannot take one of these arguments."""
    for x in tree_leaves(arguments):
        if isinstance(x, complex) or (isinstance(x, Tensor) and x.dtype.is_complex):
            return "it has no form for complex numbers"
        if not isinstance(x, Tensor):
            continue
        if x.layout != torch.strided or x.is_nested:
            return "it has no form for sparse or nested tensors; make them dense"
        if not x.is_cpu and (not x.is_cuda or torch.version.hip):
            return f"it has no form on {x.device}; use the CPU, or an NVIDIA GPU"
        if x.is_quantized or (x.is_floating_point() and x.dtype not in FLOATS):
            return f"it has no form for {x.dtype}; use f16, bf16, f32 or f64"
    return None


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        try:
            route = _ROUTES[operator]
        except KeyError:
            route = _ROUTES[operator] = route_of(operator)
        options = options or {}
        if route is None:
            return operator(*arguments, **options)
        # A subclass turns its operator into others on plain tensors, which come back here.
        if types and any(kind is not Tensor for kind in types):
            return NotImplemented
        if route is DECOMPOSE:
            with self:
                return decomposed(operator, arguments, options, True)
        try:
            result = route(*arguments, **options)
        except (BufferError, TypeError, RuntimeError) as error:
            if _is_on_meta(arguments, options):
                return operator(*arguments, **options)
            is_refusal = isinstance(error, NotImplementedError | NotReproducibleError)
            reason = str(error) if is_refusal else _misfit((arguments, options))
            if reason is None:
                raise
            _open.blocks[-1]._meet(operator, reason)
            result = NotImplemented
        return operator(*arguments, **options) if result is NotImplemented else result


def _is_on_meta(arguments: Any, options: dict[str, Any]) -> bool:
    """Such tensors have no elements, and so no bits to differ."""
    devices = [options.get("device"), *(x.device for x in tree_leaves(arguments) if isinstance(x, Tensor))]
    return torch.device("meta") in devices


def _above_autograd(operator: Any, *arguments: Any, **options: Any) -> Any:
    return decomposed(operator, arguments, options, bool(_open.blocks))


class _Process:
    """What all threads share. It is set up for the first block that opens, and undone after the last."""

    lock = threading.Lock()
    users = 0
    undo = ExitStack()
    random_state = torch.Generator().manual_seed(0).get_state()

    @classmethod
    @contextmanager
    def shared(cls) -> Iterator[None]:
        with cls.lock:
            if cls.users == 0:
                cls._set_up()
            cls.users += 1
        try:
            yield
        finally:
            with cls.lock:
                cls.users -= 1
                if cls.users == 0:
                    cls.random_state = torch.default_generator.get_state()
                    cls.undo.close()

    @classmethod
    def _set_up(cls) -> None:
        library = cls.undo.enter_context(torch.library._scoped_library("aten", "IMPL"))
        for name in COMPOSITES:
            for key in "AutogradCPU", "AutogradCUDA":
                library.impl(name, partial(_above_autograd, getattr(torch.ops.aten, name).default), key)
        cls.undo.enter_context(one_form_everywhere(lambda: bool(_open.blocks)))
        # PyTorch's own transformer layers would call fused kernels of their own in evaluation mode.
        cls.undo.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        # It orders an einsum's products by their shapes, and so by the size of the batch.
        cls.undo.callback(setattr, torch.backends.opt_einsum, "enabled", torch.backends.opt_einsum.enabled)
        torch.backends.opt_einsum.enabled = False
        cls.undo.callback(torch.default_generator.set_state, torch.default_generator.get_state())
        torch.default_generator.set_state(cls.random_state)


class reproducible(ContextDecorator):
    """Within this block, PyTorch gives the same bits on the CPU, with any threads, and on CUDA.

    In evaluation mode, a sample's output also depends on neither its batch, its padding nor a key-value
    cache. It holds for the thread that opens it, and the backward must be within a block too.

    Parameters
    ----------
    seed : int, optional
        Restarts the random numbers. Without it, they go on from the last block, or at first from the seed 0.
    strict : bool
        Whether an operator that cannot keep the promise raises `NotReproducibleError` before it runs.
        If not, it runs, and a warning lists such operators when the block ends.

    Attributes
    ----------
    unchecked : dict
        The operators that ran although they cannot keep the promise, each with the reason.
    """

    def __init__(self, *, seed: int | None = None, strict: bool = True) -> None:
        if seed is not None and (isinstance(seed, bool) or not hasattr(seed, "__index__")):
            raise TypeError(f"the seed must be an integer, not {seed!r}")
        self.seed, self.strict = seed, strict
        self.unchecked: dict[str, str] = {}
        self._exits: dict[tuple[int, int], ExitStack] = {}

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __enter__(self) -> "reproducible":
        with ExitStack() as stack:
            if not _open.blocks:
                stack.enter_context(_Process.shared())
                # With a thread for each device, the order in which gradients are added could differ.
                stack.enter_context(torch.autograd.set_multithreading_enabled(False))
                stack.enter_context(_Mode())
            if self.seed is not None:
                torch.default_generator.manual_seed(int(self.seed) % 2**64)
            _open.blocks.append(self)
            stack.callback(_open.blocks.pop)
            self._exits[threading.get_ident(), len(_open.blocks)] = stack.pop_all()
        return self

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __exit__(self, *exception: object) -> None:
        self._exits.pop((threading.get_ident(), len(_open.blocks))).close()
        if self.unchecked:
            names = ", ".join(self.unchecked)
            warnings.warn(
                f"these operators may give other bits elsewhere: {names}", RuntimeWarning, stacklevel=3
            )

    def _meet(self, operator: Any, reason: str) -> None:
        if self.strict:
            raise NotReproducibleError(
                f"{operator} is not reproducible: {reason}. Run it outside the block, or pass strict=False "
                "to let it through"
            ) from None
        self.unchecked.setdefault(str(operator), reason)
