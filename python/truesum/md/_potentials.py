"""The forces between types of atom."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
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


class EAM:
    """A metal's potential, from a file of LAMMPS's ``eam``, ``eam/alloy`` or ``eam/fs``.

    ``path`` may also be a list of .eam files, one for each element of an alloy. ``elements`` has a symbol for
    each type, from type 1. Without it, a type's name tells its element, or else its mass does.
    """

    def __init__(self, path: Path | Sequence[Path], elements: str | Sequence[str] | None = None) -> None:
        paths = [path] if isinstance(path, str | os.PathLike) else path
        names = elements.replace(",", " ").split() if isinstance(elements, str) else elements
        self._core = _native.MdEam(
            [os.fspath(each) for each in paths], None if names is None else list(names)
        )

    @classmethod
    def _of(cls, core: _native.MdEam) -> "EAM":
        potential = cls.__new__(cls)
        potential._core = core
        return potential

    def _plain(self) -> _native.MdEam:
        return self._core

    def __getstate__(self) -> bytes:
        return self._core.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._core = _native.MdEam.from_bytes(state)

    def __repr__(self) -> str:
        return f"<EAM of {', '.join(self.elements)}, with a cutoff of {self.cutoff:.4g} Å>"

    @property
    def elements(self) -> list[str]:
        """Each type's element, or if those were not given, the file's elements in its own order."""
        return self._core.elements()

    @property
    def cutoff(self) -> float:
        """In Å."""
        return self._core.cutoff()
