"""What holds a run at a temperature and a pressure."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._options import whole

if TYPE_CHECKING:
    from .._native import _Bath, _Piston


@dataclass(frozen=True)
class Langevin:
    """A heat bath. Friction alone slows an atom by a factor of e in ``damping``, by default 100 timesteps.

    A pair of temperatures is a ramp over the next run, after which the bath stays at the second.
    """

    temperature: float | tuple[float, float]
    damping: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Bussi:
    """Stochastic rescaling of all velocities. It is canonical and keeps the momentum, so diffusion is right.

    The kinetic energy relaxes in ``damping``, by default 100 timesteps. A pair of temperatures is a ramp over
    the next run, after which the thermostat stays at the second.
    """

    temperature: float | tuple[float, float]
    damping: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Barostat:
    """Stochastic cell rescaling, which samples this pressure at the thermostat's temperature.

    The volume relaxes in about ``damping``, by default 100 timesteps. The box keeps its shape, unless it is
    ``anisotropic``, when each edge follows the pressure along its own axis.
    """

    pressure: float
    damping: float | None = None
    anisotropic: bool = False


Thermostat = Langevin | Bussi


def plain_thermostat(thermostat: Thermostat | None) -> "_Bath | None":
    if thermostat is None:
        return None
    if not isinstance(thermostat, Thermostat):
        raise TypeError(f"thermostat cannot be a {type(thermostat).__name__}")
    if np.shape(thermostat.temperature) not in ((), (2,)):
        raise ValueError(f"a thermostat has one temperature, or a ramp's two, not {thermostat.temperature!r}")
    ends = np.ravel(thermostat.temperature).tolist()
    first, last = ends[0], ends[1] if len(ends) == 2 else None
    return isinstance(thermostat, Bussi), first, last, thermostat.damping, whole("seed", thermostat.seed, 64)


def thermostat_of(bath: "_Bath | None") -> Thermostat | None:
    if bath is None:
        return None
    is_bussi, first, last, damping, seed = bath
    return (Bussi if is_bussi else Langevin)(first if last is None else (first, last), damping, seed)


def plain_barostat(barostat: Barostat | None) -> "_Piston | None":
    if not isinstance(barostat, Barostat | None):
        raise TypeError(f"barostat cannot be a {type(barostat).__name__}")
    return None if barostat is None else (barostat.pressure, barostat.damping, bool(barostat.anisotropic))
