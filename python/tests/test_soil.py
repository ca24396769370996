"""Soil from Python and from the command. The crate's own tests cover the integers on each back end."""

import csv
import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from conftest import command, fails, labels_of, succeeds
from truesum import soil

DATA = Path(__file__).parent / "data"
SWEEP = "soil sweep --vary radius=10:50:3 --vary deposit-clusters=0,4 --replicates 5 --seed 9"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_world_by_hand(reproducible_device):
    colonies, deposits = {"x": [0], "y": [0], "carbon": [40]}, {"x": [1, 9], "y": [0, 9], "carbon": [200, 77]}
    world = soil.World(
        colonies, deposits, radius=5, respiration_rate=0.25, growth_rate=0.5, decomposition_rate=0.5
    )
    run = world.run(device=reproducible_device)
    assert (run.links, run.steps, run.stop, run.co2.tolist()) == (1, 4, "no_co2", [10, 25, 47, 47])
    assert (run.dormant.tolist(), run.colony_dormant.tolist()) == ([0, 0, 0, 1], [True])
    assert (run.colony_carbon.tolist(), run.deposit_carbon.tolist()) == ([130], [63, 77])
    assert world.run(2, reproducible_device).stop == "max_steps"


def test_each_world_of_an_ensemble_has_its_own_parameters(reproducible_device):
    colonies, radius = np.arange(10, 50, 10), [10, 20, 30, 40]
    runs = soil.ensemble(
        4, 3, reproducible_device, first=7, colonies=colonies, radius=radius, colony_clusters=2
    )
    for row, number in enumerate(runs["world"]):
        run = soil.world(number, 3, colonies=colonies[row], radius=radius[row], colony_clusters=2).run()
        assert (run.co2[-1], run.steps, run.stop) == (runs["co2"][row], runs["steps"][row], runs["stop"][row])


def test_clusters_are_as_tight_as_asked_and_stay_in_the_square():
    deposits = soil.world(deposits=4000, deposit_clusters=1, deposit_spread=7).deposits
    assert deposits["x"].min() >= 0 and deposits["x"].max() <= 200
    assert scipy.stats.circstd(deposits["x"].astype("f8"), 200) == pytest.approx(7, rel=0.05)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: soil.ensemble(1, raduis=3), "unknown parameter 'raduis'"),
        (lambda: soil.ensemble(2, growth_rate=[0, -1]), "growth_rate"),
        (lambda: soil.ensemble(2, radius=[1, 2, 3]), "one for each of 2 worlds"),
        (lambda: soil.ensemble(1, initial_co2=2**53 + 1), "past the limit"),
        (lambda: soil.World({"x": [1], "y": [1], "carbn": [1]}, {}), "colonies has no column 'carbon'"),
        (
            lambda: soil.World(*[{"x": [1, 2], "y": [1, np.nan], "carbon": 5}] * 2),
            r"colonies\[1\]: y must be finite",
        ),
    ],
)
def test_mistakes_in_python_are_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_a_world_that_would_last_for_ever():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        soil.ensemble(2, growth_rate=0, deposit_carbon=10**13)
    signal.signal(signal.SIGALRM, previous)


def test_with_no_arguments_the_command_runs_the_reference_world(here):
    run = soil.world().run()
    assert [int(row["co2"]) for row in rows_of(succeeds("soil"))] == [run.co2[-1]]
    succeeds("soil run --replicates 3 -o steps.csv --plot co2.svg --map map.svg")
    steps = [row for row in rows_of(Path("steps.csv").read_text()) if row["world"] == "0"]
    assert [int(row["biomass"]) for row in steps] == [38 * 500, *run.biomass]
    assert {"CO2", "biomass", "mean ± sd of 3"} <= labels_of("co2.svg") and "deposits" in labels_of("map.svg")


def test_any_row_of_a_sweep_can_be_run_alone(here, reproducible_device):
    summary = rows_of(succeeds(f"{SWEEP} --device {reproducible_device} -o runs.csv --plot response.svg"))
    assert Path("runs.csv").read_bytes() == (DATA / "sweep-1.csv").read_bytes()
    rows = rows_of(Path("runs.csv").read_text())
    flags = " ".join(
        f"--{name.replace('_', '-')} {rows[17][name]}" for name in [*soil.REFERENCE, "seed", "world"]
    )
    assert rows_of(succeeds(f"soil run {flags}"))[0].items() <= rows[17].items()

    co2 = [int(row["co2"]) for row in rows[15:20]]
    interval = scipy.stats.t.interval(0.95, 4, np.mean(co2), scipy.stats.sem(co2))
    actual = [float(summary[3][f"co2_{figure}"]) for figure in ("mean", "sd", "low", "high")]
    assert (
        actual == list(soil.summarize(co2)) == pytest.approx([np.mean(co2), np.std(co2, ddof=1), *interval])
    )
    assert {"radius", "deposit_clusters 4"} <= labels_of("response.svg")


