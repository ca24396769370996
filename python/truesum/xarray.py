"""Importing this gives xarray's DataArray and Dataset the accessor ``truesum``.

Its results are exact, and on Dask they are lazy, with the same bits for any chunks.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray

from . import _series
from ._labels import Keys, aligned, dimensions, title_of
from ._plain import is_dask_array, to_numpy
from ._statistic import Arrays, Statistic
from ._variables import reduced

__all__ = ["Accessor"]

# The kinds of type that are not numbers, and the operations that they have.
_OF_TIMES = {"M": ("count", "min", "max", "mean"), "m": ("count", "min", "max", "mean", "sum")}

_PARAMETERS = """

Parameters
----------
dim : name or names, optional
    The dimensions to reduce. By default all of them, or with ``by`` just those of the keys.
weights : DataArray or name, optional
    For `sum`, `mean`, `var` and `std`. They are matched by dimension and label.
where : DataArray of bool or name, optional
    Take only the elements where this is true. It is matched in the same way.
by : DataArray, name, or a list of them, optional
    Keys such as ``"time.month"``. The result has a dimension for each, with its sorted values. It may also
    map names to xarray's groupers, as in ``{"time": TimeResampler("MS")}``.
skipna : bool
    Leave NaN and NaT out, as is the default. ``skip_nan`` means the same.
ddof, dtype
    As in `truesum.var`.
min_count : int, optional
    An output of fewer elements than this is NaN.
keep_attrs : bool
    Keep the attributes, as is the default.
