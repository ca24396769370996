"""Inputs that are more than their numbers, at every entry point: each is right, refused or warned of."""

import array
import datetime
import warnings
from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import truesum
from conftest import assert_same
from truesum import bmode, lattice, md, soil

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
need = pytest.importorskip
ODD = 2**53 + 1
ONES = np.ones((3, 3))

ENTRY_POINTS = {
    "sum": truesum.sum,
    "in a list": lambda a: truesum.sum([[a], [a]]),
    "where": lambda a: truesum.sum(ONES, where=[a[0], a[1], a[2]]),
    "weights": lambda a: truesum.average(ONES, weights=a),
    "dot": lambda a: truesum.dot(ONES, a, 0),
    "coarsen": lambda a: truesum.coarsen("mean", a, (1, 1)),
    "group": lambda a: truesum.group("sum", a, [0, 0, 1]),
    "segment": lambda a: truesum.segment("sum", a, [0, 3]),
    "accumulator": lambda a: truesum.Accumulator("sum").add(a).result(),
    "dask": lambda a: need("truesum.dask").sum(a).compute(scheduler="synchronous"),
    "bmode": bmode.compress,
    "pack_rgba": bmode.pack_rgba,
    "board": lambda a: lattice.Model((3, 3), coupling=1).energy(a).total,
    "field": lambda a: lattice.Model((3, 3), field=a).field,
    "soil": soil.summarize,
    "md": lambda a: md.System(a, 9.0).positions,
}


@pytest.fixture(params=ENTRY_POINTS)
def entry_point(request):
    return ENTRY_POINTS[request.param]


class Wrapper:
    def __init__(self, values, mask=None):
        self.values, self.mask = values, mask

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __getitem__(self, index):
        return Wrapper(self.values[index], None if self.mask is None else self.mask[index])


class Subclass(np.ndarray):
    pass


def dask_masked(values, mask):
    return need("dask.array").from_array(np.ma.array(values, mask=mask), chunks=2, asarray=False)


MASKED = {
    "astropy": lambda values, mask: need("astropy.utils.masked").Masked(values, mask),
    "dask": dask_masked,
    "unknown": Wrapper,
}


@pytest.mark.parametrize("kind", MASKED)
def test_a_mask_is_never_dropped(entry_point, kind):
    values = np.arange(9.0).reshape(3, 3) / 8
    with pytest.raises(TypeError, match=r"(?i)mask"):
        entry_point(MASKED[kind](values, values == 0))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "truesum takes only the numbers")
        assert_same(entry_point(MASKED[kind](values, values == 2)), entry_point(values))


def test_masked_keys_and_initial_values_are_refused_but_out_is_filled():
    masked = MASKED["astropy"]([0, 1], [False, True])
    for call in (
        lambda: truesum.group("sum", [1, 2], masked),
        lambda: truesum.max(ONES, initial=masked[1]),
        lambda: truesum.group("max", [1], [0], initial=masked[1]),
    ):
        with pytest.raises(TypeError, match="MaskedNDArray"):
            call()
    truesum.sum([[1, 2], [3, 4]], 0, out=masked)
    assert (masked.unmasked.tolist(), masked.mask.any()) == ([4, 6], False)


def test_a_netcdf_variable_is_read_unless_it_has_missing_values(here):
    with need("netCDF4").Dataset("values.nc", "w") as file:
        file.createDimension("x", 2)
        variable = file.createVariable("v", "f8", "x")
        variable.set_always_mask(False)
        variable[0] = 1
        for total in truesum.sum, lambda a: need("truesum.dask").sum(a).compute(scheduler="synchronous"):
            with pytest.raises(TypeError, match="MaskedArray"):
                total(variable)
        variable[1] = 2
        assert truesum.sum(variable) == 3


@pytest.mark.parametrize(
    "make", [Wrapper, lambda a: a.view(Subclass), lambda a: a * need("astropy.units").dimensionless_unscaled]
)
def test_an_unknown_kind_is_read_with_a_warning(entry_point, make):
    values = np.arange(9.0).reshape(3, 3) / 8
    unknown = make(values)
    with pytest.warns(RuntimeWarning, match=type(unknown).__name__) as caught:
        assert_same(entry_point(unknown), entry_point(values))
    assert caught[0].filename == __file__


def in_hdf5(values):
    file = need("h5py").File("values.h5", "w")
    return file.create_dataset("values", data=values)


