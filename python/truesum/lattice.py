"""Energy models of patterns on a grid. A seed fixes every result on the CPU, CUDA and OpenCL.

>>> from truesum.lattice import Model
>>> model = Model((5, 5), mirrors=["left_right", "top_bottom"], count_target=12, count_weight=0.2)
>>> solved = model.solve(boards=100)
>>> solved.boards.shape, bool(solved.valid.all())
((100, 5, 5), True)
"""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import adopt, to_numpy
from ._options import device_name, whole

__all__ = ["Energy", "History", "Model", "Relaxed", "Solved"]

_OBSERVABLES = ("energy", "magnetization", "heat_capacity", "susceptibility")


@dataclass(frozen=True)
class Energy:
    """Each term's total, and the ``sum`` of the cells: floats for one board, and arrays for several."""

    sum: Any
    symmetry: Any
    count: Any
    center: Any
    binarize: Any
    coupling: Any
    field: Any
    total: Any


@dataclass(frozen=True, eq=False)
class History:
    """The boards' mean ``energy`` after each of some ``steps`` or sweeps."""

    steps: NDArray[np.int64]
    energy: Energy


@dataclass(frozen=True, eq=False)
class Relaxed:
    """float32 ``boards`` of the start's kind and shape, and their ``energy``."""

    boards: Any
    energy: Energy
    history: History


@dataclass(frozen=True, eq=False)
class Solved:
    """uint8 ``boards``, and whether each is ``valid``. ``unmet`` says why, if none can be."""

    boards: NDArray[np.uint8]
    valid: NDArray[np.bool_]
    unmet: str | None
    history: History


