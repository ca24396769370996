"""The steps of optimisers with ``fused=True``, each one formula. The other forms are elementwise."""

from functools import partial
from typing import Any

from torch import Tensor

from .. import _native
from ._kernels import REPLACEMENTS, NotReproducibleError, replaces, rounded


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
