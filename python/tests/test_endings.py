"""A full disk, a closed pipe, Ctrl-C, work past a limit and a bad kernel cache, for every command."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import COMMAND, command, fails, limited, needs_unix, require, succeeds
from truesum import md

PRINTS = [
    "reduce sum a.npy --axis 0",
    "reduce sum t.csv --by k",
    "merge t.state",
    "verify a.npy",
    "devices",
    "bmode a.npy --json",
    "lattice",
    "soil",
    "md --cells 4 --steps 2",
    "completions zsh",
]
WRITES = {
    "out.npy": "reduce sum a.npy --axis 0 -o",
    "out.csv": "reduce sum t.csv --by k -o",
    "out.state": "merge t.state --save-state",
    "out.png": "bmode a.npy -o",
    "board.npy": "lattice solve --size 32 -o",
    "co2.svg": "soil run --plot",
    "out.ckpt": "md --cells 4 --steps 2 --checkpoint",
    "out.data": "md --cells 4 --steps 2 --final",
}


@pytest.fixture
def inputs(here, rng):
    np.save("a.npy", rng.random((64, 300)))
    (here / "t.csv").write_text("k,x\n" + "".join(f"{row},0.5\n" for row in range(300)))
    succeeds("reduce sum t.csv --by k --save-state t.state")


def start(line, limit=None, stdout=subprocess.PIPE, **variables):
    words, variables = [sys.executable, "-m", "truesum", *line.split()], os.environ | variables
    return subprocess.Popen(
        words, stdout=stdout, stderr=subprocess.PIPE, text=True, preexec_fn=limit, env=variables
    )


def error_of(process):
    error = process.communicate(timeout=60)[1]
    assert process.returncode in (1, 2) and "error: " in error and "panicked" not in error, error
    return error


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("line", PRINTS)
def test_standard_output_that_is_full_or_closed(line, inputs):
    with open("/dev/full", "w") as full:
        assert "No space" in error_of(start(line, stdout=full))
    reader, writer = os.pipe()
    os.close(reader)
    process = start(line, stdout=writer)
    os.close(writer)
    assert "pipe" not in process.communicate()[1] and process.returncode == 0


def unread(line):
    """Runs a command line into a pipe that is already closed."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        return subprocess.run([*COMMAND, *line.split()], stdout=pipe, stderr=subprocess.PIPE, timeout=60)


@pytest.mark.parametrize(
    "line",
    [
        "soil sweep --vary radius=10:50:200 --replicates 2 -o out.csv --plot out.svg",
        "soil sweep --vary radius=10:50:200 --replicates 2 --json --summary out.csv --plot out.svg",
        "soil summary runs.csv --plot out.svg",
        "soil run --replicates 200 --max-steps 2 -o out.csv --plot out.svg --map out.map.svg",
        "md --cells 4 --steps 50 --thermo-every 1 --json --plot out.svg --rdf out.csv --final out.data",
        "lattice solve --boards 200 --json -o out.npy --plot out.svg",
        "reduce sum t.csv --by k --json -o out.csv --save-state out.state",
        "bmode a.npy --json -o out.png",
    ],
)
def test_files_are_written_though_nobody_reads_what_is_printed(line, inputs, here):
    succeeds("soil sweep --vary radius=10,20 --replicates 2 -o runs.csv")
    succeeds(line)
    expected = {path: path.read_bytes() for path in here.glob("out.*")}
    for path in expected:
        path.unlink()
    assert unread(line).returncode == 0
    assert {path: path.read_bytes() for path in here.glob("out.*")} == expected != {}


def test_a_closed_pipe_hides_no_failure_and_ends_a_run_that_only_prints():
    assert unread("lattice solve --size 4 --mirror left-right --count 3 --boards 200 --json").returncode == 1
    assert unread("md --cells 4 --steps 1e12").returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="a file's name cannot hold such a code")
@pytest.mark.parametrize("code", ["\x1b[2J", "\x9b2J", "\u202e"])
def test_escape_codes_in_errors_and_warnings_are_shown_as_text(code, here):
    (here / "t.csv").write_text(f"{'x' * 64},{code}name\n1,2\n")
    (here / "w.toml").write_text(f"{code}name = 1\n")
    np.savez("a.npz", **{f"{code}name": [1], "other": [2]})
    md.fcc(4).write(f"{code}name.xyz")
    lines = ["reduce sum t.csv --column y", "soil run w.toml", "reduce sum a.npz", f"devices {code}name"]
    for line in [*lines, f"md {code}name.xyz --steps 0"]:
        said = command(*line.split()).stderr
        assert "name" in said and code[0] not in said, line


