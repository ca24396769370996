"""The bits that every platform must give, of what test_release.py does not cover.

data/platforms.json is what this file prints, run as a script on x86-64 Linux. scripts/check-platforms holds
other platforms to it. The inputs are made by exact arithmetic, so that NumPy's own results play no part.
"""

import json
import re
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from os import chdir
from pathlib import Path

import numpy as np
import pytest
import truesum
from conftest import succeeds
from test_release import DATA, FLOATS, digest, outcome, samples, words
from truesum import _native, md

FORMULAS = Path(__file__).parents[2] / "crates/truesum-formulas/kernels/formulas"
TYPES = [*FLOATS, "uint8", "int32", "int64"]


def tables():
    """Arrays of 67 by 205, of each type and style."""
    return [values.reshape(67, -1) for name in TYPES for values in samples(name)]


def uniform(label, shape):
    return (words(label, shape) >> 11) / 2.0**53


def matrix_products():
    for a in tables():
        for rows in 1, 5, 20:
            yield outcome(truesum.matmul, a[:rows], a[40:59].T)
        yield outcome(truesum.matmul, a.T[:9], a[:, 30:47], bias=a[0, :17])
        yield from (outcome(function, a[:6]) for function in (truesum.cov, truesum.corrcoef))


def scans():
    for a in tables():
        for op in "sum", "mean", "prod", "max", "var":
            yield from (outcome(truesum.cumulative, op, a[:35, :21], axis) for axis in (0, 1))
        yield outcome(truesum.cumsum, a, reverse=True, skip_nan=True)


def windows():
    for a in tables():
        for op in "sum", "mean", "min", "std", "median":
            yield from (outcome(truesum.rolling, op, a[:35, :21], 7, axis) for axis in (0, 1))
        yield outcome(truesum.rolling, "mean", a.ravel(), 500, min_count=1, skip_nan=True)


def quantiles_and_histograms():
    for a in tables():
        yield from (outcome(truesum.nanquantile, a, [0.1, 0.5, 0.99], axis) for axis in (None, 0, 1))
        yield from truesum.histogram(a, 17, (-0.5, 3), weights=uniform("weights", a.shape))


def long_arrays():
    """Long enough for threads and for the loops that prefetch."""
    for name in "float16", "float32", "float64":
        a = (uniform(name, (600, 1000)) - 0.5).astype(name)
        for function in truesum.sum, truesum.std, truesum.argmax, truesum.median:
            yield from (function(a, axis=axis) for axis in (None, 0, 1))
        yield from (truesum.cumsum(a), truesum.matmul(a[:70], a[100:190].T))


def formulas(file):
    """Each that the file defines, on every style of data."""
    pattern = r"^(?:FORMULA|FUSED) \w+ (\w+)\(([^)]*)\)(.*?)(?=^[A-Z]|\Z)"
    found = re.findall(pattern, (FORMULAS / file).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    for name, parameters, body in found:
        for values in [*samples("float64"), 40 * samples("float64")[0], *samples("float16")]:
            first = values.reshape(67, -1)[:9]
            others = [uniform(f"{name} {at}", first.shape) for at in range(1, parameters.count("double"))]
            outputs = [np.empty_like(first) for _ in range(max(body.count("output(row"), 1))]
            _native.formula(name, (first, *others), tuple(outputs))
            yield from outputs
    draws = np.empty(1000)
    _native.formula("copy", (_native.Draws(7),), (draws,))
    yield draws


def write_potential():
    """A made-up metal, which is about as stiff and as dense as copper."""
    density, gap = np.arange(500) * 0.01, np.maximum(4.95 - np.arange(500) * 0.01, 0) / 2.4
    square = gap * gap
    columns = [density * (0.5 * density - 2.4), square * square / 12, square * square * square * (gap - 1.1)]
    numbers = "\n".join(map(repr, np.concatenate(columns).tolist()))
    Path("cu.eam.alloy").write_text(f"\n\n\n1 Cu\n500 0.01 500 0.01 4.95\n29 63.55 3.615 fcc\n{numbers}\n")


def minimum():
    write_potential()
    system = md.hcp((5, 3, 3), lattice_constant=2.6, element="Cu", temperature=600)
    sim = md.Simulation(system, md.EAM("cu.eam.alloy"))
    sim.run(10)
    sim.minimize(1e-2)
    yield from (sim.positions, sim.forces)


def written_by(line):
    """Every byte of the files named `out`."""
    write_potential()
    succeeds(line)
    yield from (np.fromfile(name, np.uint8) for name in line.split() if name.startswith("out."))


def table_jobs():
    rows = [f"{bits % 7},{bits % 100_003 / 100}\n" for bits in words("table", (3000,)).tolist()]
    Path("t.csv").write_text("k,x\n" + "".join(rows))
    for job in "reduce std", "reduce median", "scan mean --window 20":
        yield from written_by(f"{job} t.csv --by k --column x -o out.csv")


METAL = (
    "md run --element Cu --lattice-constant 3.615 --cells 4 --eam cu.eam.alloy --steps 30 --thermo-every 10"
)
PLANE_WAVES = "bmode beamform --angles -5:5:3 --x -6:6:25 --z 10:30:41"
LINES = [
    f"{METAL} --bussi 300:900 --pressure 0 --msd -o out.csv --final out.data",
    f"{METAL} --langevin 500 --pressure 1000 --anisotropic --precision mixed -o out.csv --trajectory out.xyz",
    "md run --crystal bcc --cells 5 --bussi 1.1 --pressure 2 --steps 30 --rdf out.csv --final out.data",
    "lattice measure --size 12 --coupling 2 --periodic --temperature 1.5:3:4 --sweeps 200 -o out.csv",
    "lattice solve --size 9 --mirror quarter-turn --count 21 --seed 2 -o out.npy",
    f"{PLANE_WAVES} -o out.npy",
    f"{PLANE_WAVES} --bare -o out.png",
    f"{PLANE_WAVES} --doppler velocity --wall 0 -o out.npy",
    "soil run --depth 50 --layout clustered --replicates 3 -o out.csv",
    "soil sweep --depth 50 --vary colony_clusters=0,2 --paired --replicates 6 -o runs.csv --summary out.csv",
]
RESULTS = {
    **{
        results.__name__.replace("_", " "): (results,)
        for results in (
            matrix_products,
            scans,
            windows,
            quantiles_and_histograms,
            long_arrays,
            minimum,
            table_jobs,
        )
    },
    **{f"formulas of {path.name}": (formulas, path.name) for path in sorted(FORMULAS.glob("*.h"))},
    **{line: (written_by, line) for line in LINES},
}


def digest_of(name):
    results, *arguments = RESULTS[name]
    return digest(results(*arguments))


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_has_the_pinned_bits_on_a_small_stack(name, here):
    # Half a MiB is what macOS gives a thread by default, and half of what Windows gives the main one.
    usual = threading.stack_size(512 << 10)
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(digest_of, name)
        threading.stack_size(usual)
    assert result.result() == json.loads((DATA / "platforms.json").read_text())[name]


if __name__ == "__main__":
    digests = {}
    for name in RESULTS:
        with tempfile.TemporaryDirectory() as folder:
            chdir(folder)
            digests[name] = digest_of(name)
    sys.stdout.write(json.dumps(digests, indent=1) + "\n")
