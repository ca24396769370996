"""`truesum scan`, held to the Python functions."""

import csv
import io
import json
import subprocess
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
import truesum
from conftest import COMMAND, assert_same, command, fails, peak_mib, succeeds

pytestmark = pytest.mark.usefixtures("here")


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        ("sum", truesum.cumsum),
        ("PROD --axis 0 --reverse", lambda a: truesum.cumprod(a, 0, reverse=True)),
        ("std --axis -1 --ddof 1 --dtype f64", lambda a: truesum.cumulative("std", a, ddof=1, dtype="f8")),
        ("mean --window 3", lambda a: truesum.rolling("mean", a, 3)),
        (
            "median --window 4 --axis 0 --center --min-count 2 --skip-nan",
            lambda a: truesum.rolling("median", a, 4, 0, center=True, min_count=2, skip_nan=True),
        ),
    ],
)
def test_an_array(flags, call, rng):
    a = rng.normal(size=(9, 5)).astype("f4")
    a[7, 3] = np.nan
    np.save("a", a)
    succeeds(f"scan {flags} a.npy -o out.npy")
    assert_same(np.load("out.npy"), call(a))
    assert_same(
        np.loadtxt(io.StringIO(succeeds(f"scan {flags} a.npy")), call(a).dtype, delimiter=","), call(a)
    )


def test_netcdfs_dimensions_and_missing_values():
    with pytest.importorskip("netCDF4").Dataset("rain.nc", "w") as file:
        dimensions = file.createDimension("time", 3), file.createDimension("site", 2)
        file.createVariable("rain", "i2", dimensions)[:] = np.ma.masked_equal([[1, 2], [0, 3], [4, 0]], 0)
        file.createVariable("odd", "f4", dimensions[:1])[:] = np.ma.masked_equal([1, np.nan, 0], 0)
    done = command("scan", "sum", "rain.nc", "--array", "rain", "--axis", "time")
    assert done.stdout.split() == ["1.0,2.0", "1.0,5.0", "5.0,5.0"] and "skipped 2 missing" in done.stderr
    assert "give --skip-nan" in fails("scan sum rain.nc --array odd")
    assert "one axis" in fails("scan sum rain.nc --array rain --axis time,site")


@pytest.mark.parametrize("op", ["sum", "mean", "var", "std", "min", "max", "count", "median"])
def test_each_group_of_a_table_has_its_own_windows(op, rng, here):
    keys, x = rng.choice(["a", "b c", "d,e"], 9000), rng.normal(size=9000).cumsum()
    x[rng.random(9000) < 0.1] = np.nan
    rows = [
        [day, key, "" if np.isnan(cell) else cell]
        for day, (key, cell) in enumerate(zip(keys, x, strict=True))
    ]
    for name, some in ("first", rows[:5000]), ("second", rows[5000:]):
        with (here / f"{name}.csv").open("w") as file:
            csv.writer(file).writerows([["day", "ticker", "close"], *some])
    line = f"scan {op} first.csv second.csv --column close --by ticker --keep day --window 30 --min-count 27"
    header, *printed = rows_of(succeeds(line))
    assert header == ["ticker", "day", "close"]
    assert [row[:2] for row in printed] == [[key, str(day)] for day, key, _ in rows]
    results = np.array([float(row[2]) for row in printed])
    for key in set(keys):
        assert_same(
            results[keys == key], truesum.rolling(op, x[keys == key], 30, min_count=27, skip_nan=True)
        )


def test_whole_cells_stay_whole_until_one_is_not(here):
    (here / "t.csv").write_text("k,n\na,9007199254740993\nb,2\na,\na,2\nb,0.5\nb,1\n")
    totals = ["9007199254740993", "2", "9007199254740993", "9007199254740995", "2.5", "3.5"]
    assert [row[1] for row in rows_of(succeeds("scan sum t.csv --by k"))[1:]] == totals
    assert succeeds("scan min t.csv --column n").split() == ["n", totals[0], "2", "2", "2", "0.5", "0.5"]
    assert "gives a float, not i64" in fails("scan sum t.csv --dtype i64")
    found = json.loads(succeeds("scan mean t.csv --by k --window 2 --json"))
    assert (found["op"], found["rows"], found["empty"]) == ("mean", 6, {"n": 1})
    assert found["result"][3:] == [{"k": "a", "n": "nan"}, {"k": "b", "n": 1.25}, {"k": "b", "n": 0.75}]
    assert json.loads(succeeds("scan sum t.csv --json -o out.csv"))["rows"] == 6
    assert len(rows_of((here / "out.csv").read_text())) == 7


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_empty_row_is_a_missing_value_or_is_reported(ending, here):
    def scanned(*lines):
        (here / "t.csv").write_bytes(ending.join(lines).encode())
        done = command("scan", "sum", "t.csv", "--window", "2", "--column", "v")
        return done.stdout.split()[1:], "1 gap of empty rows (line 3)" in done.stderr

    assert scanned("v", "10", '""', "3", "50", "", "") == (["nan", "nan", "nan", "53.0"], False)
    assert scanned("v", "10", "", "3", "50") == (["nan", "13.0", "53.0"], True)
    assert scanned("v,w", "10,1", ",", "3,1", "50,1", ",") == (["nan", "13.0", "53.0"], True)


