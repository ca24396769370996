"""The command's whole jobs: several operations, weights, folders, exact decimals, quantiles and Parquet."""

import datetime
import gzip
import json
import math
import os
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import truesum
from conftest import COMMAND, assert_same, command, fails, limited, peak_mib, succeeds
from test_frames import by_key, exactly
from test_parquet import DATA, decimals, write
from test_tables import SALES, piped

arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("here")


def written(line):
    succeeds(f"{line} -o out.parquet")
    return parquet.read_table("out.parquet")


def put(path, contents):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, dict):
        parquet.write_table(arrow.table(contents), path)
    else:
        path.write_bytes(gzip.compress(contents.encode()) if path.suffix == ".gz" else contents.encode())


def test_several_operations_and_weights():
    put("sales.csv.gz", SALES)
    assert succeeds("reduce Sum,count,max sales.csv.gz --column price,units --by region").splitlines() == [
        "region,price_sum,price_count,price_max,units_sum,units_count,units_max",
        '"a, b",0.0,0,nan,1,1,1',
        "north,0.27,3,0.2,8,2,5",
        "south,1250.5,1,1250.5,4,1,4",
    ]
    north = exactly("average", [Fraction(0.1), Fraction(-0.03)], [3, 5])
    said = json.loads(succeeds("reduce average,mean sales.csv.gz --weights units --by region --json"))
    assert (said["op"], said["empty"]) == ("average,mean", {"day": 0, "price": 1, "units": 1})
    assert [row["price_average"] for row in said["result"]] == ["nan", north, 1250.5]
    assert list(said["result"][0]) == ["region", "day_average", "day_mean", "price_average", "price_mean"]
    assert succeeds("reduce dot sales.csv.gz --column day --with 4") == "126\n"
    spreads = succeeds("reduce var,sem,count sales.csv.gz --column units --dtype f32").splitlines()[1]
    assert spreads == f"2.1875,{truesum.sem([3, 4, 1, 5], dtype='f4')!s},4"


def test_whole_cells_and_floats_mix_in_values_and_in_weights(rng):
    def cell():
        return rng.choice(
            ["", str(rng.integers(-(2**62), 2**62)), repr(rng.normal() * 1e18), str(rng.integers(9))]
        )

    keys, (xs, ws) = rng.integers(0, 5, 300).tolist(), ([cell() for _ in range(300)] for _ in "xw")
    put("t.csv", "k,x,w\n" + "".join(f"{k},{x},{w}\n" for k, x, w in zip(keys, xs, ws, strict=True)))
    exact = [
        [Fraction(float(c) if "e" in c or "." in c else int(c)) if c else None for c in cells]
        for cells in (xs, ws)
    ]
    result = written("reduce average,dot,std,median t.csv --column x --weights w --by k")
    for op in "average", "dot", "std", "median":
        assert result[f"x_{op}"].to_pylist() == [exactly(op, *group) for group in by_key(keys, *exact)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_dictionary": False, "data_page_version": "2.0", "data_page_size": 3000},
        {"dictionary_pagesize_limit": 2000, "data_page_size": 5000, "row_group_size": 9001},
        {"store_decimal_as_integer": True, "version": "2.6", "compression": "zstd", "write_batch_size": 37},
        {
            "use_dictionary": False,
            "data_page_version": "2.0",
            "column_encoding": dict.fromkeys(["f64", "f32", "f16", "money"], "BYTE_STREAM_SPLIT")
            | {
                "text": "DELTA_BYTE_ARRAY",
                "name": "DELTA_LENGTH_BYTE_ARRAY",
                "long": "DELTA_BYTE_ARRAY",
                "flag": "RLE",
            }
            | dict.fromkeys(["day", "whole"], "DELTA_BINARY_PACKED"),
        },
    ],
)
def test_the_command_gives_what_aggregate_does_in_every_encoding(rng, options):
    rows = 20_000

    def gappy(values, kind=None):
        # A long run of nulls fills whole pages.
        return arrow.array(values, kind, mask=(rng.random(rows) < 0.1) | (abs(np.arange(rows) - 7000) < 2500))

    few, normal = rng.integers(0, 30, rows), rng.normal(size=rows)
    cents = [Decimal(int(cent)).scaleb(-2) for cent in rng.integers(-(10**9), 10**9, rows)]
    keys = {
        "text": arrow.array([f"desk number {key} of many" for key in few]),
        "name": gappy(few.astype(str)),
    }
    keys["day"] = gappy(few.astype("i4") % 7, arrow.date32())
    values = {f"f{size}": gappy(normal.astype(f"f{size // 8}")) for size in (64, 32, 16)}
    values |= {"whole": gappy(rng.integers(-(2**40), 2**40, rows)), "few": gappy(few), "flag": gappy(few < 9)}
    values |= {"money": gappy(cents, arrow.decimal128(12, 2)), "long": gappy(cents, arrow.decimal128(30, 8))}
    table = arrow.table(keys | values)
    parquet.write_table(
        table.cast(table.schema.set(0, table.schema[0].with_nullable(False))), "t.parquet", **options
    )
    table = table.set_column(table.column_names.index("f16"), "f16", table["f16"].cast("f4"))
    asked = {f"{name}_{op}": (op, name) for name in values for op in ("sum", "std", "median")}
    ours = written("reduce sum,std,median t.parquet --by text,name,day")
    order = [(key, "ascending") for key in keys]
    theirs = truesum.aggregate(table, list(keys), **asked)
    assert ours.schema == theirs.schema and str(ours.sort_by(order).to_pydict()) == str(theirs.to_pydict())


