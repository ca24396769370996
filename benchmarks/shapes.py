"""Random shapes along random axes, to find the layouts that no tuning has looked at.

Usage: python benchmarks/shapes.py cpu|cuda [reductions] [cumsum] [median]

It prints the spread of the ratios to the fastest peer, and the worst shapes.
"""

import math
import random
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import truesum
from harness import SEED, Call, Shape, in_turns

SHOWN = 8
# The operations of each part, and its count of shapes.
PARTS = {"reductions": (["sum", "var", "max"], 300), "cumsum": (["cumsum"], 60), "median": (["median"], 60)}


class Case(NamedTuple):
    op: str
    dtype: str
    shape: Shape
    axes: Shape


def cases(part: str, elements: int) -> Iterator[Case]:
    """All sides but one are from 2 to 500, and mostly short. The other gives the array its size."""
    (ops, count), rng = PARTS[part], random.Random(SEED)
    for _ in range(count):
        rank = rng.randint(2, 4)
        while math.prod(sides := [round(2 * 250 ** rng.random()) for _ in range(rank - 1)]) > elements // 2:
            pass
        sides.insert(rng.randrange(rank), elements // math.prod(sides))
        axes = sorted(rng.sample(range(rank), rng.randint(1, rank - 1)))
        if part != "reductions":
            # PyTorch takes seconds over a few very long series.
            axes = [rng.choice([axis for axis, side in enumerate(sides) if side <= 30_000])]
        yield Case(rng.choice(ops), rng.choice(["float32", "float64"]), tuple(sides), tuple(axes))


def calls_of(case: Case, pool: torch.Tensor) -> dict[str, Call]:
    x = pool[: math.prod(case.shape)].view(case.shape)
    axes = case.axes[0] if case.op in PARTS else case.axes
    calls: dict[str, Call] = {
        "truesum": partial(getattr(truesum, case.op), x, axes, wait=False),
        "PyTorch": partial(getattr(torch, case.op.replace("max", "amax")), x, axes),
    }
    return calls if x.is_cuda else calls | {"NumPy": partial(getattr(np, case.op), x.numpy(), axes)}


def pools_of(elements: int, device: str) -> dict[str, torch.Tensor]:
    normal = torch.randn(elements, dtype=torch.float64, device=device)
    return {"float64": normal, "float32": normal.float()}


def report(device: str, part: str) -> None:
    elements, on_gpu = 2**25 if device == "cuda" else 2**23, device == "cuda"
    wait: Any = (lambda _: torch.cuda.synchronize()) if on_gpu else id
    pools, rows = pools_of(elements, device), []
    for case in cases(part, elements):
        ours, *peers = in_turns(calls_of(case, pools[case.dtype]), 3, 3 if on_gpu else 1, wait).values()
        rows.append((min(peers) / ours, ours, case))
    ratios = sorted(ratio for ratio, *_ in rows)
    tenth, *_, ninth = statistics.quantiles(ratios, n=10)
    print(f"\n### {part}: the worst\n\n| Work | truesum, µs | Ratio |\n|---|---:|---:|")
    for ratio, time, (op, dtype, shape, axes) in sorted(rows)[:SHOWN]:
        print(f"| {dtype} `{op}`, {shape} over {axes} | {time * 1e6:.0f} | {ratio:.2f} |")
    print(
        f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}; eight in ten are from {tenth:.2f} to "
        f"{ninth:.2f}. The shapes' seed is {SEED}."
    )


if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        report(sys.argv[1], name)
