"""Matrix products beside the ordinary ones, in the same run.

Usage: python benchmarks/matmul.py cpu|cuda [f32] [skinny] [batches] [f64] [halves] [awkward] [cov]
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
import truesum
from harness import SEED, Call, Shape, in_turns, jittered, seconds

DEVICE = sys.argv[1]
ON_GPU = DEVICE == "cuda"
torch.backends.cuda.matmul.allow_tf32 = False

# Rows, columns and depth.
if ON_GPU:
    LARGE = [
        (1024,) * 3,
        (2048,) * 3,
        (4096,) * 3,
        (8192,) * 3,
        (8192, 3072, 768),
        (8192, 768, 3072),
        (2048, 11008, 4096),
    ]
    SKINNY = [(rows, *sides) for sides in [(4096, 4096), (11008, 4096), (3072, 768)] for rows in (1, 8, 32)]
    BATCHES = [(96, 1024, 1024, 64), (96, 1024, 64, 1024), (768, 128, 128, 64), (384, 1, 1024, 64)]
else:
    LARGE = [(256,) * 3, (1024,) * 3, (2048,) * 3, (1024, 3072, 768), (1024, 768, 3072)]
    SKINNY = [(rows, *sides) for sides in [(4096, 4096), (3072, 768)] for rows in (1, 4, 12, 32)]
    BATCHES = [(12, 512, 512, 64), (12, 512, 64, 512), (96, 64, 64, 64), (96, 1, 512, 64)]


def odd(shape: Shape) -> Shape:
    """Few rows stay few."""
    return tuple(
        side if side <= 32 else moved | 1 for side, moved in zip(shape, jittered(shape), strict=True)
    )


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float64 if dtype == torch.float64 else None, device=DEVICE).to(
        dtype
    )


def times(calls: Mapping[str, Call]) -> dict[str, float]:
    wait: Callable[[Any], Any] = (lambda _: torch.cuda.synchronize()) if ON_GPU else id
    longest = max(seconds(call, 1, 1, wait) for call in calls.values())
    return in_turns(calls, 3, min(200, 1 + int(0.02 / longest)), wait, 0 if ON_GPU else 0.15)


def ours(a: torch.Tensor, b: torch.Tensor) -> Call:
    return partial(truesum.matmul, a, b, wait=False)


def peers(a: torch.Tensor, b: torch.Tensor) -> dict[str, Call]:
    in_numpy = {} if ON_GPU else {"NumPy": partial(np.matmul, a.numpy(), b.numpy())}
    return {"cuBLAS" if ON_GPU else "PyTorch": partial(torch.matmul, a, b), **in_numpy}


def table(
    title: str, rows: Iterator[tuple[str, int, Mapping[str, Call]]], against: slice = slice(1, None)
) -> None:
    """Each row has its label, its number of products, and its calls with truesum's first."""
    unit, scale = ("TFLOP/s", 2e-12) if ON_GPU else ("GFLOP/s", 2e-9)
    ratios: list[float] = []
    print(f"\n### {title}\n")
    for label, products, calls in rows:
        if not ratios:
            print(f"| {unit} | {' | '.join(calls)} | ratio |\n|---|{'---:|' * (len(calls) + 1)}")
        taken = list(times(calls).values())
        ratios.append(min(taken[against]) / taken[0])
        rates = " | ".join(f"{products * scale / time:.3g}" for time in taken)
        print(f"| {label} | {rates} | {ratios[-1]:.2f} |", flush=True)
    summary = f"Geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
    print(f"\n{summary}. The shapes' seed is {SEED}.")


def beside_peers(
    shapes: list[Any], dtype: torch.dtype, layouts: str
) -> Iterator[tuple[str, int, dict[str, Call]]]:
    for *batch, rows, columns, depth in map(odd, shapes):
        for layout in layouts:
            a = normal(*batch, rows, depth, dtype=dtype)
            b = normal(*batch, columns, depth, dtype=dtype).mT
            b = b if layout == "T" else b.contiguous()
            label = " x ".join(map(str, [*batch, rows, columns, depth])) + (
                ", transposed" if layout == "T" else ""
            )
            yield label, a.numel() * columns, {"truesum": ours(a, b), **peers(a, b)}


def halves() -> Iterator[tuple[str, int, dict[str, Call]]]:
    for rows, columns, depth in map(odd, [LARGE[2], LARGE[4], SKINNY[1]]):
        a, b = normal(rows, depth), normal(depth, columns)
        for dtype in torch.bfloat16, torch.float16:
            x, y = a.to(dtype), b.to(dtype)
            calls = {"truesum": ours(x, y), "truesum f32": ours(a, b)}
            calls |= {"cuBLAS": partial(torch.matmul, x, y)} if ON_GPU else {}
            yield f"{rows} x {columns} x {depth}, {str(dtype)[6:]}", rows * columns * depth, calls


def awkward(dtype: torch.dtype) -> Iterator[tuple[str, int, dict[str, Call]]]:
    side = odd(LARGE[1])[0]
    a, b = normal(side, side, dtype=dtype), normal(side, side, dtype=dtype)
    channels = torch.ones_like(a[0])
    channels[:: side // 4] = 1e4
    q = torch.linalg.qr(a).Q
    cases = {
        "small whole numbers": (a.round(), b.round()),
        "whole numbers in bf16": ((4 * a).round().bfloat16(), (4 * b).round().bfloat16()),
        "one-hot rows": (torch.eye(side).to(a)[torch.randperm(side)], b),
        "sparse masks": (a * (b.abs() > 2.6), b * (a.abs() > 2.6)),
        "triangles": (a.triu(), b.triu()),
        "Q'Q": (q.T, q),
        "a few huge channels": (a * channels, b),
        "huge channels that meet tiny ones": (a * channels, b / channels[:, None]),
    }
    causal = partial(truesum.matmul, a, b, bias=torch.full_like(a, -torch.inf).triu(), wait=False)
    yield "a bias that masks with -inf", side**3, {"truesum": causal, "on normal data": ours(a, b)}
    for label, (x, y) in cases.items():
        if x.dtype == dtype or dtype == torch.float32:
            yield label, side**3, {"truesum": ours(x, y), "on normal data": ours(a, b)}


def covariances() -> Iterator[tuple[str, int, dict[str, Call]]]:
    for variables, count in map(odd, [(8, 10**6), (100, 10**5), (1000, 5000)]):
        for mean in 0, 1e9:
            x = normal(variables, count, dtype=torch.float64) + mean
            peer = partial(torch.cov, x) if ON_GPU else partial(np.cov, x.numpy())
            calls: dict[str, Call] = {
                "truesum": partial(truesum.cov, x),
                "PyTorch" if ON_GPU else "NumPy": peer,
            }
            yield f"{variables} x {count}, mean {mean:g}", variables**2 * count, calls


def awkward_in_both() -> None:
    table("Awkward matrices in f32", awkward(torch.float32))
    table("Awkward matrices in f64", awkward(torch.float64))


PARTS: dict[str, Call] = {
    "f32": lambda: table("f32", beside_peers(LARGE, torch.float32, "NT")),
    "skinny": lambda: table("f32, few rows", beside_peers(SKINNY, torch.float32, "NT")),
    "batches": lambda: table("f32, batches", beside_peers(BATCHES, torch.float32, "NT")),
    "f64": lambda: table("f64", beside_peers([*LARGE[:3], LARGE[4], *SKINNY[:2]], torch.float64, "N")),
    "halves": lambda: table("bf16 and f16, against our own f32", halves(), slice(1, 2)),
    "awkward": awkward_in_both,
    "cov": lambda: table("cov in f64", covariances()),
}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part]()