def test_shards_make_up_the_sweep_and_its_summary(here):
    for shard in (1, 2, 3, 4):
        succeeds(f"{SWEEP} --shard {shard}/4 -o {shard}.csv")
    joined = [row for shard in (1, 2, 3, 4) for row in rows_of(Path(f"{shard}.csv").read_text())]
    assert joined == rows_of((DATA / "sweep-1.csv").read_text())
    assert succeeds("soil summary 3.csv 1.csv 4.csv 2.csv") == succeeds(SWEEP)
    assert "world 0 is there twice" in fails("soil summary 1.csv 1.csv")
    assert (
        "7 worlds are missing, among them 15 to 21"
        in command("soil", "summary", "1.csv", "2.csv", "4.csv").stderr
    )
    assert "among them 22 to 29" in command("soil", "summary", "1.csv", "2.csv", "3.csv").stderr
    summary = succeeds("soil sweep --vary radius=10,20 --vary colony_carbon=1,2,3 --replicates 2 -o two.csv")
    assert succeeds("soil summary two.csv") == summary
    assert len(json.loads(succeeds("soil summary two.csv --summary short.csv --json"))) == 6
    succeeds(f"{SWEEP} --shard 2/4 --max-steps 3 -o other.csv")
    assert "seed, max_steps or layout" in fails("soil summary 1.csv other.csv")


def test_a_sweep_of_format_1_resumes_from_any_byte_and_no_other_file_is_touched(here):
    whole, summary = (DATA / "sweep-1.csv").read_bytes(), succeeds(SWEEP)
    for kept in (0, 20, whole.index(b"\n") + 1, 1000, len(whole) - 3, len(whole)):
        Path("runs.csv").write_bytes(whole[:kept])
        assert (succeeds(f"{SWEEP} -o runs.csv"), Path("runs.csv").read_bytes()) == (summary, whole)
    for other in ("--max-steps 500", "--growth-rate 0.06", "--shard 1/2"):
        assert "is not of this sweep" in fails(f"{SWEEP} {other} -o runs.csv")
        assert Path("runs.csv").read_bytes() == whole


def test_a_sweep_that_is_killed_ends_with_the_same_file(here):
    line = "soil sweep --vary width=150:250 --vary colonies=20:50 --samples 60 --replicates 200 --device cpu"
    with subprocess.Popen([sys.executable, "-m", "truesum", *line.split(), "-o", "a.csv"]) as sweep:
        while sweep.poll() is None and not (Path("a.csv").exists() and Path("a.csv").stat().st_size):
            time.sleep(0.005)
        sweep.kill()
    assert succeeds(f"{line} -o a.csv") == succeeds(f"{line} -o b.csv")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


@pytest.mark.parametrize(
    "text",
    [
        "x,y,carbon\n1.5,2,20000\n3,4.25,1000\n",
        "\ufeffPlot 7;;\r\n;;\r\nCarbon (mg);Y;X\r\n20.000;2;1,5\r\n;;\r\n1000;4,25;3\r\n",
        'id\tx\ty\tcarbon\tnote\nA\t1.5\t2\t"20,000"\t"wet,\nsandy"\n\nB\t3\t4.25\t1e3\t\n',
        "# x,y,carbon\n1.5,2,20000\n# wet\n3,4.25,1000\n",
        "#,x,y,carbon\n#1,1.5,2,20000\n#2,3,4.25,1000\n",
        "# survey\n x  y  carbon\n1.5  2  20000.0\n3  4.25  1000\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf8", "utf16"])
def test_agents_as_spreadsheets_save_them(here, text, encoding):
    (here / "plot").mkdir()
    (here / "plot/deposits.csv").write_text(
        text.lstrip("\ufeff") if encoding == "utf16" else text, encoding, newline=""
    )
    (here / "plot/world.toml").write_text(
        'version = 1\nDeposits = "deposits.csv"\ncolonies = 3\nwidth = 5\nradius = 3\n'
    )
    deposits = {"x": [1.5, 3], "y": [2, 4.25], "carbon": [20000, 1000]}
    expected = soil.ensemble(1, colonies=3, deposits=deposits, width=5, radius=2.5)
    (row,) = json.loads(succeeds("soil run plot/world.toml --radius 2.5 --json"))
    assert row == {name: expected[name][0] for name in row} and row["co2"] > 0


