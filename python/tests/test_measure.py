"""Measuring a lattice from Python and from the command. The crate's own tests hold it to exact values."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_same, command, fails, labels_of, succeeds
from truesum.lattice import Model

pytestmark = pytest.mark.filterwarnings("error")

ISING, FLAGS = Model((8, 8), coupling=2, periodic=True), "--size 8 --coupling 2 --periodic"
OBSERVABLES = ["energy", "magnetization", "heat_capacity", "susceptibility"]


def as_rows(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def test_the_command_gives_pythons_columns_on_every_device(here, reproducible_device):
    found = ISING.measure([1.8, 2.2, 2.6, 3.0], sweeps=400, chains=5, seed=4, device="cpu", warm_up=40)
    errors = [name + suffix for name in OBSERVABLES for suffix in ("", "_error")]
    assert list(found) == ["temperature", *errors, "converged"] and found["converged"].all()
    line = f"lattice measure {FLAGS} -t 1.8:3:4 --sweeps 400 --chains 5 --seed 4 --warm-up 40"
    printed = succeeds(f"{line} --device {reproducible_device} -o a.csv --plot a.svg --json")
    assert json.loads(printed) == as_rows(found)
    rows = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert [{name: json.loads(cell) for name, cell in row.items()} for row in rows] == as_rows(found)
    assert {"temperature", "energy per cell", "± one standard error"} <= labels_of("a.svg")


def test_chains_go_on_from_boards(here):
    boards = ISING.sample(3.0, 200, chains=3)
    np.save("boards", boards)
    succeeds("lattice sample --start boards.npy --coupling 2 --periodic -t 3 --sweeps 200 -o later.npy")
    assert_same(np.load("later.npy"), ISING.sample(3.0, 200, start=boards))
    assert_same(ISING.sample(3.0, 0, chains=2, start=boards[1].astype(bool)), boards[[1, 1]])
    printed = succeeds("lattice measure --start boards.npy --coupling 2 --periodic -t 3 --json")
    assert json.loads(printed) == as_rows(ISING.measure(3, chains=3, start=boards))
    np.savetxt("board.csv", boards[0], "%d", ";")
    printed = succeeds("lattice measure --start board.csv --coupling 2 --periodic -t 3 --json")
    assert json.loads(printed) == as_rows(ISING.measure(3, start=boards[0]))


def test_stripes_are_warned_of_and_measuring_gets_past_them():
    model = Model((64, 64), coupling=2, periodic=True)
    with pytest.warns(RuntimeWarning, match="chains disagree") as said:
        boards = model.sample(1.5, chains=16)
    assert said[0].filename == __file__ and abs(2 * boards.mean((1, 2)) - 1).mean() < 0.9
    assert model.measure(1.5, start=boards)["magnetization"] == pytest.approx([0.98650], abs=3e-4)
    done = command(*"lattice sample --size 64 --coupling 2 --periodic -t 1.5 --chains 16".split())  # noqa: SIM905
    assert done.returncode == 0 and "chains disagree" in done.stderr


def test_a_row_that_has_not_converged_is_marked_and_warned_of(here):
    model = Model((24, 24), coupling=2, count_target=200, count_weight=0.01)
    with pytest.warns(RuntimeWarning, match="at temperature 0.5, so"):
        assert model.measure([0.5, 5], sweeps=400)["converged"].tolist() == [False, True]
    line = "lattice measure --size 24 --coupling 2 --count 200 --count-weight 0.01 -t 0.5,5 --sweeps 400"
    done = command(*line.split(), "--plot", "a.svg")
    assert done.returncode == 0 and "cannot be trusted" in done.stderr and ",false\n" in done.stdout
    assert "not converged" in labels_of("a.svg")


@pytest.mark.parametrize(("mirror", "turns"), [("half-turn", 2), ("quarter-turn", 1)])
def test_boards_that_are_the_same_when_turned(here, mirror, turns):
    succeeds(f"lattice solve --size 9 --mirror {mirror} --count 40 --boards 4 -o a.npy")
    boards = Model((9, 9), mirrors=[mirror.replace("-", "_")], count_target=40).solve(4).boards
    assert_same(np.load("a.npy"), np.rot90(boards, turns, (1, 2)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"temperature": "2"}, "not '2'"),
        ({"temperature": [[2]]}, r"not \[\[2\]\]"),
        ({"temperature": []}, "not 0"),
        ({"temperature": [2, -3]}, "not -3"),
        ({"sweeps": -1}, "sweeps.*-1"),
        ({"chains": 2.5}, "chains.*2.5"),
        ({"warm_up": 2000}, "warm-up of 2000"),
        ({"start": np.ones((7, 8))}, "7"),
        ({"start": np.ones((3, 8, 8)), "chains": 2}, "3 boards to start 2 chains"),
    ],
)
def test_mistakes_in_python_are_named(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        ISING.measure(**{"temperature": 2} | options)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-t 1.5:3", "FROM:TO:COUNT"),
        ("-t 1.5:3:1", "the count is 1"),
        ("-t 1:2:1e9", "the count is 1e9"),
        ("-t 2,warm", '"warm" is not a number'),
        ("-t 0:3:4", "not 0.0"),
        ("-t 2 --sweeps 10", "10 sweeps"),
        ("-t 2 --chains 0", "0"),
        ("-t 2 --plot a.pdf", "a.pdf"),
        ("-t 2 -o missing/a.csv", "missing/a.csv"),
        ("-t 2 --mirror third-turn", "third-turn"),
    ],
)
def test_mistakes_are_named(here, flags, words):
    assert words in fails(f"lattice measure {FLAGS} {flags}")
