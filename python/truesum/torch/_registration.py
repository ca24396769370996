"""Registers an operator with its fake tensors, its gradient and its rule for ``vmap``."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

Call = Callable[..., Any]


def one_by_one(operator: Call) -> Call:
    def sample(argument: Any, dim: Any, at: int) -> Any:
        if isinstance(dim, list):
            return [sample(*pair, at) for pair in zip(argument, dim, strict=True)]
        return argument if dim is None else argument.select(dim, at)

    def rule(info: Any, dims: Any, *arguments: Any) -> Any:
        samples = (operator(*sample(arguments, list(dims), at)) for at in range(info.batch_size))
        stacked = tree_map(lambda *parts: torch.stack(parts), *samples)
        return stacked, tree_map(lambda _: 0, stacked)

    return rule


def batch_first(operator: Call) -> Call:
    """For an operator that counts dimensions from the end, and whose other tensors broadcast with the first."""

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


def define(schema: str, run: Call, fake: Call, batching: Callable[[Call], Call] = one_by_one) -> Any:
    def kernel(*arguments: Any) -> Any:
        # With no record of views, a result that is a view of a temporary can be changed in place.
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return run(*arguments)

    name, parenthesis, rest = schema.partition("(")
    operator = torch.library.custom_op(f"truesum::{name}", kernel, mutates_args=(), schema=parenthesis + rest)
    operator.register_fake(fake)
    operator.register_vmap(batching(operator))
    return operator


def differentiate(operator: Any, keep: Call, backward: Call) -> None:
    """``keep`` takes the result and the arguments, and returns what ``backward`` takes after the gradient and
    the list of the arguments that need one. Only the first of several results has a gradient.
    """

    def save(ctx: Any, inputs: Any, output: Any) -> None:
        kept = keep(output, *inputs)
        if isinstance(output, tuple):
            ctx.mark_non_differentiable(*output[1:])
        ctx.others = [None if isinstance(x, Tensor) else x for x in kept]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in kept))

    def gradients(ctx: Any, gradient: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
        kept = (other if x is None else x for x, other in zip(ctx.saved_tensors, ctx.others, strict=True))
        found = backward(gradient, ctx.needs_input_grad, *kept)
        return (*found, *[None] * (len(ctx.needs_input_grad) - len(found)))

    operator.register_autograd(gradients, setup_context=save)
