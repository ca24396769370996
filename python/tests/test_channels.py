"""Demodulation, beamforming and Doppler, against their definitions in f64, PyMUST and physics."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.io
import scipy.signal
from conftest import assert_same
from truesum import bmode

LINEAR = bmode.Probe(elements=48, pitch=0.3e-3, fc=5e6, fs=20e6, c=1540, t0=3e-6, bandwidth=60, prf=5e3)
CONVEX = replace(LINEAR, radius=0.02)
DISK = bmode.Probe(
    elements=128, pitch=0.298e-3, fc=5e6, fs=20e6 / 3, c=1480, t0=9.95e-6, bandwidth=15, prf=1e4
)
WAVELENGTH = LINEAR.c / LINEAR.fc
X, Z = np.linspace(-9e-3, 9e-3, 31), np.linspace(1e-3, 16e-3, 26)


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype("c8")


def apart(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def layout(probe):
    """Each element's x and z, and the angle that it faces."""
    places = np.arange(probe.elements) - (probe.elements - 1) / 2
    if probe.radius is None:
        return places * probe.pitch, 0 * places, 0 * places
    facing = places * 2 * np.arcsin(probe.pitch / 2 / probe.radius)
    return probe.radius * np.sin(facing), probe.radius * (np.cos(facing) - np.cos(facing[0])), facing


def flight(probe, x, z, angle=0.0, delays=None):
    """The time from the transmit to a point and back to each element, along a new last axis."""
    (xe, ze, _), x, z = layout(probe), np.asarray(x)[..., None], np.asarray(z)[..., None]
    back = np.hypot(x - xe, z - ze)
    there = x * np.sin(angle) + z * np.cos(angle) + np.ptp(xe) * abs(np.sin(angle)) / 2
    there = there if delays is None else np.nanmin(delays * probe.c + back, axis=-1, keepdims=True)
    return (there + back) / probe.c


def delay_and_sum(iq, probe, f_number, **wave):
    (x, z), (xe, ze, facing) = np.meshgrid(X, Z), layout(probe)
    tau, dx, dz = flight(probe, x, z, **wave), x[..., None] - xe, z[..., None] - ze
    s = (tau - probe.t0) * probe.fs
    across, ahead = dx * np.cos(facing) - dz * np.sin(facing), dx * np.sin(facing) + dz * np.cos(facing)
    counts = (s >= 0) & (s <= iq.shape[1] - 2) & (2 * f_number * abs(across) <= ahead)
    row, element = np.where(counts, s, 0).astype(int), np.arange(probe.elements)
    value = iq[:, row, element] * (1 - (s - row)) + iq[:, row + 1, element] * (s - row)
    return (value * np.exp(2j * np.pi * probe.fc * tau) * counts).sum(axis=-1)


def echoes(probe, x, z, **wave):
    """The RF of a point target: 700 samples, with a bandwidth of 60%."""
    late = probe.t0 + np.arange(700)[:, None] / probe.fs - flight(probe, x, z, **wave)
    return np.exp(-0.5 * (late * probe.fc / 0.62) ** 2) * np.cos(2 * np.pi * probe.fc * late)


def toward(probe, x, z):
    """The delays that focus at a point before the array, or that diverge from one behind it."""
    xe, ze, _ = layout(probe)
    delays = -np.sign(z) * np.hypot(xe - x, ze - z) / probe.c
    return delays - delays.min()


def pymust_param(pymust, probe):
    param = pymust.utils.Param()
    param.update(Nelements=probe.elements, pitch=probe.pitch, fc=probe.fc, fs=probe.fs, c=probe.c)
    param.update(t0=np.array([probe.t0]), bandwidth=probe.bandwidth, PRF=probe.prf, fnumber=1.5)
    param.radius = probe.radius or np.inf
    return param


@pytest.fixture
def disk(external):
    return scipy.io.loadmat(external / "rotating-disk/PWI_disk.mat")["RF"].transpose(2, 0, 1)


