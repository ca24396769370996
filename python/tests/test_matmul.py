import json
from fractions import Fraction

import numpy as np
import pytest
import truesum
from conftest import assert_same, fails, peak_mib, require, succeeds


def exact(a):
    return np.vectorize(Fraction, otypes=[object])(a.astype(np.float64))


def rounded(fractions):
    return np.asarray(fractions, object).astype(np.float64)


@pytest.mark.parametrize(
    "shapes",
    [
        [(5,), (5,)],
        [(5,), (5, 21)],
        [(21, 5), (5,)],
        [(6, 5), (5, 7)],
        [(5,), (2, 3, 5, 20)],
        [(2, 3, 20, 5), (5,)],
        [(2, 1, 6, 5), (3, 5, 7)],
        [(4, 1, 5), (5, 20)],
        [(0, 5), (5, 3)],
        [(6, 0), (0, 7)],
        [(0, 6, 5), (5, 7)],
    ],
    ids=str,
)
def test_shapes_are_numpys_and_entries_are_the_fractions(rng, shapes):
    a, b = (rng.normal(size=shape) for shape in shapes)
    product = np.matmul(exact(a), exact(b))
    assert_same(truesum.matmul(a, b), rounded(product))
    bias = rng.normal(size=np.shape(product)[-1:])
    assert_same(truesum.matmul(a, b, bias=bias), rounded(product + exact(bias)))


def test_a_row_depends_on_neither_its_batch_nor_the_layout(rng, device):
    a, b = rng.normal(size=(70, 130)).astype("f4"), rng.normal(size=(130, 50)).astype("f4")
    whole = truesum.dot(a[:, None], b.T, axis=-1)
    assert_same(truesum.matmul(a, b, device=device), whole)
    assert_same(truesum.matmul(a[3], np.asfortranarray(b), device=device), whole[3])
    assert_same(truesum.matmul(a[::-2, ::-1].astype(">f4"), b[::-1], device=device), whole[::-2])


def test_types_are_dots_and_the_bias_joins_them():
    def type_of(a, b, bias=None, **options):
        bias = np.ones(5, bias) if isinstance(bias, str) else bias
        return truesum.matmul(np.ones((5, 2), a), np.ones((2, 5), b), bias=bias, **options).dtype

    assert [type_of("f2", "f2"), type_of("f2", "f4"), type_of("f4", "i4")] == ["f2", "f4", "f8"]
    assert [type_of("i1", "i1"), type_of("u1", "u1"), type_of("?", "?")] == ["i8", "u8", "i8"]
    assert [type_of("f4", "f4", "f8"), type_of("i1", "i1", "f4"), type_of("u1", "u1", "i1")] == [
        "f8",
        "f4",
        "i8",
    ]
    assert [type_of("f4", "f4", 0.1), type_of("f2", "f2", 7), type_of("u8", "u8", 7)] == ["f4", "f2", "u8"]
    assert [type_of("i4", "i4", -7), type_of("i4", "i4", 0.5), type_of("f4", "f4", dtype="f8")] == [
        "i8",
        "f8",
        "f8",
    ]


def test_a_python_number_as_the_bias_is_not_rounded_first():
    one = np.ones((1, 1), "f4")
    assert truesum.matmul(one, one, bias=2.0**-24 + 2.0**-60)[0, 0] == 1 + 2.0**-23


def test_a_python_integer_as_the_bias_keeps_integers_whole():
    large, one = np.array([2**60 + 1], "u8"), np.ones(1, "u8")
    assert_same(truesum.matmul(large, one, bias=2**63), np.uint64(2**63 + 2**60 + 1))
    assert_same(truesum.matmul([True], [True], bias=1), np.int64(2))
    assert_same(truesum.matmul(one.astype("u1"), one.astype("u1"), bias=-3), np.int64(-2))
    assert_same(truesum.matmul([1.0], [2.0**40], bias=2**70), np.float64(2**70 + 2**40))
    for factor, bias in (large, -1), ([1], 2**63), ([1.0], 2**70 + 1):
        with pytest.raises(OverflowError, match="out of range for a product"):
            truesum.matmul(factor, factor, bias=bias)


def test_out_decides_the_type_and_may_be_a_factor(rng):
    a = rng.normal(size=(9, 9)).astype("f4")
    assert_same(truesum.matmul(a, a, out=np.empty((9, 9))), rounded(exact(a) @ exact(a)))
    expected = truesum.matmul(a, a)
    assert truesum.matmul(a, a, out=a) is a
    assert_same(a, expected)
    with pytest.raises(ValueError, match="out has the shape"):
        truesum.matmul(a, a, out=np.empty(9))


