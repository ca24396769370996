"""A run, and what is measured on it."""

import os
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._options import device_name, whole
from ._system import LennardJones, Path, System, shaped

if TYPE_CHECKING:
    from .._native import _Bath, _Speed


@dataclass(frozen=True)
class Langevin:
    """A heat bath. Friction alone slows an atom by a factor of e in ``damping``, by default 100 timesteps."""

    temperature: float
    damping: float | None = None
    seed: int = 0


def _bath(thermostat: Langevin | None) -> "_Bath | None":
    if thermostat is None:
        return None
    if not isinstance(thermostat, Langevin):
        raise TypeError(f"thermostat cannot be a {type(thermostat).__name__}")
    return thermostat.temperature, thermostat.damping, whole("seed", thermostat.seed, 64)


@dataclass(frozen=True)
class Thermo:
    """A whole step's totals. ``pe`` and ``press`` include the tail's terms, and ``virial`` does not.

    ``pressure_tensor`` is xx, yy, zz, xy, xz and yz.
    """

    step: int
    time: float
    temp: float
    pe: float
    ke: float
    energy: float
    press: float
    virial: float
    tail_energy: float
    tail_pressure: float
    pressure_tensor: tuple[float, ...]


class Simulation:
    """Velocity Verlet. No bit depends on ``skin``, ``device``, ``kernel``, the threads or a restart.

    ``pair`` is by default the system's own, ``precision`` is ``"double"`` or ``"mixed"``, and ``skin`` is by
    default 0.3 of the least sigma. Once atoms overlap or run away, a ``RuntimeError`` names the step and the
    atoms, and the run is over. A pickle or a copy is a checkpoint, so it has the default skin, device and
    kernel.

    ``thermostat`` and ``velocities`` can be assigned between runs, and nothing else can. Its arrays are
    copies, so ``sim.velocities *= 0.1`` takes effect, and ``sim.velocities[:] *= 0.1`` changes only a copy.
    """

    def __init__(
        self,
        system: System,
        pair: LennardJones | None = None,
        timestep: float = 0.005,
        precision: str = "double",
        skin: float | None = None,
        device: Any = None,
        *,
        thermostat: Langevin | None = None,
        kernel: str | None = None,
    ) -> None:
        for name, value, kind in ("system", system, System), ("pair", pair, LennardJones | None):
            if not isinstance(value, kind):
                raise TypeError(f"{name} cannot be a {type(value).__name__}")
        for assumption in system._core.assumptions(True) if pair is None else ():
            warnings.warn(f"in the system's file, {assumption}", stacklevel=2)
        if (pair := pair or system.pair) is None:
            raise ValueError("the system has no coefficients of its own; give a LennardJones")
        motion, speed = (timestep, precision, _bath(thermostat)), (skin, device_name(device), kernel)
        self._core = _native.MdSimulation(system._core, pair._plain(), motion, speed)
        self._speed, self._thermostat = speed, thermostat

    def __getstate__(self) -> bytes:
        return self._core.checkpoint()

    def __setstate__(self, checkpoint: bytes) -> None:
        self._resume(checkpoint, (None, None, None))

    def _resume(self, checkpoint: bytes, speed: "_Speed") -> None:
        self._core = _native.MdSimulation.resume(checkpoint, speed)
        bath = self._core.thermostat()
        self._speed, self._thermostat = speed, None if bath is None else Langevin(*bath)

    def run(self, steps: int) -> None:
        """Takes so many steps. Ctrl-C leaves it at a whole step, from which it can go on."""
        self._core.run(whole("steps", steps, 53))

    def thermo(self) -> Thermo:
        step, numbers, tensor = self._core.thermo()
        fields: list[Any] = [step, *numbers, tuple(tensor)]
        return Thermo(*fields)

    def msd(self) -> float:
        """The mean squared displacement since step 0, about the centre of mass."""
        return self._core.msd()

    def save(self, path: Path) -> None:
        """Writes a checkpoint, whole or not at all, for `resume` or the command."""
        self._core.save(os.fspath(path))

    def append_frame(self, path: Path) -> None:
        """Adds this step to a trajectory: extended XYZ (.xyz) or a LAMMPS dump (.dump, .lammpstrj)."""
        frame = self._core.frame(os.path.splitext(path)[1][1:])
        with open(path, "ab") as file:
            file.write(frame)

    @property
    def system(self) -> System:
        """The atoms as they stand, wrapped into the box."""
        return System._of(self._core.system())

    @property
    def positions(self) -> NDArray[np.float64]:
        """A copy, by ascending id."""
        return self.system.positions.copy()

    @property
    def velocities(self) -> NDArray[np.float64]:
        """A copy, by ascending id. To change them, assign the whole array."""
        return self.system.velocities.copy()

    @velocities.setter
    def velocities(self, velocities: ArrayLike) -> None:
        self._core.set_velocities(shaped("velocities", velocities, (len(self.system), 3)).flatten())

    @property
    def thermostat(self) -> Langevin | None:
        """Its bath, or None if it conserves the energy. One that is assigned acts from this step on."""
        return self._thermostat

    @thermostat.setter
    def thermostat(self, thermostat: Langevin | None) -> None:
        self._core.set_thermostat(_bath(thermostat))
        self._thermostat = thermostat

    @property
    def forces(self) -> NDArray[np.float64]:
        """A copy, by ascending id."""
        return np.reshape(self._core.forces(), (-1, 3))

    @property
    def step(self) -> int:
        return self._core.status()[0]

    @property
    def builds(self) -> int:
        """How many times it has made its lists of pairs."""
        return self._core.status()[1]

    @property
    def device(self) -> str:
        return self._core.status()[2]

    @property
    def timestep(self) -> float:
        return self._core.status()[3]

    @property
    def precision(self) -> str:
        return self._core.status()[4]

    @property
    def pair(self) -> LennardJones:
        """A copy of its coefficients."""
        return cast(LennardJones, self.system.pair)

    @property
    def skin(self) -> float | None:
        return self._speed[0]

    @property
    def kernel(self) -> str | None:
        return self._speed[2]


def resume(
    path: Path, *, skin: float | None = None, device: Any = None, kernel: str | None = None
) -> Simulation:
    """Goes on from a checkpoint, bit for bit, on any device."""
    simulation = Simulation.__new__(Simulation)
    with open(path, "rb") as file:
        simulation._resume(file.read(), (skin, device_name(device), kernel))
    return simulation