@pytest.mark.parametrize("probe", [LINEAR, replace(DISK, elements=48), replace(LINEAR, fs=1e8, bandwidth=4)])
def test_demodulation_is_scipys_filter_run_both_ways(probe, rng, reproducible_device):
    rf = rng.integers(-999, 999, (2, 3, 200, 48)).astype("i2")
    mixed = rf * np.exp(-2j * np.pi * probe.fc * (probe.t0 + np.arange(200)[:, None] / probe.fs))
    sections = scipy.signal.butter(5, probe.fc * probe.bandwidth / 200, fs=probe.fs, output="sos")
    iq = bmode.demodulate(rf, probe, device=reproducible_device)
    assert apart(iq, 2 * scipy.signal.sosfiltfilt(sections, mixed, axis=2, padlen=18)) < 1e-7
    assert_same(iq[1, 2], bmode.demodulate(rf[1, 2].astype(">f8"), probe))


@pytest.mark.parametrize("probe", [LINEAR, CONVEX])
def test_delay_and_sum_is_its_definition(probe, rng, reproducible_device):
    iq, silent = noise(rng, 2, 3, 300, 48), np.where(np.arange(48) < 9, np.nan, 0)
    angles, delays = [-0.3, 0, 0.1], [toward(probe, 0, -9e-3), toward(probe, 2e-3, 9e-3), silent]
    for f_number, name, waves in [(1.5, "angles", angles), (0, "angles", angles), (0.7, "delays", delays)]:
        options = {"f_number": f_number, "device": reproducible_device}
        images = bmode.beamform(iq, probe, X, Z, **{name: waves}, **options)
        each = [{name.replace("angles", "angle"): wave} for wave in waves]
        expected = sum(delay_and_sum(iq[:, at], probe, f_number, **wave) for at, wave in enumerate(each))
        assert apart(images, expected) < 3e-7
        alone = [bmode.beamform(iq[:, at], probe, X, Z, **{name: waves[at]}, **options) for at in range(3)]
        assert_same(images, sum(alone))


@pytest.mark.parametrize("wall", [None, 0, 3, 15])
def test_doppler_is_its_definition(wall, rng, reproducible_device):
    images = noise(rng, 24, 20, 30) + 50 * noise(rng, 1, 20, 30) * (wall is not None)
    x = images.astype("c16")
    if wall is not None:
        basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, 24), wall))[0]
        x -= np.tensordot(basis @ basis.T, x, 1)
    flow = bmode.doppler(images, LINEAR, wall=wall, device=reproducible_device)
    angle = np.angle((x[:-1].conj() * x[1:]).sum(axis=0))
    assert apart(flow.power, (abs(x) ** 2).mean(axis=0)) < 1e-7
    assert apart(flow.velocity, LINEAR.c * LINEAR.prf / (4 * np.pi * LINEAR.fc) * angle) < 1e-7


def test_dopplers_sums_lose_nothing():
    # The correlation's terms are i 2^80, i, 0, 0 and -i 2^80: a quarter turn, where an ordinary sum has none.
    x = np.array([2.0**40, 1j * 2.0**40, -(2.0**-40), 0, 2.0**40, -1j * 2.0**40], "c8")
    assert bmode.doppler(x[:, None, None], LINEAR).velocity == np.float32(1540 * 5e3 / 5e6 / 8)


@pytest.mark.parametrize("probe", [LINEAR, CONVEX])
@pytest.mark.parametrize("kind", ["plane", "steered", "diverging", "focused"])
def test_a_point_lands_within_a_tenth_of_a_wavelength(probe, kind):
    source = {"diverging": (0, -10e-3), "focused": (0, 25e-3)}.get(kind)
    angle, (x, z) = 0.2 * (kind == "steered"), (1.03e-3, 14.02e-3)
    delays = source and toward(probe, *source)
    iq = bmode.demodulate(echoes(probe, x, z, angle=angle, delays=delays), probe)
    near = np.linspace(-2, 2, 161) * WAVELENGTH
    image = abs(
        bmode.beamform(iq, probe, x + near, z + near, angles=None if source else angle, delays=delays)
    )
    # The peak itself jumps where an element joins the aperture, so the main lobe's middle is taken.
    lobe = np.maximum(image - image.max() / 2, 0)
    assert np.hypot(*(np.average(near, weights=lobe.sum(axis)) for axis in (0, 1))) < WAVELENGTH / 10


