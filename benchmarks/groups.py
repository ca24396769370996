"""Groups, tables and Dask beside their peers, in milliseconds.

Usage: python benchmarks/groups.py [cpu] [table] [dask] [cuda]

`table` needs pandas, Polars and the `truesum` command on the path, and writes 1.1 GB to the temporary
folder. `cuda` needs PyTorch.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import truesum
from harness import Call, in_turns

ROWS = 1 << 26
GROUPS = (16, 1024, 1 << 20)


def show(title: str, calls: Mapping[str, Call], rounds: int = 3) -> None:
    """The first call is truesum's."""
    (_, ours), *peers = in_turns(calls, rounds).items()
    others = "".join(f", {name} {1000 * time:.4g} ({time / ours:.2f}x)" for name, time in peers)
    print(f"{title}: truesum {1000 * ours:.4g}{others}", flush=True)


def peak_mib(line: list[str]) -> int:
    # A child's peak starts from its parent's, so a small parent is put between.
    measure = "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); "
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    return int(subprocess.check_output([sys.executable, "-c", measure, *line]))


def cpu() -> None:
    rng = np.random.default_rng(0)
    values = rng.standard_normal(ROWS, np.float32)
    for size in GROUPS:
        keys = rng.integers(0, size, ROWS)
        ours = partial(truesum.group, "sum", values, keys, size)
        show(f"sum into {size}", {"": ours, "bincount": partial(np.bincount, keys, values, size)})


def cuda() -> None:
    import torch

    def index_add(values: Any, keys: Any, size: int, is_deterministic: bool) -> None:
        torch.use_deterministic_algorithms(is_deterministic)
        torch.zeros(size, device="cuda").index_add_(0, keys, values)
        torch.cuda.synchronize()

    values, even = torch.randn(ROWS, device="cuda"), partial(torch.randint, size=(ROWS,), device="cuda")
    cases = {f"sum into {size}": (even(size), size) for size in GROUPS}
    cases["the same, half in one"] = even(1 << 20) * even(2), 1 << 20
    for title, (keys, size) in cases.items():
        calls: dict[str, Call] = {"": partial(truesum.group, "sum", values, keys, size)}
        calls["deterministic index_add"] = partial(index_add, values, keys, size, True)
        show(title, calls | {"index_add": partial(index_add, values, keys, size, False)})


def write_sales(path: Path, megabytes: int) -> None:
    rng = np.random.default_rng(0)
    columns = rng.integers(0, 1000, 10**6), rng.integers(1, 29, 10**6), rng.lognormal(3, 1, 10**6)
    rows = "".join(
        f"region {a},2026-01-{b:02},{c:.2f},{b * a % 97}\n" for a, b, c in zip(*columns, strict=True)
    )
    with path.open("w") as file:
        file.writelines(["region,day,price,units\n"] + [rows] * round(megabytes * 1e6 / len(rows)))


def table() -> None:
    import pandas
    import polars

    def line(path: Path) -> list[str]:
        return ["truesum", "reduce", "mean", str(path), "--column=price", "--by=region"]

    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        write_sales(small, 100)
        write_sales(large, 1000)
        os.sync()
        calls: dict[str, Call] = {
            "": partial(subprocess.check_output, line(large)),
            "pandas": lambda: pandas.read_csv(large, usecols=["region", "price"]).groupby("region").mean(),
            "Polars": polars.scan_csv(large).group_by("region").agg(polars.mean("price")).collect,
        }
        show("grouped mean of a 1 GB CSV", calls)
        for path in small, large:
            print(f"{path.stat().st_size / 1e6:.0f} MB: peak {peak_mib(line(path))} MiB")


def dask() -> None:
    import dask.array
    import truesum.dask

    for dtype in (np.float32, np.float64):
        values = np.random.default_rng(0).standard_normal((1 << 14, 1 << 13), dtype)
        lazy = dask.array.from_array(values, (2048, 4096), name=False).persist()
        for axis in (None, 0, 1):
            calls = {"": truesum.dask.sum(lazy, axis).compute, "Dask": lazy.sum(axis).compute}
            show(f"{values.dtype} sum, axis {axis}", calls, 7)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cpu, table, dask, cuda)}
    for name in sys.argv[1:] or ("cpu", "table", "dask"):
        parts[name]()
