"""The columns of pandas, Polars and Arrow, whose own conversions cast them all to one type."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CLASSES = {
    "pandas": ("DataFrame", "Series", "Index"),
    "pandas.api.extensions": ("ExtensionArray",),
    "polars": ("DataFrame", "Series"),
    "pyarrow": ("Table", "RecordBatch", "ChunkedArray", "Array"),
}


def _library(a: Any) -> str | None:
    for library, names in _CLASSES.items():
        module = sys.modules.get(library)
        if module is not None and isinstance(a, tuple(getattr(module, name) for name in names)):
            return library
    return None


def is_frame_or_column(a: Any) -> bool:
    return _library(a) is not None


def present_values(a: Any) -> Iterator[NDArray[Any]]:
    """Each column without its nulls, and so in its own type. Columns of floats may be left out."""
    walk = {"polars": _in_polars, "pyarrow": _in_arrow}.get(_library(a) or "", _in_pandas)
    return map(np.asarray, walk(a))


def _in_pandas(a: Any) -> Iterator[Any]:
    if a.ndim == 2:
        for position, dtype in enumerate(a.dtypes):
            if dtype.kind != "f":
                yield from _in_pandas(a.iloc[:, position])
    elif isinstance(a.dtype, np.dtype):
        yield a
    elif isinstance(a.dtype, sys.modules["pandas"].SparseDtype):
        yield getattr(a, "array", a).sp_values
    else:
        yield a.dropna()


def _in_polars(a: Any) -> Iterator[Any]:
    polars = sys.modules["polars"]
    if isinstance(a, polars.DataFrame):
        for column in a.get_columns():
            yield from _in_polars(column)
    elif a.dtype == polars.Struct:
        yield from _in_polars(a.struct.unnest())
    elif a.dtype == polars.Array:
        yield from _in_polars(a.reshape((-1,)))
    elif not a.dtype.is_float():
        yield a.drop_nulls()


def _in_arrow(a: Any) -> Iterator[Any]:
    types = sys.modules["pyarrow"].types
    for column in getattr(a, "columns", [a]):
        if column.null_count and types.is_dictionary(column.type):
            raise TypeError(
                "Arrow turns the nulls of a dictionary-encoded column into values; "
                f"cast it to {column.type.value_type} first"
            )
        if not types.is_floating(column.type):
            yield column.drop_null() if column.null_count else column
