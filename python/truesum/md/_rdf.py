"""The radial distribution function."""

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._options import whole
from ._potentials import type_pair
from ._simulation import Simulation


class Rdf:
    """g(r) up to ``range``, of all atoms or of two ``types``, averaged over the steps that are sampled.

    If a barostat has shrunk the box to less than twice the range, the bins past half the box are left out.
    """

    def __init__(self, range: float, bins: int = 200, types: tuple[int, int] | None = None) -> None:
        self._core = _native.MdRdf(whole("bins", bins), range, None if types is None else type_pair(types))
        self._range, self._types = range, types

    def sample(self, simulation: Simulation) -> "Rdf":
        self._core.sample(simulation._core)
        return self

    @property
    def range(self) -> float:
        return self._range

    @property
    def bins(self) -> int:
        return len(self.counts)

    @property
    def types(self) -> tuple[int, int] | None:
        return self._types

    @property
    def r(self) -> NDArray[np.float64]:
        """The middle of each bin."""
        return np.array(self._core.curve()[0][::2])

    @property
    def g(self) -> NDArray[np.float64]:
        return np.array(self._core.curve()[0][1::2])

    @property
    def counts(self) -> NDArray[np.uint64]:
        """The pairs in each bin."""
        return np.array(self._core.curve()[1][: len(self.r)])