def test_dates_and_times_have_extremes_and_means():
    days = [datetime.date(2000, 2, 28), datetime.date(2000, 3, 1), None]
    write(k=[1, 1, 2], day=days, at=arrow.array([1000, 2001, None], arrow.timestamp("ms", "UTC")))
    assert succeeds("reduce min,mean t.parquet --column day,at --by k").splitlines()[1:] == [
        "1,2000-02-28,2000-02-29,1970-01-01 00:00:01+00:00,1970-01-01 00:00:01.5+00:00",
        "2,nan,nan,nan,nan",
    ]
    assert json.loads(succeeds("reduce max t.parquet --column day --json"))["result"] == [
        {"day": "2000-03-01"}
    ]
    assert written("reduce max t.parquet --column day,at").schema == parquet.read_schema("t.parquet").remove(
        0
    )
    assert "but dates, which have min" in fails("reduce sum,max t.parquet --column day")
    write("u", day=[3])
    assert 'u.parquet: its column "day" holds numbers' in fails("reduce max t.parquet u.parquet --column day")


def test_dates_are_spelt_as_numpy_spells_them(rng):
    days = np.unique(
        [*rng.integers(-719_162, 2_932_896, 3000), *range(-25_600, -25_400), *range(10_900, 11_500)]
    )
    write(k=arrow.array(days.astype("i4"), arrow.date32()), x=days)
    assert succeeds("reduce sum t.parquet --by k").split()[1:] == [
        f"{day.astype('M8[D]')},{day}" for day in days
    ]


def test_parquet_output_keeps_types_and_text_stays_text():
    write(
        id=["1", "2"],
        big=arrow.array([2**64 - 1, None], "u8"),
        flag=[True, False],
        x=decimals(["1.5", "2.5"], arrow.decimal256(40, 1)),
    )
    result = written("reduce sum t.parquet --by id,big,flag")
    assert result.schema.types == [arrow.string(), arrow.uint64(), arrow.bool_(), arrow.decimal256(76, 1)]
    assert result.to_pydict() == parquet.read_table("t.parquet").to_pydict()
    put("t.csv", "year,code,formula,x\n2020,007,=1+1,1\n,8,a,2\n")
    assert written("reduce sum t.csv --by year,code,formula").to_pylist() == [
        {"year": None, "code": "8", "formula": "a", "x": 2},
        {"year": 2020, "code": "007", "formula": "=1+1", "x": 1},
    ]
    write(k=[" =a", "=a ", "-1"], x=[1, 2, 4])
    assert succeeds("reduce sum,max t.parquet --by k") == "k,x_sum,x_max\n-1,4,4\n'=a,3,2\n"


def test_a_decimal_total_that_parquet_cannot_hold_is_named():
    write(amount=decimals(["9e35", "9e35"], arrow.decimal128(38, 2)))
    assert "column amount: the result does not fit in decimal(38, 2)" in fails(
        "reduce sum t.parquet -o out.parquet"
    )
    assert os.listdir() == ["t.parquet"] and succeeds("reduce sum t.parquet") == f"{18 * 10**35}.00\n"


