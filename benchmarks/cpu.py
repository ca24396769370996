"""truesum beside NumPy, PyTorch and Bottleneck, on 256 MiB of normal f32.

Usage: python benchmarks/cpu.py [sum] [var] [max] [argmax] [nanmean] [small]
PyTorch gets as many threads as truesum has; set TRUESUM_THREADS to choose.
"""

import math
import sys
from functools import partial
from typing import Any

import bottleneck
import numpy as np
import torch
import truesum
from harness import Call, Shape, Table, in_turns, seconds, ten_shapes

ELEMENTS = 1 << 26


def with_one_axis(x: Any, axes: Shape) -> tuple[Any, int]:
    """For functions that take a single axis. Axes that are not adjacent cost a copy, as for any caller."""
    if axes[-1] - axes[0] >= len(axes):
        x = np.moveaxis(x, axes, range(-len(axes), 0))
        axes = tuple(range(x.ndim - len(axes), x.ndim))
    return x.reshape(*x.shape[: axes[0]], -1, *x.shape[axes[-1] + 1 :]), axes[0]


def peers(op: str, x: Any, axes: Shape) -> dict[str, Call]:
    tensor = torch.from_numpy(x)
    if op == "argmax":
        # Any copy is made here, outside the timing.
        joined, axis = with_one_axis(x, axes)
        return {
            "NumPy": partial(joined.argmax, axis),
            "PyTorch": partial(torch.from_numpy(joined).argmax, axis),
        }
    in_torch = {"max": torch.amax, "var": partial(torch.var, correction=0)}.get(op) or getattr(torch, op)
    calls: dict[str, Call] = {
        "NumPy": partial(getattr(np, op), x, axes),
        "PyTorch": partial(in_torch, tensor, axes),
    }
    if op == "nanmean":
        calls["Bottleneck"] = partial(bottleneck.nanmean, *with_one_axis(x, axes))
    return calls


def over_shapes(op: str, data: Any) -> None:
    if op == "nanmean":
        data = np.where(np.random.default_rng(1).random(data.size) < 0.01, np.float32("nan"), data)
    table = Table(f"CPU f32 `{op}`")
    for shape, axes in ten_shapes(ELEMENTS):
        x = data[: math.prod(shape)].reshape(shape)
        calls: dict[str, Call] = {"truesum": partial(getattr(truesum, op), x, axes), **peers(op, x, axes)}
        times = in_turns(calls, rounds=9 if op == "sum" else 3)
        table.row(f"{shape} over {axes}", x.nbytes, times.pop("truesum"), times)
    table.close()


def small() -> None:
    x = np.random.default_rng(0).standard_normal(100)
    ours, numpy = (seconds(partial(function, x), 20_000, 9) * 1e6 for function in (truesum.sum, np.sum))
    print(f"\n`sum` of 100 f64: truesum {ours:.2f} us, np.sum {numpy:.2f} us, ratio {numpy / ours:.2f}.")


def main() -> None:
    torch.set_num_threads(truesum.get_threads())
    versions = f"NumPy {np.__version__}, PyTorch {torch.__version__}, Bottleneck {bottleneck.__version__}"
    print(f"{truesum.get_threads()} threads; {versions}")
    data = np.random.default_rng(0).standard_normal(ELEMENTS, dtype=np.float32)
    for op in sys.argv[1:] or ["sum", "var", "max", "argmax", "nanmean", "small"]:
        small() if op == "small" else over_shapes(op, data)


if __name__ == "__main__":
    main()
