import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import truesum
from conftest import assert_same

da = pytest.importorskip("dask.array")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("op", ["sum", "mean", "var", "std", "min", "max"])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()])
def test_any_chunks_give_the_bits_of_the_whole(op, axis, rng):
    values = (rng.normal(size=(30, 7, 11)) * 10.0 ** rng.integers(-5, 5, (30, 7, 11))).astype(np.float32)
    values[:12, 3] = np.nan
    for chunks, keepdims in ((4, 7, 3), False), (((12, 0, 18), (2, 5), (11,)), True):
        options = {"axis": axis, "keepdims": keepdims, "skip_nan": keepdims}
        lazy, expected = (
            getattr(truesum.dask, op)(da.from_array(values, chunks), **options),
            getattr(truesum, op)(values, **options),
        )
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_same(lazy.compute(), expected)


ODD_CHUNKS = [(4, 7, 3), ((12, 0, 18), (2, 5), (11,)), -1]


@pytest.mark.parametrize("chunks", ODD_CHUNKS)
def test_weights_and_masks(chunks, rng):
    values, weights, mask = rng.normal(size=(30, 7, 11)), rng.random((11, 30)), rng.random((7, 11)) < 0.6
    lazy = da.from_array(values, chunks)
    for given in weights, da.from_array(weights, 5):
        result = truesum.dask.average(lazy, (2, 0), given, where=da.from_array(mask, 2), keepdims=True)
        assert_same(result.compute(), truesum.average(values, (2, 0), weights, where=mask, keepdims=True))
    assert_same(truesum.dask.sum(lazy, 0, weights=weights[0]).compute(), truesum.dot(values, weights[0], 0))
    for op in "std", "prod", "norm2":
        result = getattr(truesum.dask, op)(lazy, (0, 1), where=mask)
        assert_same(result.compute(), getattr(truesum, op)(values, (0, 1), where=mask))
    assert_same(truesum.dask.count(lazy, where=mask).compute(), 30 * mask.sum())
    with pytest.raises(ValueError, match=r"weights of shape \(11, 30\) cannot be broadcast"):
        truesum.dask.mean(lazy, 0, weights=weights)


@pytest.mark.parametrize("chunks", ODD_CHUNKS)
def test_scans_windows_and_quantiles(chunks, rng):
    values = rng.normal(size=(30, 7, 11)).astype(np.float32)
    for call in (
        lambda module, a: module.cumsum(a),
        lambda module, a: module.cumsum(a, 0, reverse=True, dtype="f8"),
        lambda module, a: module.cumprod(a, -1),
        lambda module, a: module.cumulative("var", a, 1, ddof=1),
        lambda module, a: module.rolling("std", a, 10, 0, center=True, min_count=2),
        lambda module, a: module.rolling("median", a, 4),
        lambda module, a: module.quantile(a, [[0.1, 0.9]], (0, 2), keepdims=True),
        lambda module, a: module.quantile(a, 0.3, method="lower"),
        lambda module, a: module.median(a, 0),
    ):
        lazy, expected = call(truesum.dask, da.from_array(values, chunks)), call(truesum, values)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_same(lazy.compute(), expected)


def test_chunks_that_are_empty_or_of_unknown_size():
    ones, ramp = da.ones((3, 3, 3), chunks=((0, 3), 3, (0, 3))), da.arange(10.0, chunks=3)
    assert truesum.dask.average(ones, weights=ones).compute() == 1
    assert truesum.dask.rolling("sum", da.ones((0, 4), chunks=((0, 0), 1)), 3, 0).compute().shape == (0, 4)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        truesum.dask.rolling("sum", ramp[ramp > 2], 2)


def test_no_mask_is_lost_when_chunks_are_joined():
    masked = da.from_array(np.ma.masked_equal(np.arange(6.0), 4), 2, asarray=False)
    for lazy in (
        truesum.dask.median(masked),
        truesum.dask.cumsum(masked),
        truesum.dask.rolling("sum", masked, 2),
    ):
        with pytest.raises(TypeError, match="MaskedArray"):
            lazy.compute()


