"""Counts the f64 instructions that CUDA's kernels run for each 64 bytes, with and without TRUESUM_SPARE_F64.

Usage: python benchmarks/f64_instructions.py
It needs PyTorch and NVIDIA's profiler, `ncu`. Conversions to f64 are counted too, since on a card with a low
f64 rate they take the same slow unit.
"""

import csv
import os
import subprocess
import sys

BYTES = 1 << 28
WORK = [(op, dtype) for op in ("sum", "sum_squares") for dtype in ("float32", "float16", "bfloat16")]
METRICS = ["sm__inst_executed_pipe_fp64.sum", "sm__inst_executed_pipe_xu.sum", "sm__inst_executed.sum"]
WARP = 32

# An RTX 4090 has 128 multiprocessors at 2.52 GHz, each with two f64 lanes, and reads 1,008 GB/s.
AFFORDABLE = 128 * 2.52e9 * 2 / (1008e9 / 64)


def run_kernels() -> None:
    import torch
    import truesum

    for op, name in WORK:
        dtype = getattr(torch, name)
        getattr(truesum, op)(torch.randn(BYTES // dtype.itemsize, dtype=dtype, device="cuda"))


def counts(spares: str) -> list[tuple[float, float]]:
    """For each piece of work: the slow instructions for 64 bytes, and all of them."""
    profiler = [
        "ncu",
        "--csv",
        "--print-units=base",
        "--kernel-name=estimate",
        f"--metrics={','.join(METRICS)}",
    ]
    command, variables = (
        [*profiler, sys.executable, __file__, "run"],
        os.environ | {"TRUESUM_SPARE_F64": spares},
    )
    lines = subprocess.check_output(command, env=variables, text=True).splitlines()
    found = {
        (int(row["ID"]), row["Metric Name"]): float(row["Metric Value"].replace(",", "")) * WARP * 64 / BYTES
        for row in csv.DictReader(line for line in lines if line.startswith('"'))
    }
    each = ([found[launch, metric] for metric in METRICS] for launch in range(len(WORK)))
    return [(f64 + conversions, every) for f64, conversions, every in each]


def main() -> None:
    print(f"An RTX 4090 has time for about {AFFORDABLE:.0f} f64 instructions for each 64 bytes.\n")
    print("| For 64 bytes | In f64: slow | all | Sparing f64: slow | all |\n|---|---:|---:|---:|---:|")
    for (op, dtype), usual, sparing in zip(WORK, counts("0"), counts("1"), strict=True):
        print(f"| {dtype} `{op}` | {' | '.join(f'{count:.0f}' for count in (*usual, *sparing))} |")


if __name__ == "__main__":
    run_kernels() if sys.argv[1:] == ["run"] else main()
