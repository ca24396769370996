"""Atoms in a box."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arrays import to_numpy
from .._options import whole
from ._potentials import LennardJones, Path


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    array = np.asarray(to_numpy(values), np.float64)
    if array.shape not in (shape, ()):
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")
    return np.broadcast_to(array, shape)


def integers(name: str, values: ArrayLike, shape: tuple[int, ...], least: int, most: int) -> Any:
    array = shaped(name, values, shape)
    if not ((array == np.rint(array)) & (least <= array) & (array <= most)).all():
        raise ValueError(f"{name} must be whole numbers from {least} to {most}")
    return array.astype(np.int64)


class System:
    """Atoms in a periodic, orthogonal box, whose edges are ``box`` and whose lower corner is ``lower``.

    ``types`` are from 1, and ``masses`` and ``names`` have an entry for each type. ``ids`` are 1 to N unless
    they are given. A system does not change: its atoms' arrays, which are by ascending id, are read-only, and
    the others are copies.

    ``units`` are LAMMPS's ``"lj"``, ``"real"`` or ``"metal"``. In the last two, a type that is named by a
    chemical symbol has its element's mass, unless it is given another than 1.
    """

    def __init__(
        self,
        positions: ArrayLike,
        box: ArrayLike,
        *,
        velocities: ArrayLike = 0.0,
        types: ArrayLike | None = None,
        masses: ArrayLike = 1.0,
        ids: ArrayLike | None = None,
        images: ArrayLike = 0,
        lower: ArrayLike = 0.0,
        names: Sequence[str] | None = None,
        pair: LennardJones | None = None,
        units: str = "lj",
    ) -> None:
        if types is None and np.size(masses) > 1:
            raise ValueError("masses has an entry for each type, not each atom; give the atoms' types")
        if not isinstance(pair, LennardJones | None):
            raise TypeError(f"pair cannot be a {type(pair).__name__}")
        positions = np.asarray(to_numpy(positions), np.float64)
        if positions.ndim != 2 or positions.shape[1] != 3:
            raise ValueError(f"positions must have the shape (N, 3), not {positions.shape}")
        count, corner = len(positions), shaped("lower", lower, (3,))
        labels = [
            integers("ids", np.arange(1, count + 1) if ids is None else ids, (count,), 0, 2**53 - 1),
            integers("types", 1 if types is None else types, (count,), 1, 64),
            integers("images", images, (count, 3), -(2**31), 2**31 - 1),
        ]
        kinds = np.size(masses) if np.ndim(masses) else int(labels[1].max(initial=1))
        names = [""] * kinds if names is None else [names] if isinstance(names, str) else list(names)
        if len(names) != kinds:
            raise ValueError(f"there are {kinds} types and {len(names)} names")
        core = _native.MdSystem(
            [corner.tolist(), (corner + shaped("box", box, (3,))).tolist()],
            list(zip(shaped("masses", masses, (kinds,)).tolist(), names, strict=True)),
            np.column_stack(labels).ravel(),
            np.column_stack([positions, shaped("velocities", velocities, (count, 3))]).ravel(),
        )
        self._core = core.in_units(units).with_potential(None if pair is None else pair._plain())

    @classmethod
    def _of(cls, core: _native.MdSystem) -> "System":
        system = cls.__new__(cls)
        system._core = core
        return system

    def __getstate__(self) -> tuple[Any, ...]:
        core = self._core
        return core.bounds(), core.species(), *core.arrays(), core.potential(), core.units()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # Version 1 has five parts, and no units.
        potential, units, *_ = *state[4:], "lj"
        self._core = _native.MdSystem(*state[:4]).in_units(units).with_potential(potential)

    @cached_property
    def _tables(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        labels, vectors = self._core.arrays()
        labels.flags.writeable = vectors.flags.writeable = False
        return labels.reshape(-1, 5), vectors.reshape(-1, 6)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return (
            f"<System of {len(self)} atoms, with masses {self.masses.tolist()} and box {self.box.tolist()}>"
        )

    @property
    def ids(self) -> NDArray[np.int64]:
        return self._tables[0][:, 0]

    @property
    def types(self) -> NDArray[np.int64]:
        return self._tables[0][:, 1]

    @property
    def images(self) -> NDArray[np.int64]:
        """``positions + images * box`` undoes the wrapping."""
        return self._tables[0][:, 2:]

    @property
    def positions(self) -> NDArray[np.float64]:
        return self._tables[1][:, :3]

    @property
    def velocities(self) -> NDArray[np.float64]:
        return self._tables[1][:, 3:]

    @property
    def masses(self) -> NDArray[np.float64]:
        return np.array([mass for mass, _ in self._core.species()])

    @property
    def names(self) -> list[str]:
        return [name for _, name in self._core.species()]

    @property
    def units(self) -> str:
        return self._core.units()

    @property
    def lower(self) -> NDArray[np.float64]:
        return np.array(self._core.bounds()[0])

    @property
    def box(self) -> NDArray[np.float64]:
        return np.diff(self._core.bounds(), axis=0).ravel()

    @property
    def pair(self) -> LennardJones | None:
        """The coefficients that its file gave, or that its simulation had."""
        if (plain := self._core.potential()) is None:
            return None
        pairs, mixing, shift, tail = plain
        return LennardJones({(a, b): tuple(numbers) for (a, b), numbers in pairs}, shift, tail, mixing)

    def thermalized(self, temperature: float, seed: int = 0) -> "System":
        """The same atoms with new velocities, at this temperature and with no momentum."""
        return System._of(self._core.thermalized(temperature, whole("seed", seed, 64)))

    def to_ase(self) -> Any:
        """ASE's ``Atoms``, in its own units.

        A type's element comes from its name, or in physical units from its mass. If some type has neither,
        type n is element n. Masses and the array ``type`` are set only if the elements do not imply them.
        """
        import ase.data

        def number_of(name: str, mass: float) -> int:
            misfits = np.abs(ase.data.atomic_masses / mass - 1)
            weighed = int(misfits.argmin()) if misfits.min() < 0.002 and self.units != "lj" else 0
            return ase.data.atomic_numbers.get(name, weighed)

        numbers = np.array([*map(number_of, self.names, self.masses)])
        numbers = numbers[self.types - 1] if numbers.all() else self.types
        atoms: Any = ase.Atoms(
            numbers=numbers, positions=self.positions, cell=self.box, celldisp=self.lower, pbc=True
        )
        if not np.array_equal(masses := self.masses[self.types - 1], atoms.get_masses()):
            atoms.set_masses(masses)
        if not np.array_equal(
            np.unique(atoms.get_chemical_symbols(), return_inverse=True)[1] + 1, self.types
        ):
            atoms.set_array("type", self.types.copy())
        atoms.set_velocities(self.velocities * _native.md_ase_velocity(self.units))
        return atoms

    def write(self, path: Path) -> None:
        """Writes extended XYZ (.xyz), a LAMMPS dump (.dump, .lammpstrj), or else a LAMMPS data file."""
        self._core.write(os.fspath(path))


def read(path: Path, units: str | None = None) -> System:
    """Reads a LAMMPS data file of the atomic style, or the last frame of an extended XYZ file.

    ``units`` are by default those that the file states, or else ``"lj"``. Nothing is converted.
    """
    core = _native.MdSystem.read(os.fspath(path), units)
    for assumption in core.assumptions(False):
        warnings.warn(f"{os.fspath(path)}: {assumption}", stacklevel=2)
    return System._of(core)


def from_ase(atoms: Any, units: str = "metal") -> System:
    """ASE's ``Atoms`` as a system, with a type for each element, in alphabetical order.

    An array ``type`` decides the order, if there is one. Atoms that differ in mass get types of their own.
    """
    cell = np.asarray(atoms.cell, np.float64)
    if not all(atoms.pbc):
        raise ValueError(
            "the atoms must be periodic along every axis; set pbc=True, with a vacuum if they need one"
        )
    if not np.allclose(cell, np.diag(np.diag(cell)), rtol=0, atol=1e-12 * np.abs(cell).max()):
        raise ValueError(
            "the cell must be orthogonal and along the axes; ASE's bulk takes cubic or orthorhombic=True"
        )
    if atoms.constraints:
        raise ValueError("constraints are not supported; remove them with atoms.set_constraint()")
    # ASE gives an appended atom the type 0, which goes last.
    own_types = [kind or np.inf for kind in atoms.arrays.get("type", np.zeros(len(atoms))).tolist()]
    keys = list(zip(own_types, atoms.get_chemical_symbols(), atoms.get_masses().tolist(), strict=True))
    kinds = {key: kind for kind, key in enumerate(sorted(set(keys)), 1)}
    return System(
        atoms.get_positions(),
        np.diag(cell),
        velocities=atoms.get_velocities() / _native.md_ase_velocity(units),
        types=[kinds[key] for key in keys],
        masses=[mass for _, _, mass in kinds],
        lower=np.ravel(atoms.get_celldisp()),
        names=[symbol for _, symbol, _ in kinds],
        units=units,
    )