@pytest.mark.parametrize("suffix", [".parquet", ".parquet.gzip", "", ".csv", ".CSV.gz"])
def test_a_folder_is_its_parts_and_its_paths_are_columns(suffix):
    parts = {"year=2020/desk=a%2Fb/0": [1, 2], "year=2020/desk=a%2Fb/1": [4], "year=999/desk=c/0": [8]}
    parts["year=__HIVE_DEFAULT_PARTITION__/desk=c/0"] = [16]
    for name, xs in parts.items():
        put(
            f"t/{name}{suffix}",
            "x\n" + "".join(f"{x}\n" for x in xs) if "csv" in suffix.lower() else {"x": xs},
        )
    for name in "_SUCCESS", "year=2020/.0.crc", "_temporary/0.csv", "README.md":
        put(f"t/{name}", "x\n100\n")
    expected = "Year,desk,x\n,c,16\n999,c,8\n2020,a/b,7\n"
    for threads in 1, 3:
        done = command("reduce", "sum", "t/", "--by", "Year,desk", "--threads", threads)
        assert done.stdout == expected and "left out t/README.md" in done.stderr
    assert succeeds("reduce max t --column year") == "2020\n"
    assert (
        succeeds(f"reduce sum t/year=2020/desk=a%2Fb/1{suffix} t/year=999 --by year")
        == "year,x\n999,8\n2020,4\n"
    )
    assert 'its path has ["desk", "year"]' in fails("reduce sum t --by month")


def test_a_files_own_column_comes_before_its_paths():
    put("t/day=2026-01/0.csv", "day,x\n2026-01-02,1\n2026-01-03,2\n")
    assert succeeds("reduce sum t --by day") == "day,x\n2026-01-02,1\n2026-01-03,2\n"


@pytest.mark.parametrize(
    ("name", "contents", "flags", "words"),
    [
        ("b.parquet", {"k": [1], "y": [1]}, "", 't/b.parquet: it has no column "x"'),
        (
            "b.parquet",
            {"k": [1], "x": [0.5]},
            "",
            't/b.parquet: its column "x" holds f64, and in t/a.parquet i64',
        ),
        ("b.parquet", {"k": ["1"], "x": [1]}, "--by k", 't/b.parquet: its column "k" holds text'),
        ("b.parquet", {"k": [1], "x": ["1"]}, "", "t/b.parquet: column 2 (x) does not hold numbers"),
        ("b.parquet", "", "", "t/b.parquet is not a table"),
        ("b.csv", "k,x\n1,1\n", "", "both Parquet and CSV"),
        ("b.csv.zst", "", "", "t/b.csv.zst: text is read plain or in gzip"),
        ("_delta_log/0.json", "{}", "", "Delta Lake"),
        ("metadata/v1.metadata.json", "{}", "", "Iceberg"),
        ("notes.txt", "", "-o t/totals.parquet", "would be taken for one of its parts"),
        ("notes.txt", "", "--array x", "is a folder, and so a table"),
    ],
)
def test_what_is_wrong_with_a_folder_is_named(name, contents, flags, words):
    put("t/a.parquet", {"k": [1], "x": [1]})
    put(f"t/{name}", contents)
    assert words in fails(f"reduce sum t {flags}")


def test_a_part_of_nulls_fits_any_schema_and_a_link_is_not_counted_twice():
    os.mkdir("t")
    assert "no Parquet or CSV" in fails("reduce sum t")
    put("t/a.parquet", {"k": [None], "x": [None]})
    put("t/b.parquet", {"k": [datetime.date(2026, 1, 2)], "x": [Decimal("0.50")]})
    assert succeeds("reduce sum t --by k") == "k,x\n,0.00\n2026-01-02,0.50\n"
    os.symlink(".", "t/again")
    assert "count twice" in fails("reduce sum t")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n0.10\n0.20\n", "0.30"),
        ("x\n1\n2\n", "3"),
        ("k;x\na;1.234,50\nb;-0,005\nc;7\n", "1241.495"),
        ('k,x\na,"1,234.50"\nb,+.5\nc,"-1,000"\nd,5.\n', "240.00"),
        ("x\n1.5e3\n25E-3\n1.0D-02\n\u22120.5\n", "1499.535"),
        ("x\n12345678901234567890123.45\n1e-40\n", "12345678901234567890123.45" + "0" * 37 + "1"),
        ("x\n99999999999999999999\n1\n", "100000000000000000000"),
        ("x\n0.1\nnan\n0.2\n", "0.3"),
        ("x\n0.1\ninf\n", "inf"),
        pytest.param("x\n" + "0.1\n" * 400_000 + "0.001\n", "40000.001", id="late"),
    ],
)
def test_exact_decimals_are_as_typed(text, expected):
    assert piped("reduce sum - --exact-decimals --skip-nan", text.encode()).strip() == expected


