"""Atoms in a box, and the forces between their types."""

import copy
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arrays import to_numpy
from .._options import whole

if TYPE_CHECKING:
    from .._native import _Potential

Path = str | os.PathLike[str]


def type_pair(types: Any) -> list[int]:
    if np.shape(types) != (2,):
        raise ValueError(f"a pair of types is two numbers, such as (1, 2), not {types!r}")
    return [whole("a type", kind) for kind in types]


@dataclass(frozen=True)
class LennardJones:
    """``{(type, type): (epsilon, sigma, cutoff)}``, with types from 1.

    A pair that is not given is mixed by ``"lorentz-berthelot"`` or ``"geometric"``. ``shift`` makes each
    pair's energy zero at its cutoff, and ``tail`` adds the long-range corrections to energy and pressure.
    """

    pairs: Mapping[tuple[int, int], Sequence[float]]
    shift: bool = False
    tail: bool = False
    mixing: str = "lorentz-berthelot"

    def __post_init__(self) -> None:
        if not isinstance(self.pairs, Mapping):
            raise TypeError(f"pairs is a dict, such as {{(1, 1): (1.0, 1.0, 2.5)}}, not {self.pairs!r}")
        self.__dict__.update(pairs=copy.deepcopy(dict(self.pairs)))
        _native.md_between(self._plain(), None)

    def _plain(self) -> "_Potential":
        for types, numbers in self.pairs.items():
            if np.shape(numbers) != (3,):
                raise ValueError(f"the pair {types} needs (epsilon, sigma, cutoff), not {numbers!r}")
        pairs = [(type_pair(types), list(map(float, numbers))) for types, numbers in self.pairs.items()]
        return pairs, self.mixing, bool(self.shift), bool(self.tail)

    def between(self, a: int, b: int) -> tuple[float, ...]:
        """The epsilon, sigma and cutoff of two types, given or mixed."""
        return tuple(_native.md_between(self._plain(), type_pair((a, b))) or ())


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    array = np.asarray(to_numpy(values), np.float64)
    if array.shape not in (shape, ()):
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")
    return np.broadcast_to(array, shape)


def _integers(name: str, values: ArrayLike, shape: tuple[int, ...], least: int, most: int) -> Any:
    array = shaped(name, values, shape)
    if not ((array == np.rint(array)) & (least <= array) & (array <= most)).all():
        raise ValueError(f"{name} must be whole numbers from {least} to {most}")
    return array.astype(np.int64)


class System:
    """Atoms in a periodic, orthogonal box, whose edges are ``box`` and whose lower corner is ``lower``.

    ``types`` are from 1, and ``masses`` and ``names`` have an entry for each type. ``ids`` are 1 to N unless
    they are given. A system does not change: its atoms' arrays, which are by ascending id, are read-only, and
    the others are copies.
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
            _integers("ids", np.arange(1, count + 1) if ids is None else ids, (count,), 0, 2**53 - 1),
            _integers("types", 1 if types is None else types, (count,), 1, 64),
            _integers("images", images, (count, 3), -(2**31), 2**31 - 1),
        ]
        kinds = np.size(masses) if np.ndim(masses) else int(labels[1].max(initial=1))
        names = [""] * kinds if names is None else [names] if isinstance(names, str) else list(names)
        if len(names) != kinds:
            raise ValueError(f"there are {kinds} types and {len(names)} names")
        self._core = _native.MdSystem(
            [corner.tolist(), (corner + shaped("box", box, (3,))).tolist()],
            list(zip(shaped("masses", masses, (kinds,)).tolist(), names, strict=True)),
            np.column_stack(labels).ravel(),
            np.column_stack([positions, shaped("velocities", velocities, (count, 3))]).ravel(),
        ).with_potential(None if pair is None else pair._plain())

    @classmethod
    def _of(cls, core: _native.MdSystem) -> "System":
        system = cls.__new__(cls)
        system._core = core
        return system

    def __getstate__(self) -> tuple[Any, ...]:
        return self._core.bounds(), self._core.species(), *self._core.arrays(), self._core.potential()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._core = _native.MdSystem(*state[:4]).with_potential(state[4])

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

    def write(self, path: Path) -> None:
        """Writes extended XYZ (.xyz), a LAMMPS dump (.dump, .lammpstrj), or else a LAMMPS data file."""
        self._core.write(os.fspath(path))


def read(path: Path) -> System:
    """Reads a LAMMPS data file of the atomic style, or the last frame of an extended XYZ file."""
    core = _native.MdSystem.read(os.fspath(path))
    for assumption in core.assumptions(False):
        warnings.warn(f"{os.fspath(path)}: {assumption}", stacklevel=2)
    return System._of(core)


def fcc(
    cells: int | Sequence[int] = 20, density: float = 0.8442, temperature: float = 1.44, seed: int = 0
) -> System:
    """A face-centred cubic crystal, with four atoms to a cell. ``cells`` is one number or three."""
    sides = _integers("cells", cells, (3,), 1, 2**32 - 1).tolist()
    return System._of(_native.MdSystem.fcc(sides, density, temperature, whole("seed", seed, 64)))
