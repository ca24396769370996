"""How the separator, the header and the decimal mark of a table in text are found, overruled and reported."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, command, fails, limited, peak_mib, succeeds

pytestmark = pytest.mark.usefixtures("here")


def run(text, line):
    """A table whose lines end with " / ", as t.csv."""
    Path("t.csv").write_text(text.replace(" / ", "\n") + "\n", "utf8")
    done = command(*line.split())
    return done.returncode, " / ".join(done.stdout.splitlines()), done.stderr


def reduce(text, line):
    op, _, flags = line.partition(" ")
    return run(text, f"reduce {op} t.csv {flags}")


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        (
            ",arm,dose / 0,placebo,1 / 1,arm,2 / 2,arm,4",
            "mean --by arm --column 3",
            "arm,dose / arm,3.0 / placebo,1.0",
        ),
        ("id,tags,score / 1,red|blue,4 / 2,red|green,5", "sum --column 3", "9"),
        ('id,note,score / 1,"wet; cold",4 / 2,"dry; warm",5', "sum --column 3", "9"),
        ("id tags score / 1 red|blue 4 / 2 red|green 5", "sum --column 3", "9"),
        ("Name, first;Sum, EUR / Doe, J;1,5 / Roe, K;2,25", "sum --column 2", "3.75"),
        ("1,5;2,5 / 3,5;4,5", "sum --column 2", "7.0"),
        ('city n / "New York" 8 / Oslo 1', "sum --by city", "city,n / New York,8 / Oslo,1"),
        ("name / Doe, J / Roe, K", "count", "2"),
        ("a,b / 1,2, / 3,5,", "sum", "a,b / 4,7"),
        ("age,0-17,65+ / 1,1,2 / 4,4,6", "sum --column 3", "8"),
        ("city / New York / Oslo / San Jose", "count --column city", "3"),
        ("room / Room 1 / Room 2", "count --by room", "room,room_count / Room 1,1 / Room 2,1"),
        ('"mass" / "1" 161 / "2" 170', "sum --column mass", "331"),
        ('"mass" / "1",161 / "2",170', "sum --column mass", "331"),
        ('"mass" / "1";161,5 / "2";170', "sum --column mass", "331.5"),
        ('"sex"\t"mass" / "7"\t"f"\t161 / "3"\t"m"\t170', "sum --column mass", "331"),
        ("a,b / x,0.5,1.5 / y,2.5,3.5", "sum --column a", "3.0"),
        ("| k | x | / |:--|--:| / | a | 1 | / | b | 2 |", "sum --column x", "3"),
        ("|k|x| / |-|-| / |a|1| / |b|2|", "sum --by k", "k,x / a,1 / b,2"),
        ("k   x / --- --- / a   1 / b   2", "sum --column x", "3"),
        ("n,flux / 1,3.0D-02 / 2,5.0D-02", "mean", "n,flux / 1.5,0.04"),
        ("2024,2025 / 1.5,2 / 2.5,3", "mean --header 1", "2024,2025 / 2.0,2.5"),
        ("2024,2025 / 1.5,2 / 2.5,3", "mean --column 2024", "2.0"),
        ("2024,2025 / 1.5,2 / 2.5,4", "max --no-header --column 2", "2025"),
        ("3,2,1 / 10,20,30", "sum --header 1 --column 1", "30"),
        ("k:x / a:1 / b:2", "sum --separator : --column x", "3"),
        ("k|x,y / a|1,2", "sum --separator comma --column y", "2"),
        ("1,5 / 2,25", "sum --decimal-mark ,", "3.75"),
        ("1,5 / 2,25", "sum --separator , --column 2", "30"),
        ("k;x / a;1.000 / b;2.500", "sum --decimal-mark , --column x", "3500"),
        ("k;x / a;1.000 / b;2.500", "sum --decimal-mark . --column x", "3.5"),
        ("x;y / 0.125;1.250 / 0.500;2.500", "sum --column y", "3.75"),
        ("k,x / a,1 / b,2 / c,3", "sum --column x --totals keep", "6"),
    ],
)
def test_a_table_is_read_with_nothing_to_say(text, line, expected):
    assert reduce(text, line) == (0, expected, "")


@pytest.mark.parametrize(
    ("text", "line", "expected", "words"),
    [
        ("a,1.5,2,7 / b,2.5,4,3 / c,1,1,4 / d,1,2,9", "sum --column 4", "23", "add --header 1"),
        ("1,red|blue,4 / 2,red|green,5", "sum --column 3", "9", "add --header 1"),
        ("0 / 1 / 0 / 0", "mean --column 0", str(1 / 3), "2 rows the same as the header"),
        ("2024,2025 / 1.5,2 / 2.5,3", "mean --column 1", "676.0", "add --header 1"),
        ("0 / 1.5 / 2.5", "sum", "4.0", "add --header 1"),
        ("k,free / a,2 / b,5", "sum --column 2", "7", "line 1 was taken as the header"),
        ("name,10,20 / a,1,2 / b,4,5", "sum --column 20", "7", "line 1 was taken as the header"),
        ("full name / Ann Lee / Bo Ek", "count --column 1", "2", "--separator none"),
        ("k,x / north,1 / North.,5", "max --by k", "k,x / North.,5 / north,1", '"North." and "north"'),
        ("k,x / \xe9,1 / e\u0301,5", "max --by k", "k,x / e\u0301,5 / \xe9,1", "are two groups"),
        ("5 kg / 6 / 7", "sum", "13", "--no-header"),
        ("1,5 / 2,25", "sum", "1,2 / 3,30", "--separator none"),
        ("mass / 1,61 / 2,70", "sum", "4.3100000000000005", "--separator comma"),
        ("a|b;c / 1|2;3", "sum --column 2", "3", "could be bar"),
        ("a,NA / b,NA / c,4", "count --missing NA --column 1", "3", "line 1 was taken as data"),
        ("x,y / 1,2,5 / 3,4,5", "sum --column 1", "4", "line 1 was not taken as the header"),
        (
            ",arm,dose / 0,placebo,1 / 1,arm,2 / 2,arm,4",
            "mean --by arm",
            "arm,dose / arm,3.0 / placebo,1.0",
            'column "1"',
        ),
        ("k,x,when / a,1,2026-01-02", "sum", "1", 'left out the columns "k", "when"'),
        ("Sales / by shop /  / k,x / a,1", "sum --column x", "1", "2 lines above the table (from line 1)"),
        ("Lat,59.9 / Lon,10.7 / day,temp / 2026-01-02,3", "sum --column temp", "3", "2 lines above"),
        ("lat,lon / 59,10 /  / k,temp,rain / a,3,4", "sum --column temp", "3", "2 lines above"),
        ("Site,Oslo / k,x / a,1", "sum --column x", "1", "1 line above"),
        ("Site,Oslo / k,x / a,1", "sum --header 2 --column 2", "1", "1 line above"),
        ("# / # / 1 / 2", "sum", "3", "2 lines above"),
        ("# / 1,2,3 / # / 3,4,5", "sum --column 2", "6", "1 line of comment (line 3)"),
        (" k | x  / ---+--- /  a | 1 /  b | 2 / (2 rows)", "sum --column x", "3", "(line 5)"),
        ("k,x / a,1 / k,x / b,2", "sum --column x", "3", "header is repeated in (line 3)"),
        ("shop,kind,n / A,x,1 / A,y,2 / A,Total,3", "sum --totals skip", "3", "1 row of totals (line 4)"),
        ("k,n / a,1 / b,2 / Total sales,3 / Sum,3", "sum --totals skip", "3", "2 rows of totals"),
        ("film,n / Total Recall,1 / Up,5", "sum", "6", "--totals skip"),
        ("k,n / a,0.1 / b,0.2 / Yhteensä,0.3", "max", "0.3", "it is the sum of the others"),
        ("k,x / -0.0,1 / 0.0,5", "sum --by k", "k,x / -0.0,1 / 0.0,5", 'keys "-0.0" and "0.0"'),
    ],
)
def test_what_is_left_out_or_in_doubt_is_said(text, line, expected, words):
    status, printed, said = reduce(text, line)
    assert (status, printed) == (0, expected) and words in said


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("(200) / 50 / 30", "min", '"(200)" is not a number'),
        ("200- / 50 / 30", "min", '"200-" is not a number'),
        ("k,x / a,USD 200 / b,30", "min", '"USD 200" is not a number'),
        ("k,2024 / a,1", "sum", "add --header 1 or --no-header"),
        ("Site,Oslo / k,x / a,1", "sum", "add --header 1 or --header 2"),
        ("k;x / a;1.000", "sum", "--decimal-mark"),
        (",x / a,absent / b,4", "sum", "could each be the header"),
        ("k,x / a\0b,1", "sum", "NUL"),
        ("\x1b[1mk\x1b[0m,x / a,1", "sum --by k", r'it has ["\u{1b}[1mk'),
        ("k:x / a:1", "sum --column x", "--separator"),
        ("k,x / a,1,5 / b,2,5", "sum --column x", "line 2: it has 3 cells"),
        ("k,x / a,1", "sum --header 3", "line 3 cannot be the header"),
        ("k,x / a,1", "sum --header 0", "--header"),
        ("k,x / a,1", "sum --separator ab", "one ASCII character"),
        ("k,x / a,1.5", "sum --decimal-mark ,", "has a decimal point"),
    ],
)
def test_what_cannot_be_read_names_its_cause(text, line, words):
    status, printed, said = reduce(text, line)
    assert status in (1, 2) and not printed and words in said


@pytest.mark.parametrize(
    "text",
    [
        "name,year / ann,2024 / bob,2025 / cy,absent / di,2026",
        "name,city / ann,Oslo / bob,Rome",
        "name,city / ann,Oslo / , / bob,Rome / cy,Bern",
        "name,n / ann,NULL / bob,NA / cy,7",
    ],
)
def test_no_name_makes_a_header_of_a_row(text):
    for cell in filter(None, ",".join(text.split(" / ")[1:]).split(",")):
        status, _, said = reduce(text, f"count --by {cell}")
        assert status == 1 and ("no column" in said or "could each be the header" in said), cell


@pytest.mark.parametrize(
    "text",
    [
        'town,people,rate / A,12.500,"0,7" / B,800,"1,25"',
        "town;people;rate / A;12.500;0,7 / B;800;1,25",
        "town\tpeople\trate / A\t12.500\t0,7 / B\t800\t1,25",
        'town,people,rate / A,"12,500",0.7 / B,800,1.25',
    ],
)
def test_a_cell_reads_the_same_whichever_columns_are_asked_for(text):
    asked = ("", "--column people", "--column rate,people")
    results = [reduce(text, f"max --json {flags}") for flags in asked]
    (people,) = {json.loads(printed)["result"][0]["people"] for _, printed, _ in results}
    assert people == 12500 or all("--decimal-mark" in said for *_, said in results)


def test_json_says_what_was_decided():
    text = "Sales / k;note;x / a;wet;1,5 / # checked / b;dry;2 / Total;;3,5"
    assert json.loads(reduce(text, "sum --by k --totals skip --json")[1])["files"] == [
        {
            "path": "t.csv",
            "separator": ";",
            "decimal_mark": ",",
            "header": 2,
            "skipped": {"above": 1, "comments": 1, "rulers": 0, "headers": 0, "totals": 1, "units": 0},
            "left_out": ["note"],
            "warnings": [],
        }
    ]


def test_a_later_file_has_its_own_columns_and_keys():
    Path("a.csv").write_text("k,x\n7,1\n")
    Path("b.csv").write_text("k,y,x\n7.0,5,2\n")
    done = command("reduce", "sum", "a.csv", "b.csv", "--by", "k")
    assert done.stdout == "k,x\n7,1\n7.0,2\n"
    assert 'b.csv: left out the column "y"' in done.stderr and 'keys "7" and "7.0"' in done.stderr


def test_a_column_that_starts_with_a_mib_of_missing_words_is_reduced():
    assert reduce("n,x / " + "1,NA / " * 250_000 + "1,2.5", "sum --missing NA")[1] == "n,x / 250001,2.5"


def test_a_total_is_seen_after_many_blocks():
    text = "k,x / " + "some long name of a shop,2 / " * 150_000 + ",300000"
    assert "the sum of the others" in reduce(text, "max --threads 3")[2]


def test_gzip():
    packed = gzip.compress(b"x,y,carbon\n1,2,30\n") + gzip.compress(b"1,0,40\n")
    Path("t.csv.gz").write_bytes(packed)
    assert succeeds("reduce sum t.csv.gz --column carbon") == "70\n"
    assert json.loads(succeeds("lattice energy t.csv.gz --coupling 1 --json"))[0]["sum"] == 74
    Path("t.csv").write_bytes(gzip.decompress(packed))
    assert succeeds("soil --colonies t.csv.gz") == succeeds("soil --colonies t.csv")
    Path("t.csv.gz").write_bytes(packed[:-6])
    assert "t.csv.gz" in fails("reduce sum t.csv.gz")


def test_time_and_memory_are_linear_in_the_columns():
    resource = pytest.importorskip("resource")

    def cost(columns):
        names, cells = [f"c{at}" for at in range(columns)], [str(at) for at in range(columns)]
        Path("t.csv").write_text("".join(",".join(row) + "\n" for row in (names, cells, cells)))
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        assert succeeds("reduce max t.csv t.csv --threads 2").splitlines() == [
            ",".join(names),
            ",".join(cells),
        ]
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    assert cost(40_000) < 12 * cost(10_000)
    assert peak_mib("reduce sum t.csv --threads 2 -o out.csv") < 150


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
@pytest.mark.parametrize("flags", ["-o out", "--threads 1 --save-state out"])
def test_too_many_keys_for_the_memory_is_a_message(flags):
    Path("t.csv").write_text("k,x\n" + "".join(f"customer {key:040},1.5\n" for key in range(1_000_000)))
    Path("out").write_bytes(kept := b"\x89TRUETB\nkept")
    done = subprocess.run(
        [*COMMAND, *f"reduce var t.csv --by k {flags}".split()],
        capture_output=True,
        text=True,
        preexec_fn=limited(DATA=100 << 20),
    )
    assert done.returncode == 1 and ("memory" in done.stderr or "could not allocate" in done.stderr)
    assert Path("out").read_bytes() == kept and len(list(Path().iterdir())) == 2


FIELD = [[0.5, -2, 3], [4, 5, -6]]


def field_of(text, flags=""):
    """With no other term, the gradient is the field."""
    Path("board.txt").write_text("000\n000\n")
    status, printed, said = run(text, f"lattice gradient board.txt --field t.csv --json {flags}")
    assert status == 0, said
    return json.loads(printed), said


@pytest.mark.parametrize(
    "text",
    [
        '"","V1","V2","V3" / "1",0.5,-2,3 / "2",4,5,-6',
        '"V1" "V2" "V3" / "1" 0.5 -2 3 / "2" 4 5 -6',
        ",a,b,c / 0,0.5,-2,3 / 1,4,5,-6",
        ",0,1,2 / north,0.5,-2,3 / south,4,5,-6",
        ";1;2;3 / 1;0,5;-2;3 / 2;4;5;-6",
        "north,0.5,-2,3 / south,4,5,-6",
        "|   | a | b | c | / |---|---|---|---| / | 0 | 0.5 | -2 | 3 | / | 1 | 4 | 5 | -6 |",
    ],
)
def test_the_names_of_a_fields_rows_are_not_cells(text):
    field, said = field_of(text)
    assert field == FIELD and 'left out the column "1"' in said


def test_pins_under_a_title_say_the_size_that_their_empty_cells_make():
    status, printed, said = run("My pins,, / 1,, / ,0,", "lattice --pins t.csv --json")
    ((first, second),) = json.loads(printed)["boards"]
    assert (status, first[0], second[1]) == (0, 1, 0) and "--size 2x3" in said


def test_the_guesses_of_a_field_can_be_overruled():
    assert field_of("0,1,2 / 4,5,6", "--no-header") == ([[0, 1, 2], [4, 5, 6]], "")
    assert "--no-header" in fails("lattice --field t.csv")
    assert "none is read" in fails("lattice --separator ;")
    Path("t.csv").write_text("10:20\n0,500:1,000\n")
    flags = "--separator : --decimal-mark , --header 1 --coupling 1 --json"
    assert json.loads(succeeds(f"lattice energy t.csv {flags}"))[0]["sum"] == 1.5


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ('"x" "y" "carbon" / "1" 1.5 2 300 / "2" 3 4 500', "", 'left out the column "1"'),
        ("x,y,carbon / 1.5,2,300 / # 7,7,70 / 3,4,500", "", "1 line of comment (line 3)"),
        ("x (µm),y (mm),carbon / 1.5,2,300 / 3,4,500", "", '["µm", "mm"]'),
        ("x (um),y (µm),carbon / 1.5,2,300 / 3,4,500", "", ""),
        ("1.5,2,300 / 3,4,500", "--no-header", ""),
        ("x:y:carbon / 1,500:2:300 / 3:4:500", "--separator : --decimal-mark , --header 1", ""),
    ],
)
def test_agents_are_read_by_the_same_rules(text, flags, words):
    line = "soil --colonies t.csv --width 5 --json"
    expected = run("x,y,carbon / 1.5,2,300 / 3,4,500", line)[1]
    status, printed, said = run(text, f"{line} {flags}")
    assert (status, printed) == (0, expected) and (words in said if words else not said)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ('x,y,carbon,note / 1,2,3,"wet / 4,5,6,dry', 1, "line 2: a quote is opened"),
        ("id,x,y,carbon / # 1,1,2,3 / # 2,4,5,6", 1, "line 2 could be a comment or data"),
        ("id,x,y,carbon / a,1,2,3 / # 2,4,5,6", 1, "line 3 could be a comment or data"),
        ("1,2,3 / 4,5,6", 1, "it needs a header"),
        ("x,y,carbon / 1,5400000.10,3 / 1,5400000.24,3", 0, "rounded to f32"),
        ("x (mm),y (mm),carbon / 1,2,3", 0, '["mm", "µm"]'),
    ],
)
def test_no_agent_is_lost_or_moved_without_a_word(text, status, words):
    Path("deposits.csv").write_text("x [µm],y [µm],carbon\n1,2,3\n", "utf8")
    done = run(text, "soil --colonies t.csv --deposits deposits.csv --radius 0.05")
    assert done[0] == status and words in done[2]
