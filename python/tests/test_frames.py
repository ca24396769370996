"""`truesum.aggregate`, against exact fractions and against `truesum.group`."""

import datetime
import math
import struct
import subprocess
import sys
import uuid
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import truesum
from conftest import assert_same
from test_parquet import nearest_root

arrow = pytest.importorskip("pyarrow")
STATISTICS = [
    "sum",
    "mean",
    "count",
    "min",
    "max",
    "var",
    "std",
    "sum_squares",
    "norm2",
    "norm1",
    "rms",
    "sem",
]
STATISTICS += ["any", "all", "count_nonzero"]


def exactly(op, values, weights=None, ddof=0):
    """Of fractions. A result that is rounded is a float."""
    if op in ("dot", "average"):
        pairs = [(x, w) for x, w in zip(values, weights, strict=True) if x is not None and w is not None]
        products, total = sum(x * w for x, w in pairs), sum(w for _, w in pairs)
        return float(products) if op == "dot" else float(products / total) if total else math.nan
    values = sorted(value for value in values if value is not None)
    count, total, squares = len(values), sum(values, Fraction()), sum(value**2 for value in values)
    if op in ("count", "sum", "min", "max"):
        return {
            "count": count,
            "sum": total,
            "min": min(values, default=None),
            "max": max(values, default=None),
        }[op]
    if op in ("sum_squares", "norm2"):
        return float(squares) if op == "sum_squares" else nearest_root(squares)
    if count <= (ddof if op in ("var", "std") else 0):
        return math.nan
    if op in ("mean", "median"):
        return float(total / count if op == "mean" else (values[(count - 1) // 2] + values[count // 2]) / 2)
    variance = (squares - total**2 / count) / (count - ddof)
    return float(variance) if op == "var" else nearest_root(variance)


def fractions(column):
    return [None if value is None else Fraction(value) for value in column.to_pylist()]


def bits(value):
    return struct.pack("d", math.nan if math.isnan(value) else value) if isinstance(value, float) else value


def by_key(keys, *columns):
    groups = defaultdict(list)
    for key, *row in zip(keys, *columns, strict=True):
        groups[key].append(row)
    return [list(zip(*groups[key], strict=True)) for key in sorted(groups)]


def sample(rng, kind, rows):
    normal = rng.standard_normal(rows)
    return {
        "normal": normal,
        "f32": normal.astype(np.float32),
        "f16": normal.astype(np.float16),
        "wide": normal * 10.0 ** rng.integers(-150, 150, rows),
        "drifting": normal * 2.0 ** np.linspace(-200, 200, rows),
        "tiny": normal * 2.0 ** rng.integers(-1074, -1000, rows),
        "huge": np.clip(normal, -1, 1) * 2.0 ** rng.integers(940, 1024, rows),
        "special": np.where(
            rng.random(rows) < 3e-4, rng.choice([np.nan, np.inf, -np.inf, -0.0], rows), normal
        ),
        "sparse": np.where(rng.random(rows) < 0.001, normal * 1e20, 0.0),
        "i8": rng.integers(-128, 128, rows, np.int8),
        "u32": rng.integers(0, 2**24, rows, np.uint32),
        "bool": normal > 0,
    }[kind]


@pytest.mark.parametrize(
    "kind",
    ["normal", "f32", "f16", "wide", "drifting", "tiny", "huge", "special", "sparse", "i8", "u32", "bool"],
)
@pytest.mark.parametrize("groups", [40, 20_000])
def test_each_statistic_has_the_bits_of_group(rng, kind, groups):
    rows = 60_000
    values, weights, keys = sample(rng, kind, rows), sample(rng, "wide", rows), rng.permutation(rows) % groups
    counts = rng.integers(-2, 3, rows)
    asked = {op: (op, "x") for op in STATISTICS}
    asked |= {f"{op} {second}": (op, "x", second) for op in ("dot", "average") for second in "wn"}
    table = arrow.table({"k": keys, "x": values, "w": weights, "n": counts})
    result = truesum.aggregate(table, "k", median=("median", "x"), **asked)
    assert result["k"].to_pylist() == list(range(groups))
    for name, (op, _, *second) in asked.items():
        other = table[second[0]].to_numpy() if second else None
        assert_same(result[name].to_numpy(), truesum.group(op, values, keys, weights=other))
    in_order = values[np.argsort(keys, kind="stable")].reshape(groups, -1)
    assert_same(result["median"].to_numpy(), truesum.median(in_order, axis=1))


def test_threads_order_and_batches_change_nothing(rng):
    rows, threads = 400_000, truesum.get_threads()
    names = arrow.array([f"a rather long name {key}" if key % 2 else str(key) for key in range(500)])
    keys = {"name": names.take(rng.integers(0, 500, rows)), "n": rng.integers(-150, 150, rows) * 2**40}
    table = arrow.table(keys | {"x": arrow.array(sample(rng, "wide", rows), mask=rng.random(rows) < 0.1)})
    shuffled = arrow.Table.from_batches(table.take(rng.permutation(rows)).to_batches(999))
    asked = {op: (op, "x") for op in ("sum", "count", "max", "median")}
    try:
        results = []
        for count, source in (1, table), (5, shuffled):
            truesum.set_threads(count)
            results.append(truesum.aggregate(source, ["name", "n"], **asked))
    finally:
        truesum.set_threads(threads)
    for name in asked:
        assert_same(results[0][name].to_numpy(), results[1][name].to_numpy())
    theirs = (
        table.group_by(["name", "n"])
        .aggregate([("x", "count")])
        .sort_by([(key, "ascending") for key in keys])
    )
    assert (
        results[1].select(["name", "n", "count"]).columns == theirs.select(["name", "n", "x_count"]).columns
    )


@pytest.mark.parametrize(
    ("kind", "digits", "total"),
    [
        (arrow.decimal32(9, 2), 9, arrow.decimal128(38, 2)),
        (arrow.decimal64(18, 0), 18, arrow.decimal128(38, 0)),
        (arrow.decimal128(38, 18), 30, arrow.decimal128(38, 18)),
        (arrow.decimal128(38, 37), 36, arrow.decimal128(38, 37)),
        (arrow.decimal256(20, 2), 20, arrow.decimal256(76, 2)),
        (arrow.decimal256(76, 30), 74, arrow.decimal256(76, 30)),
    ],
)
def test_decimals_are_exact(rng, kind, digits, total):
    def decimals():
        wholes = [int.from_bytes(rng.bytes(40)) % (2 * 10**digits - 1) - 10**digits + 1 for _ in range(200)]
        return arrow.array(
            [Decimal(f"{whole}e-{kind.scale}") if whole % 7 else None for whole in wholes], kind
        )

    columns = {"x": decimals(), "d": decimals(), "f": arrow.array(sample(rng, "wide", 200) % 1e9)}
    columns["i"] = arrow.array(rng.integers(-(2**63), 2**63, 200))
    keys = [*rng.integers(0, 6, 199).tolist(), 6]
    asked = {op: (op, "x") for op in [*STATISTICS[:9], "median"]}
    asked |= {
        f"{op} {a}{b}": (op, a, b) for op in ("dot", "average") for a, b in ("xd", "xf", "xi", "fx", "ix")
    }
    result = truesum.aggregate(arrow.table(columns | {"k": keys}), "k", ddof=1, **asked)
    assert [result[op].type for op in ("sum", "min", "mean", "dot xi")] == [
        total,
        kind,
        *[arrow.float64()] * 2,
    ]
    for name, (op, *sources) in asked.items():
        expected = [
            exactly(op, *group, ddof=1) for group in by_key(keys, *(fractions(columns[s]) for s in sources))
        ]
        assert list(map(bits, result[name].to_pylist())) == list(map(bits, expected)), name


def test_an_infinity_beside_decimals():
    prices = arrow.array([Decimal("-0.5"), Decimal(0), Decimal(2), Decimal(1)])
    table = arrow.table({"k": [0, 1, 2, 2], "x": prices, "w": [math.inf, math.inf, math.inf, -math.inf]})
    result = truesum.aggregate(table, "k", dot=("dot", "x", "w"), average=("average", "w", "x"))
    assert str(result.to_pydict()) == "{'k': [0, 1, 2], 'dot': [-inf, nan, nan], 'average': [inf, nan, nan]}"


DAY = datetime.date(2026, 1, 2)
KEYS = [
    (arrow.int8(), [-128, -1, 0, 127]),
    (arrow.int64(), [-(2**63), -257, -256, -129, -128, 0, 127, 128, 2**40, 2**63 - 1]),
    (arrow.uint64(), [0, 255, 2**63 - 1, 2**63, 2**64 - 1]),
    (arrow.float32(), [-math.inf, -1.5, 0.0, 0.25, math.inf]),
    (arrow.bool_(), [False, True]),
    (
        arrow.string(),
        ["", "\0", "\1", " a", "10", "9", "a", "a\0", "a" * 14, "a" * 15, "a" * 200, "a" * 200 + "b", "é"],
    ),
    (arrow.large_binary(), [b"", b"\0", b"\0\0", b"\xff"]),
    (arrow.binary(2), [b"\0\1", b"\1\0"]),
    (arrow.uuid(), [uuid.UUID(int=1), uuid.UUID(int=2**127)]),
    (arrow.decimal128(38, 2), [Decimal("-1e35"), Decimal("-0.01"), Decimal(0), Decimal("1e20")]),
    (arrow.decimal256(76, 0), [Decimal(-(10**70)), Decimal(-(2**127)), Decimal(5), Decimal(2**127)]),
    (arrow.date32(), [datetime.date(1, 1, 1), DAY]),
    (arrow.date64(), [datetime.date(1969, 12, 31), DAY]),
    (arrow.time32("s"), [datetime.time(0), datetime.time(23, 59, 59)]),
    (arrow.time64("us"), [datetime.time(0, microsecond=1), datetime.time(12)]),
    (
        arrow.timestamp("ms", "UTC"),
        [datetime.datetime(year, 1, 1, tzinfo=datetime.timezone.utc) for year in (1900, 2026)],
    ),
    (arrow.duration("s"), [datetime.timedelta(-1), datetime.timedelta(0, 90)]),
    (arrow.null(), []),
]


@pytest.mark.parametrize(("kind", "in_order"), KEYS, ids=str)
def test_keys_keep_their_type_and_are_sorted_with_null_last(rng, kind, in_order):
    distinct = arrow.array([getattr(key, "bytes", key) for key in [*in_order, None]], kind)
    places = rng.permutation(len(distinct) ** 2 * 2 + 3)[:, None] // [1, len(distinct)] % len(distinct)
    table = arrow.table(
        {"a": distinct.take(places[:, 0]), "b": distinct.take(places[:, 1]), "x": places @ [100, 1]}
    )
    # A slice starts within a byte of its bitmaps.
    table = arrow.concat_tables([table.slice(3), table.slice(0, 3)])
    one = truesum.aggregate(table, "a", least=("min", "x"))
    assert one["a"].combine_chunks().equals(distinct) and one["least"].to_pylist() == list(
        range(0, 100 * len(distinct), 100)
    )
    both = truesum.aggregate(table, ["a", "b"], x=("max", "x"))
    assert both["x"].to_pylist() == sorted(set(table["x"].to_pylist()))


def test_views_and_dictionaries_are_their_values():
    words = ["b", None, "a string of more than twelve bytes", "b", ""] * 3
    plain = arrow.array(words)
    with_null_entry = arrow.DictionaryArray.from_arrays(
        arrow.array([1, 0, 2, 1, 3] * 3, "i1"), [None, "b", words[2], ""]
    )
    reordered = arrow.chunked_array([plain[:2].dictionary_encode(), plain[2:].dictionary_encode()])
    for keys in plain.cast(arrow.string_view()), plain.dictionary_encode(), with_null_entry, reordered:
        table = arrow.table({"k": keys, "x": arrow.array([1.5, 2.5, 4, None, 8] * 3).dictionary_encode()})
        result = truesum.aggregate(table, "k", total=("sum", "x"), named=("count", "k"))
        assert result.to_pydict() == {
            "k": ["", words[2], "b", None],
            "total": [24, 12, 4.5, 7.5],
            "named": [3, 3, 6, 0],
        }


@pytest.mark.parametrize("longest", [12, 40, 90])
def test_text_that_differs_in_any_one_byte_is_apart(rng, longest):
    words = ["a" * size for size in range(longest)]
    words = sorted(words + [word[:at] + "b" + word[at + 1 :] for word in words for at in range(len(word))])
    places = rng.permutation(50 * len(words)) % len(words)
    result = truesum.aggregate(
        arrow.table({"k": arrow.array(words).take(places), "x": places}), "k", x=("sum", "x")
    )
    assert result.to_pydict() == {"k": words, "x": list(range(0, 50 * len(words), 50))}


def test_zeros_are_one_key_and_so_are_nans():
    table = arrow.table({"k": [math.nan, -0.0, None, 0.0, -math.nan, math.inf], "x": range(6)})
    assert (
        str(truesum.aggregate(table, "k", x=("sum", "x")).to_pydict())
        == "{'k': [0.0, inf, nan, None], 'x': [4, 5, 4, 2]}"
    )


@pytest.mark.parametrize(
    "kind",
    [arrow.date32(), arrow.time64("ns"), arrow.timestamp("ns", "Asia/Tokyo"), arrow.duration("us")],
    ids=str,
)
def test_times_keep_their_type_and_a_mean_goes_to_the_nearest_even_unit(kind):
    base = 2**62 if kind.bit_width == 64 and not arrow.types.is_time(kind) else 0
    ticks = arrow.array([base + tick for tick in (0, 1, 1, 2, 0, 0, 2)] + [None], f"i{kind.bit_width // 8}")
    table = arrow.table({"k": [0, 0, 1, 1, 2, 2, 2, 3], "t": ticks.cast(kind)})
    expected = {"min": [0, 1, 0], "max": [1, 2, 2], "mean": [0, 2, 1], "median": [0, 2, 0]}
    result = truesum.aggregate(table, "k", **{op: (op, "t") for op in expected})
    for op, offsets in expected.items():
        assert result[op].type == kind
        assert result[op].cast(ticks.type).to_pylist() == [base + offset for offset in offsets] + [None]


def test_durations_have_a_sum_and_early_dates_round_like_late_ones():
    waits, days = (
        arrow.array([-1, -2, None], arrow.duration("s")),
        arrow.array([-1, -2, None], arrow.date32()),
    )
    table = arrow.table({"wait": waits, "day": days.cast(arrow.date64())})
    assert truesum.aggregate(table, total=("sum", "wait"), day=("mean", "day")).to_pylist() == [
        {"total": datetime.timedelta(0, -3), "day": datetime.date(1969, 12, 30)}
    ]


def test_nulls_nans_and_nothing():
    table = arrow.table(
        {"k": [0, 0, 1, 2, 2], "x": [1.0, math.nan, None, 2.0, 4.0], "w": [1, 1, None, 1, -1]}
    )
    asked = {op: (op, "x") for op in ("count", "sum", "max", "median")} | {
        "a": ("average", "x", "w"),
        "w": ("min", "w"),
    }
    assert str(list(truesum.aggregate(table, "k", **asked).to_pydict().values())[1:]) == (
        "[[2, 0, 2], [nan, 0.0, 6.0], [nan, nan, 4.0], [nan, nan, 3.0], [nan, nan, nan], [1, None, -1]]"
    )
    assert (
        str(list(truesum.aggregate(table[:0], **asked).to_pylist()[0].values()))
        == "[0, 0.0, nan, nan, nan, None]"
    )
    empty = truesum.aggregate(table[:0], "k", **asked)
    assert (empty.num_rows, empty.schema) == (0, truesum.aggregate(table, "k", **asked).schema)
    assert truesum.aggregate(table, "k").to_pydict() == {"k": [0, 1, 2]}


def test_pandas_gets_what_groupby_gives():
    pandas = pytest.importorskip("pandas")
    keys = {
        "text": ["b", None, "a", "b"],
        "objects": pandas.Series(["b", None, "a", "b"], dtype=object),
        "sizes": pandas.Categorical(["small", None, "large", "small"], ["small", "unused", "large"]),
        "bins": pandas.cut([1, 9, 3, 1], [0, 2, 5]),
        "floats": [2.0, math.nan, 1.0, 2.0],
        "nullable": pandas.array([2**62 + 1, None, 1, 2**62 + 1], "Int64"),
        "zoned": pandas.to_datetime(["2026-01-02", None, "2025-01-01", "2026-01-02"]).tz_localize(
            "Asia/Tokyo"
        ),
        "months": pandas.PeriodIndex(["2026-02", None, "2026-01", "2026-02"], freq="M"),
        "arrow": pandas.array([DAY, None, datetime.date(2020, 1, 1), DAY], pandas.ArrowDtype(arrow.date32())),
        7: [True, False, False, True],
    }
    values = {"x": [1.5, 2.0, math.nan, 4.0], "n": pandas.array([2**60 + 1, 2, None, 4], "Int64")}
    frame = pandas.DataFrame(keys | values | {"unread": [object()] * 4}).set_index(
        pandas.Index([5, 5, 6, 6], name="level")
    )
    asked = {f"{column} {op}": (op, column) for column in values for op in ("sum", "max")} | {
        "count": ("count", "x")
    }
    for by in [*([key] for key in keys if key != "objects"), ["sizes", "text"], ["level"]]:
        theirs = frame.groupby(by, dropna=False, observed=True).agg(
            **{name: pair[::-1] for name, pair in asked.items()}
        )
        pandas.testing.assert_frame_equal(
            truesum.aggregate(frame, by, **asked), theirs.reset_index(), check_exact=True
        )
    assert truesum.aggregate(frame, "objects")["objects"].tolist() == ["a", "b", None]
    money = pandas.DataFrame({"x": [Decimal("0.10"), None, Decimal("0.2")], "w": [1.0, 2.0, math.nan]})
    result = truesum.aggregate(money, total=("sum", "x"), average=("average", "x", "w"))
    assert str(result.to_dict("list")) == "{'total': [Decimal('0.30')], 'average': [0.1]}"


def test_polars_gets_what_group_by_gives():
    polars, testing = pytest.importorskip("polars"), pytest.importorskip("polars.testing")
    words = polars.Series(["small", None, "large", "small"])
    keys = {
        "text": words,
        "^c.*$": words.cast(polars.Categorical),
        "enum": words.cast(polars.Enum(["small", "large"])),
    }
    keys |= {
        "day": [DAY, None, DAY, DAY],
        "long": polars.Series([2**100, None, -1, 2**100], dtype=polars.Int128),
    }
    frame = polars.DataFrame(
        keys | {"x": [Decimal("0.10"), Decimal("2.50"), None, Decimal("0.20")], "y": [1.0, 2, 3, 5]}
    )
    for place, key in enumerate(keys):
        theirs = frame.group_by(polars.nth(place).alias("key")).agg(
            total=polars.sum("x"), mid=polars.median("y")
        )
        for source in frame, frame.lazy():
            ours = truesum.aggregate(source, key, total=("sum", "x"), mid=("median", "y"))
            testing.assert_frame_equal(
                ours.rename({key: "key"}), theirs.sort("key", nulls_last=True), check_exact=True
            )


def test_duckdb_and_other_streams_give_an_arrow_table():
    duckdb = pytest.importorskip("duckdb")
    rows = duckdb.sql(
        "select i % 2 = 0 as even, (i / 100)::decimal(12, 2) as x, [i] as list from range(300000) t(i)"
    )
    result = truesum.aggregate(rows, "even", total=("sum", "x"), lists=("count", "list"))
    assert result.to_pydict() == {
        "even": [False, True],
        "total": [225_000_000, 224_998_500],
        "lists": [150_000] * 2,
    }

    def batches():
        yield arrow.record_batch({"x": [1]})
        raise OSError("the disk is gone")

    with pytest.raises(ValueError, match="the disk is gone"):
        truesum.aggregate(
            arrow.RecordBatchReader.from_batches(arrow.schema({"x": "i8"}), batches()), x=("sum", "x")
        )


BAD = arrow.table(
    {
        "k": ["a", "a"],
        "x": [2**62, 2**62],
        "money": arrow.array([Decimal("9e35")] * 2, arrow.decimal128(38, 2)),
        "day": [DAY] * 2,
        "wait": arrow.array([2**62] * 2, arrow.duration("ns")),
        "list": [[1], [2]],
        "id": arrow.array([bytes(16)] * 2, arrow.uuid()),
    }
)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"by": "desk"}, KeyError, 'no column "desk"; it has ["k", "x"'),
        ({"t": ("average", "x", "qty")}, KeyError, 'no column "qty"'),
        ({"t": ("sum", "money")}, OverflowError, 'column "money": its sum does not fit in decimal(38, 2)'),
        ({"t": ("sum", "x")}, OverflowError, 'column "x": its sum does not fit in i64'),
        ({"t": ("sum", "wait")}, OverflowError, 'column "wait"'),
        ({"t": ("sum", "day")}, TypeError, 'column "day": it holds dates, and sum is not for those'),
        ({"t": ("average", "x", "k")}, TypeError, 'column "k": it holds text'),
        ({"t": ("max", "id")}, TypeError, 'column "id": it holds arrow.uuid'),
        ({"by": "list"}, TypeError, 'column "list": it holds lists or records'),
        ({"t": ("prod", "x")}, ValueError, 'median; not "prod"'),
        ({"t": ("dot", "x")}, ValueError, "dot needs a second column"),
        ({"t": ("mean", "x", "x")}, ValueError, "only average and dot take two"),
        ({"t": "sum"}, TypeError, "t= must be an operation and its column"),
        ({"by": "k", "k": ("count", "x")}, ValueError, "two columns 'k'"),
        ({"ddof": 1, "t": ("mean", "x")}, ValueError, "ddof is for var"),
        ({}, ValueError, "needs an operation"),
    ],
)
def test_what_is_wrong_is_named(arguments, error, words):
    with pytest.raises(error) as caught:
        truesum.aggregate(BAD, **arguments)
    assert words in caught.value.args[0]


