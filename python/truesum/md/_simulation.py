"""A run."""

import dataclasses
import os
import warnings
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._options import Usual, device_name, whole
from ._ensembles import Barostat, Thermostat, plain_barostat, plain_thermostat, thermostat_of
from ._potentials import EAM, LennardJones, Path
from ._results import Minimum, Thermo
from ._system import System, shaped

if TYPE_CHECKING:
    from .._native import _Speed

Columns = dict[str, NDArray[Any]]

_TIMESTEP = Usual(0.005)


class Simulation:
    """Velocity Verlet. No bit depends on ``skin``, ``device``, ``kernel``, the threads or a restart.

    ``pair`` is by default the system's own, ``precision`` is ``"double"`` or ``"mixed"``, and ``skin`` is by
    default 0.3 of the least sigma. Once atoms overlap or run away, a ``RuntimeError`` names the step and the
    atoms, and the run is over. A pickle or a copy is a checkpoint, so it has the default skin, device and
    kernel. In physical units, the timestep is by default 1 fs.

    ``thermostat``, ``barostat`` and ``velocities`` can be assigned between runs, and nothing else can. Its
    arrays are copies, so ``sim.velocities *= 0.1`` takes effect, and ``sim.velocities[:] *= 0.1`` changes
    only a copy.
    """

    def __init__(
        self,
        system: System,
        pair: LennardJones | EAM | None = None,
        timestep: float = _TIMESTEP,
        precision: str = "double",
        skin: float | None = None,
        device: Any = None,
        *,
        thermostat: Thermostat | None = None,
        kernel: str | None = None,
        barostat: Barostat | None = None,
    ) -> None:
        for name, value, kind in ("system", system, System), ("pair", pair, LennardJones | EAM | None):
            if not isinstance(value, kind):
                raise TypeError(f"{name} cannot be a {type(value).__name__}")
        for assumption in system._core.assumptions(True) if pair is None else ():
            warnings.warn(f"in the system's file, {assumption}", stacklevel=2)
        if (pair := pair or system.pair) is None:
            raise ValueError("the system has no coefficients of its own; give a LennardJones or an EAM")
        given, speed = None if isinstance(timestep, Usual) else timestep, (skin, device_name(device), kernel)
        motion = given, precision, plain_thermostat(thermostat), plain_barostat(barostat)
        self._core = _native.MdSimulation(system._core, pair._plain(), motion, speed)
        self._speed, self._thermostat, self._barostat = speed, thermostat, barostat
        for doubt in pair._core.doubts(system._core) if isinstance(pair, EAM) else ():
            warnings.warn(doubt, stacklevel=2)
        if system.units != "lj" and isinstance(pair, LennardJones) and (system.masses == 1).any():
            warnings.warn(
                "some atoms have the default mass of 1 g/mol; give the system its masses, or names that are "
                "chemical symbols, such as Ar",
                stacklevel=2,
            )
        if self._core.masses() != system.masses.tolist() and system.velocities.any():
            warnings.warn(
                "the atoms now have the potential's masses, so any velocities that were drawn for a mass "
                "of 1 are too hot; give the system its names or masses first",
                stacklevel=2,
            )

    def __getstate__(self) -> bytes:
        return self._core.checkpoint()

    def __setstate__(self, checkpoint: bytes) -> None:
        self._resume(checkpoint, (None, None, None))

    def _resume(self, checkpoint: bytes, speed: "_Speed") -> None:
        self._core = _native.MdSimulation.resume(checkpoint, speed)
        self._speed, self._thermostat = speed, thermostat_of(self._core.thermostat())
        self._barostat = None if (piston := self._core.barostat()) is None else Barostat(*piston)

    @overload
    def run(self, steps: int) -> None: ...
    @overload
    def run(self, steps: int, every: int) -> Columns: ...
    def run(self, steps: int, every: int | None = None) -> Columns | None:
        """Takes so many steps. Ctrl-C leaves it at a whole step, from which it can go on.

        With ``every``, it measures after every so many of them and after the last, and returns `Thermo`'s
        fields as a dict of arrays.
        """
        steps = whole("steps", steps, 53)
        if every is None:
            self._core.run(steps)
            return None
        if (every := whole("every", every, 53)) == 0:
            raise ValueError("every must be at least 1 step")
        self._core.plan_ramp(steps)
        rows = []
        for done in range(0, steps, every):
            self._core.run(min(every, steps - done))
            rows.append(self.thermo())
        return {
            field.name: np.array([getattr(row, field.name) for row in rows])
            for field in dataclasses.fields(Thermo)
        }

    def minimize(self, tolerance: float = 1e-6, max_iterations: int = 100_000) -> Minimum:
        """Moves the atoms downhill, by FIRE and in double precision, until no force is above ``tolerance``.

        The box, the velocities and the step stay as they are. If it runs out of iterations, it raises a
        ``RuntimeError``, and the atoms stay where they have got to.
        """
        return Minimum(*self._core.minimize(tolerance, whole("max_iterations", max_iterations, 53)))

    def thermo(self) -> Thermo:
        step, numbers, tensor, (volume, *edges) = self._core.thermo()
        fields: list[Any] = [step, *numbers, tuple(tensor), volume, tuple(edges)]
        return Thermo(*fields)

    def msd(self, type: int | None = None) -> float:
        """The mean squared displacement since step 0, of all atoms or one type, about the centre of mass."""
        if type is None:
            return self._core.msd()
        by_type = self._core.msd_by_type()
        if not 1 <= (kind := whole("type", type)) <= len(by_type):
            raise ValueError(f"the types are 1 to {len(by_type)}, not {kind}")
        return by_type[kind - 1]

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
    def thermostat(self) -> Thermostat | None:
        """None if it conserves the energy. One that is assigned acts from this step on."""
        if self._thermostat is None or np.ndim(self._thermostat.temperature) == 0 or self._core.is_ramping():
            return self._thermostat
        return dataclasses.replace(
            self._thermostat, temperature=np.ravel(self._thermostat.temperature).item(1)
        )

    @thermostat.setter
    def thermostat(self, thermostat: Thermostat | None) -> None:
        self._core.set_thermostat(plain_thermostat(thermostat))
        self._thermostat = thermostat

    @property
    def barostat(self) -> Barostat | None:
        """None if it keeps its box. One that is assigned acts from this step on."""
        return self._barostat

    @barostat.setter
    def barostat(self, barostat: Barostat | None) -> None:
        self._core.set_barostat(plain_barostat(barostat))
        self._barostat = barostat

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
    def units(self) -> str:
        return self._core.status()[5]

    @property
    def pair(self) -> LennardJones | EAM:
        """A copy of its potential."""
        return cast(LennardJones, self.system.pair) if (eam := self._core.eam()) is None else EAM._of(eam)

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
