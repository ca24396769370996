"""Calls that do not wait, on the streams of PyTorch and CuPy and in their graphs."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import truesum
from conftest import assert_same, require

CYCLES = 1_000_000_000


@pytest.fixture
def torch():
    require("cuda")
    return pytest.importorskip("torch")


def hard(rng, shape, dtype):
    """Values over dozens of decades that cancel, with one small element left over in each row and column."""
    rows, columns = shape
    wide = rng.standard_normal((rows // 2, columns // 2)) * 10 ** rng.uniform(
        -15, 15, (rows // 2, columns // 2)
    )
    a = np.zeros(shape, dtype)
    a[:-1, :-1] = np.block([[wide, -wide], [-wide, wide]])
    a[-1], a[:, -1] = 1e-18, 3e-18
    return a


def test_where_nothing_is_queued_a_call_waits(device):
    assert truesum.sum(np.ones(5), device=device, wait=False) == 5
    with pytest.raises(OverflowError):
        truesum.sum(np.full(4, 2**62), device=device, wait=False)
    assert truesum.group("sum", [1, 2], [0, 0], 1, wait=False).tolist() == [3]
    truesum.synchronize()


def test_warming_up_leaves_nothing_to_compile(reproducible_device, tmp_path, monkeypatch):
    monkeypatch.setenv("TRUESUM_CACHE_DIR", str(tmp_path))
    truesum.warm_up("sem", (77, 1001), np.int16, 1, device=reproducible_device)
    with pytest.raises(np.exceptions.AxisError):
        truesum.warm_up("sem", (77,), np.int16, 1, device=require("opencl"))
    if reproducible_device == "cuda":
        torch, compiled = pytest.importorskip("torch"), set(tmp_path.rglob("*"))
        truesum.sem(torch.ones(77, 1001, dtype=torch.int16, device="cuda"), 1)
        assert compiled and set(tmp_path.rglob("*")) == compiled


def test_a_call_returns_while_its_stream_is_busy_and_waits_for_no_other(torch):
    x, keys = torch.zeros(3001, 777, device="cuda"), torch.zeros(3001, dtype=torch.int64, device="cuda")
    calls = [
        lambda **options: truesum.sum(x, **options),
        lambda **options: truesum.mean(x, 0, where=x > 0, **options),
        lambda **options: truesum.group("sum", x, keys, 1, **options),
    ]
    busy, idle = torch.cuda.Stream(), torch.cuda.Stream()
    # New streams do not wait for the zeros.
    torch.cuda.synchronize()
    for stream in busy, idle:
        with torch.cuda.stream(stream):
            x.add_(0)
            [call() for call in calls]
    with torch.cuda.stream(busy):
        torch.cuda._sleep(CYCLES)
        x.add_(1)
        results = [call(wait=False) for call in calls]
    with torch.cuda.stream(idle):
        [call() for call in calls]
    assert not busy.query()
    truesum.synchronize()
    assert [result.flatten()[-1].item() for result in results] == [3001 * 777, 1, 3001]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(1001, 3003), (600_001, 5)])
def test_a_graph_replays_on_hard_data(torch, rng, shape, dtype):
    def results(a, keys):
        names = "sum", "mean", "var", "norm2", "prod", "argmax", "logsumexp"
        each = [getattr(truesum, name)(a, axis) for name in names for axis in (None, 0, 1)]
        return [*each, truesum.dot(a, a, 1), truesum.max(a, 1, dtype="f2"), truesum.group("var", a, keys, 9)]

    keys = rng.integers(0, 9, shape[0])
    x, on_gpu = torch.from_numpy(np.ones(shape, dtype)).cuda(), torch.from_numpy(keys).cuda()
    results(x, on_gpu)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = results(x, on_gpu)
    for a in hard(rng, shape, dtype), rng.standard_normal(shape).astype(dtype), hard(rng, shape, dtype):
        x.copy_(torch.from_numpy(a))
        graph.replay()
        for actual, expected in zip(captured, results(a, keys), strict=True):
            assert_same(actual.cpu().numpy(), expected)
    truesum.synchronize()


def test_errors_come_later_and_once(torch):
    huge, fine = torch.full((2, 3), 2**62, device="cuda"), torch.ones(3, device="cuda")
    bad_calls = [
        (OverflowError, lambda: truesum.sum(huge, wait=False), 0),
        (ZeroDivisionError, lambda: truesum.average(fine, weights=0 * fine, wait=False), math.nan),
        (ValueError, lambda: truesum.argmax(fine, where=fine < 0, wait=False), 0),
        (ValueError, lambda: truesum.nanmax(fine, where=fine < 0, wait=False), math.nan),
        (ValueError, lambda: truesum.group("sum", fine, huge[0], 1, wait=False), 0),
    ]
    for error, call, stated in bad_calls:
        for next_wait in truesum.synchronize, lambda: truesum.sum(fine):
            assert call().item() == pytest.approx(stated, nan_ok=True)
            with torch.cuda.stream(torch.cuda.Stream()):
                assert truesum.sum(fine) == 3
            with pytest.raises(error):
                next_wait()
            next_wait()


def test_an_error_in_a_replay_is_raised(torch):
    x, graph = torch.ones(4, dtype=torch.int64, device="cuda"), torch.cuda.CUDAGraph()
    truesum.sum(x)
    with torch.cuda.graph(graph):
        total = truesum.sum(x)
    x.fill_(2**62)
    graph.replay()
    with pytest.raises(OverflowError):
        truesum.synchronize()
    x.fill_(5)
    graph.replay()
    truesum.synchronize()
    assert total == 20


def test_a_call_that_must_wait_is_refused_under_capture(torch):
    x, keys = torch.ones(4, device="cuda"), torch.zeros(4, dtype=torch.int64, device="cuda")
    for call in (
        lambda: truesum.group("sum", x, keys),
        lambda: truesum.dot(x, np.ones(4)),
        lambda: truesum.sum(x, device="cpu"),
        lambda: truesum.Accumulator("sum").add(x),
    ):
        with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="cannot capture"):
            x.add_(0)
            call()


def test_two_threads_on_two_streams(torch, rng):
    def work(a):
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.from_numpy(a).cuda()
            results = [truesum.sum(x * 2.0**k, k % 2, wait=False) for k in range(200)]
            time.sleep(0.01)
            return [result.cpu().numpy() / 2.0**k for k, result in enumerate(results)]

    arrays = [hard(rng, (2001, 301), "f8") for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        for a, results in zip(arrays, pool.map(work, arrays), strict=True):
            for k, result in enumerate(results):
                assert_same(result, truesum.sum(a, k % 2))


def test_results_are_in_the_callers_memory(torch):
    x = torch.ones(3, 1 << 20, device="cuda")
    before = torch.cuda.memory_allocated()
    result = truesum.sum(x, 0)
    assert torch.cuda.memory_allocated() - before == result.nbytes


def test_cupy_captures_and_defers(rng):
    require("cuda")
    cupy, a = pytest.importorskip("cupy"), hard(rng, (2001, 301), "f4")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.ones(a.shape, "f4")
        truesum.mean(x, 0)
        stream.begin_capture()
        means = truesum.mean(x, 0)
        graph = stream.end_capture()
        x.set(a)
        graph.launch()
        assert_same(means.get(), truesum.mean(a, 0))
        assert truesum.sum(cupy.full(4, 2**62), wait=False).get() == 0
    with pytest.raises(OverflowError):
        truesum.synchronize()
