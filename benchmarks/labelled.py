"""The xarray accessor beside xarray with flox, in milliseconds.

Usage: python benchmarks/labelled.py [memory] [dask]

It needs flox, which takes numbagg's kernels if that is installed too. Both sides have all the cores.
"""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas
import truesum.xarray  # noqa: F401
import xarray
from harness import SEED, in_turns, jittered

# Each record's step, its shape, and the steps in a chunk, which is a year's file.
RECORDS = {"monthly": ("MS", (1440, 180, 360), 12), "daily": ("D", (3650, 120, 240), 365)}


def temperatures(step: str, shape: tuple[int, ...], dtype: str) -> Any:
    """Three cells in ten are land, and so always NaN."""
    rng, (steps, rows, columns) = np.random.default_rng(0), shape
    values = rng.standard_normal(shape, np.dtype(dtype)) * 5 + 288
    values[:, rng.random((rows, columns)) < 0.3] = np.nan
    coords = {
        "time": pandas.date_range("1900", periods=steps, freq=step),
        "lat": np.linspace(-89.5, 89.5, rows),
        "lon": np.linspace(0, 359, columns),
    }
    return xarray.DataArray(values, coords, name="sst")


def compare(title: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> None:
    np.testing.assert_allclose(ours().values, theirs().values, rtol=1e-4)
    own, peer = in_turns({"ours": lambda: ours().values, "theirs": lambda: theirs().values}, 3).values()
    print(f"| {title} | {1000 * own:.0f} | {1000 * peer:.0f} | {peer / own:.1f} |", flush=True)


def both_jobs(title: str, sst: Any) -> None:
    area = np.cos(np.deg2rad(sst.lat))
    compare(
        f"Weighted mean, {title}",
        lambda: sst.truesum.mean(["lat", "lon"], weights=area),
        lambda: sst.weighted(area).mean(["lat", "lon"]),
    )
    compare(
        f"Climatology, {title}", lambda: sst.truesum.mean(by="time.month"), sst.groupby("time.month").mean
    )


if __name__ == "__main__":
    if not find_spec("flox"):
        sys.exit("the peer is xarray with flox, which is not installed")
    print("| Work | truesum | xarray | Ratio |\n|---|---:|---:|---:|")
    for name, (step, shape, chunk) in RECORDS.items():
        for dtype in "float32", "float64":
            record = temperatures(step, jittered(shape), dtype)
            for place in sys.argv[1:] or ("memory", "dask"):
                data = record.chunk(time=chunk).persist() if place == "dask" else record
                both_jobs(f"{name} {dtype}, {place}", data)
    print(f"\nflox runs {'with' if find_spec('numbagg') else 'without'} numbagg. The shapes' seed is {SEED}.")
