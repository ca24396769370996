"""Statistics of the groups of a frame's rows."""

from collections.abc import Hashable, Sequence
from typing import Any

from . import _native
from ._arrow import adapter_for
from ._options import whole

Measure = tuple[str, Hashable] | tuple[str, Hashable, Hashable]


def _checked(name: str, measure: Any) -> Sequence[Any]:
    if not isinstance(measure, tuple | list) or len(measure) not in (2, 3) or not isinstance(measure[0], str):
        raise TypeError(
            f'{name}= must be an operation and its column, such as ("sum", "amount") or '
            f'("average", "price", "qty"), not {measure!r}'
        )
    return measure


def aggregate(
    frame: Any, /, by: Hashable | Sequence[Hashable] = None, *, ddof: int | None = None, **measures: Measure
) -> Any:
    """The exact statistics of each group of a frame's rows, found in one pass.

    ``frame`` is a pandas or Polars frame, an Arrow table, or anything else with ``__arrow_c_stream__``,
    such as a DuckDB relation. The result is the same kind of frame, or else an Arrow table. It has the
    columns of ``by``, in sorted order with null last, and then one for each keyword. With no ``by`` it has
    one row.

    Each keyword is an operation and its column, as in ``total=("sum", "amount")``. ``"average"`` and
    ``"dot"`` take a second column, as in ``vwap=("average", "price", "qty")``. The operations are
    ``"median"`` and those of `truesum.group`. ``ddof`` is for every ``"var"``, ``"std"`` and ``"sem"``.

    A null is skipped. NaN is a value, except in pandas, where it is the null. The ``"sum"``, ``"min"`` and
    ``"max"`` of decimals are exact decimals. Dates, times and durations keep their type.
    """
    keys = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(key, Hashable) for key in keys):
        raise TypeError(f"by takes a column's name or a list of names, not a {type(by).__name__} of values")
    asked = [_checked(name, measure) for name, measure in measures.items()]
    names = [*keys, *measures]
    if not names:
        raise ValueError('aggregate needs an operation, such as total=("sum", "amount"), or keys in by=')
    for place, name in enumerate(names):
        if name in names[:place]:
            raise ValueError(f"the result would have two columns {name!r}")
    ddof = ddof if ddof is None else whole("ddof", ddof, 64)

    adapter = adapter_for(frame)
    key_names = [adapter.key(key) for key in keys]
    columns = [
        (op, adapter.column(column), adapter.column(weights[0]) if weights else None)
        for op, column, *weights in asked
    ]
    stream = adapter.source().__arrow_c_stream__()
    capsules = _native.aggregate(stream, key_names, columns, [*map(str, names)], adapter.skips_nan, ddof)
    return adapter.result(_Batch(capsules), names, [*keys, *(measure[1] for measure in asked)])


class _Batch:
    """What the engine gives, for one reader."""

    def __init__(self, capsules: tuple[object, object]) -> None:
        self._capsules = capsules

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._capsules
