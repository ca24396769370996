"""truesum as a stand-in for NumPy's reductions."""

import doctest
import inspect
import math
import pickle
import tracemalloc
from collections import deque
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import truesum
from conftest import assert_same

SHARED = ["sum", "mean", "prod", "min", "max", "var", "argmin", "argmax", "any", "all", "count_nonzero"]
NAN_AWARE = ["nansum", "nanmean", "nanprod", "nanmin", "nanmax", "nanvar", "nanargmin", "nanargmax"]
TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", ">f4", ">i2"]


class ReadsAsMasked:
    def __array__(self, dtype=None, copy=None):
        return np.ma.array([1, 2], mask=[0, 1])


def layouts(a):
    """The same values in C order, in Fortran order, reversed, with gaps, and unaligned."""
    unaligned = np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)
    return [
        a,
        np.asfortranarray(a),
        a[::-1, :, ::-1].copy()[::-1, :, ::-1],
        a.repeat(2, 1)[:, ::2],
        unaligned,
    ]


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("dtype", TYPES)
def test_matches_numpy_where_numpy_is_exact(name, dtype, rng):
    a = rng.integers(0, 3, (2, 4, 4)).astype(dtype)
    for axis in [None, 0, -1] + ([] if name.startswith("arg") else [(0, 2), ()]):
        for keepdims in (False, True):
            expected = getattr(np, name)(a.astype(a.dtype.newbyteorder("=")), axis, keepdims=keepdims)
            for laid in layouts(a):
                result = getattr(truesum, name)(laid, axis, keepdims=keepdims)
                assert_same(result, expected)
                assert isinstance(result, np.ndarray) == (result.ndim > 0)


@pytest.mark.parametrize("name", NAN_AWARE)
def test_nan_names(name):
    a = np.array([[1, np.nan, 4], [np.nan, 2, 8], [3, 6, np.nan]], np.float32)
    assert_same(getattr(truesum, name)(a, 1), getattr(np, name)(a, 1))
    assert_same(getattr(truesum, name[3:])(a, 1, skip_nan=True), getattr(np, name)(a, 1))


def test_results_are_the_exact_ones_rounded_once(rng):
    a, w = rng.standard_normal(1001) * 10.0 ** rng.integers(-9, 9, 1001), rng.random(1001)
    xs, ws = [Fraction(x) for x in a], [Fraction(x) for x in w]
    mean, products = sum(xs) / len(xs), sum(x * y for x, y in zip(xs, ws, strict=True))
    assert truesum.sum(a) == math.fsum(a)
    assert truesum.mean(a) == float(mean)
    assert truesum.var(a, ddof=1) == float(sum((x - mean) ** 2 for x in xs) / 1000)
    assert truesum.dot(a, w) == float(products)
    assert truesum.average(a, weights=w) == float(products / sum(ws))
    assert truesum.prod(w[:300]) == float(math.prod(ws[:300]))
    assert truesum.sum_squares(a) == float(sum(x * x for x in xs))
    assert (truesum.norm1([-3, 4]), truesum.norm2([3e300, -4e300]), truesum.nanstd([1, np.nan, 5])) == (
        7,
        5e300,
        2,
    )


def test_lists_scalars_and_nothing():
    assert_same(truesum.sum([[1, 2], [3, 4]], axis=0), [4, 6])
    assert_same(truesum.mean(3), np.float64(3))
    assert_same(truesum.sum(np.float32(2), axis=0), np.float32(2))
    assert_same(truesum.sum([]), np.float64(0))
    assert_same(truesum.mean(np.zeros((0, 2), "f4"), 0), np.full(2, np.nan, "f4"))
    assert_same(truesum.nanmax([[1.0], [np.nan]], 1, initial=np.nan), [1.0, np.nan])
    assert_same(truesum.var([1, 3], ddof=1.0), 2.0)
    assert_same(truesum.max([], initial=-np.inf), -np.inf)
    assert_same(truesum.sum(np.broadcast_to(np.float32(0.1), (1000, 3)), np.int64(0)), np.full(3, 100, "f4"))
    assert_same(truesum.mean(np.array([1 + 2j, 2 + 5j], "c8")), np.complex64(1.5 + 3.5j))