def mapped(values):
    np.save("values", values)
    return np.load("values.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "make",
    [
        deque,
        memoryview,
        mapped,
        in_hdf5,
        lambda a: [array.array("f", row) for row in a],
        lambda a: need("PIL.Image").fromarray(a),
        lambda a: need("astropy.table").Column(a),
        lambda a: need("xarray").DataArray(a),
        lambda a: need("xarray").DataArray(need("dask.array").from_array(a, chunks=1)),
        lambda a: need("pandas").DataFrame(a),
        lambda a: need("polars").DataFrame(a),
        lambda a: need("pyarrow").table(list(a.T), names=["x", "y"]),
        lambda a: list(need("torch").from_numpy(a)),
        lambda a: list(need("jax.numpy").asarray(a)),
    ],
)
def test_plain_kinds_are_read_without_a_word(make, here):
    values = np.float32([[1, 2], [3, 4e30], [5, 6]])
    plain = make(values)
    assert_same(truesum.sum(plain, 0), truesum.sum(values, 0))
    assert_same(need("truesum.dask").sum(plain, 0).compute(), truesum.sum(values, 0))


WITH_A_NULL_OR_FLOAT = [
    lambda n: deque([n, np.nan]),
    lambda n: [np.array([n]), np.array([np.nan])],
    lambda n: [np.array(n), np.nan],
    lambda n: [need("polars").Series([n, None])],
    lambda n: need("polars").Series([n, None]),
    lambda n: need("polars").Series([[n, None]], dtype=need("polars").Array(int, 2)),
    lambda n: need("polars").Series([{"n": n, "x": 0.0}]),
    lambda n: need("polars").DataFrame({"n": [n], "x": [0.0]}),
    lambda n: need("pyarrow").array([n, None]),
    lambda n: need("pyarrow").chunked_array([[n], [None]], "int64"),
    lambda n: need("pyarrow").table({"n": [n], "x": [0.0]}),
    lambda n: need("pyarrow").record_batch({"n": [n, None]}),
    lambda n: need("pandas").Series([n, None], dtype="Int64"),
    lambda n: need("pandas").Series([n, None], dtype="int64[pyarrow]"),
    lambda n: (
        need("pandas").Series([n, np.nan], dtype=object).astype(need("pandas").SparseDtype(int, np.nan))
    ),
    lambda n: need("pandas").Categorical([n, None]),
    lambda n: need("pandas").DataFrame({"n": need("pandas").Categorical([n, None]), "x": [0, 0]}),
    lambda n: need("pandas").DataFrame({"n": need("pandas").arrays.SparseArray([n], fill_value=n), "x": 0.0}),
    lambda n: need("pyarrow").RunEndEncodedArray.from_arrays([1, 2], [n, None]),
    lambda n: need("pyarrow").array([n, None, ODD]).dictionary_encode(null_encoding="encode")[:2],
    lambda n: need("pandas").arrays.ArrowExtensionArray(
        need("pyarrow").array([n, None]).dictionary_encode("encode")
    ),
    lambda n: need("pandas").DataFrame({"n": [n], "x": [0.0]}),
    lambda n: need("pandas").DataFrame({"n": [n], "x": np.uint64([0])}),
    lambda n: need("dask.dataframe").from_dict({"n": [n], "x": [0.0]}, npartitions=1),
]


@pytest.mark.parametrize("make", WITH_A_NULL_OR_FLOAT)
def test_no_integer_is_rounded_on_the_way_in(make):
    for total in truesum.nansum, lambda a: need("truesum.dask").sum(a, skip_nan=True).compute():
        for integer in ODD, -ODD, 2**63 - 1:
            with pytest.raises(ValueError, match=f"would round {integer}"):
                total(make(integer))
        assert_same(total(make(2**60)), 2.0**60)


def test_columns_that_their_library_would_turn_into_other_numbers():
    polars, arrow = need("polars"), need("pyarrow")
    for odd in Decimal("0.1"), datetime.date(2020, 1, 1):
        with pytest.raises(TypeError, match=r"column of (Decimal|datetime64)"):
            truesum.sum(polars.DataFrame({"odd": [odd], "x": [0.5]}))
    with pytest.raises(TypeError, match="dictionary-encoded"):
        truesum.sum(arrow.chunked_array([arrow.array([7, None]).dictionary_encode()]))
    assert_same(truesum.sum(arrow.array([ODD, 2])), ODD + 2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: truesum.group("sum", [1], ["a"]), "keys must be integers, not text.*np.unique"),
        (lambda: truesum.group("sum", [1], need("pandas").Series(["a"])), "keys must be integers, not text"),
        (lambda: truesum.group("sum", [1], need("polars").Series(["a"])), "keys must be integers, not text"),
        (lambda: truesum.group("sum", [1], need("pyarrow").array(["a"])), "keys must be integers, not text"),
        (lambda: truesum.group("sum", [1], np.array(["2020"], "M8")), "keys must be integers, not dates"),
        (lambda: truesum.sum(["1.5"]), "text"),
        (lambda: truesum.sum([1, Decimal(1)]), "decimal.Decimal"),
        (lambda: truesum.sum(need("pyarrow").array([Decimal(1)])), "decimal.Decimal"),
        (lambda: truesum.sum(np.array([0.5, Fraction(1, 3)])), "Fraction"),
        (lambda: truesum.sum([1, None]), "None"),
        (lambda: truesum.sum([2**64]), "past 64 bits"),
        (lambda: truesum.sum(x for x in [1]), "generator"),
        (lambda: truesum.sum(need("scipy.sparse").csr_matrix(ONES)), "sparse matrix.*csr_matrix"),
        (lambda: md.System(need("scipy.sparse").coo_array(ONES), 9.0), "sparse matrix.*coo_array"),
    ],
)
def test_what_cannot_be_read_is_named(call, words):
    with pytest.raises(TypeError, match=words):
        call()


