"""The time that hard data takes, as a multiple of normal data's.

Usage: python benchmarks/cliffs.py [cpu] [cuda] [short] [everyday]

The CPU takes about 250 MB, and CUDA, which needs PyTorch, 1 GB. `short` adds rows of four, and `everyday`
gives only the table of awkward data from ordinary work.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import truesum
from harness import Call, Shape, in_turns, jittered

KINDS = ("centred", "wide", "mostly zeros", "constant", "NaNs skipped", "wide, cancelling")


class Data:
    """Each kind of data, made from the same normal numbers. `xp` is NumPy or PyTorch."""

    def __init__(self, xp: Any, side: int, normal: Any, uniform: Any) -> None:
        self.xp, self.side, self.normal, self.uniform = xp, side, normal, uniform

    @cached_property
    def wide(self) -> Any:
        return self.normal * 10 ** (60 * self.uniform - 30)

    def of(self, kind: str, shape: Shape, axis: int) -> Any:
        x, uniform, wide = (each.reshape(shape) for each in (self.normal, self.uniform, self.wide))
        if kind == "wide, cancelling":
            # Each output's second half is the opposite of its first.
            half = wide[: shape[0] // 2] if axis == 0 else wide[:, : shape[1] // 2]
            return self.xp.concatenate([half, -half], axis)
        kinds: dict[str, Call] = {
            "centred": lambda: x - truesum.mean(x, axis, keepdims=True),
            "wide": lambda: wide,
            "mostly zeros": lambda: x * (uniform < 0.01),
            "constant": lambda: self.xp.full_like(x, 0.1),
            "NaNs skipped": lambda: self.xp.where(uniform < 0.1, math.nan, x),
        }
        return kinds[kind]()


def table(title: str, make: Callable[[str], Data], has_short: bool) -> None:
    print(
        f"\n### {title}\n\n| Work | Normal, GB/s | {' | '.join(KINDS)} |\n|---|{'---:|' * (len(KINDS) + 1)}"
    )
    for dtype in ("float32", "float64"):
        data = make(dtype)
        size, side = len(data.normal), data.side
        layouts: dict[str, tuple[Shape, int]] = {"flat": ((size,), 0)}
        layouts |= {"rows": ((size // side, side), 1), "columns": ((size // side, side), 0)}
        layouts |= {"rows of 4": ((size // 4, 4), 1)} if has_short else {}
        for name, (shape, axis) in layouts.items():
            arrays = {"": data.normal.reshape(shape)} | {kind: data.of(kind, shape, axis) for kind in KINDS}
            for op in ("sum", "mean", "var"):
                reduce = getattr(truesum, op)
                calls = {k: partial(reduce, x, axis, skip_nan=k == "NaNs skipped") for k, x in arrays.items()}
                normal, *others = in_turns(calls, 3).values()
                cells = " | ".join(f"{time / normal:.1f}" for time in others)
                rate = data.normal.nbytes / normal / 1e9
                print(f"| f{dtype[-2:]} `{op}`, {name} | {rate:.0f} | {cells} |", flush=True)


def everyday(title: str, make: Callable[[str], Data]) -> None:
    print(f"\n### {title}, everyday data\n\n| Work | Normal, GB/s | Time |\n|---|---:|---:|")

    def row(label: str, reduce: Callable[..., Any], normal: Sequence[Any], awkward: Sequence[Any]) -> None:
        usual, time = in_turns({"": partial(reduce, *normal), label: partial(reduce, *awkward)}, 3).values()
        rate = sum(x.nbytes for x in normal) / usual / 1e9
        print(f"| {label} | {rate:.0f} | {time / usual:.1f} |", flush=True)

    def average(x: Any, weights: Any) -> Any:
        return truesum.average(x, weights=weights)

    for dtype in "float32", "float64":
        data, name = make(dtype), f"f{dtype[-2:]}"
        xp, x, y, side = data.xp, data.normal, data.uniform, data.side
        spoilt = x + 0
        spoilt[len(x) // 3] = math.inf
        row(f"{name} `dot`, one infinity", truesum.dot, (x, y), (spoilt, y))
        row(f"{name} `average`, one infinity", average, (x, y), (spoilt, y))
        row(f"{name} `var`, one infinity", truesum.var, (x,), (spoilt,))
        del spoilt
        if dtype == "float32":
            row("f32 `sum`, centred", truesum.sum, (x,), (x - truesum.mean(x),))
            grid = (xp.arange(len(x), device=x.device) - (len(x) - 1) / 2) * (26 / len(x))
            grid = xp.asarray(grid, dtype=x.dtype)
            row(
                "f32 `dot`, an odd moment of a Gaussian",
                truesum.dot,
                (x, y),
                (grid, xp.exp(-grid * grid / 2)),
            )
            continue
        residuals = y - x * (truesum.dot(x, y) / truesum.dot(x, x))
        row("f64 `dot`, least-squares residuals", truesum.dot, (x, y), (x, residuals))
        rows = x.reshape(-1, 4)
        row("f64 `norm2`, rows of 4 near 1e-170", partial(truesum.norm2, axis=1), (rows,), (rows * 1e-170,))
        small = xp.asarray(x * 1e6, dtype=xp.int64)
        stamps = small * 10**7 + 1_790_000_000 * 10**9
        row("i64 `var`, nanosecond timestamps", truesum.var, (small,), (stamps,))
        table = (small.reshape(-1, side),), (stamps.reshape(-1, side),)
        row("i64 `var`, the same down columns", partial(truesum.var, axis=0), *table)


def sides(total_bytes: int, dtype: str) -> tuple[int, int]:
    """The width of a near-square array, and its size. Both sides are even, so that halves can cancel."""
    half = math.isqrt(total_bytes // np.dtype(dtype).itemsize) // 2
    rows, columns = jittered((half, half))
    return 2 * columns, 4 * rows * columns


def on_cpu(dtype: str) -> Data:
    rng, (side, size) = np.random.default_rng(0), sides(250_000_000, dtype)
    return Data(np, side, rng.standard_normal(size).astype(dtype), rng.random(size).astype(dtype))


def on_cuda(dtype: str) -> Data:
    import torch

    (side, size), options = sides(10**9, dtype), {"dtype": getattr(torch, dtype), "device": "cuda"}
    torch.manual_seed(0)
    return Data(torch, side, torch.randn(size, **options), torch.rand(size, **options))


if __name__ == "__main__":
    makers = {"cpu": on_cpu, "cuda": on_cuda}
    for device in [word for word in sys.argv[1:] if word in makers] or ["cpu"]:
        everyday(device, makers[device])
        if "everyday" not in sys.argv:
            table(device, makers[device], "short" in sys.argv)