@pytest.mark.parametrize("source", [(1e-3, -10e-3), (0, 12e-3)])
def test_a_wave_that_is_summed_from_its_wavelets_is_timed_by_its_source(source):
    # Nothing here knows the front: every element's wavelet goes to the target, and back to every element.
    (xe, _, _), delays, (x, z) = layout(LINEAR), toward(LINEAR, *source), (0, 22e-3)
    way = np.hypot(xe - x, z) / LINEAR.c
    late = LINEAR.t0 + np.arange(700)[:, None, None] / LINEAR.fs - (delays + way)[:, None] - way
    rf = (np.exp(-0.5 * (late * LINEAR.fc / 0.62) ** 2) * np.cos(2 * np.pi * LINEAR.fc * late)).sum(axis=1)
    near, reach = np.linspace(-3, 3, 241) * WAVELENGTH, np.hypot(xe - source[0], source[1]) / LINEAR.c
    wave = bmode.Wave(source=source, delay=reach.max() if source[1] > 0 else -reach.min())

    def error(**transmits):
        line = bmode.beamform(bmode.demodulate(rf, LINEAR), LINEAR, [x], z + near, f_number=0, **transmits)
        return abs(near[abs(line).argmax()]) / WAVELENGTH

    assert error(waves=wave) < 0.15
    # Beyond a focus, the earliest wavelet is ahead of the main wave.
    assert error(delays=delays) > 1 if source[1] > 0 else error(delays=delays) < 0.15


def test_waves_may_be_mixed_and_delayed(rng):
    iq, delays = noise(rng, 1, 2, 300, 48), toward(LINEAR, 0, -9e-3)
    mixed = bmode.beamform(
        iq, LINEAR, X, Z, waves=[bmode.Wave(angle=0.1), bmode.Wave(delays=delays, delay=1e-6)]
    )
    first = bmode.beamform(iq[:, 0], LINEAR, X, Z, angles=0.1)
    assert apart(mixed, first + bmode.beamform(iq[:, 1], LINEAR, X, Z, delays=delays + 1e-6)) < 3e-7


@pytest.mark.parametrize("f_number", [1.5, 2.5, 4])
def test_a_point_is_as_wide_as_the_aperture_predicts(f_number):
    probe, x = replace(LINEAR, elements=128, pitch=0.15e-3), np.linspace(-2e-3, 2e-3, 801)
    iq = bmode.demodulate(echoes(probe, 0, 20e-3), probe)
    line = abs(bmode.beamform(iq, probe, x, [20e-3], f_number=f_number)[0])
    # A uniform aperture's response is a sinc, which is 1.207 of its first zero wide at half its height.
    assert np.ptp(x[line >= line.max() / 2]) == pytest.approx(1.207 * WAVELENGTH * f_number, rel=0.05)


@pytest.mark.parametrize("speed", [-0.3, 0.02, 0.15])
def test_a_target_gives_its_speed_even_behind_a_wall(speed):
    rf = np.stack([echoes(LINEAR, 0, 20e-3 - speed * frame / LINEAR.prf) for frame in range(-4, 5)])

    def velocity(rf, wall):
        images = bmode.beamform(bmode.demodulate(rf, LINEAR), LINEAR, [0], [20e-3], f_number=4)
        return bmode.doppler(images, LINEAR, wall=wall).velocity.item()

    assert velocity(rf, None) == pytest.approx(speed, rel=0.01)
    if abs(speed) > 0.1:
        hidden = rf + 30 * echoes(LINEAR, 0, 20e-3)
        assert abs(velocity(hidden, None)) < 0.02 and velocity(hidden, 0) == pytest.approx(speed, rel=0.05)


def test_simulated_targets_are_where_and_as_fast_as_they_are_said_to_be():
    rf = bmode.simulate(CONVEX, [(2e-3, 12e-3, 0, -0.1)], 400, frames=3, angles=[-0.1, 0.1])
    x, z = np.linspace(0, 4e-3, 41), np.linspace(10e-3, 14e-3, 41)
    images = bmode.beamform(bmode.demodulate(rf, CONVEX), CONVEX, x, z, angles=[-0.1, 0.1], f_number=0)
    assert abs(images[0]).argmax() == 20 * 41 + 20
    assert bmode.doppler(images, CONVEX).velocity[20, 20] == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize(("radius", "angle"), [(None, 0), (None, 0.15), (0.06, 0)])