def test_the_other_statistics_of_exact_decimals(rng):
    xs, ws = ([f"{rng.normal() * 1000:.{rng.integers(0, 5)}f}" for _ in range(200)] for _ in "xw")
    put("t.csv", "x,w\n" + "".join(f"{x},{w}\n" for x, w in zip(xs, ws, strict=True)))
    ops = ["sum", "min", "mean", "std", "median", "average", "dot"]
    [row] = written(f"reduce {','.join(ops)} t.csv --column x --weights w --exact-decimals").to_pylist()
    assert list(row.values()) == [exactly(op, [*map(Fraction, xs)], [*map(Fraction, ws)]) for op in ops]
    put("t.csv", "x\n1\n1e-77\n")
    assert 'line 3, column 1 (x): "1e-77" has more than the 76' in fails("reduce sum t.csv --exact-decimals")


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_quantiles_of_a_table_are_those_of_each_group(rng, method):
    keys, reals, wholes = rng.integers(0, 9, 500), rng.normal(size=500), rng.integers(-(2**62), 2**62, 500)
    cents = [Decimal(int(whole)).scaleb(-2) for whole in wholes]
    write(k=keys, real=reals, whole=wholes, cents=arrow.array(cents, arrow.decimal128(30, 2)))
    result = written(f"reduce quantile t.parquet --by k --q 0.05,0.5,1 --method {method}")
    for q in 0.05, 0.5, 1:
        for name, values in ("real", reals), ("whole", wholes):
            expected = [truesum.quantile(values[keys == key], q, method=method) for key in range(9)]
            assert_same(result[f"{name}_q{q}"].to_numpy(), expected)
        for key, found in enumerate(result[f"cents_q{q}"].to_pylist()):
            own = sorted(Fraction(int(whole), 100) for whole in wholes[keys == key])
            rank = Fraction(q) * (len(own) - 1)
            if method != "linear":
                rank = Fraction(float(np.quantile(range(len(own)), q, method=method)))
            exact = own[int(rank)] + rank % 1 * (own[math.ceil(rank)] - own[int(rank)])
            assert found == (float(exact) if method in ("linear", "midpoint") else exact)


def test_quantiles_of_arrays(rng, reproducible_device):
    values, mask = rng.normal(size=(7, 5)).astype("f4"), rng.random(5) < 0.7
    values[2, 1] = np.nan
    for name, array in {"a": values, "head": values[:3], "tail": values[3:], "mask": mask}.items():
        np.save(name, array)

    def result(line):
        succeeds(f"reduce {line} --device {reproducible_device} -o out.npy")
        return np.load("out.npy")

    assert_same(result("median a.npy --axis 1 --keepdims"), truesum.median(values, 1, keepdims=True))
    expected = truesum.quantile(values, [0.05, 0.95], 0, method="nearest", skip_nan=True)
    assert_same(
        result("quantile head.npy tail.npy --q 0.05,0.95 --axis 0 --method nearest --skip-nan"), expected
    )
    assert_same(
        result("quantile a.npy --q 0.3,0.4 --axis 1 --where mask.npy"),
        truesum.quantile(values[:, mask], [0.3, 0.4], 1),
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sum,sum t.csv", "sum is asked for twice"),
        ("sum,avg t.csv", "invalid value 'avg'"),
        ("sum,prod t.csv", 'not "prod"'),
        ("mean t.csv --weights units", "--weights is for average and dot, not mean"),
        ("average t.csv --weights qty", 't.csv: it has no column "qty"'),
        ("average t.csv --weights region", 'line 2, column 1 (region): "north" is not a number'),
        ("dot t.csv", "dot needs a second column"),
        ("sum,mean t.csv --ddof 1", "ddof is for var"),
        ("quantile t.csv", "quantile needs --q"),
        ("quantile t.csv --q 95", "from 0 to 1"),
        ("median t.csv --method lower", "--method is for quantile"),
        ("median t.csv --save-state s", "no state"),
        ("median a.npy --save-state s", "--save-state does not go with median"),
        ("sum,mean a.npy", "several operations at once are for tables"),
        ("sum a.npy --exact-decimals", "--exact-decimals is for tables"),
        ("sum a.npy --axis time", "have no names"),
    ],
)
def test_what_cannot_be_asked_is_named(line, words):
    put("t.csv", SALES), np.save("a.npy", [1.0])
    assert words in fails(f"reduce {line}")