@pytest.mark.parametrize(
    ("line", "text", "words"),
    [
        ("--growth-rate -1", "", "growth_rate must be a number from 0"),
        ("--deposit-carbon 1e14", "", "past the limit of 2^53"),
        ("run a", "raduis = 3", 'a: unknown parameter "raduis"'),
        ("run a", "version = 2", "version"),
        ("run a", "seed = 1\nradius\u00a0= 3", "U+00A0"),
        ("run a", "layout = \u201cuniform\u201d", "U+201C"),
        ("--colonies a", "x,y,carbon\n1,2,3\n\n1,2,-3\n", "a: line 4: carbon"),
        ("--colonies a", "x,y,carbon\n1,two,3\n", 'line 2, column y: "two" is not a number'),
        ("--colonies a", "x,y,carbon\n#REF!,2,3\n", "line 2, column x"),
        ("--colonies a", "name,x,y,carbon\na,1,2,3\nTotal,1,2,3\n", "line 3 looks like a row of totals"),
        ("--colonies 3O", "", "colonies must be a number or a CSV file"),
        ("--colonies 0 --deposits 1 --deposit-carbon 9007199254740993", "", "past the limit"),
        ("run --plot b.svg --map b.svg", "", "already in use"),
        ("sweep --vary radius=1,2 --radius 3", "", "both varied and given"),
        ("sweep --vary colony_spread=1,2", "", "changes nothing"),
        ("--colonies a", "x,y,carbn\n1,2,3\n", "no column carbon"),
        ("--colonies a", "x;y;carbon\n1;2;1,000\n", "could be 1000 or 1"),
        ("--colonies a", "x,y,carbon\n1,2,1,000\n", "line 2 has 4 cells"),
        ("--colonies a --colony-carbon 5", "x,y,carbon\n", "colony_carbon describes"),
        ("sweep --vary decomposition_rate=0:2:3", "", "decomposition_rate"),
        ("sweep --vary radius=1:2", "", "samples"),
        ("sweep --shard 0/4", "", "from 1 to 4"),
        ("sweep -o a", "my notes", "not of this sweep"),
    ],
)
def test_mistakes_are_named(here, line, text, words):
    (here / "a").write_text(text)
    assert words in fails(f"soil {line}")
    assert (here / "a").read_text() == text


def test_a_summary_drops_no_mask_and_rounds_no_integer():
    with pytest.raises(TypeError, match="MaskedArray"):
        soil.summarize(np.ma.masked_array([1, 2, 1e9], [0, 0, 1]))
    with pytest.raises(ValueError, match="past 2"):
        soil.summarize([2**53 + 1, 2**53])


def test_a_spread_is_varied_only_where_there_are_clusters():
    with pytest.raises(ValueError, match="changes nothing"):
        soil.ensemble(2, colony_spread=[1, 50])
    assert soil.ensemble(2, colony_spread=[1, 50], colony_clusters=[0, 3])["colony_spread"].tolist() == [
        1,
        50,
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column", ["height", "Depth (cm)", "growth_rate", "Respiration", "radius"])
def test_a_column_that_the_model_cannot_use_is_warned_of(column):
    plain = {"x": [1.1], "y": [2.2], "carbon": [500], "id": [7], "size": [1]}
    soil.World(plain, plain)
    table = plain | {column: [3]}
    tables = [table, np.rec.fromarrays(list(table.values()), names=list(table))]
    if column == "height":
        tables += [
            pytest.importorskip("pandas").DataFrame(table),
            pytest.importorskip("pyarrow").table(table),
        ]
    for table in tables:
        with pytest.warns(UserWarning, match="deposits: the column .* is not used") as said:
            soil.World(plain, table)
            soil.world(deposits=table)
            soil.ensemble(1, deposits=table)
        assert [(column in str(one.message), one.filename) for one in said] == [(True, __file__)] * 3


@pytest.mark.filterwarnings("error")
def test_places_that_f32_cannot_tell_apart_are_warned_of(here):
    far = [{"x": [1], "y": [y], "carbon": [500]} for y in (5400000.10, 5400000.24)]
    near = [{"x": [1], "y": [y], "carbon": [500]} for y in (0.10, 0.24)]
    assert soil.World(*near, radius=0.05).run().links == 0
    with pytest.warns(UserWarning, match="rounded to f32"):
        soil.World(*far, radius=0.05)
    with pytest.warns(UserWarning, match="radius of 0.05"):
        soil.ensemble(2, colonies=far[0], radius=[1000, 0.05])
    Path("far.csv").write_text("x,y,carbon\n1,5400000.24,500\n")
    for job, count in {
        "run --radius 0.05": 1,
        "sweep --vary radius=0.05,1000": 1,
        "run --radius 1000": 0,
        "sweep --vary radius=0,1000": 0,
    }.items():
        done = command(*f"soil {job} --deposits far.csv".split())
        assert (done.returncode, done.stderr.count("rounded to f32")) == (0, count), job


def test_an_empty_file_of_settings_is_warned_of(here):
    Path("world.toml").touch()
    assert "world.toml: it has no settings" in command("soil", "world.toml").stderr