def test_errors_name_their_cause():
    with pytest.raises(ValueError, match="a row of the first has 3 elements"):
        truesum.matmul(np.ones((2, 3)), np.ones((4, 5)))
    with pytest.raises(OverflowError, match="does not fit in i64"):
        truesum.matmul(np.full((5, 5), 2**31), np.full((5, 5), 2**31))
    with pytest.raises(MemoryError, match="too large for the memory"):
        truesum.matmul(np.broadcast_to(1.0, (2**23, 1)), np.broadcast_to(1.0, (1, 2**23)))
    with pytest.raises(TypeError, match="NoneType"):
        truesum.matmul([1.0], None)
    with pytest.raises(TypeError, match="complex"):
        truesum.cov([1j, 2j])
    with pytest.raises(TypeError, match="MaskedArray"):
        truesum.matmul(np.ones(2), np.ma.masked_array([1, 2], [0, 1]))


def test_each_library_gets_its_own_kind_back(rng, library):
    there, back = library
    a, b, bias = (rng.normal(size=shape).astype("f4") for shape in [(2, 30, 40), (50, 40), (50,)])
    assert_same(
        back(truesum.matmul(there(a), there(b).T, bias=there(bias))), truesum.matmul(a, b.T, bias=bias)
    )
    assert_same(back(truesum.matmul(there(a), there(b).T, bias=0.25)), truesum.matmul(a, b.T, bias=0.25))
    assert_same(back(truesum.cov(there(b), rowvar=False)), truesum.cov(b.T))
    assert_same(back(truesum.corrcoef(there(b), there(a[0]))), truesum.corrcoef(b, a[0]))


def test_a_cuda_graph_replays_it_on_any_data():
    require("cuda")
    torch = pytest.importorskip("torch")
    a, b = torch.randn(2, 700, 700, device="cuda")
    truesum.matmul(a, b, bias=b[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        product = truesum.matmul(a, b, bias=b[0])
    for x, y in (torch.randn_like(a), b), (a.triu(), b.triu()), (a.round(), b.round()), (a / 0, b):
        a.copy_(x), b.copy_(y)
        graph.replay()
        assert_same(product.cpu(), truesum.matmul(a.cpu(), b.cpu(), bias=b[0].cpu()))


@pytest.mark.parametrize("mean", [0, 1e13])
def test_covariances_are_the_fractions(rng, reproducible_device, mean):
    x = rng.normal(size=(4, 50)) + mean
    deviations = exact(x) - exact(x).sum(1, keepdims=True) / 50
    assert_same(truesum.cov(x, device=reproducible_device), rounded(deviations @ deviations.T / 49))
    assert_same(truesum.cov(x[:3].T, x[3], rowvar=False, ddof=0), rounded(deviations @ deviations.T / 50))
    assert_same(truesum.cov(x[0]), truesum.var(x[0], ddof=1))


def test_times_in_nanoseconds_have_the_covariance_of_their_differences(rng, reproducible_device):
    x = rng.integers(0, 10**12, (3, 40))
    for origin in 17 * 10**17, -(2**63):
        assert_same(truesum.cov(x + origin, device=reproducible_device), truesum.cov(x))


def test_correlations_of_lines_are_one_and_of_constants_nan(rng):
    x = rng.integers(-1000, 1000, 77)
    expected = [[1, 1, -1, np.nan], [1, 1, -1, np.nan], [-1, -1, 1, np.nan], [np.nan] * 4]
    assert_same(truesum.corrcoef([x, 3 * x + 2**60, -7 * x, 0 * x + 5]), np.array(expected))


def test_the_command_multiplies_files(here, rng):
    a, weight, bias = (rng.normal(size=shape).astype("f4") for shape in [(3, 20), (30, 20), (30,)])
    np.save("a.npy", a), np.save("b.npy", weight.T), np.save("c.npy", bias)
    np.savez("layer.npz", weight=weight, bias=bias)
    for line in "b.npy --bias c.npy", "layer.npz --b-array weight --transpose-b --bias-array bias":
        assert succeeds(f"matmul a.npy {line} -o out.npy") == ""
        assert_same(np.load("out.npy"), truesum.matmul(a, weight.T, bias=bias))
    printed = json.loads(succeeds("matmul a.npy a.npy --transpose-a --dtype f64 --json"))
    assert_same(np.array(printed["result"]), rounded(exact(a).T @ exact(a)))

    (here / "table.csv").write_text("x,y\n1,2\n")
    assert "do not make a matrix product" in fails("matmul a.npy a.npy")
    assert "choose one with --b-array" in fails("matmul a.npy layer.npz")
    assert "holds a table" in fails("matmul table.csv b.npy")
    assert "would be lost" in fails("matmul a.npy b.npy --bias c.npy -o c.npy")


def test_a_large_product_needs_little_scratch_memory(here):
    np.save("tall.npy", np.ones((6000, 8), "f4")), np.save("small.npy", np.ones((8, 8), "f4"))
    idle = peak_mib("matmul small.npy small.npy -o out.npy")
    result = 6000 * 6000 * 4 / 2**20
    assert peak_mib("matmul tall.npy tall.npy --transpose-b --threads 2 -o out.npy") - idle < 1.25 * result
