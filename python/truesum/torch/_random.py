"""Random numbers from Philox.

Each random call has a key of its own: the seed, plus a constant times the number of calls so far. An
element's counter is its index. Within a block, the next key is kept as the seed of PyTorch's CPU generator,
so whatever saves and restores that generator, as activation checkpointing does, replays the same numbers.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .. import _native
from ._indexing import topk
from ._kernels import REPLACEMENTS, NotReproducibleError, formula, replaces
from ._pointwise import empty_result

# 2^64 over the golden ratio, so that the keys of nearby seeds never meet.
_KEY_STEP = 0x9E3779B97F4A7C15
# The counter from which a call takes a second number for each element.
_SECOND_DRAWS = 1 << 62
_DRAW_BITS = 53

Generator: TypeAlias = torch.Generator | None


def next_key(like: Tensor, generator: Generator = None) -> int:
    if like.is_cuda and torch.cuda.is_current_stream_capturing():
        raise NotReproducibleError("a CUDA graph would replay the same random numbers")
    if generator is None or generator is torch.default_generator:
        key: int = torch.default_generator.initial_seed()
        torch.default_generator.manual_seed((key + _KEY_STEP) % 2**64)
        return key
    if generator.device.type != "cpu":
        raise NotReproducibleError("a CUDA generator has numbers of its own; pass a CPU generator, or none")
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator))


def _fill(x: Tensor, generator: Generator, name: str, *others: Any) -> Tensor:
    key, out = (
        next_key(x, generator),
        x if x.is_floating_point() else torch.empty_like(x, dtype=torch.float64),
    )
    second = (_native.Draws(key, _SECOND_DRAWS),) if name == "normal_draw" else ()
    _native.formula(name, (_native.Draws(key), *second, *others), (out,))
    return x if out is x else x.copy_(out)


def _require(condition: Tensor | bool, message: str) -> None:
    """On CUDA, a tensor is checked there, as PyTorch does it."""
    if isinstance(condition, Tensor):
        torch._assert_async(condition.all(), message)
    elif not condition:
        raise RuntimeError(message)


def _precision(dtype: torch.dtype) -> int:
    return 1 - int(math.log2(torch.finfo(dtype).eps))


@replaces("uniform_")
def _uniform(x: Tensor, low: float = 0, high: float = 1, generator: Generator = None) -> Tensor:
    _require(low <= high, f"there is no number from {low} up to {high}")
    # With more steps than the type has, the last would round up to 1.
    steps = 2 ** _precision(x.dtype)
    _fill(x, generator, "uniform_step", steps, low, (high - low) / steps)
    if (low, high) == (0, 1):
        return x
    # In another range the last steps may still round up to its end, which is left out.
    first, end = torch.tensor([low, high], dtype=x.dtype, device="cpu")
    return x.clamp_(max=end.nextafter(first).item())


@replaces("normal_")
def _normal(x: Tensor, mean: Any = 0, std: Any = 1, generator: Generator = None) -> Tensor:
    _require(x.is_floating_point(), f"normal numbers cannot be {x.dtype}")
    _require(std >= 0, "a standard deviation cannot be negative")
    return _fill(x, generator, "normal_draw", mean, std)


@replaces("normal")
def _new_normal(
    mean: Any, std: Any = 1, size: Any = None, generator: Generator = None, **options: Any
) -> Tensor:
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    return _normal(empty_result(tensors) if tensors else torch.empty(size, **options), mean, std, generator)


@replaces("bernoulli_")
def _bernoulli(x: Tensor, p: Any = 0.5, generator: Generator = None) -> Tensor:
    _require((p >= 0) & (p <= 1), "a probability must be from 0 to 1")
    return _fill(x, generator, "bernoulli", p)


@replaces("bernoulli")
def _new_bernoulli(x: Tensor, p: Any = None, generator: Generator = None) -> Tensor:
    return _bernoulli(torch.empty_like(x), x if p is None else p, generator)


@replaces("exponential_")
def _exponential(x: Tensor, lambd: float = 1, generator: Generator = None) -> Tensor:
    _require(lambd >= 0, "a rate cannot be negative")
    return _fill(x, generator, "exponential_draw", lambd)


def _whole_range(dtype: torch.dtype) -> tuple[int, int]:
    if dtype.is_floating_point:
        return -(2 ** _precision(dtype)), 2 ** _precision(dtype)
    return (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)


@replaces("random_")
def _whole(x: Tensor, *limits: Any, generator: Generator = None) -> Tensor:
    least, most = _whole_range(x.dtype)
    low, high = (0, *limits)[-2:] if limits else (0, None)
    high = most + 1 if high is None else high
    _require(
        low < high and (x.is_floating_point() or least <= low < high <= most + 1),
        f"the integers from {low} up to {high} are not a range of {x.dtype}",
    )
    # A wider range gets numbers that are evenly spaced through it.
    spacing = -((low - high) >> _DRAW_BITS)
    steps = _fill(
        torch.empty_like(x, dtype=torch.int64), generator, "uniform_step", (high - low) // spacing, 0, 1
    )
    return x.copy_(steps * spacing + low)


def _made(
    fill: Callable[..., Tensor], is_like: bool, usual: torch.dtype | None = None
) -> Callable[..., Tensor]:
    def make(*arguments: Any, generator: Generator = None, **options: Any) -> Tensor:
        if is_like:
            return fill(torch.empty_like(arguments[0], **options), *arguments[1:], generator=generator)
        options["dtype"] = options.get("dtype") or usual
        return fill(torch.empty(arguments[-1], **options), *arguments[:-1], generator=generator)

    return make


REPLACEMENTS.update(
    rand=_made(_uniform, False),
    rand_like=_made(_uniform, True),
    randn=_made(_normal, False),
    randn_like=_made(_normal, True),
    randint=_made(_whole, False, torch.int64),
    randint_like=_made(_whole, True),
)


@replaces("randperm")
def _permutation(n: int, generator: Generator = None, dtype: Any = None, **options: Any) -> Tensor:
    draws = _uniform(torch.empty(n, dtype=torch.float64, **options), generator=generator)
    return draws.argsort(stable=True).to(dtype or torch.int64)


@replaces("multinomial")
def _multinomial(
    weights: Tensor, count: int, replacement: bool = False, generator: Generator = None
) -> Tensor:
    """Each class waits an exponential time at the rate of its weight, and the first to end are drawn."""
    needed = 1 if replacement else count
    is_valid = ((weights >= 0) & weights.isfinite()).all() & ((weights > 0).sum(-1) >= needed).all()
    _require(is_valid, "weights must be finite and not negative, with enough of them above zero")
    rates = weights.unsqueeze(-2).expand(*weights.shape[:-1], count if replacement else 1, -1)
    waits = _exponential(rates.new_empty(rates.shape, dtype=torch.float64), rates.abs(), generator)
    return waits.argmin(-1) if needed == 1 else topk(waits.squeeze(-2), count, largest=False)[1]


@replaces("native_dropout")
def _dropout(x: Tensor, p: float, train: bool | None) -> Any:
    if train is False:
        return NotImplemented
    outputs = torch.empty_like(x), torch.empty_like(x, dtype=torch.bool)
    _native.formula("dropout", (x, _native.Draws(next_key(x)), p), outputs)
    return outputs


@replaces("native_dropout_backward")
def _dropout_backward(gradient: Tensor, kept: Tensor, scale: float) -> Tensor:
    return formula("add_product", gradient, -0.0, gradient, kept, scale)