def test_a_state_of_version_3_opens_whole_and_does_not_depend_on_its_parts():
    lines = SALES.splitlines(keepends=True)
    for name, part in ("all", lines[1:]), ("a", lines[1:3]), ("b", lines[3:]):
        put(f"{name}.csv", lines[0] + "".join(part))
    for flags in "", "--exact-decimals":
        ask = "reduce sum,std,min,average,count {}.csv --column price,day --weights units --by region "
        ask += flags
        for name in "all", "a", "b":
            succeeds(f"{ask.format(name)} --save-state {name}.state")
        assert succeeds("merge b.state a.state") == succeeds(ask.format("all"))
        succeeds("merge b.state a.state --save-state ab.state")
        assert Path("ab.state").read_bytes() == Path("all.state").read_bytes()
    assert Path("all.state").read_bytes() == (DATA / "sales-3.state").read_bytes()
    write(day=[datetime.date(2026, 1, 2)], x=[Decimal("0.5")], w=[0.1])
    succeeds("reduce max t.parquet --column day --save-state day.state")
    assert succeeds("merge day.state") == "2026-01-02\n"
    assert "decimals and floats" in fails("reduce dot t.parquet --column x --with w --save-state no.state")


def test_ten_times_the_parts_take_the_same_memory_and_a_group_under_200_bytes(rng):
    write(k=rng.permutation(1_000_000) // 2, x=rng.normal(size=1_000_000))
    for part in range(10):
        Path(f"ten/part={part}").mkdir(parents=True)
        Path(f"ten/part={part}/0.parquet").write_bytes(Path("t.parquet").read_bytes())
    asks = "t.parquet", "t.parquet --by k", "ten --by k", "ten --by k,part"
    none, once, ten_times, more = (
        peak_mib(f"reduce mean {ask} --column x --threads 2 -o out.parquet") for ask in asks
    )
    assert ten_times < once + 32 and more - none < 200 * 5_000_000 / 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_median_says_what_memory_it_needs():
    write(x=np.zeros(30_000_000, "i1"))
    for name, words in ("t.parquet", "needs 344 MiB of memory for 30000000 values"), ("-", "needs more than"):
        done = subprocess.run(
            [*COMMAND, "reduce", "median", name, "--threads", "1"],
            input=b"x\n" + b"1\n" * 30_000_000 if name == "-" else None,
            capture_output=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            preexec_fn=limited(DATA=150 << 20),
        )
        assert done.returncode == 1 and words in done.stderr.decode()


def test_json_has_no_two_fields_of_one_name():
    Path("t.csv").write_text("x,x_sum\n1,2\n")
    assert "could not tell apart" in fails("reduce sum,mean t.csv --column x --by x_sum --json")


def test_the_margin_of_a_pivot_table_is_warned_of():
    Path("t.csv").write_text("k,x\nAll,31\nb,18\na,9\nc,4\n")
    assert "total" in command("reduce", "sum", "t.csv").stderr
    assert succeeds("reduce sum t.csv --totals skip") == "31\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names the file behind standard input")
def test_standard_input_is_not_written_over():
    Path("t.csv").write_text("x\n1\n2\n")
    with open("t.csv") as table:
        done = subprocess.run(
            [*COMMAND, "reduce", "sum", "-", "-o", "t.csv"], stdin=table, capture_output=True
        )
    assert b"would be lost" in done.stderr and Path("t.csv").read_text() == "x\n1\n2\n"
