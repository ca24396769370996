"""The lattice from Python and from the command. The crate's own tests cover the numbers on each back end."""

import json
import pickle
import signal

import numpy as np
import pytest
from conftest import assert_same, command, fails, labels_of, succeeds
from PIL import Image
from truesum.lattice import Model

MIRRORS = ["left_right", "top_bottom"]
CLASSIC = Model(shape=(5, 5), mirrors=MIRRORS, count_target=12, count_weight=0.2, binarize_weight=0.01)


def test_one_board_gives_floats_and_a_batch_arrays(device):
    energy = CLASSIC.energy(np.full((5, 5), 0.5, "f2"), device=device)
    assert (energy.sum, energy.symmetry, energy.count, type(energy.total)) == (12.5, 0, 0.05, float)
    assert CLASSIC.energy(np.ones((3, 5, 5), bool), device=device).sum.tolist() == [25] * 3


def test_other_libraries_boards_come_back_with_the_cpus_bits(library, rng):
    (there, back), boards = library, rng.random((4, 5, 5), "f4")
    assert_same(CLASSIC.energy(there(boards)[1:]).total, CLASSIC.energy(boards[1:]).total)
    assert_same(back(CLASSIC.gradient(there(boards))), CLASSIC.gradient(boards))
    theirs = there(boards)
    assert_same(back(CLASSIC.relax(theirs, steps=20).boards), CLASSIC.relax(boards, steps=20).boards)
    assert_same(back(theirs), boards)


def test_solving_and_sampling(reproducible_device):
    solved = CLASSIC.solve(boards=20, seed=3, device=reproducible_device, sweeps=50, records=3)
    assert solved.valid.all() and (solved.boards.sum((1, 2)) == 12).all()
    assert_same(solved.boards, solved.boards[:, ::-1, ::-1])
    assert (solved.history.steps.tolist(), solved.history.energy.total[-1]) == ([0, 25, 50], 0)
    boards = CLASSIC.sample(temperature=2.0, sweeps=10, chains=6, seed=1, device=reproducible_device)
    assert_same(boards[:2], CLASSIC.sample(2.0, 10, 2, 1, "cpu"))


def test_a_count_that_cannot_be_met_is_reported():
    with pytest.warns(RuntimeWarning, match="no board has 7 cells on"):
        solved = Model((4, 4), mirrors="left_right", count_target=7, count_weight=1).solve(3)
    assert not solved.valid.any() and "nearest count is 6" in solved.unmet


def test_a_model_keeps_its_own_field_and_pins_and_pickles(rng):
    field, pins = rng.standard_normal((2, 3)), [[None, 1, None], [0, None, None]]
    model = Model((2, 3), field=field, pins=pins)
    expected = np.where(np.isnan(np.float32(pins)), field < 0, np.float32(pins)).astype("f4")
    field[:] = 0
    assert_same(pickle.loads(pickle.dumps(model)).relax().boards, expected)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_a_long_run():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        CLASSIC.sample(1, sweeps=2**32 - 1, device="cpu")
    signal.signal(signal.SIGALRM, previous)


def test_with_no_arguments_the_command_solves_the_classic():
    printed = succeeds("lattice")
    assert printed.count("██") == 12 and printed.endswith("1 board of 5 x 5, 1 valid, energy 0\n")


def test_flags_and_a_file_give_pythons_boards(here):
    model = Model((8, 12), mirrors=["left_right"], count_target=40, count_weight=0.2, coupling=-1)
    expected = model.solve(boards=6, seed=5).boards
    flags = "--size 8x12 --mirror left-right --count 40 --coupling -1 --boards 6 --seed 5"
    succeeds(f"lattice solve {flags} -o a.npy -o a.png --plot a.svg")
    assert_same(np.load("a.npy"), expected)
    assert (np.asarray(Image.open("a.png")) == 255).sum() == 6 * 40 * 24**2
    assert {"total", "coupling", "sweep"} <= labels_of("a.svg")
    (here / "a.toml").write_text(
        '\ufeffversion = 1\nShape = [8, 12]\nmirrors = ["Left-Right"]\ncount-target = 40\ncoupling = 3\n',
        "utf8",
    )
    assert (
        json.loads(succeeds("lattice --model a.toml --coupling -1 --boards 6 --seed 5 --json"))["boards"]
        == expected.tolist()
    )


def test_sample_relax_and_gradient(here):
    model, flags = Model((6, 6), coupling=2, periodic=True), "--size 6 --coupling 2 --periodic"
    succeeds(f"lattice sample {flags} -t 2.5 --chains 3 --sweeps 9 -o a.npy")
    assert_same(np.load("a.npy"), model.sample(2.5, 9, 3))
    succeeds(f"lattice relax a.npy {flags} --method adam --steps 5 -o b.npy")
    assert_same(np.load("b.npy"), model.relax(np.load("a.npy"), method="adam", steps=5).boards)
    succeeds(f"lattice gradient b.npy {flags} -o c.npy")
    assert_same(np.load("c.npy"), model.gradient(np.load("b.npy")))


