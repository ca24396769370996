"""The command, on the ways that h5py, its plugins and hdf5storage store an array."""

import ctypes
from pathlib import Path

import h5py
import hdf5plugin
import hdf5storage
import numpy as np
import pytest
import scipy.io
from conftest import assert_same, command, fails, succeeds

pytestmark = pytest.mark.usefixtures("here")

# netCDF4, once imported, offers plugins that are built for its own copy of HDF5.
hdf5plugin.register(force=True)

FILTERS = {
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "lz4": dict(hdf5plugin.LZ4()),
    "lz4_blocks": dict(hdf5plugin.LZ4(nbytes=200)),
    "zstd": {**hdf5plugin.Zstd(), "fletcher32": True},
    "szip": {"compression": "szip"},
    "scaleoffset": {"scaleoffset": 0},
}


def assert_read(source, array):
    succeeds(f"reduce {'sum' if array.dtype.kind == 'c' else 'max'} {source} --axis= -o out.npy")
    assert_same(np.load("out.npy"), array)


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_filters(rng, version):
    # Some chunks shrink, and some do not.
    a = (
        np.concatenate([np.arange(3000) // 7, rng.integers(-(2**31), 2**31, 3000)])
        .astype("i4")
        .reshape(60, 100)
    )
    with h5py.File("a.h5", "w", libver=version) as file:
        for name, options in FILTERS.items():
            file.create_dataset(name, data=a, chunks=(16, 33), **options)
            file.create_dataset(f"one_{name}", data=a, chunks=a.shape, **options)
    for name in FILTERS:
        assert_read(f"a.h5 --array {name}", a)
        assert_read(f"a.h5 --array one_{name}", a)


@pytest.mark.parametrize("name", ["Blosc", "Blosc2", "BZip2", "Bitshuffle", "Zfp", "FciDecomp"])
def test_any_other_filter_is_named(name):
    plugin = getattr(hdf5plugin, name)()
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=np.ones((64, 64), "f4" if name == "Zfp" else "u2"), **plugin)
    message = fails("reduce sum a.h5")
    assert f"filter {plugin.filter_id} " in message and "damaged" not in message
    assert name.lower() in message.lower() or "JPEG-LS" in message


@pytest.mark.parametrize("options", [{"fletcher32": True}, {"compression": "gzip", "compression_opts": 0}])
def test_a_checksum_is_checked(rng, options):
    with h5py.File("a.h5", "w") as file:
        chunk = file.create_dataset("a", data=rng.random(100), **options).id.get_chunk_info(0)
    damaged = bytearray(Path("a.h5").read_bytes())
    damaged[chunk.byte_offset + 400] ^= 1
    Path("a.h5").write_bytes(damaged)
    assert "damaged" in fails("reduce sum a.h5")


@pytest.mark.parametrize("version", ["earliest", "latest"])
@pytest.mark.parametrize("greatest", [(10, 7), (h5py.h5s.UNLIMITED, 7), (h5py.h5s.UNLIMITED,) * 2])
def test_edge_chunks_that_are_not_filtered(rng, version, greatest):
    a, properties = rng.random((10, 7)), h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_chunk((4, 3))
    properties.set_shuffle()
    # h5py has no name for this option, but its extension is linked to the library.
    assert ctypes.CDLL(h5py.h5p.__file__).H5Pset_chunk_opts(ctypes.c_int64(properties.id), 2) == 0
    with h5py.File("a.h5", "w", libver=version) as file:
        h5py.h5d.create(
            file.id, b"a", h5py.h5t.IEEE_F64LE, h5py.h5s.create_simple(a.shape, greatest), properties
        )
        file["a"][:] = a
    assert_read("a.h5", a)


@pytest.mark.parametrize("version", ["earliest", "latest"])
@pytest.mark.parametrize(
    "greatest",
    [(9, 7, 5), (None, 7, 5), (6, None, 5), (None, None, 5), (6, 7, 9), (9, None, 5), (None, 20, 9)],
)
def test_a_dataset_that_may_grow(rng, version, greatest):
    a = rng.random((6, 7, 5))
    with h5py.File("a.h5", "w", libver=version) as file:
        file.create_dataset("a", data=a, chunks=(4, 3, 2), maxshape=greatest)
    assert_read("a.h5", a)


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_every_layout_with_cells_never_written(rng, version):
    early, compact = (h5py.h5p.create(h5py.h5p.DATASET_CREATE) for _ in range(2))
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    compact.set_layout(h5py.h5d.COMPACT)
    with h5py.File("a.h5", "w", libver=version) as file:
        file.create_dataset("early", (5, 9), "i2", chunks=(2, 4), maxshape=(5, 20), dcpl=early)[1:, 2:] = 3
        file.create_dataset("compact", data=np.arange(6.0), dcpl=compact)
        file.create_dataset("untouched", (300, 400), "f4", fillvalue=2.5)
        file.create_dataset("sparse", (50, 60), "i4", chunks=(7, 7), fillvalue=-4)[20:30, 55:] = 1
        file.create_dataset("wide", data=rng.integers(0, 9, (2, 1100, 300)), chunks=(1, 100, 128))
        file.create_dataset("shrunk", data=rng.random((9, 9)), chunks=(2, 2)).resize((3, 5))
        file["scalar"], file["empty"] = 1.5, np.zeros((0, 3))
        arrays = {name: np.asarray(dataset) for name, dataset in file.items()}
        file["null"] = h5py.Empty("f4")
        file.create_dataset("external", data=np.ones(3), external=[("raw.bin", 0, 24)])
    for name, array in arrays.items():
        assert_read(f"a.h5 --array {name}", array)
    assert succeeds("reduce count a.h5 --array null") == "0\n"
    assert "external files" in fails("reduce sum a.h5 --array external")


def test_a_group_is_reached_by_any_of_its_links():
    with h5py.File("a.h5", "w") as file:
        file["first/inner/x"] = [1, 2]
        file["second"], file["soft"], file["first/root"] = (
            file["first"],
            h5py.SoftLink("/first/inner"),
            file["/"],
        )
    assert succeeds("reduce sum a.h5") == "3\n"
    for name in "first/inner/x", "second/inner/x", "soft/x", "/second/root/second/inner/X":
        assert succeeds(f"reduce sum a.h5 --array {name}") == "3\n"


@pytest.mark.parametrize(("group", "dtype", "joined"), [("scan/data", "f4", "c8"), ("/", ">i4", "c16")])
def test_real_and_imag_are_one_array(rng, group, dtype, joined):
    real, imag = rng.integers(-99, 99, (2, 5, 6)).astype(dtype)
    with h5py.File("a.h5", "w") as file:
        file.require_group(group)["real"] = real
        file[group].create_dataset("imag", data=imag, compression="gzip")
    for source in "a.h5", f"a.h5 --array {group}":
        assert_read(source, (real + 1j * imag).astype(joined))
    assert succeeds(f"reduce sum a.h5 --array {group}/imag") == f"{imag.sum(dtype=dtype[-2:])}\n"


def test_empty_arrays_in_matlab_files():
    arrays = {"none": np.zeros((0, 3)), "small": np.zeros((2, 0, 4), "i2"), "ok": np.zeros((0, 0), bool)}
    hdf5storage.savemat("new.mat", {**arrays, "note": "", "x": np.ones((1, 2))}, store_python_metadata=False)
    scipy.io.savemat("old.mat", arrays)
    for name, array in arrays.items():
        assert_read(f"old.mat --array {name}", array)
        assert_read(f"new.mat --array {name}", array)
    assert succeeds("reduce sum new.mat") == "2.0\n"


def test_the_layout_of_old_matlabs():
    path = Path(scipy.io.__file__).parent / "matlab/tests/data/testhdf5_7.4_GLNX86.mat"
    with h5py.File(path) as file:
        assert_read(path, file["testdouble"][:].T)


def test_chunks_in_the_old_layout():
    a = np.arange(35.0).reshape(5, 7)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=a, chunks=(2, 3), compression="gzip")
    # The message of version 3 becomes one of version 2, which takes room from the empty one after it.
    whole = Path("a.h5").read_bytes()
    at = whole.index(b"\x08\0\x18\0")
    body, empty = whole[at + 8 : at + 32], whole.index(b"\0\0", at + 32)
    assert body[:3] == b"\3\2\3" and empty == at + 32
    room = int.from_bytes(whole[empty + 2 : empty + 4], "little") - 8
    old = b"\x08\0\x20\0\0\0\0\0" + (b"\2\3\2\0\0\0\0\0" + body[3:23]).ljust(32, b"\0")
    old += b"\0\0" + room.to_bytes(6, "little")
    Path("a.h5").write_bytes(whole[:at] + old + whole[at + len(old) :])
    with h5py.File("a.h5") as file:
        assert_same(file["a"][:], a)
    assert_read("a.h5", a)


@pytest.mark.parametrize("name", ["lzf", "lz4_blocks", "zstd"])
def test_a_damaged_chunk_is_refused_or_read(name):
    with h5py.File("a.h5", "w") as file:
        chunk = file.create_dataset(
            "a", data=np.arange(100) // 20, chunks=100, **FILTERS[name]
        ).id.get_chunk_info(0)
    whole = Path("a.h5").read_bytes()
    for at in range(chunk.byte_offset, chunk.byte_offset + min(chunk.size, 40)):
        Path("a.h5").write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        assert command("reduce", "sum", "a.h5").returncode in (0, 1)
    Path("a.h5").write_bytes(whole[:-1])
    assert "damaged" in fails("reduce sum a.h5")
