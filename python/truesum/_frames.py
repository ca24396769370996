"""The columns of pandas, Polars and Arrow, whose own conversions cast them all to one type."""

import importlib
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


def to_array(a: Any) -> NDArray[Any]:
    """As ``np.asarray``, with the same type for the same columns in each library."""
    library = _library(a)
    if library == "pandas" and a.ndim == 2 and _needs_own_columns(set(a.dtypes)):
        return np.stack([np.asarray(column) for _, column in a.items()], axis=1)
    converted = np.asarray(a)
    # Polars makes float32 of short integers that have a null, and their totals would then be rounded.
    if library == "polars" and converted.dtype == np.float32:
        has_floats = any(column.dtype.kind == "f" for column in present_values(a))
        return converted if has_floats else converted.astype(np.float64)
    return converted


def _needs_own_columns(dtypes: set[Any]) -> bool:
    """Whether they are all numbers, and yet pandas would join them as objects, or cast their nulls."""
    is_plain = all(isinstance(dtype, np.dtype) and dtype.kind != "b" for dtype in dtypes)
    kinds = ((dtype.categories.dtype if dtype.name == "category" else dtype).kind for dtype in dtypes)
    return not is_plain and dtypes != {np.dtype(bool)} and all(kind in "biufc" for kind in kinds)


def present_values(a: Any) -> Iterator[NDArray[Any]]:
    """Each column without its nulls, and so in its own type. Columns of floats may be empty or left out."""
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
        sparse = getattr(a, "array", a)
        yield sparse.sp_values
        if sparse.sp_index.ngaps and isinstance(sparse.fill_value, int | np.integer):
            yield [sparse.fill_value]
    elif isinstance(a.dtype, sys.modules["pandas"].ArrowDtype):
        yield from _in_arrow(getattr(a, "array", a).__arrow_array__(), False)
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
    else:
        yield a.clear() if a.dtype.is_float() else a.drop_nulls()


def _in_arrow(a: Any, is_converted_by_arrow: bool = True) -> Iterator[Any]:
    types = sys.modules["pyarrow"].types
    for column in getattr(a, "columns", [a]):
        if is_converted_by_arrow and column.null_count and types.is_dictionary(column.type):
            raise TypeError(
                "Arrow turns the nulls of a dictionary-encoded column into values; "
                f"cast it to {column.type.value_type} first"
            )
        # An encoding may keep the nulls among its own values, where `null_count` misses them.
        if types.is_dictionary(column.type):
            yield from _in_arrow(column.cast(column.type.value_type))
        elif types.is_run_end_encoded(column.type):
            yield from _in_arrow(importlib.import_module("pyarrow.compute").run_end_decode(column))
        elif not types.is_floating(column.type):
            yield column.drop_null() if column.null_count else column
