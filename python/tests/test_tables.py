import csv
import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import truesum
from conftest import COMMAND, command, fails, peak_mib, succeeds

SALES = """region,day,price,units
north,10,0.1,3
south,9,1250.5,4
north,9,0.2,
"a, b",10,,1
north,10,-3e-2,5
"""
GROUPED = 'region,price,units\n"a, b",0.0,1\nnorth,0.27,8\nsouth,1250.5,4\n'
ASK = "--column price,units --by region"


def with_mark(mark, text=SALES):
    out = io.StringIO()
    csv.writer(out, delimiter=mark, lineterminator="\n").writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


def piped(line, data):
    return subprocess.check_output([*COMMAND, *line.split()], input=data).decode()


@pytest.fixture
def sales(here):
    Path("sales.csv").write_text(SALES)


def test_columns_keys_and_empty_cells(sales):
    done = command(*f"reduce sum sales.csv {ASK}".split())
    assert (done.stdout, done.stderr.count("skipped 1 empty of 5")) == (GROUPED, 2)
    assert succeeds("reduce max sales.csv --column price") == "1250.5\n"
    assert succeeds("reduce sum sales.csv") == "day,price,units\n48,1250.77,13\n"
    assert succeeds("reduce count sales.csv --column region --by 2") == "day,region\n9,2\n10,3\n"
    by_two = succeeds("reduce min sales.csv --column units --by day --by region").splitlines()
    assert by_two == ["day,region,units", "9,north,nan", "9,south,4", '10,"a, b",1', "10,north,3"]
    said = json.loads(succeeds("reduce var sales.csv --column units --by day --ddof 1 --json"))
    assert (said["rows"], said["empty"]) == (5, {"units": 1})
    assert said["result"] == [{"day": "9", "units": "nan"}, {"day": "10", "units": 4.0}]
    assert piped("reduce sum -", b"1\n2\n3") == "6\n"


