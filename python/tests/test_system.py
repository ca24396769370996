"""The command's use of what differs between systems: pipes, devices, locks, renames, paths and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from conftest import COMMAND, fails, succeeds
from truesum import md

IS_WINDOWS = sys.platform == "win32"
ENDLESS_MD = "md run --cells 4 --steps 1e9 --thermo-every 50"

pytestmark = pytest.mark.usefixtures("here")


@contextmanager
def running(line, pattern):
    """A command that has written something to a file of that pattern."""
    group = subprocess.CREATE_NEW_PROCESS_GROUP if IS_WINDOWS else 0
    with subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.DEVNULL, creationflags=group) as run:
        try:
            while not any(path.stat().st_size for path in Path().glob(pattern)):
                assert run.poll() is None
                time.sleep(0.05)
            yield run
        finally:
            run.kill()


def stop(run):
    run.send_signal(signal.CTRL_BREAK_EVENT if IS_WINDOWS else signal.SIGTERM)
    return run.wait(120)


@pytest.mark.parametrize("name", ["a.npy", "t.csv"])
def test_standard_input_is_a_pipe_or_a_file(name):
    # As text, Windows would change the bytes 10, 13 and 26.
    np.save("a.npy", np.uint8([13, 10, 26, 10]))
    Path("t.csv").write_bytes(b"x\r\n50\r\n9\r\n")
    with open(name, "rb") as file:
        for source in {"input": Path(name).read_bytes()}, {"stdin": file}:
            assert subprocess.check_output([*COMMAND, "reduce", "sum", "-"], **source).endswith(b"59\n")


def test_the_null_device_takes_an_output():
    assert succeeds(f"md run --cells 4 --steps 2 --checkpoint {os.devnull}")
    assert os.listdir() == []


def test_a_long_path_with_any_letters_is_written_and_replaced():
    name = "/".join(["données_数据" * 5] * 7)
    # Python needs this prefix for a path past 260 characters, unless Windows is set to allow them.
    folder = Path(("\\\\?\\" if IS_WINDOWS else "") + os.path.abspath(name))
    folder.mkdir(parents=True)
    for values in [[1, 2]], [[3, 4]]:
        np.save(folder / "a.npy", values)
        succeeds(f"reduce sum {name}/a.npy --axis 0 -o {name}/out.npy")
        assert np.load(folder / "out.npy").tolist() == values[0]
    assert sorted(os.listdir(folder)) == ["a.npy", "out.npy"]


@pytest.mark.skipif(not IS_WINDOWS or len(COMMAND) > 1, reason="only truesum.exe expands wildcards itself")
def test_wildcards_are_expanded():
    for part in 1, 2:
        Path(f"part{part}.csv").write_text(f"x\n{part}\n")
    assert succeeds("reduce sum part*.csv").split()[-1] == "3"


def test_a_runs_files_can_be_read_but_not_taken():
    with running(f"{ENDLESS_MD} -o t.csv --checkpoint t.ckpt", "t.csv"):
        assert Path("t.csv").read_text().startswith("step,")
        for line in "md run --cells 4 --checkpoint t.ckpt", "soil sweep --replicates 2 -o t.csv":
            assert "another run is writing it" in fails(line)
    succeeds("md run --cells 4 --steps 2 -o t.csv --checkpoint t.ckpt")
    assert sorted(os.listdir()) == ["t.ckpt", "t.csv"]


def test_a_stopped_run_is_saved():
    with running(f"{ENDLESS_MD} -o t.csv --checkpoint t.ckpt", "t.csv") as run:
        assert stop(run) == 130
    assert md.resume("t.ckpt").step < 1e9
    assert sorted(os.listdir()) == ["t.ckpt", "t.csv"]


def test_a_stopped_command_leaves_no_half_written_file():
    with open("frames.bin", "wb") as frames:
        frames.truncate(1 << 28)
    with running("bmode frames.bin --raw u8 --shape 64x64 -o out.png", ".truesum*") as run:
        assert stop(run) == (130 if IS_WINDOWS else -signal.SIGTERM)
    assert os.listdir() == ["frames.bin"]
