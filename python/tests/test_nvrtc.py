"""The choice of CUDA's compiler and its target: the real NVRTC 12 and 13, under a mock driver."""

import ctypes.util
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import REQUIRED, require

DATA = Path(__file__).parent / "data"
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc"
)


def nvrtc(major):
    spec = importlib.util.find_spec("nvidia")
    for root in spec.submodule_search_locations if spec else ():
        for library in Path(root).glob(f"*/lib/libnvrtc.so.{major}"):
            return library
    assert "nvrtc" not in REQUIRED, f"pip's NVRTC {major} was not found"
    pytest.skip(f"no NVRTC {major} from pip")


def build(source, library, *flags):
    subprocess.run(["cc", "-shared", "-fPIC", DATA / source, "-o", library, *flags], check=True)


def run(line, prelude="", **variables):
    program = f"import sys; {prelude}from truesum.__main__ import main; sys.exit(main())"
    environment = {**os.environ, "TRUESUM_CACHE_DIR": "cache", **variables}
    command = [sys.executable, "-c", program, *line.split()]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def machine(driver, architecture, *compilers):
    """Runs command lines on a machine with that GPU, and with one NVRTC or else with all of pip's."""
    folders = [str(nvrtc(major).parent) for major in compilers]
    if len(compilers) == 1 and (ctypes.util.find_library("nvrtc") or os.path.exists("/usr/local/cuda")):
        pytest.skip("this machine's own NVRTC cannot be hidden")
    build("mock_cuda.c", "libcuda.so", f"-DDRIVER={driver}", f"-DARCHITECTURE={architecture}")
    prelude = "sys.modules['nvidia'] = None; " if len(compilers) == 1 else ""
    return lambda line: run(line, prelude, LD_LIBRARY_PATH=os.getcwd(), TRUESUM_NVRTC_DIR=folders[0])


def cuda_record(command):
    return next(each for each in json.loads(command("devices --json").stdout) if each["device"] == "cuda:0")


def image_of_a_variance(command):
    """What the driver was given, as the cache keeps it after a digest."""
    np.save("values", np.arange(100.0))
    assert "launching a kernel failed" in command("reduce var values.npy --device cuda").stderr
    (image,) = (image for entry in Path("cache").glob("*/*") if b"estimate" in (image := entry.read_bytes()))
    return image[32:]


@pytest.mark.parametrize(
    ("driver", "architecture", "cause"),
    [(13000, 70, "capability 7.0"), (13000, 61, "capability 6.1"), (12040, 86, "CUDA 12.4")],
)
def test_a_gpu_that_nvrtc_13_cannot_serve_is_explained_and_never_picked(here, driver, architecture, cause):
    command = machine(driver, architecture, 13)
    record = cuda_record(command)
    assert not record["usable"] and cause in record["detail"]
    assert "pip install nvidia-cuda-nvrtc-cu12" in record["detail"]
    large = "md run --cells 10 --steps 1"
    assert "nvidia-cuda-nvrtc-cu12" in command(f"{large} --device cuda").stderr
    assert command(large).returncode == 0


@pytest.mark.parametrize(
    ("driver", "architecture", "release"),
    [(13000, 70, 12), (12020, 61, 12), (12040, 86, 12), (13000, 90, 13)],
)
def test_the_first_nvrtc_that_suits_is_used(here, driver, architecture, release):
    command = machine(driver, architecture, 13, 12)
    assert cuda_record(command)["usable"]
    image = image_of_a_variance(command)
    # Each has its own version of NVIDIA's ELF ABI, which says where the flags hold the architecture.
    abi, at = {12: (7, 48), 13: (8, 49)}[release]
    assert (image[:4], image[8], image[at]) == (b"\x7fELF", abi, architecture)


@pytest.mark.parametrize("major", [12, 13])
def test_a_gpu_newer_than_nvrtc_gets_ptx_that_cannot_be_contracted(here, major):
    command = machine(15000, 150, major)
    target = re.search(r"through PTX for compute_(\d+)", cuda_record(command)["detail"])[1]
    ptx = image_of_a_variance(command).decode()
    assert f".target sm_{target}\n" in ptx and ptx.endswith("\0")
    # The driver may fuse only operations that name no rounding.
    assert "add.rn.f64" in ptx and not re.search(r"\b(add|sub|mul)\.f(32|64)", ptx)


def test_ptx_gives_the_cpus_bits_on_a_real_gpu(here, rng):
    require("cuda")
    real = nvrtc(12)
    build("old_nvrtc.c", "libnvrtc.so.13", "-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}")
    for builtins in real.parent.glob("libnvrtc-builtins.so.*"):
        Path(builtins.name).symlink_to(builtins)

    def printed(line):
        done = run(line, TRUESUM_NVRTC_DIR=str(here))
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "through PTX for compute_75" in printed("devices")
    for dtype in "f2", "f4", "f8":
        np.save("values", rng.normal(size=(3000, 40)).astype(dtype))
        for op in "sum", "var", "logsumexp":
            line = f"reduce {op} values.npy --axis 0 --device"
            assert printed(f"{line} cuda") == printed(f"{line} cpu")
