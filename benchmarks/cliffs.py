"""The time that hard data takes, as a multiple of normal data's.

Usage: python benchmarks/cliffs.py [cpu] [cuda] [short]

The CPU takes 256 MiB, and CUDA, which needs PyTorch, 1 GiB. `short` adds rows of four.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import truesum
from harness import Call, Shape, in_turns

KINDS = ("centred", "wide", "mostly zeros", "constant", "NaNs skipped", "wide, cancelling")


class Data:
    """Each kind of data, made from the same normal numbers. `xp` is NumPy or PyTorch."""

    def __init__(self, xp: Any, normal: Any, uniform: Any) -> None:
        self.xp, self.normal, self.uniform = xp, normal, uniform
        self.wide = normal * 10 ** (60 * uniform - 30)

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
        size = len(data.normal)
        side = 1 << (size.bit_length() // 2)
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


def on_cpu(dtype: str) -> Data:
    rng, size = np.random.default_rng(0), (1 << 28) // np.dtype(dtype).itemsize
    return Data(np, rng.standard_normal(size).astype(dtype), rng.random(size).astype(dtype))


def on_cuda(dtype: str) -> Data:
    import torch

    size, options = (1 << 30) // np.dtype(dtype).itemsize, {"dtype": getattr(torch, dtype), "device": "cuda"}
    torch.manual_seed(0)
    return Data(torch, torch.randn(size, **options), torch.rand(size, **options))


if __name__ == "__main__":
    for device in [word for word in sys.argv[1:] if word != "short"] or ["cpu"]:
        table(device, {"cpu": on_cpu, "cuda": on_cuda}[device], "short" in sys.argv)
