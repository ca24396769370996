"""Each library's frames as Arrow's streams, and Arrow's batches as its frames again."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


def _pyarrow(purpose: str) -> Any:
    try:
        return importlib.import_module("pyarrow")
    except ImportError as error:
        raise ImportError(f"aggregate needs pyarrow {purpose}; pip install pyarrow") from error


def _missing(name: Any, names: Sequence[Any]) -> KeyError:
    # pandas has the column first.
    is_swapped = name in ("sum", "mean", "count", "min", "max", "median", "std", "var")
    hint = ". The operation comes before its column" if is_swapped else ""
    return KeyError(f"the frame has no column {name!r}; it has {list(names)!s:.300}{hint}")


def _codes_of(name: str) -> str:
    """The name under which categories are passed as their places, which sort as the library does."""
    return f"{name} (codes)"


class Adapter:
    """For any stream. `key` and `column` note what is to be read, and give its name in `source`."""

    skips_nan = False

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.arrow = _pyarrow("for the table that it returns")

    def key(self, name: Any) -> str:
        return self.column(name)

    def column(self, name: Any) -> str:
        if not isinstance(name, str):
            raise TypeError(f"a column is given by its name, not by {name!r}")
        return name

    def source(self) -> Any:
        return self.frame

    def result(self, batch: Any, names: Sequence[Any], sources: Sequence[Any]) -> Any:
        """``sources`` has the column that each of the result's came from."""
        return self.arrow.Table.from_batches([self.arrow.record_batch(batch)])


class _Polars(Adapter):
    def __init__(self, frame: Any) -> None:
        self.frame, self.polars = frame, sys.modules["polars"]
        self.schema = frame.collect_schema()
        self.keys: list[str] = []
        self.read: dict[str, Any] = {}

    def _is(self, name: str, dtype: Any) -> bool:
        if super().column(name) not in self.schema:
            raise _missing(name, self.schema)
        return bool(self.schema[name] == dtype)

    def _whole(self, name: str) -> Any:
        """By its place, since a name such as ``^a.*$`` would be taken for a pattern."""
        return self.polars.nth(list(self.schema).index(name))

    def key(self, name: Any) -> str:
        self.keys.append(name)
        if not self._is(name, self.polars.Enum):
            return self.column(name)
        self.read[_codes_of(name)] = self._whole(name).to_physical().alias(_codes_of(name))
        return _codes_of(name)

    def column(self, name: Any) -> str:
        if self._is(name, self.polars.Object):
            raise TypeError(f'column "{name}": it holds Python\'s objects; cast it to a plain type')
        self.read[name] = self._whole(name)
        return str(name)

    def source(self) -> Any:
        chosen = self.frame.select(self.read.values())
        return chosen.collect_batches() if isinstance(chosen, self.polars.LazyFrame) else chosen

    def result(self, batch: Any, names: Sequence[Any], sources: Sequence[Any]) -> Any:
        result = self.polars.DataFrame(batch)
        for name, dtype in ((name, self.schema[name]) for name in self.keys):
            key = result.get_column(name)
            key = dtype.categories.gather(key) if dtype == self.polars.Enum else key
            result = result.with_columns(key.cast(dtype).alias(name))
        return result