@pytest.mark.parametrize("name", WRITES)
def test_a_disk_that_fills_leaves_the_old_file(name, inputs, here):
    succeeds(f"{WRITES[name]} {name}")
    before = {path: path.read_bytes() for path in here.iterdir()}
    assert name in error_of(start(f"{WRITES[name]} {name}", limited(FSIZE=500)))
    assert {path: path.read_bytes() for path in here.iterdir()} == before


@needs_unix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_half_written_file(stop, here):
    with open("frames.bin", "wb") as frames:
        frames.truncate(1 << 34)
    process = start("bmode frames.bin --raw u8 --shape 1024x1024 -o out.png")
    while not any(path.stat().st_size for path in here.glob(".truesum*")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    process.send_signal(stop)
    assert process.wait(10) == -stop
    assert os.listdir() == ["frames.bin"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    "line",
    [
        "reduce sum a.npy --threads 100000",
        "reduce sum a.npy --raw u8 --shape 4294967296x4294967296x2",
        "reduce sum /dev/zero",
        "reduce sum /dev/zero --raw u8 --shape 99999999999x99999999999",
        "merge /dev/zero",
        "bmode a.npy --spacing 0.00001,1000 -o out.png",
        "lattice solve --size 1000000",
        "lattice sample --size 4096 --chains 1000000 --temperature 1",
        "lattice solve --zoom 1000000 -o out.png",
        "soil run --colonies 4000000000",
        "soil sweep --vary radius=1:2:4000000000 --vary growth_rate=0:1:4000000000 -o out.csv",
        "md --cells 10000",
        "md --cells 200 --device cpu",
        "md --cells 4 --rdf out.csv --rdf-bins 4000000000",
    ],
)
def test_work_past_a_limit_or_the_memory_is_refused(line, inputs):
    limits = limited(DATA=1 << 30, CPU=20, FSIZE=1 << 20)
    error = error_of(start(line, limits, TRUESUM_THREADS="2", OPENBLAS_NUM_THREADS="1"))
    assert "unexpected argument" not in error and "too large (os" not in error


@pytest.mark.parametrize("api", ["cuda", "opencl"])
def test_a_kernel_cache_that_is_shared_and_then_damaged(api, inputs, here):
    line, expected = f"reduce sum a.npy --device {require(api)}", succeeds("reduce sum a.npy")
    if api == "opencl" and any(
        "PoCL" in row and "opencl:0" in row for row in succeeds("devices").splitlines()
    ):
        pytest.skip("PoCL keeps its own cache")
    for damage in [None, b"damaged" * 9]:
        entries = list(here.glob("cache/*/*"))
        assert bool(entries) == bool(damage)
        for entry in entries:
            entry.write_bytes(damage)
        processes = [start(line, TRUESUM_CACHE_DIR="cache") for _ in range(2)]
        assert [process.communicate()[0] for process in processes] == [expected] * 2
    assert all(entry.stat().st_size > 1000 for entry in here.glob("cache/*/*"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("md --cells 4 --steps 1 -o n.csv --rdf folder/../n.csv", "already in use"),
        ("soil sweep --replicates 2 -o folder/n.csv --summary link/n.csv", "already in use"),
        ("reduce sum --save-state notes t.csv", "notes is not a state"),
        ("md --cells 4 --steps 0 --final saved", "saved is a checkpoint"),
        ("md --cells 4 --steps 0 --final n.png", "not a .png file"),
        ("reduce sum a.npy -o n.CSV", "ends in .npy"),
        ("reduce sum t.csv -o n.json", "ends in .csv"),
        ("merge t.state -o n.npy", "ends in .csv"),
        ("soil sweep -o n.npy", "ends in .csv"),
        ("reduce sum a.npy -o -", "cannot be -"),
        ("soil --seed 1 run", "run must come before the flags"),
    ],
)
def test_no_output_takes_another_files_place_or_formats_name(line, words, inputs, here):
    os.mkdir("folder")
    os.symlink("folder", "link")
    (here / "notes").write_text("k,x\n")
    md.Simulation(md.fcc(4), md.LennardJones({(1, 1): (1, 1, 2.5)})).save("saved")
    before = {path: path.read_bytes() for path in here.rglob("*") if path.is_file()}
    assert words in fails(line)
    assert {path: path.read_bytes() for path in here.rglob("*") if path.is_file()} == before
