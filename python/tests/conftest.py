import math
import os
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import truesum

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

REQUIRED = [name.strip() for name in os.environ.get("TRUESUM_REQUIRE_DEVICES", "").split(",")]

# scripts/test names the native program, which starts fifty times sooner. The tests of signals and limits go
# through Python either way.
COMMAND = (
    [os.environ["TRUESUM_COMMAND"]] if "TRUESUM_COMMAND" in os.environ else [sys.executable, "-m", "truesum"]
)
IS_SLOW = int(os.environ.get("TRUESUM_TEST_SCALE", "1")) > 1

needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="it needs Unix's signals or shell")


def require(name):
    if not any(found.startswith(name) for found in truesum.devices()):
        assert name not in REQUIRED, f"TRUESUM_REQUIRE_DEVICES names {name}, which was not found"
        pytest.skip(f"no {name} device")
    return name


@pytest.fixture(params=["cpu", "cuda", "opencl", "webgpu"])
def device(request):
    return require(request.param)


@pytest.fixture(params=["torch cpu", "jax cpu", "torch cuda", "cupy cuda", "jax cuda"])
def library(request):
    """A pair of functions: from NumPy to the library, and back."""
    name, place = request.param.split()
    require(place)
    module = pytest.importorskip(name)
    if name == "torch":
        return lambda a: module.from_numpy(a).to(place), lambda t: t.cpu().numpy()
    if name == "cupy":
        return module.asarray, module.asnumpy
    return lambda a: module.device_put(a, module.devices(place)[0]), np.asarray


@pytest.fixture(params=["cpu", "cuda", "opencl"])
def reproducible_device(request):
    return require(request.param)


@pytest.fixture
def external():
    """The folder of other people's data, which is not in the repository."""
    if "TRUESUM_EXTERNAL_DATA" not in os.environ:
        pytest.skip("TRUESUM_EXTERNAL_DATA is not set")
    return Path(os.environ["TRUESUM_EXTERNAL_DATA"])


POTENTIALS = Path(os.environ.get("LAMMPS_POTENTIALS", "/usr/share/lammps/potentials"))


@pytest.fixture
def lammps(here):
    """Runs a script, and returns its log."""
    if not (shutil.which("lmp") and POTENTIALS.is_dir()):
        assert "lammps" not in REQUIRED
        pytest.skip("LAMMPS and its potentials are not installed")
    return lambda script: (
        subprocess.run(["lmp"], input=script, text=True, check=True, capture_output=True).stdout
    )


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same(actual, expected):
    """The same type, shape and bits."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), f"{actual!r} is not {expected!r}"


def rounded(fractions, dtype, root=False):
    """Each fraction, or the root of its magnitude with its sign, rounded once to a float of NumPy's."""

    def nearest(fraction):
        # So many bits, with the last set if any are lost, round as the true value does.
        scaled = abs(fraction) * 2 ** (2400 if root else 1200)
        floor = math.isqrt(math.floor(scaled)) if root else math.floor(scaled)
        odd, info = floor | ((floor * floor if root else floor) != scaled), np.finfo(dtype)
        unit = max(odd.bit_length() - 1 - info.nmant, 1200 + info.minexp - info.nmant)
        return math.ldexp(round(Fraction(odd, 2**unit)), unit - 1200) * (-1 if fraction < 0 else 1)

    with np.errstate(over="ignore"):
        return np.vectorize(nearest, "d")(fractions).astype(dtype)


def command(*args):
    return subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True)


def succeeds(line):
    """Runs a command line whose words have no spaces, and returns what it printed."""
    done = command(*line.split())
    assert done.returncode == 0, done.stderr
    return done.stdout


def fails(line):
    done = command(*line.split())
    assert done.returncode in (1, 2) and "panicked" not in done.stderr, done.stderr
    return done.stderr


def labels_of(plot):
    """The lines of text in an SVG file, without their units."""
    return {text.text.partition(" (")[0] for text in ET.parse(plot).findall(".//{*}text")}


def limited(**limits):
    """A `preexec_fn` that sets limits such as DATA and FSIZE. On Windows it skips the test."""
    resource = pytest.importorskip("resource")

    def limit():
        for kind, most in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (most, most))

    return limit


def peak_mib(line):
    """The most memory that a command line has resident."""
    pytest.importorskip("resource")
    # A child's peak starts from its parent's, so a small parent is put between.
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    run = [sys.executable, "-c", measure, sys.executable, "-m", "truesum", *line.split()]
    peak = int(subprocess.run(run, check=True, capture_output=True).stdout.split()[-1])
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
