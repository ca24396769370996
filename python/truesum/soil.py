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

__all__ = ["REFERENCE", "Run", "Summary", "World", "ensemble", "sensitivity", "summarize", "world"]

_PARAMETERS = dict(_native.soil_parameters())
REFERENCE = {name: value for name, value in _PARAMETERS.items() if name != "depth"}
"""The parameters of the reference world, a plane with no ``depth``. To change one, give its keyword."""

_KINDS = ("colonies", "deposits")
_COLUMNS = ("x", "y", "carbon")
_OPTIONAL = {"colonies": ("z", "respiration_rate", "growth_rate"), "deposits": ("z",)}
_MEASURES = ("co2", "biomass", "steps", "dormant")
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
    """Colonies and deposits, each a dict or a table with the columns ``x``, ``y`` and ``carbon``.

    Either may have a ``z``, and colonies their own ``respiration_rate`` and ``growth_rate``.
    """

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
        _warn_of(soil, vars(self), {}, stacklevel=4)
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
    layouts: ArrayLike | None = None,
    **parameters: Any,
) -> dict[str, NDArray[Any]]:
    """Runs the random worlds numbered from ``first``, and returns a dict of columns with a row for each.

    ``depth`` or a keyword from `REFERENCE` takes one value, or one for each world, which then is a column
    too. ``colonies`` and ``deposits`` may also be tables, as for `World`. World k depends only on the seed,
    on its own parameters and on its layout, which is number k unless ``layouts`` gives each world's.
    """
    worlds, first = whole("worlds", worlds, 53), whole("first", first, 62)
    soil, varied = _family(seed, parameters)
    placed = {} if layouts is None else {"layout": _layouts(layouts, worlds)}
    for name, values in varied.items():
        if values.shape != (worlds,):
            raise ValueError(
                f"{name} has the shape {values.shape}; give one value, or one for each of {worlds} worlds"
            )
    _warn_of(soil, parameters, varied, stacklevel=3)
    chosen = first, worlds, placed["layout"].astype(np.uint64) if placed else None
    rows = soil.outcomes(chosen, list(varied.items()), _limit(max_steps), device_name(device))
    links, steps, stop, co2, biomass, dormant = rows.reshape(-1, 6).T
    outcomes = {
        "links": links,
        "steps": steps,
        "stop": np.array(_STOPS)[stop],
        "co2": co2,
        "biomass": biomass,
    }
    return {"world": np.arange(first, first + worlds), **placed, **varied, **outcomes, "dormant": dormant}


def world(number: int = 0, seed: int = 0, **parameters: Any) -> World:
    """The world with this number in `ensemble`, or in a sweep of the command, to follow step by step."""
    soil, varied = _family(seed, parameters)
    if varied:
        raise ValueError(f"one world has one value of {next(iter(varied))}")
    _warn_of(soil, parameters, {}, stacklevel=3)
    tables = []
    for kind, (rows, z) in zip(_KINDS, soil.agents(whole("number", number, 64)), strict=True):
        x, y, carbon = rows.reshape(-1, 3).T
        table = {"x": x.astype("f4"), "y": y.astype("f4"), "carbon": carbon.astype("i8")}
        table |= {"z": z.astype("f4")} if len(z) else {}
        own = [name for name in _OPTIONAL[kind][1:] if name in _headings(parameters.get(kind))]
        tables.append(table | {name: np.full(len(x), _numbers(name, parameters[kind][name])) for name in own})
    # It is checked and warned of already, which a call of World would do again.
    made = object.__new__(World)
    rules = {name: parameters.get(name, getattr(World, name)) for name in _RULES}
    made.__dict__.update(zip(_KINDS, tables, strict=True), **rules)
    return made