"""


def _skips(skipna: bool | None, skip_nan: bool | None) -> bool:
    return all(choice is None or choice for choice in (skipna, skip_nan))


def _unless_few(
    result: Any, least: int, statistic: Statistic, variables: Arrays, along: tuple[Any, Keys | None, Any]
) -> Any:
    """With NaN where an output has too few elements. ``along`` is the last arguments of `reduced`."""
    (values, weights, kept), (names, keys, _) = variables, along
    if result.dtype.kind in "biu":
        # Integers become floats only if some output could be NaN, which on Dask must be known beforehand.
        are_whole = all(each is None or each.dtype.kind in "biu" for each in variables)
        has_enough = math.prod(values.sizes.get(name, 1) for name in names) >= least
        if are_whole and has_enough and kept is None and keys is None:
            return result
        if statistic.dtype is not None:
            raise TypeError(f"min_count could give NaN here, which {result.dtype} cannot hold")
        result = result.astype(np.float64)
    if weights is not None and statistic.skip_nan:
        kept = weights.notnull() if kept is None else kept & weights.notnull()
    counts = reduced(Statistic("count", skip_nan=statistic.skip_nan), Arrays(values, None, kept), *along)
    return result.where(counts >= least)


def _reduction(op: str, summary: str) -> Callable[..., Any]:
    def method(
        self: "Accessor",
        dim: Any = None,
        *,
        weights: Any = None,
        where: Any = None,
        by: Any = None,
        skipna: bool | None = None,
        skip_nan: bool | None = None,
        ddof: int | None = None,
        dtype: Any = None,
        min_count: int | None = None,
        keep_attrs: bool = True,
    ) -> Any:
        weights = weights if weights is None else aligned("weights", weights, self._data)
        statistic = Statistic(op, dtype, _skips(skipna, skip_nan), ddof)
        return self._reduce(statistic, dim, by, keep_attrs, weights, where, min_count)

    method.__name__, method.__qualname__, method.__doc__ = op, f"Accessor.{op}", summary + _PARAMETERS
    return method


class Accessor:
    """Exact reductions, scans and windows, by the names of dimensions.

    In a Dataset, a variable that has none of those dimensions is left as it is. One that has some is left out
    if the operation does not take its type, as for text.
    """

    def __init__(self, data: Any) -> None:
        self._data = data

    sum = _reduction("sum", "The exact sum, rounded once.")
    mean = _reduction("mean", "The exact mean, rounded once. It is NaN where the weights sum to zero.")
    prod = _reduction("prod", "The exact product, rounded once.")
    count = _reduction("count", "How many elements are not left out.")
    min = _reduction("min", "The least element.")
    max = _reduction("max", "The greatest element.")
    var = _reduction("var", "The exact variance, rounded once.")
    std = _reduction("std", "The square root of the exact variance, rounded once.")
    sem = _reduction("sem", "The standard error of the mean, rounded once.")
    rms = _reduction("rms", "The square root of the exact mean of the squares, rounded once.")
    sum_squares = _reduction("sum_squares", "The exact sum of the squares, rounded once.")
    norm1 = _reduction("norm1", "The exact sum of the magnitudes, rounded once.")
    norm2 = _reduction("norm2", "The square root of the exact sum of the squares, rounded once.")

    def median(
        self,
        dim: Any = None,
        *,
        by: Any = None,
        keep_attrs: bool = True,
        skipna: bool | None = None,
        skip_nan: bool | None = None,
    ) -> Any:
        """The exact median. Its parameters mean what they do in `sum`."""
        return self._reduce(Statistic("median", skip_nan=_skips(skipna, skip_nan)), dim, by, keep_attrs)

    def quantile(
        self,
        q: Any,
        dim: Any = None,
        *,
        method: str = "linear",
        by: Any = None,
        keep_attrs: bool = True,
        skipna: bool | None = None,
        skip_nan: bool | None = None,
    ) -> Any:
        """`truesum.quantile`, with the coordinate ``quantile``. Its other parameters are as in `sum`."""
        if np.ndim(q) > 1:
            raise ValueError(f"q must be a number or a list of them, and has the shape {np.shape(q)}")
        statistic = Statistic("quantile", skip_nan=_skips(skipna, skip_nan), q=to_numpy(q), method=method)
        return self._reduce(statistic, dim, by, keep_attrs).assign_coords(quantile=statistic.q)

    def cov(
        self,
        other: Any,
        dim: Any = None,
        *,
        ddof: int = 1,
        where: Any = None,
        by: Any = None,
        skipna: bool | None = None,
        skip_nan: bool | None = None,
    ) -> Any:
        """The exact covariance with a DataArray. That is matched as weights are, but may add dimensions.

        A pair is left out if either is NaN. The other parameters are those of `sum`.
        """
        return self._with(other, Statistic("cov", None, _skips(skipna, skip_nan), ddof), dim, by, where)

    def corr(
        self,
        other: Any,
        dim: Any = None,
        *,
        where: Any = None,
        by: Any = None,
        skipna: bool | None = None,
        skip_nan: bool | None = None,
    ) -> Any:
        """Pearson's correlation, exact and rounded once. It is NaN if either is constant. See `cov`."""
        return self._with(other, Statistic("corr", None, _skips(skipna, skip_nan)), dim, by, where)

    def cumulative(self, op: str, dim: Any = None, *, keep_attrs: bool = True, **options: Any) -> Any:
        """`truesum.cumulative` along one dimension. It skips NaN unless ``skipna`` is false."""
        return self._along(dim, keep_attrs, "cumulative", op, options)

    def cumsum(self, dim: Any = None, **options: Any) -> Any:
        """The exact running totals. See `cumulative`."""
        return self.cumulative("sum", dim, **options)

    def cumprod(self, dim: Any = None, **options: Any) -> Any:
        """The exact running products. See `cumulative`."""
        return self.cumulative("prod", dim, **options)

    def rolling(
        self,
        op: str,
        window: Mapping[Hashable, int] | None = None,
        *,
        min_periods: int | None = None,
        min_count: int | None = None,
        center: bool | Mapping[Hashable, bool] = False,
        ddof: int | None = None,
        skipna: bool | None = None,
        skip_nan: bool | None = None,
        keep_attrs: bool = True,
        **windows: int,
    ) -> Any:
        """`truesum.rolling` along one dimension, given with its window as ``time=30`` or as a mapping.

        An entry is NaN unless ``min_periods`` elements of its window are not; by default that is all of them.
        ``min_count`` means the same.
        """
        lengths = dict([*(window or {}).items(), *windows.items()])
        if len(dimensions(self._data, list(lengths))) != 1:
            raise ValueError(f"rolling takes one dimension with its window, such as time=30, not {lengths}")
        ((dim, length),) = lengths.items()
        least = min_count if min_periods is None else min_periods
        options = {
            "window": length,
            "min_count": least,
            "center": center.get(dim, False) if isinstance(center, Mapping) else center,
            "ddof": ddof,
            "skip_nan": _skips(skipna, skip_nan),
        }
        return self._along([dim], keep_attrs, "rolling", op, options)

    def _with(self, other: Any, statistic: Statistic, dim: Any, by: Any, where: Any) -> Any:
        other = aligned("the other array", other, self._data, may_add_dimensions=True)
        return self._reduce(statistic, dim, by, False, other, where)

    def _reduce(
        self,
        statistic: Statistic,
        dim: Any,
        by: Any,
        keep_attrs: bool,
        second: Any = None,
        where: Any = None,
        min_count: int | None = None,
    ) -> Any:
        data, coords = self._data, self._data.coords.to_dataset()
        if second is not None:
            # A point of a field keeps its place as scalars, which give way to the field's own coordinates.
            spanned = {*second.dims, *(name for name, each in second.coords.items() if each.ndim)}
            coords = coords.drop_vars([name for name in spanned if name in coords and not coords[name].ndim])
            added = [
                name
                for name, each in second.coords.items()
                if name not in coords and set(each.dims) - set(data.dims)
            ]
            coords = coords.assign_coords({name: second.coords[name].variable for name in added})
        keys = None if by is None else Keys.of(by, data)
        names = [] if keys and dim is None else dimensions(data, dim, () if second is None else second.dims)
        names += keys.dimensions if keys else []
        others = Arrays(None, second, where if where is None else aligned("where", where, data))

        def reduce(variable: Any) -> Any:
            variables = others.map(lambda other: other.variable)._replace(values=variable)
            own_keys = keys if keys and set(keys.dimensions) & set(variable.dims) else None
            result = reduced(statistic, variables, names, own_keys, data.sizes)
            if not min_count:
                return result
            return _unless_few(result, min_count, statistic, variables, (names, own_keys, data.sizes))

        coords = coords.drop_dims(names, errors="ignore")
        coords = (
            coords.assign_coords({label.name: label.variable for label in keys.labels}) if keys else coords
        )
        return self._mapped(
            reduce, names, statistic.op if second is None else None, coords.coords, keep_attrs
        )

    def _along(self, dim: Any, keep_attrs: bool, function: str, op: str, options: dict[str, Any]) -> Any:
        names = dimensions(self._data, dim)
        if len(names) != 1:
            raise ValueError(
                f"a scan goes along one dimension of {title_of(self._data)}; name one of {names}"
            )
        options["skip_nan"] = _skips(options.pop("skipna", None), options.get("skip_nan"))

        def scan(variable: Any) -> Any:
            module: Any = _series
            if is_dask_array(variable.data):
                from . import dask as module
            along = partial(getattr(module, function), op, axis=variable.get_axis_num(names[0]), **options)
            return xarray.Variable(variable.dims, along(variable.data))

        return self._mapped(scan, names, None, self._data.coords, keep_attrs)

    def _mapped(
        self,
        function: Callable[[Any], Any],
        names: Sequence[Hashable],
        op: str | None,
        coords: Any,
        keep_attrs: bool,
    ) -> Any:
        """The same kind of object, of each variable's result. ``op`` is given if it may take times."""
        data = self._data

        def result_of(name: Hashable, variable: Any) -> Any:
            try:
                result = function(variable)
            except (TypeError, ValueError, OverflowError) as error:
                if name is not None and error.args and isinstance(error.args[0], str):
                    error.args = (f"{name!r}: {error.args[0]}", *error.args[1:])
                raise
            result.attrs = variable.attrs if keep_attrs else {}
            return result

        if isinstance(data, xarray.DataArray):
            return xarray.DataArray(result_of(data.name, data.variable), coords, name=data.name)
        results = {}
        for name, variable in data.data_vars.variables.items():
            if not set(names) & set(variable.dims):
                results[name] = variable
            elif variable.dtype.kind not in "OSTUmM" or op in _OF_TIMES.get(variable.dtype.kind, ()):
                results[name] = result_of(name, variable)
        return xarray.Dataset(results, coords, data.attrs if keep_attrs else None)


for _register in xarray.register_dataarray_accessor, xarray.register_dataset_accessor:
    _register("truesum")(Accessor)