def test_it_is_lazy_and_refuses_early():
    def fail(block):
        raise AssertionError

    never = da.ones(6, chunks=2).map_blocks(fail, meta=np.ones(0))
    assert truesum.dask.var(never, ddof=1, dtype="f32").dtype == np.float32
    with pytest.raises(np.exceptions.AxisError):
        truesum.dask.sum(never, axis=1)
    counted = da.arange(100, chunks=9)
    assert_same(truesum.dask.sum(counted[counted % 2 == 1], split_every=2).compute(), np.int64(2500))


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "c8"])
@pytest.mark.parametrize("name", ["sum", "nanmean", "var", "nanstd", "min", "nanmax", "argmax", "any"])
def test_plain_functions_treat_a_dask_array_as_its_numpy_array(name, dtype, rng):
    values = rng.integers(0, 9, (5, 4)).astype(dtype)
    cases = [{}, {"axis": 0}, {"axis": -1, "keepdims": True}, {"dtype": "f8"}, {"ddof": 1.0}, {"ddof": 0.5}]
    cases += [{"initial": 1}, {"axis": 2}, {"axis": 0, "out": np.zeros(4)}, {"where": values != 1}]

    def outcome(a, options):
        try:
            result = getattr(truesum, name)(a, **options)
        except (TypeError, ValueError) as error:
            return type(error)
        return type(result), result.dtype, result.shape, result.tobytes()

    for options in cases:
        for rows in 5, 0:
            assert outcome(da.from_array(values[:rows], 3), options) == outcome(values[:rows], options), (
                options
            )


def test_a_plain_mean_holds_only_some_chunks_at_once():
    large = da.arange(2**24, dtype="f8", chunks=2**18)
    for a in large, pytest.importorskip("xarray").DataArray(large):
        with pytest.importorskip("dask").config.set(scheduler="synchronous"):
            tracemalloc.start()
            mean = truesum.mean(a)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert (type(mean), mean, peak < large.nbytes / 4) == (np.float64, (2**24 - 1) / 2, True)


def declared(dtype, *chunks):
    delayed = pytest.importorskip("dask").delayed
    return da.concatenate(
        [da.from_delayed(delayed(np.array(chunk)), (len(chunk),), dtype) for chunk in chunks]
    )


def test_chunks_are_taken_as_the_declared_type():
    mixed = declared("f8", [1, 2], [0.5, 4.0], [3])
    assert_same([truesum.dask.sum(mixed).compute(), truesum.sum(mixed), truesum.norm1(mixed)], [10.5] * 3)
    assert_same(truesum.dask.max(declared("f8", [1], [2])).compute(), 2.0)
    with pytest.warns(RuntimeWarning, match="rounds the 9007199254740993"):
        assert_same(truesum.sum(declared("f8", [2**53 + 1])), 2.0**53)


def test_chunks_wider_than_the_declared_type_are_never_cut_down():
    mixed = declared("i8", [1, 2], [0.5])
    assert_same([truesum.prod(mixed), truesum.sum(mixed.astype("f8"))], [1.0, 3.5])
    assert_same(truesum.sum(declared("f4", [0.1], [0.0])), 0.1)
    with pytest.raises(TypeError, match="declared int64"):
        truesum.sum(mixed)


def test_a_cluster_that_loses_a_worker_gives_the_same_bits(tmp_path):
    distributed = pytest.importorskip("distributed")
    values = np.random.default_rng(0).normal(1e4, 1, (4000, 5)).astype(np.float32)

    def die_once(block, block_id=None):
        if block_id[0] == 25 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        workers = client.run(os.getpid).values()
        blocks = da.from_array(values, (100, 3)).map_blocks(die_once, meta=values[:0])
        assert_same(truesum.dask.std(blocks, axis=0).compute(), truesum.std(values, axis=0))
    assert int((tmp_path / "killed").read_text()) in workers


def test_the_xarray_example():
    pytest.importorskip("xarray")
    lines = subprocess.check_output([sys.executable, EXAMPLES / "with_xarray.py"], text=True).splitlines()
    readings = np.random.default_rng(0).normal(288, 10, (3650, 6)).astype(np.float32)
    readings[::50, 0] = np.nan
    assert lines == [str(truesum.nanmean(readings, axis=0).tolist())] * 2


@pytest.mark.parametrize("ranks", ["1", "3"])
def test_the_mpi_example(ranks):
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or pytest.skip(
        "this Python has no mpiexec"
    )
    printed = subprocess.check_output(
        [launcher, "-n", ranks, sys.executable, EXAMPLES / "with_mpi.py"], timeout=60
    )
    assert float(printed) == truesum.var(np.random.default_rng(0).normal(1e6, 1, 100_000))