def test_dtype_is_the_outputs_and_never_casts_the_input():
    assert_same(truesum.sum([1e30, 1.0, -1e30], dtype=np.float16), np.float16(1))
    assert_same(truesum.sum(np.full(3, 0.1, "f4"), dtype="f64"), 3 * float(np.float32(0.1)))
    assert_same(truesum.sum(np.full(9, 100, "i1"), dtype="i2"), np.int16(900))
    assert_same(truesum.max(np.array([-0.0]), dtype=np.float32), np.float32(-0.0))


def test_bfloat16():
    ones = np.ones((1000, 2), ml_dtypes.bfloat16)
    assert_same(truesum.sum(ones, 0), np.full(2, 1000, ml_dtypes.bfloat16))
    assert_same(truesum.mean([1.0, 2.0], dtype="bfloat16"), ml_dtypes.bfloat16(1.5))
    with pytest.raises(TypeError, match="float8"):
        truesum.sum(np.ones(2, ml_dtypes.float8_e5m2))


def test_where_and_out():
    a = np.arange(6, dtype="f4").reshape(2, 3)
    assert_same(truesum.mean(a, 1, where=[True, False, True]), np.array([1, 4], "f4"))
    assert_same(truesum.sum(a, where=False), np.float32(0))
    assert_same(truesum.argmax(a, 1, where=a % 3 < 2), [1, 1])
    out = np.zeros((3, 2))
    column = out[:, 1]
    assert truesum.mean(a / np.float32(7), 0, out=column) is column
    assert_same(truesum.argmax(a, 1, where=[1, 1, 0], out=np.zeros(2, "i4")), np.int32([1, 1]))
    assert_same(column, (a / np.float32(7)).astype("f8").mean(0))
    assert_same(truesum.sum(a, 0, out=a[0]), np.array([3, 5, 7], "f4"))


def test_dot_and_average_follow_numpy():
    a = np.arange(24.0).reshape(2, 3, 4)
    assert_same(truesum.dot(a, a[0], axis=-1), (a * a[0]).sum(-1))
    assert_same(truesum.dot(a.astype("f4"), np.ones(2, "i1"), axis=0), a.sum(0, "f4"))
    assert_same(truesum.average(a, 1, [1, 2, 1]), np.average(a, 1, [1, 2, 1]))
    assert_same(truesum.average(a, (2, 0), np.ones((4, 2))), a.mean((2, 0)))
    assert_same(truesum.average(a), a.mean())
    assert_same(truesum.average(a[0], (1, 0), a[0].T), np.average(a[0].ravel(), weights=a[0].ravel()))
    assert_same(truesum.average(np.int8([1, 2]), weights=np.float16([1, 2])), 5 / 3)


def test_a_python_number_keeps_its_value_and_leaves_the_type_alone():
    with pytest.warns(RuntimeWarning, match="enlarge"):
        assert_same(truesum.average(2**24 + 1, weights=np.float32([1, 2]), dtype="f8"), 2.0**24 + 1)
    assert_same(truesum.average(np.float16([1, 2]), weights=1e5), np.float16(1.5))
    assert_same(truesum.average(np.float32([1, 2]), weights=1e-50), np.float32(1.5))


def test_coarsen():
    a = np.arange(35.0).reshape(5, 7)
    tiles = [[a[:2, :2], a[:2, 2:4], a[:2, 4:]], [a[2:, :2], a[2:, 2:4], a[2:, 4:]]]
    assert_same(truesum.coarsen("mean", a, (2, 3)), [[tile.mean() for tile in row] for row in tiles])


