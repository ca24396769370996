"""The MIOR model of microbes and organic matter in soil, with the same integers on every device.

>>> from truesum import soil
>>> runs = soil.ensemble(worlds=100, seed=1, radius=25)
>>> bool(soil.world(42, seed=1, radius=25).run().co2[-1] == runs["co2"][42])
True
"""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import to_numpy
from ._options import device_name, whole

__all__ = ["REFERENCE", "Run", "Summary", "World", "ensemble", "summarize", "world"]

REFERENCE = dict(_native.soil_parameters())
"""Every parameter, with its value in the reference world. It is a copy: to change one, give its keyword."""

_KINDS = ("colonies", "deposits")
_COLUMNS = ("x", "y", "carbon")
_RULES = ("radius", "respiration_rate", "growth_rate", "decomposition_rate", "initial_co2")
_STOPS = ("max_steps", "no_co2")


@dataclass(frozen=True, eq=False)
class Run:
    """A world's run. ``stop`` is ``"no_co2"`` or ``"max_steps"``.

    ``co2`` (cumulative), ``biomass`` and ``dormant`` are totals after each step.
    The rest are per agent, at the end.
    """

    links: int
    steps: int
    stop: str
    co2: NDArray[np.int64]
    biomass: NDArray[np.int64]
    dormant: NDArray[np.int64]
    colony_carbon: NDArray[np.int64]
    colony_dormant: NDArray[np.bool_]
    deposit_carbon: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class World:
    """Colonies and deposits, each a dict or a table with the columns ``x``, ``y`` and ``carbon``."""

    colonies: Any
    deposits: Any
    _: KW_ONLY
    radius: float = REFERENCE["radius"]
    respiration_rate: float = REFERENCE["respiration_rate"]
    growth_rate: float = REFERENCE["growth_rate"]
    decomposition_rate: float = REFERENCE["decomposition_rate"]
    initial_co2: int = 0

    def __post_init__(self) -> None:
        soil = self._checked()
        soil.agents(0)
        _warn_of(soil, vars(self), None, stacklevel=4)
        self.__dict__.update({kind: copy.deepcopy(getattr(self, kind)) for kind in _KINDS})

    def _checked(self) -> _native.Soil:
        rules = [(name, float(_numbers(name, getattr(self, name)))) for name in _RULES]
        return _native.Soil(0, rules, _rows("colonies", self.colonies), _rows("deposits", self.deposits))

    def run(self, max_steps: int | None = None, device: Any = None) -> Run:
        """Steps until one releases no CO2, or for ``max_steps``."""
        outcome, history, colonies, dormant, deposits = self._checked().run(
            _limit(max_steps), device_name(device)
        )
        links, steps, stop = outcome[:3].tolist()
        co2, biomass, fallen = history.reshape(-1, 3).T
        return Run(links, steps, _STOPS[stop], co2, biomass, fallen, colonies, dormant.astype(bool), deposits)


def ensemble(
    worlds: int = 8192,
    seed: int = 0,
    device: Any = None,
    *,
    first: int = 0,
    max_steps: int | None = None,
    **parameters: Any,
) -> dict[str, NDArray[Any]]:
    """Runs the random worlds numbered from ``first``, and returns a dict of columns with a row for each.

    A keyword from `REFERENCE` takes one value, or one for each world, which then is a column too.
    ``colonies`` and ``deposits`` may also be tables, as for `World`. World k depends only on the seed, on k
    and on its own parameters.
    """
    worlds, first = whole("worlds", worlds, 53), whole("first", first, 62)
    soil, varied = _family(seed, parameters)
    for name, values in varied.items():
        if values.shape != (worlds,):
            raise ValueError(
                f"{name} has the shape {values.shape}; give one value, or one for each of {worlds} worlds"
            )
    _warn_of(soil, parameters, varied.get("radius"), stacklevel=3)
    rows = soil.outcomes(first, worlds, list(varied.items()), _limit(max_steps), device_name(device))
    links, steps, stop, co2, biomass, dormant = rows.reshape(-1, 6).T
    outcomes = {
        "links": links,
        "steps": steps,
        "stop": np.array(_STOPS)[stop],
        "co2": co2,
        "biomass": biomass,
    }
    return {"world": np.arange(first, first + worlds), **varied, **outcomes, "dormant": dormant}


