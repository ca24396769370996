"""Scans, windows, quantiles and histograms from Python. The Rust suite holds each entry to the oracle."""

import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import truesum
from conftest import assert_same, require, rounded

INF = np.inf
TYPES = ["?", "u1", "i2", "u4", "i8", "f2", "f4", "f8"]
METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda on: truesum.cumsum(np.full(10**6, 0.1, "f4"), **on)[-1], np.float32(100000)),
        (lambda on: truesum.rolling("mean", [1e34, 3e17, 0.5, 0.6, 0.7, 0.8], 2, **on)[-1], 0.75),
        (lambda on: truesum.rolling("std", [8e8, 0.5, 0, 1.25, 0], 4, ddof=1, **on)[-1], 0.5907269532815761),
        (lambda on: truesum.rolling("mean", [1, INF, 2, 3, 4], 2, **on)[-1], 3.5),
        (lambda on: truesum.quantile(np.array([-20000, 30000], "i2"), 0.5, **on), 5000.0),
        (lambda on: truesum.quantile([3, 7, INF], 0.5, **on), 7.0),
        (lambda on: truesum.histogram([0, 1], 2, weights=[1e17, 3], **on)[0][1], 3.0),
        (lambda on: truesum.bincount([0, 1], [1e17, 3], **on)[1], 3.0),
        (lambda on: truesum.corrcoef([0, 1], [2.5, np.nextafter(2.5, 3)], **on)[0, 1], 1.0),
        (lambda on: truesum.corrcoef([0.1] * 3, [0.7] * 3, **on)[0, 1], np.nan),
    ],
)
def test_what_other_libraries_get_wrong(call, expected, reproducible_device):
    assert_same(call({"device": reproducible_device}), expected)


@pytest.mark.parametrize("dtype", [*TYPES, "c8", ">f8"])
def test_scans_have_numpys_shapes_and_types(dtype, rng):
    a = rng.integers(0, 3, (2, 3, 4)).astype(dtype)
    for name in ["cumsum", "nancumsum", "cumprod", "nancumprod"][: 1 if dtype == "c8" else 4]:
        for x, axis in [(a, None), (a.T, None), (a, 0), (a[::-1], -2), (a[0, 0, 0], None), (a[:0], 1)]:
            assert_same(getattr(truesum, name)(x, axis), getattr(np, name)(x, axis))


def test_a_scans_options():
    x, out = np.array([[1, np.nan, 2], [4, 8, 16]]), np.empty((2, 3), "f4")
    assert truesum.nancumsum(x, 1, out=out, reverse=True) is out
    assert out.tolist() == [[3, 2, 2], [28, 24, 16]]
    assert_same(truesum.cumulative("mean", x, skip_nan=True), [[1, 1, 1.5], [4, 6, 28 / 3]])
    assert_same(truesum.cumulative("var", x[1], ddof=1), [np.nan, 8, 112 / 3])
    assert_same(truesum.cumulative("sem", x[1, :2]), [np.nan, 2])


@pytest.mark.parametrize("op", ["sum", "mean", "var", "std", "min", "max", "median"])
@pytest.mark.parametrize("center", [False, True])
def test_windows_cover_the_elements_that_pandas_takes(op, center, rng):
    pandas = pytest.importorskip("pandas")
    x = np.where(rng.random(40) < 0.2, np.nan, rng.normal(size=40))
    for window, least in [(1, 1), (4, 4), (4, 0), (5, 2), (41, 3), (100, 1)]:
        ddof = int(op in ("var", "std"))
        ours = truesum.rolling(op, x, window, min_count=least, center=center, skip_nan=True, ddof=ddof)
        theirs = getattr(pandas.Series(x).rolling(window, least, center), op)()
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)