def test_weights_that_enlarge_the_values_are_warned_of():
    column, row = np.array([[1.0], [2.0], [6.0]]), np.array([[1.0, 1.0, 0.0]])
    for values, weights in (column, row), (column, row[0]), (column[:, 0], row.T):
        with pytest.warns(RuntimeWarning, match=r"weights of shape \[.*enlarge the values") as caught:
            assert truesum.average(values, weights=weights) == 3
        assert caught[0].filename == __file__
    with pytest.warns(RuntimeWarning, match="enlarge"):
        truesum.coarsen("average", column, (1, 1), weights=row)
    assert truesum.average(column, weights=row.T) == truesum.average(column, -2, row[0]) == 1.5
    assert truesum.average(column[:, 0], weights=row) == 1.5
    assert truesum.average(np.broadcast_to(column, (3, 3)), weights=row) == 3


def test_short_integers_with_a_null_are_summed_alike_in_every_library():
    pandas, polars, arrow = map(need, ("pandas", "polars", "pyarrow"))
    cells = [30001] * 601 + [None]
    column = polars.Series(cells, dtype=polars.Int16)
    for a in column, column.to_frame(), pandas.Series(cells, dtype="Int16"), arrow.array(cells, "int16"):
        assert_same(truesum.nansum(a), np.float64(30001 * 601))
    assert truesum.nansum(column.cast(polars.Float32)).dtype == np.float32


def test_a_frame_of_nullable_or_mixed_columns_is_their_numbers():
    pandas = need("pandas")
    frame = pandas.DataFrame({"a": [1, 2], "b": [True, False]})
    for same in frame, frame.convert_dtypes(), frame.astype("Int64"):
        assert_same(truesum.sum(same, 0), np.int64([3, 1]))
    assert_same(truesum.nansum(pandas.DataFrame({"a": [1, None], "b": [3, 2]}, dtype="Int64"), 0), [1.0, 5.0])
    with pytest.raises(ValueError, match=f"would round {ODD}"):
        truesum.sum(pandas.DataFrame({"a": [ODD, 0], "b": [None, 2]}, dtype="Int64"))


def test_a_null_among_a_frames_categories_is_no_number():
    pandas = need("pandas")
    for dtype in "int64", "uint8":
        rating = pandas.Categorical([3, None, 5], pandas.Index([3, 5], dtype))
        assert_same(truesum.nanmean(pandas.DataFrame({"r": rating, "n": np.uint8([1, 2, 3])}), 0), [4.0, 2.0])
    with pytest.raises(TypeError):
        truesum.sum(pandas.DataFrame({"a": pandas.Categorical([True, None]), "b": False}))


def test_a_range_is_read_as_its_list():
    assert truesum.sum(range(5)) == 10
    with pytest.raises(ValueError, match="would round"):
        truesum.ptp(range(2**63 - 2, 2**63 + 2))


def test_a_histograms_range_may_come_from_any_library():
    pandas, arrow, xarray = map(need, ("pandas", "pyarrow", "xarray"))
    x, ends = np.float32([0.1, 0.2, 0.3]), np.array([0, 0.3])
    for a, range in [
        (x, [np.array(end) for end in ends]),
        (x, xarray.DataArray(ends)),
        (x, pandas.Series(ends, ["min", "max"])),
        (arrow.array(x), (np.int16(0), 0.3)),
    ]:
        expected = np.histogram(x, 2, ends if a is x and not isinstance(range, pandas.Series) else range)
        for ours, theirs in zip(truesum.histogram(a, 2, range), expected, strict=True):
            assert_same(ours, theirs)


def test_what_a_mask_hides_cannot_fail_a_call():
    assert truesum.nanargmax(np.ma.masked_invalid([[np.nan, np.nan], [1, 2]]), axis=1).tolist() == [None, 1]
    wide = np.ma.array(np.int16([[-32767, 1], [32767, 2]]), mask=[[1, 0], [1, 0]])
    assert truesum.ptp(wide, axis=0).tolist() == [None, 1]


def test_a_list_of_objects_is_refused_by_their_type():
    with pytest.raises(TypeError, match=r"a datetime\.date"):
        truesum.mean([datetime.date(2020, 1, 1)])