def test_what_is_no_frame_or_has_no_one_type_is_refused():
    pandas = pytest.importorskip("pandas")
    twice = arrow.Table.from_arrays([[1], [2]], ["x", "x"])
    for frame, error, words in [
        ({"x": [1]}, TypeError, "not dict"),
        (BAD["x"], TypeError, "a single column"),
        (twice, ValueError, "more than one column"),
        (twice.to_pandas(), ValueError, "more than one column"),
        (pandas.DataFrame({"x": [1, "a"]}), TypeError, 'column "x": Arrow has no one type'),
        (pandas.DataFrame({"y": [1]}), KeyError, "no column 'x'"),
    ]:
        with pytest.raises(error, match=words):
            truesum.aggregate(frame, total=("sum", "x"))


MEASURE = """
import sys, numpy as np, pyarrow as pa, truesum
def resident(field):
    return next(int(line.split()[1]) << 10 for line in open("/proc/self/status") if line.startswith(field))
rows, groups, library = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
columns = {"k": np.arange(rows) * 7919 % groups, "x": np.random.default_rng(0).standard_normal(rows)}
frame = pa.table(columns) if library == "pyarrow" else __import__(library).DataFrame(columns)
truesum.set_threads(8)
truesum.aggregate(frame[:10], "k", spread=("std", "x"))
open("/proc/self/clear_refs", "w").write("5")
before = resident("VmRSS")
truesum.aggregate(frame, "k", mean=("mean", "x"))
print(resident("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can forget a peak")
@pytest.mark.parametrize(
    ("library", "groups"), [("pyarrow", 100), ("pandas", 100), ("polars", 100), ("pyarrow", 1_000_000)]
)
def test_memory_grows_with_the_groups_and_no_column_is_copied(library, groups):
    pytest.importorskip(library)
    more = int(subprocess.check_output([sys.executable, "-c", MEASURE, "5000000", str(groups), library]))
    assert more < max(16 << 20, 200 * groups)


def test_pandas_objects_lose_nothing_on_their_way_to_arrow():
    pandas = pytest.importorskip("pandas")

    def frame(*keys):
        durations = pandas.Series([pandas.Timedelta(1500)] * 2, dtype=object)
        return pandas.DataFrame({"k": pandas.Series(keys, dtype=object), "d": durations})

    times = pandas.Timestamp(1), pandas.Timestamp(2)
    assert truesum.aggregate(frame(*times), "k").k.tolist() == list(times)
    assert truesum.aggregate(frame(*times), s=("sum", "d")).s[0] == pandas.Timedelta(3000)
    morning = datetime.datetime(2020, 1, 1, 5)
    for keys in (
        (morning.date(), morning),
        (morning, morning.replace(tzinfo=datetime.timezone.utc)),
        ("a", b"a"),
    ):
        with pytest.raises(TypeError, match=r'column "k".*mixes'):
            truesum.aggregate(frame(*keys), "k")
    with pytest.raises(OverflowError, match="NaT"):
        truesum.aggregate(pandas.DataFrame({"d": pandas.to_timedelta([-(2**62)] * 2)}), s=("sum", "d"))
    with pytest.raises(TypeError, match="by takes a column's name"):
        truesum.aggregate(frame(*times), pandas.Series([0, 1]))


def test_pandas_columns_that_arrow_would_change_are_refused():
    pandas = pytest.importorskip("pandas")
    zones = [datetime.timezone(datetime.timedelta(hours=hours)) for hours in (0, 5)]
    for column in [
        pandas.Categorical([1, 2], categories=[2, 1], ordered=True),
        pandas.Series([np.float16(0.5), 2], dtype=object),
        [datetime.time(1, tzinfo=zone) for zone in zones],
    ]:
        with pytest.raises(TypeError, match='column "x"'):
            truesum.aggregate(pandas.DataFrame({"x": column}), least=("min", "x"))