def sensitivity(
    vary: Mapping[str, Any],
    samples: int = 1000,
    seed: int = 0,
    device: Any = None,
    *,
    max_steps: int | None = None,
    **parameters: Any,
) -> dict[str, NDArray[Any]]:
    """Sobol indices, as a dict of columns with a row for each ``measure`` and ``parameter``.

    ``vary`` gives each parameter a range, as a pair ``(low, high)``, or a set of values to draw from. The
    columns ``first`` and ``total`` have the shares of the variance, with 95% intervals from ``_low`` to
    ``_high``. The last parameter is the ``layout``. Other keywords are as for `ensemble`, with one value.
    """
    soil, varied = _family(seed, parameters)
    for name in [*varied, *(vary.keys() & parameters.keys())]:
        raise ValueError(f"{name} takes either one value as a keyword, or a range in vary")
    spans = []
    for name, span in vary.items():
        is_range = not isinstance(span, set | frozenset)
        values = _numbers(name, span if is_range else sorted(span))
        if is_range and values.shape != (2,):
            raise ValueError(f"{name} takes a pair (low, high) or a set of values, not {span!r}")
        spans.append((name, values.tolist(), is_range))
    _warn_of(soil, parameters, None, stacklevel=3)
    names, rows, doubts = soil.sensitivity(
        spans, whole("samples", samples, 64), _limit(max_steps), device_name(device)
    )
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    figures = [order + end for order in ("first", "total") for end in ("", "_low", "_high")]
    keys = {"measure": np.repeat(_MEASURES, len(names)), "parameter": np.tile(names, len(_MEASURES))}
    return keys | dict(zip(figures, np.array(rows).T.copy(), strict=True))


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
    for name in parameters.keys() - _PARAMETERS.keys():
        raise TypeError(f"unknown parameter {name!r}; the parameters are {', '.join(_PARAMETERS)}")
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


def _warn_of(
    soil: _native.Soil, given: dict[str, Any], varied: dict[str, Any] | None, stacklevel: int
) -> None:
    """Warns of what the model cannot take of the agents' tables, and of any settings that are given."""
    for kind in _KINDS:
        for heading in _headings(given.get(kind)):
            if heading not in _OPTIONAL[kind] and (warning := soil.column_warning(str(heading))):
                warnings.warn(f"{kind}: {warning}", stacklevel=stacklevel)
    for warning in [] if varied is None else soil.warnings(list(varied.items())):
        warnings.warn(warning, stacklevel=stacklevel)


def _layouts(layouts: ArrayLike, worlds: int) -> NDArray[np.integer]:
    given = to_numpy(layouts)
    if given.shape not in ((), (worlds,)):
        raise ValueError(f"layouts has the shape {given.shape}; give one, or one for each of {worlds} worlds")
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0):
        found = given.min() if given.dtype.kind == "i" else given.dtype
        raise ValueError(f"layouts must be whole numbers, 0 or more, not {found}")
    return np.broadcast_to(given, worlds).copy()


def _numbers(name: str, value: Any) -> NDArray[np.float64]:
    given = to_numpy(value)
    if given.dtype.kind not in "biufO":
        raise TypeError(f"{name} must be numbers, not {given.dtype}")
    # Rounding to a float would bring 2**53 + 1 within the limit.
    if given.dtype.kind in "iu" and ("carbon" in name or "co2" in name) and (given > 2**53).any():
        raise ValueError(f"{name} of {given.max()} is past the limit of 2^53")
    return given.astype(np.float64, order="C")


def _rows(kind: str, table: Any) -> tuple[NDArray[np.float64], list[bool]]:
    """Rows of every column that a colony may have, and which of the optional ones were given."""
    names = [*_COLUMNS, *(name for name in _OPTIONAL[kind] if name in _headings(table))]
    columns = {}
    for name in names:
        try:
            column = table[name]
        except (KeyError, IndexError, TypeError, ValueError):
            raise ValueError(f"{kind} has no column {name!r}; it needs x, y and carbon") from None
        columns[name] = _numbers(f"the {name} of {kind}", column)
    shapes = [column.shape for column in columns.values()]
    if len({shape for shape in shapes if shape}) > 1 or max(map(len, shapes)) > 1:
        raise ValueError(f"the {', '.join(names[:-1])} and {names[-1]} of {kind} have the shapes {shapes}")
    every = [columns.get(name, np.zeros(())) for name in _COLUMNS + _OPTIONAL["colonies"]]
    rows = np.stack(np.broadcast_arrays(*every), axis=-1).ravel()
    return rows, [name in columns for name in _OPTIONAL["colonies"]]


def _limit(max_steps: int | None) -> int | None:
    return None if max_steps is None else whole("max_steps", max_steps, 64)
