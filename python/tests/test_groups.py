import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import truesum
from conftest import assert_same, fails, succeeds
from truesum import Accumulator

STATISTICS = ["sum", "mean", "min", "max", "var", "std", "sem", "rms", "norm1", "count_nonzero"]


@pytest.mark.parametrize("op", STATISTICS)
def test_a_group_is_the_reduction_of_its_rows(op, rng, reproducible_device):
    values, keys = rng.normal(size=(500, 3)).astype(np.float32), rng.integers(0, 6, 500)
    values[rng.random(values.shape) < 0.1] = np.nan
    expected = [getattr(truesum, op)(values[keys == key], axis=0, skip_nan=True) for key in range(6)]
    assert_same(truesum.group(op, values, keys, skip_nan=True, device=reproducible_device), expected)
    ordered, offsets = values[np.argsort(keys)], np.cumsum([0, *np.bincount(keys)])
    assert_same(truesum.segment(op, ordered, offsets, skip_nan=True, device=reproducible_device), expected)


def test_empty_groups_and_lists():
    assert truesum.group("sum", [1, 2, 4], [2, 0, 2], size=4).tolist() == [2, 0, 5, 0]
    assert truesum.group("count", [1, np.nan], [1, 1], skip_nan=True).tolist() == [0, 1]
    assert truesum.group("max", [1, 2], [0, 2], initial=-9).tolist() == [1, -9, 2]
    assert_same(truesum.group("min", [1.0], [1]), [np.nan, 1])
    assert_same(truesum.group("mean", [], [], size=1), [np.nan])
    assert_same(truesum.segment("var", [1, 2, 3], [0, 3], ddof=1, dtype="f32"), np.float32([1]))


def test_other_libraries_arrays_stay_where_they_are(library, rng):
    give, take = library
    values, keys = rng.normal(size=(2000, 5)).astype(np.float32), rng.integers(0, 9, 2000, np.int32)
    for op in ("sum", "std"):
        result = truesum.group(op, give(values), give(keys))
        assert (type(result), result.device) == (type(give(values)), give(values).device)
        assert_same(take(result), truesum.group(op, values, keys))
        chunks = Accumulator(op, axis=0).add(give(values)[:700]).add(values[700:])
        assert chunks.to_bytes() == Accumulator(op, axis=0).add(values).to_bytes()
    assert_same(take(truesum.segment("max", give(values), [0, 5, 2000]))[1], values[5:].max(axis=0))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: truesum.group("sum", [1, 2], [0, 7], size=3), ValueError, "position 1 is 7"),
        (lambda: truesum.group("prod", [1], [0]), ValueError, "have sum, mean"),
        (lambda: truesum.group("sum", [1], [0.0]), TypeError, "integers"),
        (lambda: truesum.group("sum", 1, [0]), ValueError, "single number"),
        (lambda: truesum.group("sum", [1], [2**50]), MemoryError, "allocate"),
        (lambda: truesum.group("sum", [2**62] * 2, [0, 0]), OverflowError, "i64"),
        (lambda: truesum.segment("sum", [1], []), ValueError, "n \\+ 1"),
        (lambda: Accumulator("sum").add([1.0]).add([1]), TypeError, "holds f64"),
        (lambda: Accumulator("sum").merge([1]), TypeError, "goes to add"),
        (lambda: Accumulator("sum", axis=0).result(), ValueError, "no shape"),
        (lambda: Accumulator.from_bytes(Accumulator("sum").to_bytes()[:-1]), ValueError, "damaged"),
    ],
)
def test_bad_calls_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_channels_stream_from_threads_and_pickle(rng):
    batches = rng.normal(5, 1, (8, 4, 3, 9, 9)).astype(np.float16)
    shared = pickle.loads(pickle.dumps(Accumulator("var", axis=(0, 2, 3), dtype="f32")))
    list(ThreadPoolExecutor(4).map(shared.add, batches))
    expected = truesum.var(batches, axis=(0, 1, 3, 4), dtype="f32")
    assert_same(pickle.loads(pickle.dumps(shared)).result(), expected)
    assert_same(shared.merge(shared).result(), expected)


def test_complex_chunks(rng):
    values = (rng.normal(size=(200, 3)) + 1j * rng.normal(size=(200, 3))).astype(np.complex64)
    for axis in (None, 0):
        whole = Accumulator("mean", axis).add(values[:90]).add(values[90:])
        assert_same(whole.result(), truesum.mean(values, axis))


