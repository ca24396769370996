"""Delay-and-sum of the rotating disk: beside PyMUST on one core, and beside mach on CUDA.

Usage: python benchmarks/beamform.py [cpu] [cuda]

The recording is read from TRUESUM_EXTERNAL_DATA. Without it, noise of the same shape stands in: no time
depends on the values.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import truesum
from harness import in_turns, jittered
from truesum import bmode

PROBE = bmode.Probe(
    elements=128, pitch=0.298e-3, fc=5e6, fs=20e6 / 3, c=1480, t0=9.95e-6, bandwidth=15, prf=1e4
)
F_NUMBER = 1.5
# Frames, rows and columns: the disk, and then other shapes.
SHAPES = [(32, 251, 251), jittered((37, 400, 300)), (1, 251, 251)]


def recording(frames: int) -> Any:
    """RF as (frame, sample, element)."""
    path = Path(os.environ.get("TRUESUM_EXTERNAL_DATA", "")) / "rotating-disk/PWI_disk.mat"
    if not path.exists():
        return np.random.default_rng(0).integers(-2000, 2000, (frames, 334, 128), np.int16)
    import scipy.io

    return np.resize(scipy.io.loadmat(path)["RF"].transpose(2, 0, 1), (frames, 334, 128))


def axes(rows: int, columns: int) -> tuple[Any, Any]:
    return np.linspace(-12.5e-3, 12.5e-3, columns), np.linspace(10e-3, 35e-3, rows)


def report(shape: tuple[int, ...], peer: str, times: dict[str, float], ours: Any, theirs: Any) -> None:
    each = ", ".join(f"{name} {seconds * 1e3:.3g} ms" for name, seconds in times.items())
    apart = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    print(f"{shape}: {each}; ratio {times[peer] / times['beamform']:.2f}; the images differ by {apart:.1e}")


def on_cpu() -> None:
    """PyMUST only applies its matrix, as CSR, to IQ that is laid out for it."""
    import pymust

    truesum.set_threads(1)
    for frames, rows, columns in SHAPES:
        rf, (x, z), param = recording(frames), axes(rows, columns), pymust.utils.Param()
        param.update(Nelements=128, pitch=PROBE.pitch, fc=PROBE.fc, fs=PROBE.fs, c=PROBE.c, fnumber=F_NUMBER)
        param.update(t0=np.array([PROBE.t0]), TXdelay=np.zeros((1, 128)))
        iq, start = bmode.demodulate(rf, PROBE), time.perf_counter()
        matrix = pymust.dasmtx(iq[0], *np.meshgrid(x, z), param).tocsr()
        print(f"PyMUST's matrix took {time.perf_counter() - start:.2f} s")
        stacked = np.ascontiguousarray(iq.transpose(2, 1, 0).reshape(-1, frames), matrix.dtype)
        ours = partial(bmode.beamform, iq, PROBE, x, z, f_number=F_NUMBER)
        calls = {"beamform": ours, "PyMUST": partial(matrix.dot, stacked), **other_steps(rf, ours())}
        theirs = matrix.dot(stacked).reshape(columns, rows, frames).T
        report((frames, rows, columns), "PyMUST", in_turns(calls, 5), ours(), theirs)


def on_cuda() -> None:
    """mach is given its own layout, each pixel's arrival and its output, and skips its checks in Python."""
    import cupy
    from mach import _cuda_impl as mach

    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    for frames, rows, columns in SHAPES:
        rf, (x, z) = cupy.asarray(recording(frames)), axes(rows, columns)
        iq, (xs, zs) = bmode.demodulate(rf, PROBE), (each.ravel() for each in np.meshgrid(x, z))
        out = cupy.zeros((xs.size, frames), cupy.complex64)
        theirs = partial(
            mach.beamform,
            channel_data=cupy.ascontiguousarray(iq.transpose(2, 1, 0)),
            rx_coords_m=cupy.asarray(np.insert(PROBE.positions, 1, 0, axis=1), "f4", order="C"),
            scan_coords_m=cupy.asarray(np.stack([xs, 0 * xs, zs], axis=1), "f4", order="C"),
            tx_wave_arrivals_s=cupy.asarray(zs / PROBE.c, "f4"),
            out=out,
            f_number=F_NUMBER,
            rx_start_s=PROBE.t0,
            sampling_freq_hz=PROBE.fs,
            sound_speed_m_s=PROBE.c,
            modulation_freq_hz=PROBE.fc,
            tukey_alpha=0.0,
        )
        theirs()
        their_images = out.get().T.reshape(frames, rows, columns)
        ours = partial(bmode.beamform, iq, PROBE, x, z, f_number=F_NUMBER)
        assert ours().get().tobytes() == bmode.beamform(iq.get(), PROBE, x, z, f_number=F_NUMBER).tobytes()
        calls = {"beamform": ours, "mach": theirs, **other_steps(rf, ours())}
        times = in_turns(calls, 15, 10, lambda _: cupy.cuda.runtime.deviceSynchronize())
        report((frames, rows, columns), "mach", times, ours().get(), their_images)


def other_steps(rf: Any, images: Any) -> dict[str, Any]:
    flow = {"doppler": partial(bmode.doppler, images, PROBE, wall=1)} if len(images) > 2 else {}
    return {"demodulate": partial(bmode.demodulate, rf, PROBE), **flow}


if __name__ == "__main__":
    for name in sys.argv[1:] or ["cpu"]:
        {"cpu": on_cpu, "cuda": on_cuda}[name]()