def test_the_disk_agrees_with_pymust(disk, radius, angle):
    pymust, probe = pytest.importorskip("pymust"), replace(DISK, radius=radius)
    param, (x, z) = pymust_param(pymust, probe), np.meshgrid(np.linspace(-9e-3, 9e-3, 40), Z + 15e-3)
    param.TXdelay = pymust.txdelay(param, angle)
    theirs, iq = pymust.rf2iq(disk.transpose(1, 2, 0).astype("f8"), param), bmode.demodulate(disk, probe)
    assert apart(iq, theirs.transpose(2, 0, 1)) < 1e-7
    theirs = pymust.dasmtx(theirs, x, z, param) @ theirs.reshape(-1, 32, order="F")
    theirs, images = theirs.reshape(*x.shape, 32, order="F"), bmode.beamform(iq, probe, x, z, angles=angle)
    assert apart(images, theirs.transpose(2, 0, 1)) < 5e-4
    velocity = pymust.iq2doppler(images.transpose(1, 2, 0).astype("c16"), param)[0]
    assert apart(bmode.doppler(images, probe).velocity, velocity) < 1e-7


def test_the_disks_velocity_is_linear_across_it(disk, reproducible_device):
    x, z = np.linspace(-7e-3, 6e-3, 66), np.linspace(19e-3, 26e-3, 36)
    images = bmode.beamform(bmode.demodulate(disk, DISK), DISK, x, z, device=reproducible_device)
    velocity = bmode.doppler(images, DISK, device=reproducible_device).velocity
    assert np.corrcoef(np.broadcast_to(x, velocity.shape).ravel(), velocity.ravel())[0, 1] < -0.995


def test_other_libraries_arrays_stay_where_they_are_with_the_cpus_bits(library, rng):
    there, back = library

    def chain(rf, x):
        iq = bmode.demodulate(rf[1:, :, 5:], LINEAR)
        images = bmode.beamform(iq, LINEAR, x, Z, angles=[-0.1, 0.1])
        flow = bmode.doppler(images, LINEAR, wall=0)
        return iq, images, *flow, bmode.compress(images), bmode.compress(flow.power, mode="power")

    rf, x = rng.integers(-999, 999, (19, 2, 300, 48)).astype("i2"), X.astype("f4")
    theirs = there(rf)
    for result, expected in zip(chain(theirs, there(x)), chain(rf, x), strict=True):
        assert type(result) is type(theirs) and result.__dlpack_device__() == theirs.__dlpack_device__()
        assert_same(back(result), expected)


def test_a_power_has_half_the_decibels(rng, device):
    amplitude, options = rng.rayleigh(size=(40, 30)).astype("f4"), {"dtype": "f4", "gain": 3, "tgc": 0.2}
    levels = bmode.compress(amplitude**2, mode="power", device=device, **options)
    assert abs(levels - bmode.compress(amplitude, **options)).max() < 1e-3
    with pytest.raises(TypeError, match="amplitudes"):
        bmode.compress(amplitude + 0j, mode="power")
    with pytest.raises(ValueError, match="at most 300"):
        bmode.compress(amplitude, mode="power", dynamic_range=301)


def test_a_probe_takes_the_fields_of_a_mat_file_and_warns_of_aliasing():
    assert replace(LINEAR, elements=np.array([[48.0]]), c=np.uint16(1540), radius=np.inf) == LINEAR
    assert np.allclose(CONVEX.positions.T, layout(CONVEX)[:2], rtol=0, atol=1e-15)
    with pytest.warns(RuntimeWarning, match="only 20% is clear"):
        bmode.demodulate(np.zeros((50, 48)), replace(LINEAR, fs=11e6))


def test_frames_and_samples_in_each_others_place_are_suspected():
    with pytest.warns(RuntimeWarning, match="beyond the 16 samples.*order of the axes"):
        bmode.beamform(np.ones((300, 16, 48), "c8"), LINEAR, X, Z)


def test_x_and_z_in_each_others_place_are_suspected():
    with pytest.warns(RuntimeWarning, match="behind the array.*each other's place"):
        bmode.beamform(np.ones((300, 48), "c8"), LINEAR, Z, X)


def test_no_frames_and_no_points_give_no_images():
    iq = bmode.demodulate(np.zeros((0, 300, 48)), LINEAR)
    assert bmode.beamform(iq, LINEAR, X, Z).shape == (0, 26, 31)
    images = bmode.beamform(np.zeros((2, 300, 48), "c8"), LINEAR, [], Z)
    assert bmode.doppler(images, LINEAR).power.shape == (26, 0)


