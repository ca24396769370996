"""truesum beside NumPy, PyTorch and Bottleneck, on normal data.

Usage: python benchmarks/cpu.py [sizes] [sum] [var] [max] [argmax] [nanmean] [prod]
`sizes` sums 100 to ten million elements. The others take about 250 MB of f32, or for `prod` 8 MB of f64.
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
from harness import Call, Shape, Table, in_turns, jittered, ten_shapes

ELEMENTS = 64_000_000
# OpenMP's threads spin for some milliseconds after a call, which would slow whichever library came next.
REST = 0.02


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
        times = in_turns(calls, rounds=9 if op == "sum" else 3, rest=REST)
        table.row(f"{shape} over {axes}", x.nbytes, times.pop("truesum"), times)
    table.close()


def over_sizes(data: Any) -> None:
    table = Table("CPU `sum`, from 100 to ten million elements")
    for values in data, data[:11_000_000].astype("f8") * math.pi:
        for power in range(2, 8):
            side = round(10 ** (power / 2))
            for sides, axis in ((10**power,), 0), ((side, side), 1), ((side, side), 0):
                shape = jittered(sides)
                x = values[: math.prod(shape)].reshape(shape)
                # A flat sum names no axis, as a caller's would not.
                along = (axis,) * (x.ndim - 1)
                calls: dict[str, Call] = {
                    "truesum": partial(truesum.sum, x, *along),
                    "NumPy": partial(x.sum, *along),
                    "PyTorch": partial(torch.from_numpy(x).sum, *along),
                }
                times = in_turns(calls, 5, min(2000, 30_000_000 // x.size), rest=REST)
                table.row(f"f{8 * x.itemsize} {shape} over {axis}", x.nbytes, times.pop("truesum"), times)
    table.close()


def products(data: Any) -> None:
    table, shape = Table("CPU f64 `prod`"), jittered((1000, 1000))
    x = data[: math.prod(shape)].reshape(shape).astype("f8")
    for axis in 1, 0:
        with np.errstate(under="ignore"):
            calls: dict[str, Call] = {
                "truesum": partial(truesum.prod, x, axis),
                "NumPy": partial(x.prod, axis),
            }
            times = in_turns(calls, 5, 10)
        table.row(f"{shape} over {axis}", x.nbytes, times.pop("truesum"), times)
    table.close()


def main() -> None:
    torch.set_num_threads(truesum.get_threads())
    versions = f"NumPy {np.__version__}, PyTorch {torch.__version__}, Bottleneck {bottleneck.__version__}"
    print(f"{truesum.get_threads()} threads; {versions}")
    data = np.random.default_rng(0).standard_normal(ELEMENTS * 9 // 8, dtype=np.float32)
    others = {"sizes": over_sizes, "prod": products}
    for name in sys.argv[1:] or ["sizes", "sum", "var", "max", "argmax", "nanmean", "prod"]:
        others[name](data) if name in others else over_shapes(name, data)


if __name__ == "__main__":
    main()
