"""f32 envelope to 8 bits, with a maximum for each frame: beside NumPy on the CPU, and JAX on CUDA.

Usage: python benchmarks/bmode.py [cpu] [cuda]
"""

import os
import sys
from functools import partial
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import numpy as np
import truesum
from harness import in_turns, seconds

SIDE, RANGE = 1024, 60


def expression(xp: Any, x: Any) -> Any:
    decibels = 20 * xp.log10(x / x.max(axis=(1, 2), keepdims=True))
    return xp.rint((xp.clip(decibels, -RANGE, 0) + RANGE) * (255 / RANGE)).astype(xp.uint8)


def envelope(frames: int) -> Any:
    return np.sqrt(np.random.default_rng(0).standard_exponential((frames, SIDE, SIDE), np.float32) + 1e-12)


def report(work: str, peer: str, ours: float, theirs: float) -> None:
    print(f"{work}: truesum {ours * 1e3:.3g} ms, {peer} {theirs * 1e3:.3g} ms, ratio {theirs / ours:.2f}")


def on_cpu() -> None:
    x = envelope(64)
    times = in_turns({"ours": partial(truesum.bmode.compress, x), "theirs": partial(expression, np, x)}, 5)
    report(f"64 frames, {truesum.get_threads()} threads", "NumPy", times["ours"], times["theirs"])


def on_cuda() -> None:
    """JAX queues ten calls and waits once. truesum waits for each."""
    import jax
    import torch

    x = torch.from_numpy(envelope(256)).cuda()
    theirs = partial(jax.jit(partial(expression, jax.numpy)), jax.dlpack.from_dlpack(x))
    ours = seconds(partial(truesum.bmode.compress, x), 10, 15)
    report(
        f"256 frames, {torch.cuda.get_device_name()}",
        "JAX",
        ours,
        seconds(theirs, 10, 15, jax.block_until_ready),
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["cpu"]:
        {"cpu": on_cpu, "cuda": on_cuda}[name]()