@pytest.mark.parametrize(
    "saved",
    [
        with_mark("\t").encode(),
        with_mark("|").encode(),
        with_mark(";").replace("1250.5", "1.250,5").replace("0.", "0,").encode(),
        SALES.replace("1250.5", '"1,250.5"').encode(),
        SALES.encode("utf-8-sig"),
        with_mark("\t").encode("utf-16"),
        SALES.replace("\n", "\r\n").encode(),
        SALES.replace("\n", "\r").encode(),
        SALES.replace("\n", "\n\n,,,\n").encode(),
        ("Price\nSales by region, 2026,,\n\n" + SALES).encode(),
        f"```csv\n{SALES}```\n".encode(),
        ("sep=;\n" + with_mark(";")).encode(),
        ("# made by a script\n# " + SALES + "# the end").encode(),
        SALES.replace("region,day,price", " REGION ,Day,Price (EUR)").encode(),
        SALES.replace("north,9", "region,day,price,units\n north , 9").encode(),
        SALES.replace("0.2,\n", "0.2\n").encode(),
    ],
)
def test_a_table_means_the_same_however_it_is_saved(saved):
    assert piped(f"reduce sum - {ASK}", saved) == GROUPED


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("price\n1,5\n2,25\n", "--column price", "3.75"),
        ("Preis\n1,5\n2,25\n", "", "3.75"),
        ("# x y\n1 2\n3   4\n", "--column y", "6"),
        ("a,1\nb,2\n", "--no-header --column 2", "3"),
        ("city,2025,2026\nx,1,2\n", "--column 2026", "2"),
        ("x\n9007199254740993\n2\n", "", "9007199254740995"),
        ("x\n9007199254740993\n-9007199254740992\n0.5\n", "", "1.5"),
        ("x\n1\nNA\nnan\n", "--missing na --skip-nan", "1.0"),
        ("x,X\n1,2\n", "--column X", "2"),
        ('size,x\n5" nail,1\n6" nail,2\n', "--column x", "3"),
        ("x,y\n", "--column x", "0"),
        ("Readings\n\nx\n1\n2\n", "", "3"),
        ("item,value,,\na,1,,\nb,2,,\nvalue,3,see,note\n", "--column value", "6"),
        ("k,x\na,1\nb,2\nTotal,3\n", "--totals skip", "3"),
        ("k,x\na,1\nb,2\nTotal,3\n", "--totals keep", "6"),
        ('sizes,x\n"38,40",1.250\n"42,44",2.500\n', "--column x", "3.75"),
        ("y;x\n0,5;1.200\n1;950\n", "--column x", "2150"),
        ('k,x\n# checked, by Ann\n"# of items",1\n# by Bo, on, 5\nc,2\n', "--column x", "3"),
        ("# run 7, 2024\n1,2\n3,4\n", "--column 2", "6"),
        ("Readings\n10,20\n30,40\n", "--no-header --column 1", "40"),
        ("Sales,,\nk,2023,2024\na,1,2\nb,3,4\n", "--column 2023", "4"),
        ('x,y\n"9,007,199,254,740,993",1\n"-1,000,000",1\n', "--column x", "9007199253740993"),
        ("x\ntrue\nFALSE\ntrue\n", "", "2"),
        ("x y\n1,5 2,5\n3,5 4,5\n", "--column y", "7.0"),
        ('"x" "y"\n10 20\n30 40\n', "--column x", "40"),
    ],
)
def test_other_shapes_of_table(text, flags, expected):
    assert piped(f"reduce sum - {flags}", text.encode()).strip() == expected


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ('k,x\r\n"a\r\nb",1\r\n\r\nc,two\r\n', "", 'line 5, column 2 (x): "two" is not a number'),
        ("k,x\na,1.5\nb,1.2.3\n", "", '"1.2.3" is not a number'),
        ("k,x\na,1.5\nb,12:45\n", "", '"12:45" is not a number'),
        ("k;x\na;1.000\n", "", 'line 2, column 2 (x): "1.000" could be 1 or 1000'),
        ("k,x\na,1\nb,NA\n", "", "add --missing NA"),
        ("k,x\na,1,5\n", "--column x", "line 2: it has 3 cells"),
        ('k,x\na,1\n"b,2\nc,3\n', "", "line 3: a quote is opened"),
        ("k,x\n\xfc,1\n", "--by k", "line 2, column 1 (k): it is not UTF-8"),
        ("k,x\na,1\n", "--column y", 'no column "y"; it has ["k", "x"]'),
        ("k,x,x\na,1,2\n", "--column x", "columns 2 and 3"),
        ("city,2025\nx,1\n", "", "could be a header or data"),
        (",0,1\n0,1.5,2\n1,3.5,4\n", "", "could be a header or data"),
        ("Sales,,\nk,2023,2024\na,1,2\n", "--column 2", "could be a header or data"),
        ("k,x\nann,$5\nbob,75\n", "", 'line 2, column 2 (x): "$5" is not a number'),
        ("x\n1O\n6\n7\n", "", '"x" and "1O" could each be the header'),
        ("k,x\nann,NULL\nbob,4\n", "", "could each be the header"),
        ("k,x\na,1\n\nk,x,y\na,10,1\n", "--column x", "line 4: it has 3 cells"),
        ("k,x\na,1\nb,2\nGrand Total,3\n", "", "line 4: it looks like a row of totals"),
        ("day;x\n24.12;1.200\n25.12;950\n", "--column x", '"1.200" could be'),
        ("k;x\na;1,250\nc;3.5\n", "", '"1,250" could be'),
        pytest.param("k\tx\n" + "a\t1.200\n" * 150_000 + "a\t1,5\n", "", "has a decimal comma", id="late"),
        ("k,x\na,1\n# checked by Ann, 2024\n", "", "line 3: it could be a comment or data"),
        ('k,x\n"a,1\nb,2\n"c,3\nd,4\n', "--column x", "line 2: a quote is opened"),
        ("x\n9223372036854775807\n1\n", "", "column x: the result does not fit"),
        ("k,x\na,1\n", "--axis 0", "--axis is for arrays"),
        ("k,x\na,1\n", "-o t.csv", "already in use"),
    ],
)
def test_what_is_wrong_is_named(here, text, flags, words):
    Path("t.csv").write_bytes(text.encode("latin-1"))
    assert words in fails(f"reduce sum t.csv {flags}")


