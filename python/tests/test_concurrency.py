import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import truesum
from conftest import assert_same, needs_unix


@pytest.fixture
def threads():
    before = truesum.get_threads()
    yield truesum.set_threads
    truesum.set_threads(before)


def test_the_thread_count_changes_nothing(threads, rng):
    a = rng.standard_normal(2**20, dtype="f4")
    results = set()
    for count in (1, 2, 7):
        threads(count)
        results.add((truesum.get_threads() == count, truesum.var(a).tobytes()))
    assert results == {(True, truesum.var(a).tobytes())}


def test_calls_from_several_threads(device, rng):
    arrays = [rng.standard_normal((8, 2**16), dtype="f4") for _ in range(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda a: truesum.sum(a, 1, device=device), arrays))
    assert_same(results, [truesum.sum(a, 1) for a in arrays])


def test_the_gil_is_released():
    # With no forced switches, the main thread can run only if the reduction lets go of the GIL.
    big, events, interval = np.broadcast_to(np.ones(2**16), (2**14, 2**16)), [], sys.getswitchinterval()
    worker = threading.Thread(target=lambda: events.append(truesum.sum(big)))
    sys.setswitchinterval(1000)
    try:
        worker.start()
        events.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["main", 2**30]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_a_forked_child_starts_its_own_threads(threads):
    threads(2)
    a = np.ones(2**20, "f4")
    assert truesum.sum(a) == 2**20
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(truesum.sum, [a, 2 * a]).get(60) == [2**20, 2**21]


@needs_unix
@pytest.mark.parametrize(
    "call", ["truesum.sum(endless)", "truesum.var(endless, axis=1)", "held.add(endless)"]
)
def test_ctrl_c_stops_a_long_call(call, device):
    if call.startswith("held") and device != "cpu":
        pytest.skip("a chunk is copied to a GPU whole, and this one would not fit")
    program = f"""
import signal, numpy as np, truesum
from functools import partial
endless = np.broadcast_to(np.arange(4096, dtype=np.float32), (1 << 26, 4096))
held = truesum.Accumulator("sum").add(np.float32([1, 2]))
truesum.sum, truesum.var = (partial(each, device="{device}") for each in (truesum.sum, truesum.var))
endless = np.broadcast_to(endless, (16, *endless.shape))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    {call}
except KeyboardInterrupt:
    print(held.result())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120) == "3.0\n"