def test_inputs_are_read_in_place():
    a = np.ones((2000, 1000), ">f4")[::-1, ::2].T
    tracemalloc.start()
    total = truesum.sum(a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (total, peak < 10_000) == (1e6, True)


def test_results_are_ordinary_arrays():
    result = truesum.sum(np.ones((2, 3)), 0)
    result[0] = 7
    assert_same(pickle.loads(pickle.dumps(result)), [7.0, 2.0, 2.0])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: truesum.sum([1], axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda: truesum.mean(1.0, axis=0), np.exceptions.AxisError, "axis 0"),
        (lambda: truesum.sum([1], axis=(0, 0)), ValueError, "twice"),
        (lambda: truesum.sum([1], axis=0.5), TypeError, "integer"),
        (lambda: truesum.max([]), ValueError, "initial"),
        (lambda: truesum.nanargmax([np.nan]), ValueError, "no elements"),
        (lambda: truesum.sum([2**62, 2**62]), OverflowError, "i64"),
        (lambda: truesum.average([1, 2], weights=[1, -1]), ZeroDivisionError, "weights"),
        (lambda: truesum.sum(["a"]), TypeError, "dtype"),
        (lambda: truesum.sum([1.0], dtype=int), TypeError, "gives a float"),
        (lambda: truesum.sum([1], where=np.array([1])), TypeError, "bool"),
        (lambda: truesum.var([1], ddof=-1), ValueError, "ddof"),
        (lambda: truesum.dot(np.eye(2), np.eye(2)), ValueError, "axis"),
        (lambda: truesum.dot([1], None), ValueError, "second"),
        (lambda: truesum.sum([[1.0]], 0, out=np.zeros(2)), ValueError, "shape"),
        (lambda: truesum.sum([[1.0]], 0, out=np.zeros(1), dtype="f4"), TypeError, "twice"),
        (lambda: truesum.coarsen("median", [1], [1]), ValueError, "unknown operation"),
        (lambda: truesum.coarsen("sum", [1], [-1]), ValueError, "coarsen"),
        (lambda: truesum.sum([2**63 + 1, -(2**63)]), ValueError, "would round 9223372036854775809"),
        (lambda: truesum.sum([[2**53 + 1, 0.5, np.nan]]), ValueError, "would round"),
        (lambda: truesum.sum([1], device="tpu"), ValueError, "unknown device"),
        (lambda: truesum.sum([1], device="cuda:99"), RuntimeError, "cuda"),
        (lambda: truesum.sum(np.broadcast_to(1.0, (2**50,)), ()), MemoryError, "allocate"),
        (lambda: truesum.set_threads(0), ValueError, "threads"),
        (lambda: truesum.group("sum", np.ma.array([1, 2], mask=[0, 1]), [0, 0]), TypeError, "MaskedArray"),
        (lambda: truesum.sum([[np.ma.array([1, 2], mask=[0, 1])]]), TypeError, "MaskedArray"),
        (lambda: truesum.sum(deque([np.ma.array([1])])), TypeError, "MaskedArray"),
        (lambda: truesum.sum(ReadsAsMasked()), TypeError, "MaskedArray"),
        (lambda: truesum.nanmax([1.0], where=False), ValueError, "initial"),
        (lambda: truesum.var([1], ddof=0.5), ValueError, "whole"),
        (lambda: truesum.argmax(np.arange(200), dtype="i1"), OverflowError, "i8"),
        (lambda: truesum.max([1], initial=np.ma.masked), TypeError, "MaskedArray"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_everything_public_is_documented_and_picklable():
    for name in truesum.__all__:
        public = getattr(truesum, name)
        assert inspect.getdoc(public), name
        assert inspect.ismodule(public) or pickle.loads(pickle.dumps(public)) is public
        assert not inspect.ismodule(public) or doctest.testmod(public).failed == 0
    assert doctest.testmod(truesum) == (0, 2)