def test_a_cell_is_the_nearest_float(rng):
    cells = [f"{rng.normal() * 10.0 ** rng.integers(0, 12):.{rng.integers(1, 9)}f}" for _ in range(3000)]
    for separator, mark in ",.", ";,":
        rows = "".join(f"{key}{separator}{cell.replace('.', mark)}\n" for key, cell in enumerate(cells))
        printed = piped("reduce max - --by k", f"k{separator}x\n{rows}".encode()).splitlines()[1:]
        assert [float(row.split(",")[1]) for row in printed] == list(map(float, cells))


def test_keys_that_differ_in_any_one_byte_are_apart():
    keys = ["a" * size for size in range(20)]
    keys += [key[:at] + "b" + key[at + 1 :] for key in keys for at in range(len(key))]
    rows = "".join(f"{key},1\n" for key in keys * 2)
    assert piped("reduce sum - --by k", f"k,x\n{rows}".encode()).splitlines()[1:] == [
        f"{k},2" for k in sorted(keys)
    ]


def test_a_column_picked_by_number_is_followed_by_name(here):
    Path("a.csv").write_text("k,v\n1,1\n2,2\n")
    Path("b.csv").write_text("v,k\n10,1\u00a0\n20,2\n")
    assert succeeds("reduce sum a.csv b.csv --column 2 --by 1") == "k,v\n1,11\n2,22\n"


def test_a_key_that_looks_like_a_formula_stays_text(here):
    Path("t.csv").write_text("@k,x\n=1+1,1\n-5,2\n+a,3\n-b,4\n")
    succeeds("reduce sum t.csv --by @k -o out.csv")
    assert Path("out.csv").read_text() == "'@k,x\n'+a,3\n-5,2\n'-b,4\n'=1+1,1\n"
    assert json.loads(succeeds("reduce sum t.csv --by @k --json"))["result"][3]["@k"] == "=1+1"


def test_blocks_threads_files_and_states_change_nothing(here, rng):
    keys, values = (
        rng.integers(0, 500, 120_000),
        rng.normal(size=120_000) * 10.0 ** rng.integers(-9, 9, 120_000),
    )
    rows = [
        f'{key},"a ""note""\nof, two lines",{value!r}\n'
        for key, value in zip(keys, values.tolist(), strict=True)
    ]
    for name, part in ("all", rows), ("a", rows[:50_000]), ("b", rows[50_000:]):
        Path(f"{name}.csv").write_text("key,note,x\n" + "".join(part))
        succeeds(f"reduce std {name}.csv --by key --save-state {name}.state")
    expected = succeeds("reduce std all.csv --by key --threads 1")
    assert (
        np.loadtxt(io.StringIO(expected), delimiter=",", skiprows=1)[:, 1].tolist()
        == truesum.group("std", values, keys).tolist()
    )
    assert (
        succeeds("reduce std b.csv a.csv --by key --threads 5")
        == succeeds("merge b.state a.state")
        == expected
    )
    succeeds("merge b.state a.state --save-state ab.state")
    assert Path("ab.state").read_bytes() == Path("all.state").read_bytes()

    rows[90_000] = rows[110_000] = "1,,oops\n"
    Path("bad.csv").write_text("key,note,x\n" + "".join(rows))
    assert "line 180002, column 3" in fails("reduce std bad.csv --by key --threads 5")


def test_a_state_of_version_1_opens_whole(sales):
    saved = Path(__file__).parent / "data/sales-1.state"
    assert succeeds(f"merge {saved}") == GROUPED
    succeeds(f"reduce sum sales.csv {ASK} --save-state again.state")
    assert Path("again.state").read_bytes() == saved.read_bytes()
    succeeds("reduce sum sales.csv --column price --by region --save-state other.state")
    assert "those before it" in fails("merge again.state other.state")
    Path("again.state").write_bytes(saved.read_bytes().replace(b"north", b"nerth"))
    assert "damaged" in fails("merge again.state")


def test_ten_times_the_rows_take_the_same_memory(here):
    rows = "".join(f"shop {row % 1000},{row}.25\n" for row in range(500_000))
    Path("small.csv").write_text("shop,x\n" + rows)
    Path("large.csv").write_text("shop,x\n" + rows * 10)
    small, large = (
        peak_mib(f"reduce var {name}.csv --by shop --threads 2 -o out.csv") for name in ("small", "large")
    )
    assert large < min(small + 16, 256)