class _Pandas(Adapter):
    skips_nan = True

    def __init__(self, frame: Any) -> None:
        self.frame, self.pandas, self.arrow = frame, sys.modules["pandas"], _pyarrow("to read pandas' frames")
        self.keys = 0
        self.read: dict[str, Any] = {}
        self.labels: dict[str, Any] = {}

    def _series(self, label: Any) -> Any:
        """A column, or else a level of the index, as in ``groupby``."""
        if label in self.frame.columns:
            series = self.frame[label]
        elif label is not None and label in self.frame.index.names:
            series = self.frame.index.get_level_values(label)
        else:
            raise _missing(label, self.frame.columns)
        if series.ndim != 1 or self.labels.setdefault(str(label), label) != label:
            raise ValueError(f"the frame has more than one column {label!r}")
        return series

    def _of_one_kind(self, label: Any, objects: Any) -> Any:
        """Arrow would cut objects down to the first one's type, and times to microseconds."""
        kind = self.pandas.api.types.infer_dtype(objects, skipna=True)
        if kind.startswith(("datetime", "timedelta")):
            objects = self.pandas.Series(objects.tolist())
            is_mixed = objects.dtype == object
        else:
            present = objects.dropna() if kind.startswith(("date", "time", "mixed")) else ()
            types = {*map(type, present)}
            is_mixed = len(types) > 1 and (kind in ("date", "mixed") or np.float16 in types)
            is_mixed |= kind == "time" and len({time.utcoffset() for time in present}) > 1
        if is_mixed:
            raise TypeError(f'column "{label}": it mixes types or time zones; convert it to one')
        return objects

    def _converted(self, label: Any, values: Any, from_pandas: bool) -> Any:
        values = self._of_one_kind(label, values) if values.dtype == object else values
        try:
            return self.arrow.array(values, from_pandas=from_pandas)
        except (self.arrow.ArrowException, TypeError, OverflowError) as error:
            raise TypeError(f'column "{label}": Arrow has no one type for it ({error})') from error

    def key(self, name: Any) -> str:
        series, self.keys = self._series(name), self.keys + 1
        if isinstance(series.dtype, self.pandas.CategoricalDtype):
            codes = series.array.codes
            self.read[_codes_of(name)] = self.arrow.array(codes, mask=codes < 0 if series.hasnans else None)
            return _codes_of(name)
        self.read[str(name)] = self._converted(name, series, True)
        return str(name)

    def column(self, name: Any) -> str:
        series = self._series(name)
        if getattr(series.dtype, "ordered", False) and not series.dtype.categories.is_monotonic_increasing:
            raise TypeError(
                f'column "{name}": its categories are not in the order of their values; '
                "take its codes, or cast it to numbers"
            )
        if str(name) not in self.read:
            # The engine skips these NaNs as it goes, which spares a pass to find them.
            is_floats = isinstance(series.dtype, np.dtype) and series.dtype.kind == "f"
            self.read[str(name)] = self._converted(
                name, series.to_numpy() if is_floats else series, not is_floats
            )
        return str(name)

    def source(self) -> Any:
        return self.arrow.table(self.read)

    def _restored(self, array: Any, dtype: Any, is_key: bool) -> Any:
        """``dtype`` is that of the column that it came from."""
        pandas, types = self.pandas, self.arrow.types
        if (
            types.is_duration(array.type)
            and np.iinfo(np.int64).min in array.cast("int64").drop_null().to_numpy()
        ):
            raise OverflowError(f"a result does not fit in {dtype}, where it would be NaT")
        if is_key and isinstance(dtype, pandas.CategoricalDtype):
            return pandas.Categorical.from_codes(array.fill_null(-1).to_numpy(), dtype=dtype)
        if is_key and hasattr(dtype, "__from_arrow__"):
            return dtype.__from_arrow__(array)
        if is_key and dtype == np.dtype(object):
            return pandas.Series(array.to_pylist(), dtype=object)
        if isinstance(dtype, pandas.ArrowDtype):
            return pandas.arrays.ArrowExtensionArray(array)
        is_whole = types.is_integer(array.type) or types.is_boolean(array.type)
        is_masked = not isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        # NumPy's integers have no null, and as floats they could be rounded.
        if (is_whole and array.null_count) or (is_masked and (is_whole or types.is_floating(array.type))):
            return pandas.array(np.empty(0, array.type.to_pandas_dtype())).dtype.__from_arrow__(array)
        return array.to_pandas()

    def result(self, batch: Any, names: Sequence[Any], sources: Sequence[Any]) -> Any:
        each = enumerate(zip(names, self.arrow.record_batch(batch).columns, sources, strict=True))
        return self.pandas.DataFrame(
            {
                name: self._restored(array, self._series(source).dtype, at < self.keys)
                for at, (name, array, source) in each
            }
        )


def adapter_for(frame: Any) -> Adapter:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas is not None and isinstance(frame, pandas.DataFrame):
        return _Pandas(frame)
    if polars is not None and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        return _Polars(frame)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(
            "aggregate takes a pandas or Polars frame, an Arrow table, or anything else with "
            f"__arrow_c_stream__, not {type(frame).__name__}"
        )
    return Adapter(frame)
