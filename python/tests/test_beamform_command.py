"""`truesum bmode beamform`: the files that it reads, and the pictures that it draws."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from conftest import assert_same, command, fails, peak_mib, succeeds
from test_bmode import frames_of
from test_channels import apart, layout, toward
from truesum import bmode

# It is that of data/probe-1.toml.
PROBE = bmode.Probe(elements=24, pitch=0.3e-3, fc=5e6, fs=20e6, c=1540, t0=2e-6, bandwidth=60, prf=4e3)
FLAGS = "--elements 24 --pitch 0.3mm --fc 5MHz --fs 20e6 --c 1540 --t0 2us --bandwidth 60 --prf 4kHz"
PARAM = {"Nelements": 24, "pitch": 3e-4, "fc": 5e6, "fs": 2e7, "c": 1540, "t0": 2e-6, "bandwidth": 60}
GRID, X, Z = "--x -3:3:61 --z 4:10:61", np.linspace(-3, 3, 61) / 1e3, np.linspace(4, 10, 61) / 1e3
ANGLES = np.radians([-4, 4])


@pytest.fixture
def rf(rng):
    return rng.integers(-999, 999, (6, 2, 260, 24)).astype("i2")


def images_of(rf, probe=PROBE, **options):
    return bmode.beamform(bmode.demodulate(rf, probe), probe, X, Z, **options)


def written(line):
    succeeds(f"bmode beamform {line} {GRID} -o out.npy")
    return np.load("out.npy")


def write_uff(path, data, probe, waves, **others):
    """`data` is (frame, transmit, sample, element), and each of `waves` is the fields of one."""
    x, z, facing = layout(probe)
    apex = probe.radius * (1 - np.cos(facing[0])) if probe.radius else 0
    stored = data.swapaxes(-1, -2)
    fields = (
        {"data/real": stored.real, "data/imag": stored.imag} if np.iscomplexobj(data) else {"data": stored}
    )
    fields |= {
        "sampling_frequency": probe.fs,
        "initial_time": probe.t0,
        "sound_speed": probe.c,
        "PRF": probe.prf,
    }
    fields |= {"modulation_frequency": probe.fc * np.iscomplexobj(data), "pulse/center_frequency": probe.fc}
    fields |= {"pulse/fractional_bandwidth": probe.bandwidth / 100}
    fields |= {"probe/geometry": np.stack([x, 0 * x, z - apex, facing, 0 * x, 0 * x, 0 * x])}
    for at, wave in enumerate(waves):
        group = "sequence" if len(waves) == 1 else f"sequence/sequence_{at + 1:04}"
        fields |= {f"{group}/{name}": value for name, value in wave.items()}
    with h5py.File(path, "w") as file:
        for name, value in (fields | others).items():
            file[f"channel_data/{name}"] = np.atleast_2d(value)


def test_every_form_of_a_recording_gives_pythons_images(here, rf):
    hdf5storage, expected = pytest.importorskip("hdf5storage"), images_of(rf, angles=ANGLES, f_number=1)
    shutil.copy(Path(__file__).parent / "data/probe-1.toml", "probe.toml")
    np.save("a.npy", rf), np.save("turned.npy", rf.transpose(3, 0, 2, 1)), rf.tofile("a.bin")
    np.save("iq.npy", bmode.demodulate(rf, PROBE))
    scipy.io.savemat("a.mat", {"RF": rf.transpose(2, 3, 1, 0), "PARAM": PARAM | {"c": 1480}, "note": 1})
    scipy.io.savemat("param.mat", {"param": PARAM | {"fnumber": 1, "radius": np.inf, "passive": False}})
    hdf5storage.savemat("new.mat", {"channels": rf.transpose(2, 3, 1, 0), "param": PARAM})
    for line in [
        f"a.npy {FLAGS} --angles -4,4 --f-number 1",
        "a.npy --probe probe.toml",
        "a.npy --probe param.mat --angles -4:4:2",
        "turned.npy --probe probe.toml --order element,frame,sample,transmit",
        "a.bin --raw i16 --shape 2x260x24 --probe probe.toml",
        "iq.npy --probe probe.toml",
        "a.mat --probe probe.toml",
        "new.mat --angles=-4,4 --f-number 1",
    ]:
        assert_same(written(line), expected)
    np.save("one.npy", rf[0])
    assert_same(written("one.npy --probe probe.toml"), expected[0])


@pytest.mark.parametrize("probe", [PROBE, replace(PROBE, radius=0.015)])
def test_delays_are_a_plane_waves_or_else_wavelets(here, rf, probe):
    x, z, _ = layout(probe)
    plane, diverging = (x * np.sin(-0.1) + z * np.cos(-0.1)) / probe.c, toward(probe, 0, -5e-3)
    param = PARAM | {"radius": probe.radius or np.inf, "TXdelay": plane - plane.min()}
    scipy.io.savemat("a.mat", {"RF": rf[:, 0].transpose(1, 2, 0), "param": param})
    assert apart(written("a.mat"), images_of(rf[:, 0], probe, angles=-0.1)) < 1e-6
    np.save("delays.npy", diverging)
    assert_same(written("a.mat --delays delays.npy"), images_of(rf[:, 0], probe, delays=diverging))


@pytest.mark.parametrize("probe", [PROBE, replace(PROBE, radius=0.015)])
@pytest.mark.parametrize("is_iq", [False, True])
def test_uff_times_each_wave_from_when_it_passes_the_origin(here, probe, is_iq):
    (xe, ze, facing), target, peaks = layout(probe), np.array([X[40], Z[35]]), []
    apex = probe.radius * (1 - np.cos(facing[0])) if probe.radius else 0
    back, own = np.hypot(target[0] - xe, target[1] - ze), target - [0, apex]
    waves, rf = [], []
    # Plane, plane as old files have it, diverging, focused beyond the target, and focused before it.
    for at, (azimuth, distance) in enumerate([(0.2, 0), (-0.1, np.inf), (3, 8e-3), (0.1, 0.02), (0.2, 3e-3)]):
        heading, delay = np.array([np.sin(azimuth), np.cos(azimuth)]), 3e-7 * (at - 1)
        there = own @ heading
        if at > 1:
            way = np.hypot(*(own - distance * heading))
            there = [way - distance, distance - way, distance + way][at - 2]
        late = probe.t0 + delay + np.arange(300)[:, None] / probe.fs - (there + back) / probe.c
        rf.append(np.exp(-0.5 * (late * probe.fc) ** 2) * np.cos(2 * np.pi * probe.fc * late))
        waves.append({"source/azimuth": azimuth, "source/distance": distance, "delay": delay})
        waves[-1] |= {"wavefront": 0} if at == 0 else {}
    data = bmode.demodulate(np.array([rf]), probe) if is_iq else np.array([rf])
    for at, wave in enumerate(waves):
        write_uff("one.uff", data[:, at : at + 1], probe, [wave])
        peaks.append(written("one.uff")[0, 35, 40])
    assert min(np.abs(peaks)) > 8 and max(np.abs(np.angle(peaks))) < 0.01
    write_uff("all.uff", data, probe, waves)
    assert written("all.uff")[0, 35, 40] == sum(peaks)
    if not is_iq:
        read = bmode.read_probe("all.uff", group="channel_data")
        assert read.prf is None and bmode.read_probe("one.uff").prf == probe.prf
        assert_same(images_of(data, read, waves=bmode.read_waves("all.uff", read)), written("all.uff"))
    # The origin stays the wave's zero when a flag corrects the speed of sound.
    write_uff("slow.uff", data, probe, waves, sound_speed=1400.0)
    assert_same(written("slow.uff --c 1540"), written("all.uff"))
    assert "--prf (the frames a second)" in fails("bmode beamform all.uff --doppler power")


def test_doppler_takes_the_pulses_frequency_whatever_the_iq_was_demodulated_by(here):
    probe, speed = replace(PROBE, fs=8e7), 0.1
    wave = {"wavefront": 0, "source/azimuth": 0}
    times = probe.t0 + np.arange(1000)[:, None] / probe.fs
    depths = 7e-3 - speed * np.arange(8)[:, None, None, None] / probe.prf
    since = times - (depths + np.hypot(depths, probe.positions[:, 0])) / probe.c
    analytic = np.exp(-((since / 3e-7) ** 2) + 2j * np.pi * probe.fc * since)
    for frequency in 4.5e6, 6.25e6:
        for data in analytic.real, analytic * np.exp(-2j * np.pi * frequency * times):
            write_uff("a.uff", data, probe, [wave], modulation_frequency=frequency)
            assert written("a.uff --doppler velocity")[..., 30, 30] == pytest.approx(speed, rel=0.03)
        at_fc = bmode.beamform(analytic * np.exp(-2j * np.pi * probe.fc * times), probe, X, Z)
        assert abs(written("a.uff")[0, 30, 30]) == pytest.approx(abs(at_fc[0, 30, 30]), rel=0.02)
        read = bmode.read_probe("a.uff")
        assert (read.fc, read.modulation_frequency) == (probe.fc, frequency)
    with pytest.raises(ValueError, match="only for recorded IQ"):
        bmode.demodulate(analytic.real, bmode.read_probe("a.uff"))


def test_python_reads_a_probe_and_its_waves_as_the_command_does(here):
    toml, delays = Path(__file__).parent / "data/probe-1.toml", toward(PROBE, 0, -5e-3)
    assert bmode.read_probe(toml) == PROBE
    assert bmode.read_waves(toml, PROBE) == [bmode.Wave(angle=angle) for angle in ANGLES]
    scipy.io.savemat("a.mat", {"param": PARAM | {"PRF": 4e3, "TXdelay": delays}})
    assert bmode.read_probe("a.mat", c=1480) == replace(PROBE, c=1480)
    assert bmode.read_waves("a.mat", PROBE) == [bmode.Wave(delays=delays)]
    scipy.io.savemat("a.mat", {"param": PARAM | {"PRF": 4e3, "TXdelay": [delays, delays]}})
    assert bmode.read_probe("a.mat") == replace(PROBE, prf=None)
    scipy.io.savemat("a.mat", {"param": {"fc": 5e6, "fs": 2e7, "c": 1540}})
    with pytest.raises(ValueError, match="lacks elements, pitch, t0;"):
        bmode.read_probe("a.mat")
    with pytest.raises(ValueError, match="does not describe the transmits"):
        bmode.read_waves("a.mat", PROBE)
    with pytest.raises(FileNotFoundError):
        bmode.read_probe("none.mat")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a.mat --angles 0 --x -0.5:0.5:21 --z 4:10:7", None),
        ("a.mat --angles 0 --x -12:0.1:12", "steps of 0.1 mm up to 12 mm are -12:12:241"),
        ("a.mat --angles 0 --t0 0 --z 0:0.2:10", "are 0:10:51"),
        ("a.mat --angles 0.17", "were radians given"),
        ("a.mat --angles 0 --order frame,element,sample", None),
        ("turned.mat --angles 0", "260 frames of only 6 samples"),
    ],
)
def test_likely_mistakes_are_warned_of(here, rf, line, words):
    scipy.io.savemat("a.mat", {"RF": rf[:, 0].transpose(1, 2, 0), "param": PARAM})
    scipy.io.savemat("turned.mat", {"RF": rf[:, 0].transpose(0, 2, 1), "param": PARAM})
    done = command(*f"bmode beamform {line} -o out.npy".split())
    assert done.returncode == 0 and (words in done.stderr if words else "warning" not in done.stderr)


def test_pictures_and_flow_are_pythons_on_every_device(here, rf, reproducible_device):
    np.save("a.npy", rf)
    line, images = f"a.npy {FLAGS} --angles -4,4 --device {reproducible_device}", images_of(rf, angles=ANGLES)
    done = command(*f"bmode beamform {line} {GRID} --bare --reference loop --tgc 1 --gain -2".split())
    assert (done.stdout, done.stderr) == ("a.bmode.png\n", "wrote 6 frames\n")
    assert_same(
        frames_of("a.bmode.png"), bmode.compress(images, reference="loop", tgc=1, spacing=0.1, gain=-2)
    )
    assert_same(written(f"{line} --doppler velocity --wall 1"), bmode.doppler(images, PROBE, wall=1).velocity)
    halves = [bmode.doppler(half, PROBE).power for half in np.split(images, 2)]
    assert_same(written(f"{line} --doppler power --ensemble 3"), halves)
    left_out = command(*f"bmode beamform {line} --doppler power --ensemble 4".split())
    assert "the last 2 of 6 frames" in left_out.stderr
    np.save("a.npy", np.where(np.arange(6)[:, None, None, None] == 3, np.nan, rf))
    assert (
        "the flow is NaN at 3721" in command(*f"bmode beamform {line} {GRID} --doppler power".split()).stderr
    )


def test_with_no_file_moving_points_are_coloured_over_the_grey_picture(here):
    grid = "--x=-10:10:101 --z 8:32:121 --angles 0 --bare"
    assert succeeds(f"bmode beamform {grid}") == "points.bmode.png\n"
    succeeds(f"bmode beamform {grid} --doppler velocity --wall 0 -o flow.png")
    grey, flow = frames_of("points.bmode.png")[0], frames_of("flow.png")[0].astype(int)
    is_grey = np.ptp(flow, axis=2) == 0
    assert 0.95 < is_grey.mean() < 1 and (flow[is_grey][:, 0] == grey[is_grey]).all()
    (still, toward_us, away), red, blue = flow[[60, 85, 85], [50, 10, 90]], 0, 2
    assert still.min() > 230 and toward_us[red] > toward_us[blue] + 200 and away[blue] > away[red] + 200


@pytest.mark.parametrize("grid", ["--z 12:28:161 --x -9:9:181", "--z 12:28:161 --x -9:9:37"])
def test_the_axes_have_their_ticks_where_the_targets_are(here, grid):
    succeeds(f"bmode beamform {grid} --angles 0 --dynamic-range 6 -o a.png")
    succeeds(f"bmode beamform {grid} --angles 0 --dynamic-range 6 -o bare.png --bare")
    picture, bare = frames_of("a.png")[0], frames_of("bare.png")[0]
    top, left = divmod(picture.tobytes().index(bare[80].tobytes()), picture.shape[1])
    top, (height, width) = top - 80, bare.shape
    # The targets are at depths of 15, 20 and 25 mm, and the middle one at x = 0.
    assert list(np.flatnonzero(picture[top : top + height, left - 5])) == [30, 80, 130]
    assert bare[80].argmax() in np.flatnonzero(picture[top + height + 4, left : left + width])


def test_a_picture_of_beamformed_echoes_starts_at_its_first_depth(here):
    np.save("a.npy", np.zeros((200, 300)))
    for flags, rows in [("--scale", [0, 50, 100, 150]), ("--axes --first-depth 7", [30, 80, 130, 180])]:
        succeeds(f"bmode a.npy --spacing 0.1 {flags} -o a.png")
        assert list(np.flatnonzero(frames_of("a.png")[0, 26:226, 30])) == rows


def test_the_disk_goes_to_a_cine_loop_in_one_command(here, external):
    line = f"bmode beamform {external}/rotating-disk/PWI_disk.mat --x=-12.5:12.5:251 --z 10:35:251"
    assert json.loads(succeeds(f"{line} --bare -o cine.png --json"))["frames"] == 32
    cine = frames_of("cine.png")
    assert cine.shape == (32, 251, 251) and cine[:, 100:150, 100:150].mean() > cine[:, :15].mean() + 80


@pytest.mark.parametrize("job", ["", "--doppler velocity --wall 1"])
def test_a_long_recording_is_streamed(here, rng, job):
    rf = np.tile(rng.integers(-999, 999, (7, 260, 24)).astype("f4"), (700, 1, 1))
    np.save("a.npy", rf)
    line = f"bmode beamform a.npy {FLAGS} --angles 0 {GRID} --threads 2 {job} -o out.npy"
    assert peak_mib(line) < peak_mib("bmode") + 64
    images = np.tile(images_of(rf[:7]), (700, 1, 1))
    assert_same(np.load("out.npy"), bmode.doppler(images, PROBE, wall=1).velocity if job else images)


def test_memory_is_the_input_the_output_and_64_mib():
    pytest.importorskip("resource")
    program = """if True:
        import resource, sys, numpy as np
        from truesum import bmode
        def peak():
            unit = 1 if sys.platform == "darwin" else 1024
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        probe = bmode.Probe(elements=128, pitch=3e-4, fc=5e6, fs=2e7, c=1540, t0=0, prf=1e3)
        iq, axis = np.ones((8, 6, 2048, 128), "c8"), np.linspace(1e-3, 4e-3, 400)
        before, images = peak(), bmode.beamform(iq, probe, axis, axis, angles=[0] * 6)
        bmode.doppler(images, probe, wall=1)
        assert peak() - before < images.nbytes + 2**26
    """
    # A child's peak starts from its parent's, so a small parent is put between.
    between = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], check=True)"
    subprocess.run([sys.executable, "-c", between, program], check=True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a.npy", "--elements, --pitch, --fc, --fs, --c, --t0, --bandwidth, --angles"),
        ("a.mat --doppler power", "give --prf (the frames a second), --angles"),
        ("a.mat --angles 0 --elements 32", "32 elements, and the data has 24"),
        ("a.mat --angles 0,1,2", "count 3 in a frame, and the data has 2"),
        ("a.mat --angles 0 --order frame,sample,element", "wrong order"),
        ("a.mat --angles 0 --order sample,sample,element", "no axis twice"),
        ("a.mat --angles 0 --order sample,element", "not that of the axes"),
        ("a.mat --angles 0 --z 40:60:9", "wholly outside"),
        ("a.mat --angles 0 --z 0.004:0.01:9", "were metres given"),
        ("a.mat --angles 0 --pitch 0.3", "millimetres given as metres"),
        ("a.mat --angles 0 --pitch 0,3mm", "point for decimals"),
        ("a.mat --angles 0 --z 4:0.1:10", "FIRST must be below LAST"),
        ("a.mat --angles 0 --z 4:10:0.1", "with no step"),
        ("a.mat --angles 0 --x -3:3:1e6 --z 4:10:1e6", "limit of 2^27"),
        ("a.mat --angles 0 --prf 1e3 --doppler power --wall 1", "leaves nothing of 2 frames"),
        ("a.mat --angles 0 --prf 1e3 --doppler power --ensemble 3", "from 2 to the 2 frames"),
        ("a.mat --angles 0 --gain 6 -o b.npy", "for a PNG"),
        ("a.mat --delays a.npy", "(transmit, element)"),
        (f"a.npy {FLAGS} --angles 0 -o a.npy", "would be lost"),
        ("a.npy --probe a.toml", "unknown field `pich`"),
        ("a.mat --angles 0 --probe other.mat", "other.mat: it describes no probe"),
        ("cells.mat --angles 0", "a cell array is not read"),
        (f"pairs.npy {FLAGS} --angles 0", "last axis is I and Q"),
        ("--t0 1ms", "echoes are over by 49 us"),
        ("steered.mat", "RXangle"),
        ("uneven.uff", "not a linear or convex array"),
        ("light.uff", "neither plane nor spherical"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(here, rf, line, words):
    np.save("a.npy", rf[:2, 0]), Path("a.toml").write_text("pich = 3e-4")
    scipy.io.savemat("a.mat", {"RF": rf[:2, 0].transpose(1, 2, 0), "param": PARAM})
    scipy.io.savemat("steered.mat", {"RF": rf[0, 0], "param": PARAM | {"RXangle": 0.1}})
    scipy.io.savemat("other.mat", {"params": PARAM}), np.save("pairs.npy", np.moveaxis(rf, 1, -1))
    scipy.io.savemat("cells.mat", {"RF": np.array([rf[0, 0], rf[0, 0, 1:]], object), "param": PARAM})
    write_uff("uneven.uff", rf[:, :1], PROBE, [], **{"probe/geometry": np.ones((7, 1)) * Z[:24] ** 2})
    write_uff("light.uff", rf[:, :1], PROBE, [{"source/azimuth": 0, "wavefront": 2}])
    before = sorted(os.listdir())
    assert words in fails(f"bmode beamform {line}")
    assert sorted(os.listdir()) == before