def world(number: int = 0, seed: int = 0, **parameters: Any) -> World:
    """The world with this number in `ensemble`, or in a sweep of the command, to follow step by step."""
    soil, varied = _family(seed, parameters)
    if varied:
        raise ValueError(f"one world has one value of {next(iter(varied))}")
    _warn_of(soil, parameters, None, stacklevel=3)
    kinds = (rows.reshape(-1, 3).T for rows in soil.agents(whole("number", number, 64)))
    colonies, deposits = (
        {"x": x.astype("f4"), "y": y.astype("f4"), "carbon": carbon.astype("i8")} for x, y, carbon in kinds
    )
    return World(colonies, deposits, **{name: parameters[name] for name in _RULES if name in parameters})


class Summary(NamedTuple):
    """The exact mean and sample standard deviation, and the mean's 95% interval by Student's t."""

    mean: float
    sd: float
    low: float
    high: float


def summarize(values: ArrayLike) -> Summary:
    """The summary of a column of replicates."""
    given = to_numpy(values)
    if given.dtype.kind in "iu" and ((given > 2**53) | (given < -(2**53))).any():
        raise ValueError("a whole number past 2^53 has no exact summary")
    return Summary(*_native.soil_summary(np.asarray(given, np.float64).ravel()))


def _family(seed: int, parameters: dict[str, Any]) -> tuple[_native.Soil, dict[str, NDArray[np.float64]]]:
    """The ensemble with the parameters that have one value, and the others."""
    for name in parameters.keys() - REFERENCE.keys():
        raise TypeError(f"unknown parameter {name!r}; the parameters are {', '.join(REFERENCE)}")
    given = {kind: _rows(kind, parameters[kind]) for kind in _KINDS if _is_table(parameters.get(kind))}
    numbers = {name: _numbers(name, value) for name, value in parameters.items() if name not in given}
    fixed = [(name, float(value)) for name, value in numbers.items() if value.ndim == 0]
    soil = _native.Soil(whole("seed", seed, 64), fixed, given.get("colonies"), given.get("deposits"))
    return soil, {name: values for name, values in numbers.items() if values.ndim}


def _is_table(value: Any) -> bool:
    return (
        isinstance(value, dict)
        or hasattr(value, "columns")
        or bool(getattr(getattr(value, "dtype", None), "names", None))
    )


def _headings(table: Any) -> Any:
    names = getattr(getattr(table, "dtype", None), "names", None)
    if isinstance(table, Mapping):
        return table.keys()
    # Arrow's `columns` are the arrays themselves.
    return names or getattr(table, "column_names", getattr(table, "columns", ()))


def _warn_of(soil: _native.Soil, given: dict[str, Any], radii: Any, stacklevel: int) -> None:
    """Warns of what the model cannot take of the agents' tables."""
    for kind in _KINDS:
        for heading in _headings(given.get(kind)):
            if warning := soil.column_warning(str(heading)):
                warnings.warn(f"{kind}: {warning}", stacklevel=stacklevel)
    for warning in soil.rounding_warnings(radii):
        warnings.warn(warning, stacklevel=stacklevel)


def _numbers(name: str, value: Any) -> NDArray[np.float64]:
    given = to_numpy(value)
    if given.dtype.kind not in "biufO":
        raise TypeError(f"{name} must be numbers, not {given.dtype}")
    # Rounding to a float would bring 2**53 + 1 within the limit.
    if given.dtype.kind in "iu" and ("carbon" in name or "co2" in name) and (given > 2**53).any():
        raise ValueError(f"{name} of {given.max()} is past the limit of 2^53")
    return given.astype(np.float64, order="C")


def _rows(kind: str, table: Any) -> NDArray[np.float64]:
    columns = []
    for name in _COLUMNS:
        try:
            column = table[name]
        except (KeyError, IndexError, TypeError, ValueError):
            raise ValueError(f"{kind} has no column {name!r}; it needs x, y and carbon") from None
        columns.append(_numbers(f"the {name} of {kind}", column))
    if (
        len({column.shape for column in columns if column.ndim}) > 1
        or max(column.ndim for column in columns) > 1
    ):
        raise ValueError(
            f"the x, y and carbon of {kind} have the shapes {[column.shape for column in columns]}"
        )
    return np.stack(np.broadcast_arrays(*columns), axis=-1).ravel()


def _limit(max_steps: int | None) -> int | None:
    return None if max_steps is None else whole("max_steps", max_steps, 64)
