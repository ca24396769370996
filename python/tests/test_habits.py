"""What the reductions take because NumPy's do, against exact fractions."""

import datetime
import inspect
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import truesum
from conftest import assert_same, rounded
from numpy_suite import NAMES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NAT = np.timedelta64("NaT", "s")


def exact(values):
    return np.vectorize(Fraction, "O")(np.asarray(values, float))


def wide(rng, shape, dtype):
    """Values of many sizes about a large mean."""
    return (1000 + rng.normal(size=shape) * 10.0 ** rng.integers(-4, 5, shape)).astype(dtype)


def complex_values(rng, shape, dtype):
    return (wide(rng, shape, float) + 1j * wide(rng, shape, float)).astype(dtype)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "vecdot"])
def test_positional_order_is_numpys(name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]

    theirs = positional(getattr(np, name))
    assert positional(getattr(truesum, name))[: len(theirs)] == theirs


@pytest.mark.parametrize("dtype", ["c8", "c16", ">c16"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_complex_statistics_are_rounded_once(dtype, axis, rng, reproducible_device):
    z, w = complex_values(rng, (2, 150, 9), dtype)
    part = z.real.dtype.newbyteorder("=")
    x, y, u, v = map(exact, (z.real, z.imag, w.real, w.imag))
    n, options = z.size if axis is None else z.shape[axis], {"axis": axis, "device": reproducible_device}
    squares = (x * x + y * y).sum(axis)
    spread = squares - (x.sum(axis) ** 2 + y.sum(axis) ** 2) / n
    assert_same(truesum.sum_squares(z, **options), rounded(squares, part))
    assert_same(truesum.norm2(z, **options), rounded(squares, part, root=True))
    assert_same(
        truesum.norm2(z, out=np.zeros(np.shape(squares)), **options), rounded(squares, float, root=True)
    )
    assert_same(truesum.rms(z, **options), rounded(squares / n, part, root=True))
    assert_same(truesum.var(z, ddof=1, **options), rounded(spread / (n - 1), part))
    assert_same(truesum.std(z, **options), rounded(spread / n, part, root=True))
    assert_same(truesum.std(z, dtype="f2", **options), rounded(spread / n, "f2", root=True))
    assert_same(truesum.sem(z, **options), rounded(spread / n / (n - 1), part, root=True))

    def check(result, real, imaginary):
        assert_same(result.real, rounded(real, part)), assert_same(result.imag, rounded(imaginary, part))

    real, imaginary, weights = (
        (x * u - y * v).sum(axis),
        (x * v + y * u).sum(axis),
        (u.sum(axis), v.sum(axis)),
    )
    check(truesum.average(z, weights=w.real, **options), *[(t * u).sum(axis) / weights[0] for t in (x, y)])
    size = weights[0] ** 2 + weights[1] ** 2
    mean, total = truesum.average(z, weights=w, returned=True, **options)
    check(
        mean,
        (real * weights[0] + imaginary * weights[1]) / size,
        (imaginary * weights[0] - real * weights[1]) / size,
    )
    check(total, *weights)
    if axis is not None:
        check(truesum.dot(z, w, **options), real, imaginary)
        check(truesum.vecdot(z, w, **options), (x * u + y * v).sum(axis), (x * v - y * u).sum(axis))
        check(truesum.vecdot(z, w.real, **options), (x * u).sum(axis), -(y * u).sum(axis))
        check(truesum.vecdot(z.real, w, **options), (x * u).sum(axis), (x * v).sum(axis))


def test_complex_special_values():
    z = np.array([[3 + 4j, complex(1, np.nan), 0], [0, 0, 5e-324j], [np.inf, 1j, 1j]])
    assert_same(truesum.norm2(z, 1), [np.nan, 5e-324, np.inf])
    assert_same(truesum.norm2(z, 1, skip_nan=True), [5, 5e-324, np.inf])
    assert_same(truesum.nanvar(z, 1), [6.25, 0, np.nan])
    assert_same(truesum.var(z, 1, ddof=3), np.full(3, np.nan))
    assert_same(truesum.dot(z[0], [1j, 1, 1], skip_nan=True), np.complex128(-4 + 3j))
    for name in "any", "all", "count_nonzero":
        assert_same(getattr(truesum, name)(z, 1), getattr(np, name)(z, 1))
    assert_same(truesum.count_nonzero(z, 1, skip_nan=True), [1, 1, 3])
    assert_same(truesum.norm2([3e300 + 4e300j]), 5e300)
    assert_same(truesum.coarsen("average", z[1:, 1:2], (1, 1)), [[0.5j]])
    assert_same(truesum.var([1, 3], dtype=complex), 1 + 0j)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_initial_is_one_more_element_with_its_exact_value(dtype, rng):
    a, mask = (1 + rng.normal(size=(4, 50, 3)) / 8).astype(dtype), rng.random((50, 3)) < 0.7
    for axis in None, 1, (2, 0):
        for keepdims in False, True:
            options = {"axis": axis, "keepdims": keepdims, "where": mask}
            for name in "sum", "prod":
                expected = getattr(np, name)(exact(a), initial=Fraction(0.1), **options)
                assert_same(getattr(truesum, name)(a, initial=0.1, **options), rounded(expected, dtype))
    assert_same(truesum.sum([1e308, 1e308], initial=-1e308), 1e308)
    assert_same(truesum.prod([1e308, 4.0], initial=0.25), 1e308)
    assert_same(truesum.sum([np.inf], initial=-np.inf), np.nan)


def test_initial_values_of_other_types():
    assert_same(truesum.sum(np.int8([100, 100]), initial=2**62), np.int64(2**62 + 200))
    assert_same(truesum.sum([2**62, 2**62], initial=-1), np.int64(2**63 - 1))
    assert_same(truesum.prod(np.uint8([200, 3]), initial=1000), np.uint64(600_000))
    assert_same(truesum.prod(np.uint64([2**62 + 1]), initial=3), np.uint64(3 * 2**62 + 3))
    assert_same(truesum.sum(3, 0, initial=2), np.int64(5))
    assert_same(truesum.prod([True], initial=2), np.int64(2))
    assert_same(truesum.sum([1, 2], dtype=float, initial=0.5), 3.5)
    assert_same(truesum.sum(np.complex64([1j]), initial=2 + 1j), np.complex64(2 + 2j))
    assert_same(truesum.nansum(np.zeros((0, 2)), 0, initial=np.float32(7)), [7.0, 7.0])
    assert_same(truesum.nanprod([[np.nan], [2]], 1, initial=3), [3.0, 6.0])


def test_correction_and_a_given_mean(rng):
    a = wide(rng, (40, 3), "f4")
    deviations = exact(a) - exact(a).sum(0) / 40
    assert_same(truesum.var(a, 0, correction=1), truesum.var(a, 0, ddof=1))
    assert_same(truesum.var(a, 0, correction=1.5), rounded((deviations**2).sum(0) / Fraction(77, 2), "f4"))
    centre = np.array([[1000.1, 0, -3]])
    about = ((exact(a) - exact(centre)) ** 2).sum(0) / 39
    assert_same(truesum.std(a, 0, ddof=1, mean=centre), rounded(about, "f4", root=True))
    assert_same(truesum.var([1.0, 3.0], mean=1j), 6.0)
    assert_same(truesum.var([-np.inf, 3.0], mean=1), np.nan)


def test_returned_gives_the_weights_that_were_taken():
    a, weights = np.float32([[1, np.nan, 3], [4, 5, 6]]), np.float32([2**24, 3, 1])
    assert_same(truesum.average(a, 1, weights, True)[1], np.float32([2**24 + 4] * 2))
    assert_same(truesum.average(a, 1, weights, True, skip_nan=True)[1], np.float32([2**24, 2**24 + 4]))
    assert_same(truesum.average([[1, 2]], 1, returned=True, keepdims=True), [[[1.5]], [[2.0]]])
    assert_same(truesum.average([1j, 3j], returned=True), [2j, 2])


def test_ptp():
    assert_same(
        truesum.ptp(np.float32([[2**25, -1], [np.inf, np.inf], [np.nan, 0]]), 1),
        np.float32([2**25, np.nan, np.nan]),
    )
    assert_same(truesum.ptp(np.float32([2**25, -1, np.nan]), dtype="f8", skip_nan=True), 2.0**25 + 1)
    assert_same(truesum.ptp(np.int8([[127, -128]]), 1, keepdims=True, dtype="u1"), np.uint8([[255]]))
    assert_same(truesum.ptp([2**63 - 1, -(2**63)], dtype="u8"), np.uint64(2**64 - 1))
    assert_same(truesum.ptp([[1, 9, 4]], 1, np.zeros(1, "f4"), where=[True, False, True]), np.float32([3]))


MASKED = ["sum", "mean", "prod", "var", "min", "max", "ptp", "any", "all", "argmin", "argmax", "average"]


@pytest.mark.parametrize("name", MASKED)
@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_masked_elements_are_left_out(name, dtype):
    values = np.array([[4, 999, 0, 999], [999] * 4, [1, 2, 999, 999], [3, 1, 4, 8]], dtype)
    a = np.ma.masked_equal(values, 999)
    for keepdims in False, True:
        result, expected = (getattr(module, name)(a, 1, keepdims=keepdims) for module in (truesum, np.ma))
        assert result.mask.ravel().tolist() == [False, True, False, False]
        assert_same(result.compressed(), np.asarray(expected).ravel()[[0, 2, 3]])
    assert getattr(truesum, name)(a[1]) is np.ma.masked
    assert_same(getattr(truesum, name)(a[2]), getattr(truesum, name)(values[2, :2]))


def test_masks_of_every_argument():
    a, weights = np.ma.masked_invalid([[1, np.nan], [3, 5], [np.nan, 9]]), np.ma.masked_equal([1, 3, 7], 7)
    mean, total = truesum.average(a, 0, weights, True)
    assert (mean.tolist(), total.tolist()) == ([2.5, 5], [4, 3])
    assert truesum.dot(weights, a, 0).tolist() == [10, 15]
    assert truesum.vecdot(a, [1j, 1]).tolist() == [1j, 5 + 3j, 9]
    assert truesum.std(a, 1, ddof=1).tolist() == [None, math.sqrt(2), None]
    assert truesum.max(a, 1, initial=2, where=np.ma.array([True, True], mask=[1, 0])).tolist() == [2, 5, 9]
    assert_same(truesum.var(a, 0, mean=np.ma.masked_equal([[2, 7]], 7)).data, [1, np.nan])
    assert truesum.coarsen("min", a[:, :1], (3, 1)).tolist() == [[1], [3], [None]]
    assert_same(truesum.count_nonzero(a[:, :1], 1), [1, 1, 0])
    assert truesum.mean(a[:, :1], 1, out=np.ma.zeros(3, "f4")).tolist() == [1, 3, None]
    assert truesum.mean(np.ma.array(np.array([1, 2, 9], "m8[s]"), mask=[0, 1, 0])) == np.timedelta64(5, "s")


@pytest.mark.parametrize("dtype", ["m8[s]", "M8[ns]", ">M8[10D]"])
def test_times_are_picked_as_numpy_picks_them(dtype):
    ticks = np.array([[5, -7, 9], [3, -(2**63), 8], [-(2**63)] * 3])
    native = ticks.view(dtype.lstrip(">"))
    times = native.astype(dtype)
    for name in "min", "max", "ptp", "argmin", "argmax", "any", "all", "count_nonzero":
        for axis in None, 1:
            assert_same(getattr(truesum, name)(times, axis), getattr(np, name)(native, axis))
    assert_same(truesum.nanmin(times, 1), native[[0, 1, 2], [1, 0, 0]])
    assert_same(truesum.nanmax(times, 1, initial=native[0, 0]), native[[0, 1, 0], [2, 2, 0]])
    assert_same(truesum.nanargmax(times[:2], 1), [2, 2])


def test_sums_and_means_of_times_are_exact(rng, reproducible_device):
    ticks = rng.integers(2**62, 2**63, (200, 4))
    means = np.array([round(Fraction(sum(column), 200)) for column in ticks.T.tolist()])
    for dtype in "m8[ns]", "M8[ns]":
        assert_same(truesum.mean(ticks.view(dtype), 0, device=reproducible_device), means.view(dtype))
    seconds = np.array([[1, 2], [2, 3], [-1, -2], [4, "NaT"], ["NaT", "NaT"]], "m8[s]")
    assert_same(truesum.mean(seconds, 1), np.array([2, 2, -2, "NaT", "NaT"], "m8[s]"))
    assert_same(truesum.nanmean(seconds, 1), np.array([2, 2, -2, 4, "NaT"], "m8[s]"))
    assert_same(truesum.sum(seconds, 1), np.sum(seconds, 1))
    minute = datetime.timedelta(minutes=1)
    assert_same(truesum.nansum(seconds, 1, initial=minute), np.array([63, 65, 57, 64, 60], "m8[s]"))
    assert_same(truesum.sum(seconds, where=[True, False], initial=NAT), NAT)
    assert_same(truesum.mean(seconds[:0]), NAT)


def test_other_libraries_get_their_own_arrays(library, rng):
    there, back = library
    z, x = complex_values(rng, (5, 4), "c8"), wide(rng, (5, 4), "f4")
    z[0, 0] = np.nan
    for call in (
        lambda z, x: truesum.nanstd(z, 0),
        lambda z, x: truesum.norm2(z.conj(), 0, keepdims=True, where=x > 1000, skip_nan=True),
        lambda z, x: truesum.vecdot(z, x),
        lambda z, x: truesum.vecdot(x, x),
        lambda z, x: truesum.any(z, 0, skip_nan=True),
        lambda z, x: truesum.ptp(x, 0),
        lambda z, x: truesum.sum(x, 0, initial=0.1),
        lambda z, x: truesum.prod(x, 0, initial=0.1, where=x > 1000),
        lambda z, x: truesum.average(x, 0, x, True)[1],
    ):
        result = call(there(z), there(x))
        assert type(result) is type(there(x))
        assert_same(back(result), call(z, x))


def test_sums_survive_a_pickle_and_damage_is_refused():
    sums = truesum._native.ExactSums.of(
        "var", (np.ones((3, 2)), None, None), 0, (False, False, None, None, None)
    )
    copy = pickle.loads(pickle.dumps(sums))
    assert_same(truesum._native.round_quotients([copy], [[("linear", 0), 2]], "", "f64", False), [1.5, 1.5])
    with pytest.raises(ValueError, match="damaged"):
        truesum._native.ExactSums(("f64", [2], [(0, b"short")]))


SECONDS = np.array([2**62, 2**62], "m8[s]")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: truesum.var([1], ddof=1, correction=1), ValueError, "simultaneously"),
        (lambda: truesum.var([[1, 2]], 1, mean=[1, 2]), ValueError, "mean has the shape"),
        (lambda: truesum.sum([1], initial=0.5), ValueError, "not an integer"),
        (lambda: truesum.prod([1], initial=0.5), ValueError, "not a int64"),
        (lambda: truesum.prod([2**53 + 1], dtype=float, initial=0.5), ValueError, "no type holds"),
        (lambda: truesum.sum([1], initial=2**64 + 1), TypeError, "64 bits"),
        (lambda: truesum.sum([1], initial=[1, 2]), TypeError, "single number"),
        (lambda: truesum.sum([1.0], initial=1j), TypeError, "complex"),
        (lambda: truesum.sum([2**63 - 1], initial=1), OverflowError, "i64"),
        (lambda: truesum.coarsen("sum", [1], [1], initial=1), ValueError, "initial"),
        (lambda: truesum.ptp(np.int8([127, -128])), OverflowError, "i8"),
        (lambda: truesum.ptp([True]), TypeError, "bool"),
        (lambda: truesum.dot([1j], [1j], dtype=float), TypeError, "gives a complex type"),
        (lambda: truesum.average([1j, 2], weights=[1, -1]), ZeroDivisionError, "weights"),
        (lambda: truesum.max([1j]), TypeError, "complex"),
        (lambda: truesum.sum(SECONDS), OverflowError, "i64"),
        (lambda: truesum.sum(-SECONDS), OverflowError, "i64"),
        (lambda: truesum.sum(SECONDS.view("M8[s]")), TypeError, "dates have no sum"),
        (lambda: truesum.std(SECONDS), TypeError, "std does not take dates"),
        (lambda: truesum.average(SECONDS, weights=[1, 2]), TypeError, "does not take dates"),
        (lambda: truesum.mean(SECONDS, dtype="m8[h]"), TypeError, r"gives timedelta64\[s\]"),
        (lambda: truesum.max(SECONDS, initial=np.timedelta64(1, "ms")), ValueError, "initial value"),
        (
            lambda: truesum.max(np.zeros(1, "M8[ns]"), initial=datetime.date(3000, 1, 1)),
            ValueError,
            "initial",
        ),
        (lambda: truesum.sum(np.ma.masked_all((1, 1)), 0, out=np.zeros(1)), ValueError, "MaskedArray"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()