@pytest.mark.parametrize("op", ["sum", "mean", "var", "std", "min", "max", "median"])
def test_bottlenecks_own_moving_window_cases(op):
    """Its cases are held to its own reference, which is NumPy on each window, to its own decimals."""
    bottleneck = pytest.importorskip("bottleneck")
    from bottleneck.tests.util import arrays

    reference, count = getattr(bottleneck.slow, f"move_{op}"), 0
    for a in arrays(f"move_{op}"):
        for axis in range(-1, a.ndim if a.ndim else -1):
            for window in range(1, a.shape[axis]):
                for least in [*range(1, window + 1), None]:
                    ours = truesum.rolling(op, a, window, axis, min_count=least, skip_nan=True)
                    # In f32, the reference itself is good to only a few digits.
                    wide = a.astype("f8")
                    expected = reference(wide, window, least, axis=axis).astype(ours.dtype)
                    np.testing.assert_allclose(ours, expected, rtol=np.finfo(ours.dtype).eps * 8, atol=1e-12)
                    count += 1
    assert count > 1000


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["quantile", "percentile", "nanquantile", "nanpercentile"])
def test_quantiles_have_numpys_shapes_and_elements(name, method, rng):
    a, whole = rng.normal(size=(3, 11, 4)), 100 if "percent" in name else 1
    a[0, 0, 0] = np.nan
    for q in 0.3, [0.1, 0.35, 0.7], [[0, 1], [0.5, 0.25]]:
        for axis, keepdims in [(None, False), (1, False), (-2, True), ((0, 2), True)]:
            options = {"q": np.multiply(q, whole), "axis": axis, "keepdims": keepdims, "method": method}
            if "nan" in name and np.ndim(q) == 2:
                continue  # NumPy scrambles these axes.
            ours, theirs = getattr(truesum, name)(a, **options), getattr(np, name)(a, **options)
            assert (type(ours), ours.shape) == (type(theirs), theirs.shape)
            np.testing.assert_allclose(ours, theirs, rtol=1e-13 * (method in ("linear", "midpoint")))


@pytest.mark.parametrize("dtype", TYPES)
def test_a_quantile_is_the_exact_point_rounded_once(dtype, rng):
    a = (rng.normal(size=31) ** 2 * 40).astype(dtype)
    kept, ordered = a.copy(), sorted(Fraction(x) for x in a.tolist())
    for percent in 0.1, 33, 61.7, 99:
        index = Fraction(percent) / 100 * 30
        exact = ordered[int(index)] + (ordered[int(index) + 1] - ordered[int(index)]) * (index % 1)
        assert_same(truesum.percentile(a, percent), rounded(exact, a.dtype if a.dtype.kind == "f" else "f8"))
    assert_same(truesum.quantile(a, 1, method="lower"), a.max())
    assert_same(truesum.median(a, overwrite_input=True), truesum.nanmedian(a))
    assert_same(a, kept)


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_a_histogram_has_numpys_edges_and_counts(dtype, rng):
    for scale in 1, 30, 0:
        a = (np.abs(rng.normal(size=(50, 7))) * scale).astype(dtype)
        ranges = [None, (0.1, 33.3), (0, 7), (np.float32(0.1), np.float32(9)), (np.float64(0.1), 9), (2, 2)]
        for bins, range in [
            (bins, range) for bins in (1, 10, 37, [0, 1, 1, 2.5, INF], "fd") for range in ranges
        ]:
            (counts, edges), expected = (
                truesum.histogram(a, bins, range),
                np.histogram_bin_edges(a, bins, range),
            )
            assert_same(edges, expected)
            assert_same(counts, np.histogram(a.astype("f8"), expected.astype("f8"))[0])


@pytest.mark.parametrize("bins", [3, "sturges"])
def test_rounded_edges_lose_no_long_integer(bins):
    assert truesum.histogram(np.array([0, 5, 2**53 + 1]), bins)[0].tolist() == [2, 0, 1]


def test_the_launches_of_a_large_gpu():
    """PoCL is told that it has as many units as a large GPU, which decide how the work is cut."""
    require("opencl")
    program = """
import numpy, truesum
x = numpy.random.default_rng(0).standard_normal((6, 140_000), "f4")
for call in (
    lambda **on: truesum.rolling("median", x, 3, 0, **on),
    lambda **on: truesum.cumsum(x, **on),
    lambda **on: truesum.median(x, **on),
):
    assert call(device="opencl").tobytes() == call().tobytes()
"""
    units = {"POCL_MAX_PTHREAD_COUNT": "132", "POCL_CPU_MAX_CU_COUNT": "132"}
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | units)


def test_weighted_totals_are_the_groups_sums(rng):
    keys, weights = rng.integers(0, 9, 5000), rng.normal(size=5000).astype("f4")
    sums = truesum.group("sum", weights, keys)
    assert_same(truesum.histogram(keys, np.arange(10), weights=weights)[0], sums)
    assert_same(truesum.bincount(keys, weights, 12), np.pad(sums, (0, 3)))
    for some, least in [(keys, 0), (keys, 20), (keys[:0], 0), (keys[:0], 2), (keys > 3, 1)]:
        assert_same(truesum.bincount(some, minlength=least), np.bincount(some, minlength=least))


CALLS = [
    lambda x, **more: truesum.cumsum(x, 0, **more),
    lambda x, **more: truesum.cumprod(x.T, **more),
    lambda x, **more: truesum.rolling("std", x, 5, **more),
    lambda x, **more: truesum.rolling("median", x, 4, 0, **more),
    lambda x, **more: truesum.quantile(x, [[0.1], [0.5]], 1, **more),
    lambda x, **more: truesum.histogram(x, 7, (-1, 2), x, **more)[0],
    lambda x, **more: truesum.histogram(x, [0, 0.5, 3], **more)[1],
]


