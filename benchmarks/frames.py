"""Grouped statistics of frames and their files, beside pandas, Polars and DuckDB, in milliseconds.

Usage: python benchmarks/frames.py [memory] [more] [parquet] [csv] [peak]

It needs those three libraries, pyarrow, and the `truesum` command on the path. Every contender has all the
cores, sorts its groups, and for a file, starts from the file.
"""

import datetime
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet
import truesum
from groups import peak_mib, show
from harness import Call, jittered

(ROWS,) = jittered((30_000_000,))
(CSV_ROWS,) = jittered((10_000_000,))
MILLION = 1_000_000


def table_of(rows: int, groups: int, is_text: bool = False, seed: int = 0) -> Any:
    """Keys that are spread over all 32 bits and come in no order, and normal f64."""
    rng = np.random.default_rng(seed)
    keys = np.arange(groups) * 2_654_435_761 % 2**32
    names = pyarrow.array([f"shop {key}" for key in keys.tolist()] if is_text else keys)
    return pyarrow.table({"key": names.take(rng.integers(0, groups, rows)), "x": rng.standard_normal(rows)})


def in_memory(title: str, table: Any, by: list[str], **asked: Any) -> None:
    """truesum and pandas read the same frame."""
    frame, columns = table.to_pandas(), polars.from_arrow(table)
    grouped = [getattr(polars.col(column), op)().alias(name) for name, (op, column) in asked.items()]
    named = {name: (column, op) for name, (op, column) in asked.items()}
    calls: dict[str, Call] = {
        "": partial(truesum.aggregate, frame, by, **asked),
        "pandas": lambda: frame.groupby(by).agg(**named),
        "Polars": lambda: columns.group_by(by).agg(grouped).sort(by),
    }
    show(title, calls)


def memory() -> None:
    for groups in 100, MILLION:
        in_memory(f"mean in memory, {groups} groups", table_of(ROWS, groups), ["key"], mean=("mean", "x"))


def more() -> None:
    rows, rng = ROWS // 3, np.random.default_rng(1)
    for groups in 100, 5000, MILLION:
        in_memory(f"mean by text, {groups} groups", table_of(rows, groups, True), ["key"], mean=("mean", "x"))
    days = pyarrow.array([datetime.date(2026, 1, 1) + datetime.timedelta(day) for day in range(250)])
    table = table_of(rows, 100).append_column(
        "day", days.take(rng.integers(0, 250, rows)).cast("timestamp[ms]")
    )
    several = {op: (op, "x") for op in ("sum", "mean", "std")}
    in_memory("sum, mean and std by two keys, 25000 groups", table, ["key", "day"], **several)
    in_memory("median, 100 groups", table, ["key"], median=("median", "x"))


def mean_of(path: Path, output: Path) -> list[str]:
    return ["truesum", "reduce", "mean", str(path), "--column=x", "--by=key", "-o", str(output)]


def from_file(title: str, path: Path, read: Any, scan: Any) -> None:
    """Only the command starts a process, and writes its result."""
    os.sync()
    calls: dict[str, Call] = {
        "": partial(subprocess.check_output, mean_of(path, path.with_name("out.csv"))),
        "pandas": lambda: read(path).groupby("key").mean(),
        "Polars": scan(path).group_by("key").agg(polars.mean("x")).sort("key").collect,
        "DuckDB": lambda: duckdb.sql(
            f"select key, avg(x) from '{path}' group by key order by key"
        ).to_arrow_table(),
    }
    show(title, calls)


def parquet() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for kind, is_text in ("whole", False), ("text", True):
            pyarrow.parquet.write_table(table_of(ROWS, 100, is_text), path := Path(folder, "t.parquet"))
            from_file(
                f"mean of Parquet, 100 groups, {kind} keys", path, pandas.read_parquet, polars.scan_parquet
            )


def csv() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows, kind in (CSV_ROWS, "whole"), (CSV_ROWS, "text"), (CSV_ROWS // 4, "whole"):
            table = polars.from_arrow(table_of(rows, MILLION, kind == "text"))
            table.write_csv(path := Path(folder, "t.csv"), float_precision=4)
            title = f"mean of {rows} rows of CSV, {MILLION} {kind} keys"
            from_file(title, path, pandas.read_csv, polars.scan_csv)


def peak() -> None:
    """The command's peak for a folder of parts, at the usual size and at ten times that."""
    for rows, groups in (
        (ROWS, 100),
        (10 * ROWS, 100),
        (ROWS, MILLION),
        (10 * ROWS, MILLION),
        (ROWS, 10 * MILLION),
    ):
        with tempfile.TemporaryDirectory() as folder:
            (parts := Path(folder, "parts")).mkdir()
            pyarrow.parquet.write_table(table := table_of(ROWS, groups), parts / "0.parquet")
            found = len(table["key"].unique())
            for part in range(1, rows // ROWS):
                os.link(parts / "0.parquet", parts / f"{part}.parquet")
            for op in "mean", "sum,mean,std":
                mib = peak_mib(
                    [op if word == "mean" else word for word in mean_of(parts, Path(folder, "out.csv"))]
                )
                print(f"{op} of {rows} rows in {found} groups: peak {mib} MiB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, more, parquet, csv, peak)}
    for name in sys.argv[1:] or parts:
        parts[name]()