@dataclass(frozen=True, eq=False)
class Model:
    """An energy for boards of one shape, whose cells are from 0 to 1.

    ``mirrors`` are among ``"left_right"``, ``"top_bottom"``, ``"transpose"``, ``"half_turn"`` and
    ``"quarter_turn"``. ``field`` has a weight for each cell, and ``pins`` a value to hold it at, or NaN to
    leave it free. A target brings a weight with it, 0.2 for the count and 1 for the center, unless one is
    given. docs/lattice.md has the terms.
    """

    shape: Sequence[int]
    _: KW_ONLY
    mirrors: Sequence[str] = ()
    symmetry_weight: float = 1
    count_target: float | None = None
    count_weight: float | None = None
    center_target: float | None = None
    center_weight: float | None = None
    binarize_weight: float = 0
    coupling: float = 0
    periodic: bool = False
    field: Any = dataclasses.field(default=None, repr=False)
    pins: Any = dataclasses.field(default=None, repr=False)
    _model: _native.Lattice = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        if np.shape(self.shape) != (2,):
            raise ValueError(f"shape is (rows, columns), not {self.shape!r}")
        shape = [whole("a side", side, 64) for side in self.shape]
        mirrors = [self.mirrors] if isinstance(self.mirrors, str) else list(self.mirrors)
        weights = self.symmetry_weight, self.binarize_weight, self.coupling
        targets = (self.count_target, self.count_weight), (self.center_target, self.center_weight)
        # Copies, so that a pickle of the model is still this model if the caller's arrays change.
        field, pins = (grid if grid is None else _host_copy(grid) for grid in (self.field, self.pins))
        model = _native.Lattice(shape, mirrors, weights, targets, bool(self.periodic), field, pins)
        self.__dict__.update(shape=tuple(shape), mirrors=tuple(mirrors), field=field, pins=pins, _model=model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_model"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    def energy(self, board: Any, device: Any = None) -> Energy:
        """The energy of a board or a batch, term by term. Each total is exact, rounded once to float64."""
        return _energy(*self._model.energy(adopt(board)[0], device_name(device)))

    def gradient(self, board: Any, device: Any = None) -> Any:
        """The energy's derivative by each cell, pinned or not: float32, as the same kind of array."""
        boards, restore = adopt(board)
        gradient = self._model.gradient(boards, device_name(device), restore is not None)
        return gradient if restore is None else restore(gradient)

    def relax(
        self,
        board: Any = None,
        *,
        steps: int = 1000,
        method: str = "descent",
        step_size: float | None = None,
        temperature: float = 0,
        boards: int | None = None,
        seed: int = 0,
        records: int = 0,
        device: Any = None,
    ) -> Relaxed:
        """Projected ``"descent"`` or ``"adam"``, with Langevin noise at a ``temperature``.

        It starts from a ``board`` or a batch, or else from one uniform random board or from ``boards`` of
        them. The history has ``records`` entries, evenly spread, and at most one for each step.
        """
        seed = whole("seed", seed, 64)
        if board is None:
            board = self._model.random_boards(1 if boards is None else whole("boards", boards), seed)
            board = board[0] if boards is None else board
        elif boards is not None:
            raise ValueError("boards is how many random starts to make, and a start was given")
        start, restore = adopt(board)
        settings = (whole("steps", steps), method, step_size, temperature, seed, whole("records", records))
        end, energies, history = self._model.relax(start, settings, device_name(device), restore is not None)
        energy = _energy(energies, len(end.shape) == 3)
        return Relaxed(end if restore is None else restore(end), energy, _history(history))

    def solve(
        self, boards: int = 1, seed: int = 0, device: Any = None, *, sweeps: int = 1000, records: int = 0
    ) -> Solved:
        """Binary boards that keep their pins, and the mirrors, count and center of positive weight.

        If no board can, it warns, and the boards come as near as they can.
        """
        counts = (
            whole("boards", boards),
            whole("sweeps", sweeps),
            whole("seed", seed, 64),
            whole("records", records),
        )
        found, valid, unmet, history = self._model.solve((*counts, device_name(device)))
        if unmet is not None:
            warnings.warn(unmet, RuntimeWarning, stacklevel=2)
        return Solved(found, np.array(valid), unmet, _history(history))

    def sample(
        self,
        temperature: float,
        sweeps: int = 1000,
        chains: int = 1,
        seed: int = 0,
        device: Any = None,
        *,
        start: Any = None,
    ) -> NDArray[np.uint8]:
        """Each chain's last binary board, from the distribution ``exp(-energy / temperature)``.

        The chains go on from ``start``: one board for all of them, or a batch with a board for each, which
        then sets their number. It warns if they disagree.
        """
        start, count = _chains_from(start, None if whole("chains", chains) == 1 else chains, 1)
        counts = count, whole("sweeps", sweeps), whole("seed", seed, 64), 0
        boards, disagreement = self._model.sample(temperature, (*counts, device_name(device)), start)
        if disagreement is not None:
            warnings.warn(disagreement, RuntimeWarning, stacklevel=2)
        return np.asarray(boards)

    def measure(
        self,
        temperature: ArrayLike,
        sweeps: int = 2000,
        chains: int | None = None,
        seed: int = 0,
        device: Any = None,
        *,
        warm_up: int | None = None,
        start: Any = None,
    ) -> dict[str, NDArray[Any]]:
        """A dict of columns, with a row for each ``temperature``.

        They are ``energy``, ``magnetization``, ``heat_capacity`` and ``susceptibility`` for one cell, each
        with its standard ``_error``, and ``converged``. It warns where that is false. There are 16
        ``chains`` by default, and the first ``warm_up`` of their ``sweeps``, by default a fifth, are not
        measured. ``start`` is as for `sample`.
        """
        given = to_numpy(temperature)
        if given.dtype.kind not in "iuf" or given.ndim > 1:
            raise ValueError(f"temperature is a number or a list of numbers, not {temperature!r}")
        temperatures = given.astype(np.float64).ravel()
        start, count = _chains_from(start, chains, 16)
        unmeasured = None if warm_up is None else whole("warm_up", warm_up)
        settings = count, whole("sweeps", sweeps), unmeasured, whole("seed", seed, 64)
        rows, doubt = self._model.measure(temperatures.tolist(), settings, device_name(device), start)
        if doubt is not None:
            warnings.warn(doubt, RuntimeWarning, stacklevel=2)
        *columns, converged = rows.reshape(len(temperatures), -1).T.copy()
        names = [name + suffix for name in _OBSERVABLES for suffix in ("", "_error")]
        return {
            "temperature": temperatures,
            **dict(zip(names, columns, strict=True)),
            "converged": converged > 0,
        }


def _chains_from(start: Any, chains: int | None, default: int) -> tuple[Any, int]:
    """The boards on the host, and as many chains as are asked for, or else as a batch has boards."""
    if start is not None:
        start = np.asarray(_native.cast(adopt(start)[0], "f64"))
        default = len(start) if start.ndim == 3 and len(start) > 1 else default
    return start, default if chains is None else whole("chains", chains)


def _host_copy(grid: Any) -> Any:
    if isinstance(grid, list | tuple):
        copied = to_numpy(grid).astype(np.float32)
    else:
        copied = np.asarray(_native.cast(adopt(grid)[0], "f32"))
    copied.flags.writeable = False
    return copied


def _energy(rows: Any, is_batch: bool) -> Energy:
    return Energy(*(rows.reshape(-1, 8).T if is_batch else rows.tolist()))


def _history(rows: Any) -> History:
    steps, *terms = rows.reshape(-1, 9).T
    return History(steps.astype(np.int64), Energy(*terms))