IQ = np.zeros((4, 300, 48), "c8")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: bmode.beamform(IQ.transpose(1, 2, 0), LINEAR, X, Z), "axes are in the wrong order"),
        (lambda: bmode.demodulate(IQ.real.swapaxes(1, 2), LINEAR), "48 elements along axis 1"),
        (lambda: bmode.beamform(IQ[..., 1:], LINEAR, X, Z), "48 elements, and the data has 47"),
        (lambda: bmode.beamform(IQ.swapaxes(0, 1), LINEAR, X, Z + 0.01), "the 4 samples"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z + 0.1), "wholly outside .* from 2.31 to 13.82 mm"),
        (lambda: bmode.beamform(IQ, LINEAR, X + 0.1, Z), "wholly outside"),
        (lambda: bmode.beamform(IQ, LINEAR, X * 1e3, Z * 1e3), "millimetres given as metres"),
        (lambda: bmode.beamform(IQ, LINEAR, X * 1e3, Z), "millimetres given as metres"),
        (lambda: bmode.beamform(IQ, LINEAR, X, [np.nan]), "z must be finite"),
        (lambda: bmode.beamform(IQ, LINEAR, X[None], Z), "two axes, or"),
        (lambda: bmode.beamform(IQ.real, LINEAR, X, Z), "demodulate RF first"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, angles=10), "in degrees"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, angles=[0] * 4), r"\(frame, 4, sample, element\)"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, angles=[]), r"not the shape \(0,\)"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, angles=0, delays=[0] * 48), "give one of them"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, delays=[0] * 47), "47 delays"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, delays=[1.5] * 48), "in seconds"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, delays=np.arange(48) * 1e-3), "sound crosses the array"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, waves=[0.1]), "bmode.Wave"),
        (lambda: bmode.Wave(angle=0, source=(0, 1)), "exactly one"),
        (lambda: bmode.Wave(source=(0, 0, 1)), r"is \(x, z\)"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, delays=[np.nan] * 48), "no element fires"),
        (lambda: bmode.beamform(IQ, LINEAR, X, Z, f_number=-1), "f-number"),
        (lambda: bmode.beamform(IQ[:, :1], LINEAR, X, Z), "two samples"),
        (lambda: bmode.beamform(IQ, {"fc": 5e6}, X, Z), "must be a bmode.Probe"),
        (lambda: bmode.demodulate(IQ, LINEAR), "needs no demodulation"),
        (lambda: bmode.demodulate(IQ.real, replace(LINEAR, bandwidth=None)), "bandwidth"),
        (lambda: bmode.demodulate(IQ.real, replace(LINEAR, fs=2e6)), "below fs"),
        (lambda: bmode.doppler(IQ, replace(LINEAR, prf=None)), "prf"),
        (lambda: bmode.doppler(IQ[:1], LINEAR), "two frames"),
        (lambda: bmode.doppler(IQ[0], LINEAR), "frame, depth, lateral"),
        (lambda: bmode.doppler(abs(IQ), LINEAR), "phase"),
        (lambda: bmode.doppler(IQ, LINEAR, wall=3), "leaves nothing"),
        (lambda: bmode.doppler(IQ[:2], LINEAR, wall=0), "it needs 3"),
        (lambda: bmode.doppler(IQ, LINEAR, wall=-1), "degree"),
        (lambda: bmode.simulate(LINEAR, [(0, 20)], 300), "millimetres given as metres"),
        (lambda: replace(LINEAR, pitch=0.3), "millimetres given as metres"),
        (lambda: replace(LINEAR, radius=60), "millimetres given as metres"),
        (lambda: replace(LINEAR, radius=1e-3), "half a circle"),
        (lambda: replace(LINEAR, fc=5), "fc is in Hz"),
        (lambda: replace(LINEAR, c=1.54), "c is in m/s"),
        (lambda: replace(LINEAR, t0=9.95), "t0 is in seconds"),
        (lambda: replace(LINEAR, bandwidth=0.6), "percentage"),
        (lambda: replace(LINEAR, elements=2.5), "a count"),
        (lambda: replace(LINEAR, t0=None), "t0 must be one real number"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises((ValueError, TypeError), match=words):
        mistake()
