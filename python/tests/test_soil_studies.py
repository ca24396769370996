"""Soil in three dimensions, and settings compared on paired layouts, from Python and from the command."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from conftest import assert_same, command, fails, labels_of, succeeds
from truesum import soil

pytestmark = pytest.mark.filterwarnings("error")

DATA = Path(__file__).parent / "data"
PAIRED = (
    "soil sweep --depth 40 --vary radius=30,31 --vary colony_clusters=0,4 --replicates 6 --seed 9 --paired"
)


def records(line):
    return json.loads(succeeds(f"{line} --json"))


def difference_in(record):
    return [record[f"co2_difference{end}"] for end in ("", "_low", "_high")]


def test_a_deep_world_by_hand(reproducible_device):
    colonies = {"x": [0, 0], "y": [0, 0], "z": [0, 50], "carbon": 40, "respiration_rate": [0.25, 0.5]}
    deposits = {"x": [1, 1, 0], "y": [2, 2, 0], "z": [2, 2.01, 47], "carbon": 200}
    run = soil.World(colonies, deposits, radius=3, growth_rate=0, decomposition_rate=0.5).run(
        2, reproducible_device
    )
    assert (run.links, run.co2.tolist(), run.deposit_carbon.tolist()) == (2, [30, 60], [180, 200, 160])


def test_a_depth_keeps_each_x_and_y_and_clusters_are_as_tight_along_z():
    clustered = {"deposits": 4000, "deposit_clusters": 1, "deposit_spread": 7}
    flat, deep = (soil.world(5, depth=depth, **clustered) for depth in (0, 90))
    assert_same([flat.deposits["x"], flat.deposits["y"]], [deep.deposits["x"], deep.deposits["y"]])
    z = deep.deposits["z"].astype("f8")
    assert "z" not in flat.deposits and z.min() >= 0 and z.max() <= 90
    assert scipy.stats.circstd(z, 90) == pytest.approx(7, rel=0.05)
    assert deep.run().co2[-1] == soil.ensemble(1, first=5, depth=90, **clustered)["co2"][0]


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z,carbon,growth_rate\n1.5,2,0.5,500,0.25\n3,4,9,800,0\n",
        "\ufeffGrowth rate;Z (mm);Carbon;X (mm);Y (mm)\r\n0,25;0,5;500;1,5;2\r\n;;;;\r\n0;9;800;3;4\r\n",
    ],
)
def test_colonies_from_a_file_have_a_z_and_rates(here, text):
    Path("colonies.csv").write_text(text, "utf8", newline="")
    colonies = {"x": [1.5, 3], "y": [2, 4], "z": [0.5, 9], "carbon": [500, 800], "growth_rate": [0.25, 0]}
    world = soil.world(colonies=colonies, depth=20, width=20, radius=8)
    (row,) = records("soil run --colonies colonies.csv --depth 20 --width 20 --radius 8 --map map.svg")
    assert row["co2"] == world.run().co2[-1] and world.run().colony_carbon[1] == 800
    assert {"x", "y", "z"} <= labels_of("map.svg")


def test_a_paired_sweep_has_pythons_worlds_and_scipys_paired_interval(here, reproducible_device):
    summary = records(f"{PAIRED} --baseline radius=30 --device {reproducible_device} -o runs.csv")
    assert Path("runs.csv").read_bytes() == (DATA / "sweep-2.csv").read_bytes()
    settings = {"radius": np.repeat([30, 31], 12), "colony_clusters": np.tile(np.repeat([0, 4], 6), 2)}
    co2 = soil.ensemble(24, 9, layouts=np.arange(24) % 6, depth=40, **settings)["co2"].reshape(4, 6)
    assert [(row["baseline"], row["pairs"]) for row in summary] == [(0, 6), (1, 6), (0, 6), (1, 6)]
    for setting in 2, 3:
        ours, base = co2[setting], co2[setting - 2]
        interval = scipy.stats.ttest_rel(ours, base).confidence_interval()
        assert difference_in(summary[setting]) == pytest.approx([np.mean(ours - base), *interval])
    # A row is run alone by the number of its replicate.
    (alone,) = records("soil run --depth 40 --radius 31 --colony-clusters 4 --seed 9 --world 5")
    assert alone["co2"] == co2[3, 5]


def test_a_sweep_that_is_not_paired_has_welchs_interval():
    summary = records("soil sweep --vary radius=30,40 --replicates 200 --baseline 1")
    ours, base = soil.ensemble(400, radius=np.repeat([30, 40], 200))["co2"].reshape(2, 200)
    interval = scipy.stats.ttest_ind(ours, base, equal_var=False).confidence_interval()
    assert difference_in(summary[0]) == pytest.approx([ours.mean() - base.mean(), *interval], rel=1e-5)
    assert summary[0]["pairs"] is None and difference_in(summary[1]) == [0, 0, 0]


def test_a_sweep_of_format_2_resumes_and_is_summarised_from_its_shards(here):
    whole, summary = (DATA / "sweep-2.csv").read_bytes(), succeeds(PAIRED)
    for kept in (70, 1000, len(whole)):
        Path("runs.csv").write_bytes(whole[:kept])
        assert (succeeds(f"{PAIRED} -o runs.csv"), Path("runs.csv").read_bytes()) == (summary, whole)
    assert "is not of this sweep" in fails(f"{PAIRED.removesuffix('--paired')} -o runs.csv")
    for shard in 1, 2, 3:
        succeeds(f"{PAIRED} --shard {shard}/3 -o {shard}.csv")
    assert succeeds("soil summary 3.csv 1.csv 2.csv -o summary.csv --plot summary.svg") == ""
    assert Path("summary.csv").read_text() == summary
    assert "CO2 less that of setting 0" in labels_of("summary.svg")
    assert [row["pairs"] for row in records("soil summary 1.csv 2.csv --baseline 2")] == [4, 4, 4]
    assert "have no difference" in command("soil", "summary", "3.csv").stderr
    succeeds(f"{PAIRED.removesuffix('--paired')} --shard 2/3 -o other.csv")
    assert "not of the same sweep" in fails("soil summary 1.csv other.csv")
    Path("later.csv").write_bytes(whole.replace(b",2\n", b",3\n"))
    assert "its format is 3" in fails("soil summary later.csv")


def test_the_command_gives_pythons_sobol_indices(here):
    found = soil.sensitivity({"radius": (10, 50), "colony_clusters": {0, 5}}, 64, seed=2, depth=30)
    line = "soil sensitivity --vary radius=10:50 --vary colony_clusters=0,5 --samples 64 --seed 2 --depth 30"
    rows = records(f"{line} -o indices.csv --plot indices.svg")
    assert len(Path("indices.csv").read_text().splitlines()) == 1 + len(rows) == 13
    for name, column in found.items():
        assert_same(np.array([row[name] for row in rows], column.dtype), column)
    assert {"radius", "colony_clusters", "layout", "first order", "total"} <= labels_of("indices.svg")


def test_results_jump_where_a_rate_reaches_another_whole_unit():
    def co2(rate):
        return soil.world(growth_rate=0, respiration_rate=rate).run(10).co2[-1]

    assert co2(0.002) == co2(0.0039) == co2(0.004) / 2
    with pytest.warns(UserWarning, match="respiration_rate 0.0019 of a carbon of 500 rounds to nothing"):
        assert co2(0.0019) == 0
    for job in "run --growth-rate 0.001", "sweep --vary growth_rate=0.001,0.1 --replicates 2":
        done = command("soil", *job.split())
        assert (done.returncode, done.stderr.count("growth_rate 0.001 of a carbon of 500")) == (0, 1)


def test_agents_that_stay_on_the_surface_of_a_deep_world_are_warned_of():
    with pytest.warns(UserWarning, match="the deposits have a z, but the colonies all lie at z = 0"):
        soil.ensemble(1, colonies={"x": [1], "y": [1], "carbon": 500}, depth=50)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: soil.ensemble(2, layouts=[0, -1]), "not -1"),
        (lambda: soil.ensemble(2, layouts=[0.5, 1]), "whole numbers"),
        (lambda: soil.ensemble(2, layouts=[0, 1, 2]), "one for each of 2 worlds"),
        (lambda: soil.ensemble(1, depth=-5), "depth must be .* not -5"),
        (
            lambda: soil.world(colonies={"x": 1, "y": 1, "z": [1, -2], "carbon": 1}),
            r"\[1\]: z must .* not -2",
        ),
        (lambda: soil.sensitivity({"radius": [1, 2, 3]}), r"not \[1, 2, 3\]"),
        (lambda: soil.sensitivity({"raduis": (1, 2)}), "raduis"),
        (lambda: soil.sensitivity({"radius": (1, 2)}, radius=3), "radius takes either"),
    ],
)
def test_mistakes_in_python_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sweep --vary radius=1,2 --baseline radius=3", "no setting has radius=3"),
        ("sweep --vary radius=1,2 --baseline 2", "no setting 2"),
        ("sweep --vary radius=1,2 --baseline radius", "radius=30"),
        ("sweep --vary radius=1,2 --baseline width=200", "every setting has width=200"),
        ("sweep --colonies own.csv --vary growth_rate=0,1", "every colony has its own"),
        ("run --colonies own.csv --deposits own.csv --depth 5", "depth describes"),
        ("run --colonies negative.csv", "line 2: growth_rate must be a number from 0"),
        ("run --colonies blank.csv", "line 3, column growth_rate"),
        ("sensitivity", "--vary"),
        ("sensitivity --vary radius=1:2 --samples 5", "not 5"),
        ("sensitivity --vary radius=1:2 --radius 3", "both varied and given"),
        ("sensitivity --vary radius=1:2 --plot a.jpg", "a.jpg"),
    ],
)
def test_mistakes_are_named(here, line, words):
    for name, rows in {"own": "1,2,300,0.1", "negative": "1,2,3,-1", "blank": "1,2,3,1\n1,2,3,"}.items():
        Path(f"{name}.csv").write_text(f"x,y,carbon,growth_rate\n{rows}\n")
    assert words in fails(f"soil {line}")


def test_no_sweep_is_lost_to_a_summary_and_no_percentage_is_taken_for_a_rate(here):
    succeeds("soil sweep --replicates 3 -o runs.csv")
    rows = Path("runs.csv").read_text()
    for job in "sweep --replicates 3 --summary", "sensitivity --vary radius=10:50 -o", "run -o":
        assert "would be lost" in fails(f"soil {job} runs.csv")
    assert Path("runs.csv").read_text() == rows
    Path("none.csv").write_text(rows.splitlines()[0] + "\n")
    assert "only a header" in fails("soil summary none.csv")
    Path("agents.csv").write_text("x,y,carbon,growth_rate (%)\n1,1,100,5\n")
    assert "in percent" in fails("soil run --colonies agents.csv")
    Path("agents.csv").write_text("x,y,z\n1,1,1\n")
    assert fails("soil run --deposits agents.csv").endswith("it needs x, y, carbon\n")