def test_array_files_reduce_as_one_and_their_states_merge(here, rng):
    values = rng.normal(size=(90, 4)).astype(np.float32)
    for name, part in zip("abc", np.split(values, [10, 50]), strict=True):
        np.save(name, part)
        assert succeeds(f"reduce std {name}.npy --axis 0 --ddof 1 --save-state {name}.state") == ""
    np.save("all", values)
    expected = succeeds("reduce std all.npy --axis 0 --ddof 1")
    assert succeeds("reduce std a.npy b.npy c.npy --axis 0 --ddof 1") == expected
    succeeds("merge c.state a.state --save-state ac.state")
    assert succeeds("merge b.state ac.state") == expected
    assert_same(
        Accumulator.from_bytes(Path("a.state").read_bytes()).result(), truesum.std(values[:10], 0, ddof=1)
    )
    assert succeeds("reduce count a.npy c.npy --axis 0 --keepdims") == "50,50,50,50\n"
    piped = [sys.executable, "-m", "truesum", "reduce", "count", "-"]
    assert subprocess.check_output(piped, input=Path("a.npy").read_bytes()) == b"40\n"

    succeeds("reduce std b.npy --axis 0 --save-state other.state")
    Path("cut.state").write_bytes(Path("a.state").read_bytes()[:-3])
    assert "another --dtype or --ddof" in fails("merge a.state other.state")
    assert "cut.state: the state is damaged" in fails("merge a.state cut.state")
    assert "must include it" in fails("reduce sum a.npy b.npy --axis 1")
    assert "have sum, mean" in fails("reduce prod a.npy b.npy")
    assert "already in use" in fails("reduce sum a.npy --save-state a.npy")
    np.save("w.npy", np.ones(1, bool))
    for job in "dot a.npy --with", "sum a.npy --where":
        assert "already in use" in fails(f"reduce {job} w.npy -o w.npy")


@pytest.mark.parametrize("op", ["average", "dot"])
def test_weights_in_groups_segments_and_chunks(op, rng, reproducible_device):
    values, weights = rng.normal(size=(60, 3)).astype(np.float32), rng.integers(1, 9, 60)
    keys, options = np.arange(60) // 20, {"device": reproducible_device}

    def plain(rows):
        pair = values[rows], weights[rows, None]
        return truesum.dot(*pair, axis=0) if op == "dot" else truesum.average(pair[0], 0, weights[rows])

    expected = np.stack([plain(keys == key) for key in range(3)])
    assert_same(truesum.group(op, values, keys, weights=weights, **options), expected)
    assert_same(truesum.segment(op, values, [0, 20, 40, 60], weights=weights, **options), expected)
    first, second = (
        Accumulator(op, 0, **options).add(values[rows], weights[rows]) for rows in (keys < 1, keys > 0)
    )
    assert_same(first.merge(pickle.loads(pickle.dumps(second))).result(), plain(keys >= 0))


def test_weights_that_sum_to_zero_and_operations_with_no_state():
    assert_same(truesum.group("average", [1.0, 2.0, 3.0], [0, 0, 1], weights=[1, -1, 2]), [np.nan, 3.0])
    with pytest.raises(ZeroDivisionError):
        Accumulator("average").add([1.0, 2.0], weights=[1, -1]).result()
    for op in "prod", "argmin", "argmax", "logsumexp":
        with pytest.raises(ValueError, match=op):
            truesum.group(op, [1.0], [0])
    with pytest.raises(ValueError, match="average"):
        truesum.group("mean", [1.0], [0], weights=[1.0])


def test_rms_and_sem_are_alike_wherever_they_are_offered(here, device):
    values = np.array([1, 1, 7, 7], np.float32)
    np.save("values", values)
    Path("values.csv").write_text("x\n1\n1\n7\n7\n")
    for op, ddof, exact in ("rms", None, 5.0), ("sem", None, np.sqrt(3.0)), ("sem", 0, 1.5):
        options, flag = ({}, "") if ddof is None else ({"ddof": ddof}, f"--ddof {ddof}")
        assert_same(getattr(truesum, op)(values, device=device, **options), np.float32(exact))
        assert_same(truesum.coarsen(op, values, (1,), **options), np.float32([exact]))
        assert_same(truesum.group(op, values, [0] * 4, **options), np.float32([exact]))
        assert_same(truesum.segment(op, values, [0, 4], **options), np.float32([exact]))
        assert_same(Accumulator(op, **options).add(values).result(), np.float32(exact))
        assert float(succeeds(f"reduce {op} values.npy --dtype f64 --device {device} {flag}")) == exact
        for name in "values.npy --dtype f64", "values.csv":
            succeeds(f"reduce {op} {name} --save-state part.state {flag}")
            assert float(succeeds("merge part.state").split()[-1]) == exact
    assert "ddof" in fails("reduce rms values.npy --ddof 1")
    assert "dot needs a second column" in fails("reduce dot values.csv")
