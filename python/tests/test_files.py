"""The command, on files that NumPy and safetensors really wrote."""

import io
import json
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import truesum
from conftest import assert_same


def command(*args):
    return subprocess.run([sys.executable, "-m", "truesum", *map(str, args)], capture_output=True, text=True)


def reduced(tmp_path, *args):
    done = command("reduce", *args, "-o", tmp_path / "out.npy")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    return np.load(tmp_path / "out.npy")


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<u4", ">i8", "<f2", ">f4", "<f8", ">c8", "<c16"])
@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, rng, dtype, order):
    a = np.asarray(rng.random((3, 4, 5)) * 100, dtype, order)
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array(file, a, version=(1 + a.itemsize % 3, 0))
    assert_same(reduced(tmp_path, "sum", tmp_path / "a.npy", "--axis", "-2"), truesum.sum(a, 1))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, rng, save):
    a, path = rng.random((300, 400)).T, tmp_path / "a.npz"
    save(path, Price=a, volume=a[0], ok=a > 0.5)
    result = reduced(
        tmp_path, "average", path, "--array=price", "--with-array=volume", "--where-array=ok", "--axis=1"
    )
    assert_same(result, truesum.average(a, 1, a[0], where=a > 0.5))
    assert (
        "several arrays: Price, ok, volume; choose one with --array" in command("reduce", "sum", path).stderr
    )

    damaged = bytearray(path.read_bytes())
    damaged[500_000] ^= 1
    path.write_bytes(damaged)
    assert "damaged" in command("reduce", "sum", path, "--array=Price").stderr


def test_an_npz_that_lies_about_its_array(tmp_path):
    saved = io.BytesIO()
    np.lib.format.write_array_header_1_0(saved, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)})
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", saved.getvalue() + bytes(800))
    assert "only 800 bytes follow" in command("reduce", "sum", tmp_path / "a.npz").stderr


def test_safetensors(tmp_path):
    path, tensors = tmp_path / "model", {"w": np.ones((999, 2), ml_dtypes.bfloat16), "b": np.int8([1, -3])}
    safetensors.numpy.save_file(tensors, path)
    assert_same(
        reduced(tmp_path, "sum", path, "--array=w", "--axis=0", "--dtype=f32"), np.float32([999, 999])
    )
    assert json.loads(command("reduce", "min", path, "--array=b", "--json").stdout)["result"] == -3
    assert "no bf16" in command("reduce", "sum", path, "--array=w", "-o", tmp_path / "out.npy").stderr
    path.write_bytes(path.read_bytes()[:-1])
    assert "truncated" in command("reduce", "sum", path, "--array=w").stderr


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}, 1]), "pickled"),
        (np.array(["a"]), "text"),
        (np.zeros(2, "i4,f4"), "named fields"),
        (np.zeros(2, "M8[s]"), "dates"),
        (np.zeros(2, ml_dtypes.bfloat16), "bfloat16"),
    ],
)
def test_what_is_not_numbers_is_named(tmp_path, array, words):
    np.save(tmp_path / "a.npy", array)
    done = command("reduce", "sum", tmp_path / "a.npy")
    assert (done.returncode, done.stdout, words in done.stderr) == (1, "", True)


def test_every_f16_prints_as_numpy_prints_it(tmp_path):
    a = np.arange(0x7C01, dtype="u2").view("f2")
    np.save(tmp_path / "a.npy", a)
    lines = command("reduce", "max", tmp_path / "a.npy", "--axis=").stdout.split()
    assert [float(line) for line in lines] == [float(np.format_float_scientific(x)) for x in a]
