"""B-mode from Python and from the command. The crate's own tests cover the arithmetic on each back end."""

import json
import os

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.signal
from conftest import assert_same, command, fails, peak_mib, succeeds
from PIL import Image, ImageSequence
from truesum import bmode


@pytest.fixture
def loop(rng):
    return (rng.rayleigh(size=(4, 30, 21)) * np.arange(1, 5)[:, None, None]).astype("f4")


def frames_of(path):
    with Image.open(path) as image:
        return np.stack([np.asarray(frame) for frame in ImageSequence.Iterator(image)])


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_it_agrees_with_pymust_which_truncates(device):
    pymust = pytest.importorskip("pymust")
    iq = bmode.phantom()
    theirs, unrounded = pymust.bmode(iq, 45), bmode.compress(iq, dynamic_range=45, dtype="f4", device=device)
    assert (theirs - 1e-3 < unrounded).all() and (unrounded < theirs + 1.001).all()
    assert_same(bmode.compress(iq, dynamic_range=45, device=device), np.rint(unrounded).astype("u1"))


def test_the_carotid_is_a_dark_vessel_between_bright_walls(external, device):
    grey = bmode.compress(np.load(external / "carotid/carotid_iq.npy"), dynamic_range=50, device=device)
    by_depth = np.convolve(grey.mean(axis=1), np.ones(9) / 9, "same")
    lumen = 20 + by_depth[20:-20].argmin()
    assert 100 < lumen < 280
    assert min(by_depth[:lumen].max(), by_depth[lumen:].max()) > by_depth[lumen] + 90


def test_the_phantom_has_cysts_and_points():
    grey = bmode.compress(bmode.phantom())
    assert grey[330:360, 75:105].max() == 0 and 64 < grey[10:40, 10:150].mean() < 128 and grey[120, 200] > 245


def test_other_libraries_arrays_come_back_with_the_cpus_bits(library, loop):
    there, back = library
    for echoes in (loop, (loop * np.exp(1j * loop)).astype("c8"), (100 * loop).astype("i2")):
        theirs = there(echoes)
        for options in ({}, {"reference": "p90", "dtype": "f4", "tgc": 0.1}):
            grey = bmode.compress(theirs[1:, :, 2:], **options)
            assert type(grey) is type(theirs) and grey.__dlpack_device__() == theirs.__dlpack_device__()
            assert_same(back(grey), bmode.compress(echoes[1:, :, 2:], **options))
    assert_same(back(bmode.compress(there(loop))), bmode.compress(loop))


def test_rf_has_scipys_envelope_and_is_suspected_without_the_flag(rng):
    rf = rng.standard_normal((2, 101, 8))
    expected = bmode.compress(np.abs(scipy.signal.hilbert(rf, axis=1)), dtype="f8")
    assert np.abs(bmode.compress(rf, rf=True, dtype="f8") - expected).max() < 1e-9
    with pytest.warns(RuntimeWarning, match="rf=True"):
        assert_same(bmode.compress(rf), bmode.compress(np.abs(rf)))


@pytest.mark.parametrize("radius", [0, 30])
def test_a_sector_puts_each_sample_at_its_depth_and_angle(radius):
    rows, columns = np.mgrid[1:202, 1:52].astype("f8")
    row, column = bmode.scan_convert(np.stack([rows, columns]), 0.5, sector=80, radius=radius, pixel=1)
    y, x = np.nonzero(row)
    down, right = y + radius * np.cos(np.radians(40)), x - row.shape[1] // 2
    assert np.abs(np.hypot(down, right) - (radius + 0.5 * (row[y, x] - 1))).max() < 1e-4
    assert np.abs(np.degrees(np.arctan2(right, down)) - (column[y, x] - 26) * 1.6).max() < 1e-4
    assert len(y) == pytest.approx(np.radians(40) * ((radius + 100) ** 2 - radius**2), rel=0.01)


def test_a_neighbour_with_no_share_is_left_out():
    levels = np.float32([[1, 2], [3, np.inf]])
    assert_same(bmode.scan_convert(levels), levels)


def test_spacing_gives_square_pixels():
    assert_same(bmode.scan_convert(np.uint8([[0, 80]]), (1, 4)), np.uint8([[0, 0, 10, 30, 50, 70, 80, 80]]))
    with pytest.raises(ValueError, match="check the spacing"):
        bmode.scan_convert(np.uint8([[0, 80]]), (1e-9, 4))


def test_with_no_file_the_command_draws_the_phantom(here):
    assert succeeds("bmode") == "phantom.bmode.png\n"
    assert_same(frames_of("phantom.bmode.png")[0], bmode.compress(bmode.phantom()))
    succeeds("bmode --bar --scale -o marked.PNG")
    marked = frames_of("marked.PNG")[0]
    assert marked.shape[0] > 450 and bmode.compress(bmode.phantom())[200].tobytes() in marked.tobytes()


