"""The command, on files that NumPy and safetensors really wrote."""

import io
import json
import zipfile

import h5py
import hdf5storage
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import truesum
from conftest import assert_same, command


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


def save_mat(path, variables, kind):
    if kind == "v7.3":
        hdf5storage.savemat(str(path), variables, format="7.3", store_python_metadata=False)
    else:
        scipy.io.savemat(path, variables, do_compression=kind == "v7")


def stored(tmp_path, path, *args):
    """The array itself, as the sum over no axes."""
    return reduced(tmp_path, "sum", path, "--axis=", *args)


@pytest.mark.parametrize("kind", ["v6", "v7", "v7.3"])
def test_matlab(tmp_path, rng, kind):
    a, path = rng.standard_normal((3, 40, 50)), tmp_path / "a.mat"
    arrays = {
        "iq": (a + 1j * a[::-1]).astype("c8"),
        "rf": (a * 99).astype("i2"),
        "z": a[0] * 1j + 2,
        "ok": a[0] > 0,
    }
    save_mat(path, {**arrays, "note": "text", "probe": {"pitch": np.array([[0.3]]), "data": a}}, kind)
    for name, array in {**arrays, "probe.data": a}.items():
        assert_same(stored(tmp_path, path, f"--array={name}"), truesum.sum(array, ()))
    assert "arrays: iq, ok, probe.data, probe.pitch, rf, z;" in command("reduce", "sum", path).stderr
    path.write_bytes(path.read_bytes()[:5000])
    assert "damaged" in command("reduce", "sum", path, "--array=probe.data").stderr


@pytest.mark.parametrize(("order", "mark"), [("<", b"\0\1IM"), (">", b"\1\0MI")])
def test_matlab_stores_whole_doubles_in_narrower_types(tmp_path, order, mark):
    def words(*values):
        return np.array(values, order + "u4").tobytes()

    # A complex 2 x 1 double named x, with its real part as i16 and its imaginary part as u8.
    matrix = words(6, 8, 0x806, 0, 5, 8, 2, 1, 1 << 16 | 1) + b"x\0\0\0"
    matrix += (
        words(4 << 16 | 3) + np.array([-300, 7], order + "i2").tobytes() + words(2 << 16 | 2) + b"\5\xff\0\0"
    )
    (tmp_path / "a.mat").write_bytes(b"MATLAB 5.0".ljust(124) + mark + words(14, len(matrix)) + matrix)
    assert_same(stored(tmp_path, tmp_path / "a.mat"), np.array([[-300 + 5j], [7 + 255j]]))


@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 7, 9), "compression": "gzip", "shuffle": True}])
def test_hdf5(tmp_path, rng, storage):
    a, path = rng.standard_normal((5, 20, 30)) * 99, tmp_path / "a.h5"
    arrays = {
        "scan/iq": (a + 1j).astype("c8"),
        "scan/deep/rf": a.astype(">i2"),
        "half": a.astype("f2"),
        "ok": a > 0,
    }
    pairs = np.rec.fromarrays([a, -a], [("I", "i2"), ("Q", "i2")])
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in {**arrays, "pairs": pairs}.items():
            file.create_dataset(name, data=array, **storage)
        file["title"], file["scan/again"] = "text", file["/"]
    for name, array in {**arrays, "pairs": (pairs["I"] + 1j * pairs["Q"]).astype("c8")}.items():
        assert_same(stored(tmp_path, path, f"--array=/{name}"), truesum.sum(array, ()))
    assert "arrays: half, ok, pairs, scan/deep/rf, scan/iq;" in command("reduce", "sum", path).stderr


def test_an_hdf5_file_that_claims_more_than_it_can_hold(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("vast", (2**20, 2**20), "f4", chunks=(8, 8))
    assert "cannot hold" in command("reduce", "sum", tmp_path / "a.h5").stderr


def test_raw(tmp_path):
    a, path = np.arange(24, dtype="<i2"), tmp_path / "a.bin"
    path.write_bytes(b"head!" + a.tobytes())
    assert_same(
        stored(tmp_path, path, "--raw=i16", "--shape=3x4", "--skip=5"), a.reshape(2, 3, 4).astype("i8")
    )
    assert "not a whole number of times" in command("reduce", "sum", path, "--raw=i16", "--shape=3x4").stderr


def test_weights_that_enlarge_the_values_are_warned_of(tmp_path):
    path, column = tmp_path / "a.mat", np.array([[1.0], [2], [6]])
    scipy.io.savemat(path, {"x": column, "row": [[1.0, 1, 2]], "table": column * [1, 2, 3], "column": column})
    done = command("reduce", "average", path, "--array=x", "--with-array=row")
    assert done.stdout == "3.0\n" and "enlarge the values from [3, 1] to [3, 3]" in done.stderr
    for flags in ["--array=x", "--with-array=column"], ["--array=table", "--with-array=row"]:
        reduced(tmp_path, "average", path, *flags)
    np.save(tmp_path / "w.npy", column[:, 0])
    assert_same(
        reduced(tmp_path, "average", path, "--array=x", "--with", tmp_path / "w.npy", "--axis=0"), [41 / 9]
    )


def test_unusual_hdf5_datasets_are_right_or_refused_and_spoil_no_other(tmp_path):
    twelve_bits, bfloat, path = h5py.h5t.STD_I16LE.copy(), h5py.h5t.IEEE_F32LE.copy(), tmp_path / "a.h5"
    twelve_bits.set_precision(12)
    bfloat.set_fields(15, 7, 8, 0, 7)
    bfloat.set_size(2)
    with h5py.File(path, "w") as file:
        for name, kind in [(b"adc", twelve_bits), (b"bfloat", bfloat)]:
            h5py.h5d.create(file.id, name, kind, h5py.h5s.create_simple((3,)))
            file[name][:] = np.float32([1, -2, 4])
        file.create_virtual_dataset("virtual", h5py.VirtualLayout((3,), "f4"))
    assert command("reduce", "sum", path, "--array=bfloat").stdout == "3.0\n"
    assert "bits unused" in command("reduce", "sum", path, "--array=adc").stderr
    assert "is a virtual dataset" in command("reduce", "sum", path, "--array=virtual").stderr
