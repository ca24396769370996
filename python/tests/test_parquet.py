"""Parquet files that pyarrow writes."""

import datetime
import json
import math
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest
from conftest import command, fails, succeeds
from test_tables import ASK, GROUPED, SALES, piped

arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("here")
DATA = Path(__file__).parent / "data"


def write(name="t", options=None, **columns):
    parquet.write_table(arrow.table(columns), f"{name}.parquet", **options or {})


def decimals(texts, kind):
    return arrow.array([text and Decimal(text) for text in texts], kind)


def nearest_root(square):
    """Exact, for a root that is far from the ends of f64."""
    scaled = square * 4**600
    root = math.isqrt(math.floor(scaled))
    return float(Fraction(2 * root + (root * root != scaled), 2**601))


def statistics_of(values):
    mean = sum(values) / len(values)
    variance = sum((value - mean) ** 2 for value in values) / len(values)
    return {
        "sum": sum(values),
        "min": min(values),
        "max": max(values),
        "count": len(values),
        "mean": float(mean),
        "var": float(variance),
        "std": nearest_root(variance),
    }


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "lz4", "none"])
def test_parquet_is_the_same_table(compression):
    Path("sales.csv").write_text(SALES)
    table = pytest.importorskip("pyarrow.csv").read_csv("sales.csv")
    parquet.write_table(table, "s.parquet", 2, compression=compression)
    assert (
        succeeds(f"reduce sum s.parquet {ASK}")
        == piped(f"reduce sum - {ASK}", Path("s.parquet").read_bytes())
        == GROUPED
    )
    assert succeeds("reduce mean s.parquet sales.csv --by day") == succeeds("reduce mean sales.csv --by day")


def test_types_and_damage():
    write(
        day=[datetime.date(2026, 1, 2)] * 2,
        tags=[{"a": 1, "b": 2}, None],
        at=arrow.array([1_500_000_000] * 2, arrow.timestamp("ns")),
        single=arrow.array([0.1, 0.2], arrow.float32()),
        money=[Decimal("-0.25"), Decimal("12.50")],
        flag=[True, None],
        count=arrow.array([2**32 - 1, 1], arrow.uint32()),
    )
    assert succeeds("reduce sum t.parquet --by day,at").splitlines() == [
        "day,at,single,money,flag,count",
        "2026-01-02,1970-01-01 00:00:01.5,0.3,12.25,1,4294967296",
    ]
    assert succeeds("reduce sum t.parquet --column money --missing 12.5") == "-0.25\n"
    assert "lists or records" in fails("reduce sum t.parquet --column tags")
    assert "does not hold numbers" in fails("reduce sum t.parquet --column at")
    whole = Path("t.parquet").read_bytes()
    for at in range(5, len(whole), 61):
        Path("bad.parquet").write_bytes(whole[:at] + b"\xff\x7f" + whole[at + 2 :])
        done = command("reduce", "sum", "bad.parquet", "--by", "day")
        assert done.returncode in (0, 1) and "panicked" not in done.stderr


def test_a_page_whose_checksum_fails_is_refused():
    write(options={"write_page_checksum": True, "compression": "none"}, x=[1, 0x4142434445, 2**40])
    assert succeeds("reduce sum t.parquet") == f"{1 + 0x4142434445 + 2**40}\n"
    Path("t.parquet").write_bytes(Path("t.parquet").read_bytes().replace(b"EDCBA", b"FDCBA"))
    assert "checksum" in fails("reduce sum t.parquet")


def test_tenths_cancel():
    write(x=decimals(["0.10", "0.20", "-0.30", None], arrow.decimal128(5, 2)))
    assert [succeeds(f"reduce {op} t.parquet") for op in ("sum", "mean")] == ["0.00\n", "0.0\n"]
    assert succeeds("reduce min t.parquet --dtype f32") == "-0.3\n"
    assert '"result":[{"x":0.20}]' in succeeds("reduce max t.parquet --json")


@pytest.mark.parametrize(
    ("kind", "digits", "scale"),
    [
        ("decimal128", 9, 2),
        ("decimal128", 18, 0),
        ("decimal128", 38, 37),
        ("decimal256", 76, 30),
        ("u64", 20, 0),
    ],
)
def test_decimals_and_u64_are_exact_in_files_and_states(rng, kind, digits, scale):
    wholes = [int.from_bytes(rng.bytes(40)) for _ in range(60)]
    if kind == "u64":
        texts = [str(whole % 2**64) for whole in wholes]
        column = arrow.array(map(int, texts), arrow.uint64())
    else:
        texts = [f"{whole % (2 * 10**digits - 1) - 10**digits + 1}e-{scale}" for whole in wholes]
        column = decimals(texts, getattr(arrow, kind)(digits, scale))
    keys, options = [row % 3 for row in range(60)], {"row_group_size": 7, "store_decimal_as_integer": True}
    for name, part in ("all", slice(60)), ("a", slice(2)), ("b", slice(2, 60)):
        write(name, options, k=keys[part], x=column[part])
    expected = [statistics_of([Fraction(text) for text in texts[key::3]]) for key in range(3)]
    for op in expected[0]:
        for name in ("all", "a", "b"):
            succeeds(f"reduce {op} {name}.parquet --by k --save-state {name}.state")
        succeeds("merge b.state a.state --save-state ab.state")
        assert Path("ab.state").read_bytes() == Path("all.state").read_bytes()
        printed = succeeds(f"reduce {op} all.parquet --by k")
        assert succeeds("merge ab.state") == printed
        read = float if isinstance(expected[0][op], float) else Fraction
        assert [read(row[2:]) for row in printed.splitlines()[1:]] == [group[op] for group in expected]