def test_every_form_of_a_loop_gives_the_same_animation(here, loop):
    np.save("a.npy", loop)
    np.save("last.npy", loop.transpose(2, 1, 0))
    np.savez_compressed("a.npz", echoes=loop, fs=1.0)
    scipy.io.savemat("a.mat", {"echoes": loop.transpose(1, 2, 0)})
    with h5py.File("a.h5", "w") as file:
        file["echoes"] = loop
    bmode.pack_rgba(loop).tofile("a.raw")
    forms = ["a.npy", "last.npy --frame-axis -1 --transpose", "a.npz --array echoes", "a.mat", "a.h5"]
    for form in [*forms, "a.raw --raw RGBA8 --shape 30x21"]:
        succeeds(f"bmode {form} --reference loop --gain -3 --dynamic-range 40 -o out.png")
        assert_same(frames_of("out.png"), bmode.compress(loop, reference="loop", gain=-3, dynamic_range=40))


def test_every_form_of_iq_gives_the_same_picture(here, rng):
    pairs = rng.integers(-999, 999, (3, 30, 21, 2)).astype("i2")
    expected = bmode.compress((pairs[..., 0] + 1j * pairs[..., 1]).astype("c8"))
    for name, loop in [("frame", pairs[0]), ("loop", pairs)]:
        np.save(name, loop)
        loop.tofile(f"{name}.bin")
        scipy.io.savemat(f"{name}.mat", {"iq": np.moveaxis(loop, 0, -2) if name == "loop" else loop})
        with h5py.File(f"{name}.h5", "w") as file:
            file["data/real"], file["data/imag"] = loop[..., 0], loop[..., 1]
        unflagged = ["npy", "mat", "bin --raw i16 --shape 30x21x2"]
        for form in [*(f"{form} --iq" for form in unflagged), "bin --raw i16 --shape 30x21 --iq", "h5"]:
            succeeds(f"bmode {name}.{form} -o out.npy")
            assert_same(np.load("out.npy"), expected if name == "loop" else expected[0])
        for form in unflagged:
            assert "add --iq" in command(*f"bmode {name}.{form}".split()).stderr
    assert "two pixels wide" in fails("bmode frame.npy")
    assert "add --iq" in command(*["bmode", "frame.bin", "--raw", "i16", "--shape", "30x21"]).stderr
    assert command("bmode", "frame.npy", "--frame-axis=0").returncode == 0


def test_arrays_out(here, loop, device):
    np.save("a.npy", loop)
    succeeds(f"bmode a.npy --mode linear --tgc 2 --spacing 0.1,0.3 --dtype f32 --device {device} -o b.npy")
    assert_same(
        np.load("b.npy"), bmode.compress(loop, mode="linear", tgc=2, spacing=0.1, dtype="f4", device=device)
    )
    succeeds("bmode a.npy --dtype rgba16 --sector 60 -o b.raw")
    expected = bmode.scan_convert(bmode.compress(loop, dtype="f8"), sector=60)
    assert_same(bmode.unpack_rgba(np.fromfile("b.raw", "<u2").reshape(*expected.shape, 4)), expected)


def test_odd_values_are_reported(here):
    np.save("a.npy", [[np.nan, np.inf, -1, 2, np.nan]])
    done = command("bmode", "a.npy", "--json")
    assert [json.loads(done.stdout)[key] for key in ("nan", "infinite", "negative")] == [2, 1, 1]
    assert "2 values are NaN" in done.stderr and "add --rf" in done.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a.npy --dynamic-range 0", "dynamic range"),
        ("a.npy --reference p101", "percentile"),
        ("a.npy -o a.npy", "would be lost"),
        ("a.npy -o a.jpg", ".png, .npy or .raw"),
        ("a.npy --dtype f32", "8-bit"),
        ("a.npy --tgc 1", "--spacing"),
        ("a.npy --spacing 0,1", "points for decimals"),
        ("a.npy --sector 400", "360"),
        ("a.npy --iq", "axis of 2"),
        ("b.npz", "several arrays: line, none; choose one with --array"),
        ("b.npz --array line", "neither a frame"),
        ("b.npz --array none", "empty"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(here, loop, line, words):
    np.save("a.npy", loop)
    np.savez("b.npz", line=loop[0, 0], none=loop[:0])
    assert words in fails(f"bmode {line}")
    assert sorted(os.listdir()) == ["a.npy", "b.npz"]


@pytest.mark.parametrize("form", ["npy", "fortran.npy", "npz", "mat", "h5"])
def test_a_loop_on_disk_is_streamed(here, form):
    frames = np.arange(1, 201, dtype="f4")[:, None, None] * np.linspace(0, 1, 2**18, dtype="f4").reshape(
        512, 512
    )
    if form == "h5":
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("a", data=frames, chunks=(2, 128, 128))
    elif form == "mat":
        scipy.io.savemat("a.mat", {"a": frames.transpose(1, 2, 0).astype("c8")})
    else:
        (np.savez if form == "npz" else np.save)(
            f"a.{form}", frames if form != "fortran.npy" else np.asfortranarray(frames)
        )
    assert peak_mib(f"bmode a.{form} --reference loop --threads 2 -o b.npy") < peak_mib("bmode") + 64
    assert_same(np.load("b.npy"), bmode.compress(frames, reference="loop"))