def test_parquets_decimals_are_exact():
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    cells = [Decimal(cell) for cell in ("0.10", "0.20", "-7.01", "0.07")]
    parquet.write_table(
        arrow.table({"x": arrow.array(cells, arrow.decimal128(9, 2))}), "t.parquet", row_group_size=3
    )
    assert succeeds("scan sum t.parquet").split() == ["x", "0.10", "0.30", "-6.71", "-6.64"]
    assert succeeds("scan max t.parquet").split() == ["x", "0.10", "0.20", "0.20", "0.20"]
    pairs = [(Fraction(a), Fraction(b)) for a, b in pairwise(cells)]
    middle, spread = (lambda a, b: (a + b) / 2), (lambda a, b: (a - b) ** 2 / 4)
    for op, exact in {"mean": middle, "median": middle, "var": spread, "min": min}.items():
        printed = succeeds(f"scan {op} t.parquet --window 2").split()[2:]
        assert list(map(float, printed)) == [float(exact(*pair)) for pair in pairs]
    assert "decimals" in fails("scan prod t.parquet")


def test_durations_in_different_units_are_refused():
    arrow, parquet = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
    for unit in "s", "ms":
        parquet.write_table(arrow.table({"d": arrow.array([1, 2], arrow.duration(unit))}), f"{unit}.parquet")
    assert "counts milliseconds, and those before it seconds" in fails(
        "scan sum s.parquet ms.parquet --column d"
    )
    assert succeeds("scan sum s.parquet s.parquet --column d").split()[-1] == "6"
    assert float(succeeds("scan count s.parquet ms.parquet --column d --window 4").split()[-1]) == 4


def test_names_stay_text_in_the_table_and_in_the_plot(here):
    rows = [[f"=<k{row % 10}>", row] for row in range(30_000)]
    with (here / "t.csv").open("w") as file:
        csv.writer(file).writerows([["k", "@x&y"], *rows])
    done = command("scan", "sum", "t.csv", "--by", "k", "--plot", "p.svg")
    assert rows_of(done.stdout)[:2] == [["k", "'@x&y"], ["'=<k0>", "0"]] and "first 8 series" in done.stderr
    plot = ElementTree.parse("p.svg")
    assert {"=<k7>", "@x&y, running sum"} <= {text.text for text in plot.iterfind(".//{*}text")}
    lines = [line.get("points").split() for line in plot.iterfind(".//{*}polyline")]
    # Each line has a key in the legend.
    assert len(lines) == 2 * 8 and all(1000 < len(points) <= 2048 for points in lines[:8])
    np.save("a", np.ones((5, 3)))
    succeeds("scan sum a.npy --axis 0 --plot p.svg")
    assert len(ElementTree.parse("p.svg").findall(".//{*}polyline")) == 2 * 3


def test_a_table_streams(here):
    line = "scan std {} --by k --window 50 -o out.csv"
    for name, rows in ("short.csv", 500_000), ("long.csv", 2_000_000):
        (here / name).write_text("k,x\n" + "a,1.5\nb,2.25\nc,7\nd,0.1\n" * (rows // 4))
    assert peak_mib(line.format("long.csv")) < peak_mib(line.format("short.csv")) + 16
    # With no reader, it stops, though its input never does.
    endless = '(echo x; yes 1) | "$@" scan sum - | head -3'
    done = subprocess.run(["bash", "-c", endless, "", *COMMAND], capture_output=True, text=True, timeout=60)
    assert (done.stdout.split(), done.stderr) == (["x", "1", "2"], "")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("mean t.csv --window 0", "at least one element"),
        ("mean a.npy --window 0", "at least one element"),
        ("mean a.npy --window -3", "not a whole number"),
        ("median t.csv", "only with --window"),
        ("prod t.csv --window 2", "not prod"),
        ("sum t.csv --window 2 --min-count 3", "min_count is 3"),
        ("sum t.csv --window 2 --center", "--center is for arrays"),
        ("sum t.csv --column y", '"y"'),
        ("sum t.csv -o out.csv", 't.csv: column "x": the result does not fit in i64'),
        ("sum t.csv -o t.csv", "would be lost"),
        ("sum t.csv -o out.parquet", ".csv"),
        ("sum t.csv --plot p.pdf", ".svg"),
        ("sum t.csv a.npy --dtype f64", "not a table"),
        ("sum a.npy --by k", "--by is for tables"),
        ("sum a.npy a.npy", "several"),
        ("sum .", "folder"),
    ],
)
def test_a_refusal_names_its_cause(flags, words, here):
    (here / "t.csv").write_text("x\n9000000000000000000\n9000000000000000000\n")
    np.save("a", np.ones(3))
    assert words in fails(f"scan {flags}")
    assert not (here / "out.csv").exists()


def test_a_quantile_of_truths_may_have_a_mask(here):
    np.save("truths.npy", [True, False, True, True]), np.save("kept.npy", [True, True, False, False])
    for method, expected in ("lower", "false"), ("higher", "true"):
        line = f"reduce quantile truths.npy --where kept.npy --q 0.5 --method {method}"
        assert succeeds(line).strip() == expected