@pytest.mark.parametrize(
    "text",
    [
        "0.25,1,0\n0.5,0,1\n",
        "\ufeffMy board;;\r\n\r\n0,25;1;0\r\n;;\r\n0,5;0;1\r\n",
        "a\tb\tc\n0.25\tTRUE\t0\n.5\tfalse\t1",
        "# from numpy\n2.5e-01 1  0\n 5e-01 0 1\n",
        ",0,1,2\n0,0.25,1,0\n1,0.5,0,1\n",
        "0,1,2\n0.25,1,0\n0.5,0,1\n",
        "```\n0.25,1,0\n0.5,0,1\n```\n",
        'sep=,\n"0,25",1,0,\n"0,5",0,1,\n',
    ],
)
def test_a_board_as_people_save_it(here, text):
    (here / "a.CSV").write_text(text, "utf8", newline="")
    (energy,) = json.loads(succeeds("lattice energy a.CSV --size 2x3 --coupling 1 --json"))
    assert (energy["sum"], energy["coupling"]) == (2.75, 4.875)


@pytest.mark.parametrize(("text", "total"), [("My board\n101\n010\n", 3), ("10\n11\n", 3), ("0.1\n1\n", 1.1)])
def test_a_board_with_nothing_between_its_cells(here, text, total):
    (here / "a.txt").write_text(text)
    assert json.loads(succeeds("lattice energy a.txt --coupling 1 --json"))[0]["sum"] == pytest.approx(total)


def test_cells_past_one_are_warned_of(here):
    np.save("mask", np.uint8([[0, 255], [255, 0]]))
    assert "from 0 to 255" in command("lattice", "energy", "mask.npy", "--coupling=1").stderr


def test_a_target_has_the_same_weight_everywhere(here):
    (here / "a.toml").write_text('size = 6\nmirror = "left-right, top-bottom"\ncount = 12\ncoupling = 1')
    boards = Model((6, 6), mirrors=MIRRORS, count_target=12, coupling=1).solve(4, sweeps=100).boards
    assert (boards.sum((1, 2)) == 12).all()
    assert (
        json.loads(succeeds("lattice --model a.toml --boards 4 --sweeps 1e2 --json"))["boards"]
        == boards.tolist()
    )


def test_a_model_cannot_be_changed_or_asked_too_much():
    model = Model((3, 3), field=np.zeros((3, 3)))
    with pytest.raises(ValueError, match="read-only"):
        model.field[:] = 1
    with pytest.raises(ValueError, match="shape"):
        Model((3, 3), field=1.0)
    with pytest.raises(ValueError, match="2\\^20 records"):
        model.relax(steps=2**32 - 1, records=2**32 - 1)
    with pytest.raises(ValueError, match="2\\^20 records"):
        model.solve(sweeps=2**32 - 1, records=2**32 - 1)


def test_pins_from_csv_and_png(here):
    (here / "pins.csv").write_text("1,,\n,,\n,,0\n")
    Image.fromarray(np.uint8([[255, 128, 128], [128] * 3, [128, 128, 0]])).save("pins.png")
    (here / "pins.tsv").write_text("1\t\t\n\t\t\n\t\t0\n")
    (here / "pins.txt").write_text("1..\n...\n..0\n")
    for name in ("pins.csv", "pins.tsv", "pins.txt", "pins.png"):
        boards = np.array(json.loads(succeeds(f"lattice --pins {name} --boards 30 --json"))["boards"])
        assert ((boards.min(0) + boards.max(0)) == [[2, 1, 1], [1, 1, 1], [1, 1, 0]]).all()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--size 4x5 --mirror transpose", "square board"),
        ("--size 4 --count 17", "16 cells"),
        ("--size 4 --mirror left-right --count 7", "no board has 7 cells on"),
        ("--count 3", "--size"),
        ("--size 8000 --boards 4000000000", "could not be allocated"),
        ("--pins mistyped.csv", 'line 1, column 1: "x" is not a number'),
        ("energy pins.csv", "no model is given"),
        ("--pins pins.csv --mirror left-right", "pins.csv: the pins 1 at row 0, column 0 (from 0) and 0 at"),
        ("energy bad.csv --size 2", 'line 3, column 2: "o" is not a number'),
        ("energy nan.csv --size 2", "NaN at row 1, column 0"),
        ("--field numbered.csv", "line 1 could be data or the columns' numbers"),
        ("--model a.toml", "unknown field `couplng`"),
        ("sample -t 0", "temperature"),
        ("relax --step-size 5", "oscillate"),
        ("-o missing/a.png", "missing/a.png"),
    ],
)
def test_mistakes_are_named(here, line, words):
    files = {
        "mistyped.csv": "x,,\n,1,\n",
        "pins.csv": "1,0\n",
        "bad.csv": "1,0\n\n0,o\n",
        "nan.csv": "1,0\nnan,1\n",
        "numbered.csv": "0,1,2\n3,4,5\n",
        "a.toml": "couplng = 1",
    }
    for name, text in files.items():
        (here / name).write_text(text)
    assert words in fails(f"lattice {line}")