def test_decimals_of_two_scales_beside_text():
    write("a", x=decimals(["0.1", "-7.0"], arrow.decimal128(3, 1)))
    write("b", x=decimals(["0.205"], arrow.decimal128(9, 3)))
    Path("whole.csv").write_text("x\n3\n")
    Path("float.csv").write_text("x\n0.3\n-9.5\n")
    files = "a.parquet b.parquet whole.csv"
    assert [succeeds(f"reduce {op} {files}") for op in ("sum", "max")] == ["-3.695\n", "3.000\n"]
    for op, expected in statistics_of(list(map(Fraction, ["0.1", -7, "0.205", 3, 0.3, -9.5]))).items():
        assert float(succeeds(f"reduce {op} {files} float.csv")) == float(expected)
    Path("float.csv").write_text("x\ninf\n")
    printed = [succeeds(f"reduce {op} {files} float.csv") for op in ("sum", "min", "max", "var")]
    assert printed == ["inf\n", "-7.0\n", "inf\n", "nan\n"]


def test_a_state_of_version_2_opens_whole_and_merges_with_version_1():
    write(
        region=["north", "", None],
        price=decimals(["0.10", "2.50", "7.00"], arrow.decimal128(5, 2)),
        units=arrow.array([2**63, 1, None], arrow.uint64()),
    )
    succeeds(f"reduce sum t.parquet {ASK} --save-state again.state")
    assert Path("again.state").read_bytes() == (DATA / "sales-2.state").read_bytes()
    assert succeeds(f"merge {DATA}/sales-1.state {DATA}/sales-2.state").splitlines()[1:] == [
        ",7.0,0",
        "'',2.5,1",
        '"a, b",0.0,1',
        f"north,0.37,{2**63 + 8}",
        "south,1250.5,4",
    ]


@pytest.mark.parametrize(
    ("values", "kind", "spelt"),
    [
        ([b"", b"\\x00", b"ab", b"\xc3\xbc\0\xff"], arrow.binary(), ["", r"\\x00", "ab", r"ü\x00\xff"]),
        ([uuid.UUID(int=10).bytes], arrow.uuid(), ["00000000-0000-0000-0000-00000000000a"]),
        ([Decimal(-1), Decimal(10**30)], arrow.decimal128(38, 0), ["-1", str(10**30)]),
        ([Decimal("-0.05"), Decimal(1)], arrow.decimal128(4, 2), ["-0.05", "1.00"]),
        ([2**64 - 2, 2**64 - 1], arrow.uint64(), [str(2**64 - 2), str(2**64 - 1)]),
        ([-1], arrow.timestamp("ms", "Asia/Tokyo"), ["1969-12-31 23:59:59.999+00:00"]),
        ([2**62], arrow.timestamp("ms"), ["1970-01-01 +53375995583 days 15:36:27.904"]),
        ([1, 3600 * 10**9], arrow.time64("ns"), ["00:00:00.000000001", "01:00:00.000000000"]),
        ([-1500, 9000, 10_000], arrow.duration("ms"), ["-1.5 s", "9 s", "10 s"]),
        ([90], arrow.duration("s"), ["90 s"]),
        ([1], arrow.duration("ns"), ["0.000000001 s"]),
        ([None, "", "a"], arrow.string(), [None, "", "a"]),
        ([False, True], arrow.bool_(), ["false", "true"]),
    ],
)
def test_keys_are_apart_and_readable(values, kind, spelt):
    write(k=arrow.array(values, kind), x=range(len(values)))
    result = json.loads(succeeds("reduce sum t.parquet --by k --json"))["result"]
    assert result == [{"k": key, "x": row} for row, key in enumerate(spelt)]


def test_int96_keeps_every_place_and_year():
    times = [datetime.datetime(1500, 1, 1), *(datetime.datetime(2026, 1, 2, microsecond=n) for n in (1, 2))]
    write(options={"use_deprecated_int96_timestamps": True}, k=times, x=[0, 1, 2])
    printed = succeeds("reduce sum t.parquet --by k").splitlines()[1:]
    assert printed == [f"{time},{row}" for row, time in enumerate(times)]


def test_durations_say_their_unit_and_two_units_are_not_added():
    for unit in ("ms", "us"):
        write(unit, wait=arrow.array([1, 2], arrow.duration(unit)))
    done = command("reduce", "sum", "ms.parquet")
    assert done.stdout == "3\n" and "milliseconds" in done.stderr
    assert "counts microseconds, and those before it milliseconds" in fails(
        "reduce sum ms.parquet us.parquet"
    )