@pytest.mark.parametrize("call", CALLS)
def test_the_result_is_the_callers_kind_of_array(call, library, rng):
    (to_library, to_numpy), x = library, rng.normal(size=(70, 45)).astype("f4")
    result = call(to_library(x))
    assert type(result) is type(to_library(x))
    assert_same(to_numpy(result), call(x))


@pytest.mark.parametrize("call", CALLS)
def test_a_cuda_graph_captures_it(call, rng):
    require("cuda")
    torch = pytest.importorskip("torch")
    x, graph = torch.zeros(70, 45, device="cuda"), torch.cuda.CUDAGraph()
    call(x)
    with torch.cuda.graph(graph):
        result = call(x, wait=False)
    for scale in 1, 10.0 ** rng.integers(-30, 30, (70, 45)):
        other = (rng.normal(size=(70, 45)) * scale).astype("f4")
        x.copy_(torch.from_numpy(other))
        graph.replay()
        assert_same(result.cpu().numpy(), call(other))


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: truesum.rolling("mean", [1.0], 0), ValueError, "window must have at least one"),
        (lambda: truesum.rolling("mean", [1.0], -1), ValueError, "window must be"),
        (lambda: truesum.rolling("mean", [1.0], "3d"), TypeError, "window must be a whole number"),
        (lambda: truesum.rolling("prod", [1.0], 1), ValueError, "not prod"),
        (lambda: truesum.rolling("mean", [1.0], 1, None), TypeError, "axis must be an integer"),
        (lambda: truesum.cumulative("sum", [1.0], ddof=1), ValueError, "ddof is for"),
        (lambda: truesum.cumulative("median", [1.0]), ValueError, "median"),
        (lambda: truesum.cumsum([2**62, 2**62]), OverflowError, "does not fit in i64"),
        (lambda: truesum.cumprod(np.full(10**7, 3)), OverflowError, "does not fit in i64"),
        (lambda: truesum.cumsum([1.0], 1), np.exceptions.AxisError, "axis 1"),
        (lambda: truesum.cumsum(np.ma.array([1, 2], mask=[0, 1])), TypeError, "MaskedArray"),
        (lambda: truesum.median(np.array([1, 2], "m8[s]")), TypeError, "timedelta"),
        (lambda: truesum.quantile([1.0], 1.01), ValueError, "from 0 to 1, and q is 1.01"),
        (lambda: truesum.percentile([1.0], [5, -1]), ValueError, "from 0 to 100"),
        (lambda: truesum.quantile([1.0], "0.5"), TypeError, "q must be"),
        (lambda: truesum.quantile([1.0], 0.5, method="hazen"), ValueError, "unknown method"),
        (lambda: truesum.median([]), ValueError, "series is empty"),
        (lambda: truesum.median([1j]), TypeError, "complex"),
        (lambda: truesum.histogram([1.0], 0), ValueError, "bins, not 0"),
        (lambda: truesum.histogram([1.0], 10**12), ValueError, "2\\^27 bins"),
        (lambda: truesum.histogram([1.0, np.nan]), ValueError, "must be finite"),
        (lambda: truesum.histogram([-1e308, 1e308]), ValueError, "too wide for f64"),
        (lambda: truesum.histogram([1.0], [2, 1]), ValueError, "must ascend"),
        (lambda: truesum.histogram(np.array([1000, 1001], "f2")), ValueError, "use fewer"),
        (lambda: truesum.histogram([1.0], weights=[1, 2]), ValueError, "weights have the shape"),
        (lambda: truesum.bincount([-1]), ValueError, "cannot be negative"),
        (lambda: truesum.bincount([0.5]), TypeError, "must be integers"),
    ],
)
def test_a_refusal_names_its_cause(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's peak of memory")
@pytest.mark.parametrize(
    ("call", "mib"),
    [
        ("cumsum(x)", 128),
        ("cumsum(x.reshape(4096, -1), 0)", 128),
        ("rolling('std', x, 2**23)", 128),
        ("median(x)", 0),
        ("median(x.reshape(4096, -1), 0)", 0),
        ("histogram(x, weights=x)", 0),
    ],
)
def test_memory_beyond_the_input_and_the_result(call, mib):
    program = f"""
import resource, numpy, truesum
x = numpy.random.default_rng(0).random(2**25, "f4")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
truesum.{call}
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
"""
    # A child's peak starts from its parent's, so a shell is put between.
    line = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, program]
    assert int(subprocess.run(line, check=True, capture_output=True).stdout) < mib + 64