@pytest.mark.parametrize(("op", "sign"), [("max", ""), ("min", "-")])
def test_an_extreme_is_rounded_once(op, sign):
    # As f64 this is a tie of f32, which would then go down.
    printed = piped(f"reduce {op} - --dtype f32", f"x\n{sign}{2**60 + 2**36 + 1}\n0.5\n".encode())
    assert np.float32(printed) == np.float32(f"{sign}{2**60 + 2**37}")


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        ("-999.0 -999 -9.99e2 -999.000", "-999"),
        ("-99.90 -99.9", "-99.9"),
        ("-99,90 -99,9", "-99.9"),
        ("-9,999 -9,9990", "-9.999"),
        ("1.0E+36", "1e36"),
    ],
)
def test_a_number_that_stands_for_no_value_does_so_in_any_spelling(here, cells, word):
    rows = [*cells.split(), "5", "7"]
    Path("t.csv").write_text("k;t\n" + "".join(f"a;{cell}\n" for cell in rows))
    assert succeeds(f"reduce mean t.csv --column t --missing {word}") == "6.0\n"
    assert succeeds(f"reduce count t.csv --column t --missing {word}") == "2\n"
    assert succeeds(f"scan sum t.csv --column t --missing {word}").split()[-1] == "12"


def test_no_other_cell_is_taken_for_that_number(here):
    Path("t.csv").write_text(f"t,word\n{2**53},no\n{2**53 + 1},0\n0,false\n")
    assert succeeds(f"reduce sum t.csv --column t --missing {2**53 + 1}") == f"{2**53}\n"
    assert succeeds("reduce count t.csv --column t --missing false") == "3\n"
    assert succeeds("reduce count t.csv --column word --missing 0") == "2\n"
    Path("t.csv").write_text("k;t\na;9999\nb;1,5\nc;0,10000000000000000001\nd;0,100000000000000000000\n")
    total = succeeds("reduce sum t.csv --column t --missing 9.999 --missing 0.1 --exact-decimals")
    assert total == "10000.60000000000000000001\n"


@pytest.mark.parametrize("units", ["UTC,degC,psu", ",degC,1", "UTC,degC,1e-3"])
def test_a_row_of_units_is_skipped_when_it_is_named(here, units):
    header, rows = "time,temp,sal\n", "2026-01-01,1.5,35\n2026-01-02,2.5,34\n"
    Path("t.csv").write_text(f"{header}{units}\n{rows}")
    Path("clean.csv").write_text(header + rows)
    for flags in "", "--column temp", "--header 1":
        assert "--units-row" in fails(f"reduce sum t.csv {flags}")
        assert succeeds(f"reduce sum t.csv --units-row {flags}") == succeeds(f"reduce sum clean.csv {flags}")
    assert "skipped 1 row of units (line 2)" in command("reduce", "sum", "t.csv", "--units-row").stderr
    Path("other.csv").write_text(f"{header}UTC,K,\n{rows}")
    assert 'is in "K"' in command("reduce", "sum", "t.csv", "other.csv", "--units-row").stderr
    Path("joined.csv").write_text(2 * Path("t.csv").read_text())
    assert "repeats the header" in fails("reduce count joined.csv --column temp --units-row")


@pytest.mark.parametrize("first", ["Paris,1", "Paris,", "Paris,NA", "Paris,2.5"])
def test_no_row_of_data_is_taken_for_units(here, first):
    Path("t.csv").write_text(f"site,n\n{first}\nRome,7\n")
    assert "has no units" in fails("reduce sum t.csv --units-row --missing NA")


@pytest.mark.parametrize("job", ["reduce", "scan"])
def test_headings_with_different_units_get_a_warning(here, job):
    for unit in "mm", "in":
        Path(f"{unit}.csv").write_text(f"k,p ({unit})\na,1\n")
    said = command(job, "sum", "mm.csv", "in.csv", "in.csv", "--column", "p").stderr
    assert said.count('is in "in", and an earlier file\'s in "mm"') == 1
    assert not command(job, "sum", "mm.csv", "mm.csv", "--column", "p").stderr
