"""Registers an operator with its fake tensors, its gradient and its rule for ``vmap``."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map

Call = Callable[..., Any]


def one_by_one(operator: Call) -> Call:
    def sample(argument: Any, dim: Any, at: int) -> Any:
        return argument.select(dim, at) if isinstance(dim, int) else argument

    def rule(info: Any, dims: Any, *arguments: Any) -> Any:
        pairs = list(zip(arguments, dims, strict=True))
        samples = (operator(*(sample(x, dim, at) for x, dim in pairs)) for at in range(info.batch_size))
        stacked = tree_map(lambda *parts: torch.stack(parts), *samples)
        return stacked, tree_map(lambda _: 0, stacked)

    return rule


def batch_first(operator: Call) -> Call:
    """For an operator that counts dimensions from the end, and whose tensors broadcast."""

    def rule(info: Any, dims: Any, *arguments: Any) -> Any:
        pairs = [(x, dim if isinstance(x, Tensor) else None) for x, dim in zip(arguments, dims, strict=True)]
        rank = max(x.dim() - (dim is not None) for x, dim in pairs if isinstance(x, Tensor))

        def leading(x: Tensor, dim: int | None) -> Tensor:
            x = x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)
            return x[(slice(None), *[None] * (rank + 1 - x.dim()))]

        result = operator(
            leading(*pairs[0]), *(x if dim is None else leading(x, dim) for x, dim in pairs[1:])
        )
        return result, tree_map(lambda _: 0, result)

    return rule


def _refuse_gradient(*_: Any) -> None:
    raise RuntimeError(
        "this function of truesum has no second derivative; sum, mean, cumsum, matmul and linear do"
    )


def define(
    schema: str,
    run: Call,
    fake: Call,
    batching: Callable[[Call], Call] = one_by_one,
    keep: Call = lambda *_: (),
    backward: Call = _refuse_gradient,
) -> Call:
    """Returns a function that calls the new operator.

    ``keep`` takes the result and the arguments. What it returns goes to ``backward``, after the gradient and
    a flag for each argument that needs one. Only the first of several results has a gradient.
    """

    def kernel(*arguments: Any) -> Any:
        # With no record of views, a result that is a view of a temporary can be changed in place.
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return run(*arguments)

    def save(ctx: Any, inputs: Any, output: Any) -> None:
        kept = keep(output, *inputs)
        if isinstance(output, tuple) and backward is not _refuse_gradient:
            ctx.mark_non_differentiable(*output[1:])
        ctx.others = [None if isinstance(x, Tensor) else x for x in kept]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in kept))

    def gradients(ctx: Any, gradient: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
        kept = (other if x is None else x for x, other in zip(ctx.saved_tensors, ctx.others, strict=True))
        found = backward(gradient, ctx.needs_input_grad, *kept)
        return (*found, *[None] * (len(ctx.needs_input_grad) - len(found)))

    name, parenthesis, rest = schema.partition("(")
    operator = torch.library.custom_op(f"truesum::{name}", kernel, mutates_args=(), schema=parenthesis + rest)
    operator.register_fake(fake)
    operator.register_vmap(batching(operator))
    operator.register_autograd(gradients, setup_context=save)

    class Transformed(torch.autograd.Function):  # type: ignore[misc]
        """`torch.func.grad` cannot use an operator's own gradient, and forward mode would give zero."""

        generate_vmap_rule = True
        forward = staticmethod(lambda *arguments: operator(*arguments))
        setup_context = staticmethod(save)
        backward = staticmethod(gradients)

        @staticmethod
        def jvp(*_: Any) -> None:
            raise NotImplementedError(
                f"truesum's {name} has no forward-mode derivative; use the backward mode"
            )

    def call(*arguments: Any) -> Any:
        is_transformed = forward_ad._current_level >= 0 or (
            not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()
        )
        return Transformed.apply(*arguments) if is_transformed else operator(*arguments)

    return call
