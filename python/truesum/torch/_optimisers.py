"""The steps of optimisers with ``fused=True``, each one formula, and the choice among the other forms."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, optim
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .. import _native
from ._kernels import REPLACEMENTS, NotReproducibleError, replaces, rounded


@contextmanager
def one_form_everywhere(is_wanted: Callable[[], bool]) -> Iterator[None]:
    """By default an optimiser takes its plain form on the CPU, and its foreach form on CUDA. Those of SGD and
    Adam take the same steps. The others may not, so each of their steps is made plain.
    """
    changed: dict[int, list[dict[str, Any]]] = {}

    def before(optimiser: optim.Optimizer, *_: Any) -> None:
        if is_wanted() and not isinstance(optimiser, optim.SGD | optim.Adam | optim.AdamW):
            groups = [group for group in optimiser.param_groups if group.get("foreach", False) is None]
            changed.setdefault(id(optimiser), []).extend(groups)
            for group in groups:
                group["foreach"] = False

    def restore(key: int) -> None:
        for group in changed.pop(key, []):
            group["foreach"] = None

    after = register_optimizer_step_post_hook(lambda optimiser, *_: restore(id(optimiser)))
    try:
        with after, register_optimizer_step_pre_hook(before):
            yield
    finally:
        for key in list(changed):
            restore(key)


def _slopes(gradients: list[Tensor], maximize: bool, scaling: dict[str, Any]) -> list[Tensor]:
    if any(value is not None for value in scaling.values()):
        raise NotReproducibleError("it has no form for a GradScaler")
    return [gradient.neg() for gradient in gradients] if maximize else gradients


def _adam(
    is_decoupled: bool,
    parameters: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    peaks: list[Tensor],
    steps: list[Tensor],
    *,
    lr: Any,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    **scaling: Any,
) -> None:
    numbers = (
        _rate(lr, parameters),
        beta1,
        beta2,
        eps,
        *((0, weight_decay) if is_decoupled else (weight_decay, 0)),
    )
    for at, slope in enumerate(_slopes(gradients, maximize, scaling)):
        state, peak = (parameters[at], means[at], squares[at]), peaks[at] if amsgrad else None
        inputs = *state, peak if amsgrad else 0, slope, steps[at], *numbers
        _native.formula("adam", inputs, (*state, peak))


def _rate(lr: Any, parameters: list[Tensor]) -> Any:
    return lr.reshape(()) if isinstance(lr, Tensor) else rounded(lr, parameters[0].dtype)


REPLACEMENTS.update(_fused_adam_=partial(_adam, False), _fused_adamw_=partial(_adam, True))


@replaces("_fused_sgd_")
def _sgd(
    parameters: list[Tensor],
    gradients: list[Tensor],
    velocities: list[Tensor],
    *,
    weight_decay: float,
    momentum: float,
    lr: Any,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    **scaling: Any,
) -> None:
    has_velocity = bool(velocities) and not is_first_step
    numbers = _rate(lr, parameters), momentum, dampening if has_velocity else 0, weight_decay, nesterov
    for at, slope in enumerate(_slopes(gradients, maximize, scaling)):
        inputs = parameters[at], velocities[at] if has_velocity else 0, slope, *numbers
        _native.formula("sgd", inputs, (parameters[at], velocities[at] if velocities else None))
