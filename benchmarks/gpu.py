"""truesum beside CUB, PyTorch, CuPy and JAX, on normal data that is already on the GPU.

Usage: python benchmarks/gpu.py [real] [small] [flat] [webgpu] [sum] [var] [mean-f16] [mean-bf16]
`flat` needs nvcc, and `webgpu` needs the `truesum` command on the path. The last four take ten shapes of
some 250 million elements.

Every library queues its calls, and waits once at the end.
"""

import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import torch
import truesum
from harness import Call, Shape, Table, in_turns, jittered, seconds, ten_shapes
from real_shapes import REAL_WORK

ELEMENTS = 256_000_000
# Arrays take turns until they have filled this many bytes, so that none is still in the GPU's cache.
UNCACHED_BYTES = 300_000_000
IN_TORCH: dict[str, Callable[..., Any]] = {
    "var": partial(torch.var, correction=0),
    "std": partial(torch.std, correction=0),
    "max": torch.amax,
    # PyTorch has no sum of squares, and this is its one kernel that finds it.
    "sum_squares": torch.linalg.vector_norm,
    "norm2": torch.linalg.vector_norm,
    "dot": torch.linalg.vecdot,
}
WORK = {
    "sum": ("sum", torch.float32),
    "var": ("var", torch.float32),
    "mean-f16": ("mean", torch.float16),
    "mean-bf16": ("mean", torch.bfloat16),
}


def wait_for_cuda(_: Any) -> None:
    torch.cuda.synchronize()


def peers(op: str, x: Any, axes: Shape) -> dict[str, float]:
    in_torch = IN_TORCH.get(op) or getattr(torch, op)
    times = {"PyTorch": seconds(partial(in_torch, x, axes), 10, 5, wait_for_cuda)}
    if op == "sum":
        times["CuPy"] = seconds(partial(cupy.from_dlpack(x).sum, axes), 2, 3, wait_for_cuda)
    jitted = jax.jit(partial(getattr(jax.numpy, op), axis=axes))
    times["JAX"] = seconds(partial(jitted, jax.dlpack.from_dlpack(x)), 10, 5, jax.block_until_ready)
    return times


def over_shapes(op: str, dtype: Any) -> None:
    data = torch.randn(ELEMENTS * 9 // 8, device="cuda", dtype=dtype)
    table = Table(f"CUDA {str(dtype).removeprefix('torch.')} `{op}`")
    for shape, axes in ten_shapes(ELEMENTS):
        x = data[: math.prod(shape)].reshape(shape)
        ours = seconds(partial(getattr(truesum, op), x, axes, wait=False), 10, 5, wait_for_cuda)
        table.row(f"{shape} over {axes}", x.nbytes, ours, peers(op, x, axes))
    table.close()


def in_rotation(function: Callable[..., Any], arguments: list[list[Any]]) -> Call:
    turns = itertools.cycle(arguments)
    return lambda: function(*next(turns))


def real() -> None:
    table = Table("CUDA, reductions from models and data sets")
    for name, op, dtype, shape, axes in REAL_WORK:
        shape, axis = jittered(shape), axes[0] if len(axes) == 1 else axes
        x = torch.randn(shape, device="cuda")
        x = (x.abs() * 50 if dtype == "uint8" else x).to(getattr(torch, dtype))
        arrays = [x, x.flip(0)] if op == "dot" else [x]
        size = sum(each.nbytes for each in arrays)
        copies = [[each.clone() for each in arrays] for _ in range(math.ceil(UNCACHED_BYTES / size))]
        calls = {
            "truesum": in_rotation(partial(getattr(truesum, op), axis=axis, wait=False), copies),
            "PyTorch": in_rotation(partial(IN_TORCH.get(op) or getattr(torch, op), dim=axis), copies),
        }
        times = in_turns(calls, 5, 100, wait_for_cuda)
        table.row(f"{name}: {dtype} `{op}`, {shape} over {axes}", size, times.pop("truesum"), times)
    table.close()


def small() -> None:
    """Calls so short that the time is the host's: one alone, and one after each product of a model."""
    tokens, width = jittered((256, 1024))
    row, x = torch.randn(width, device="cuda"), torch.randn(tokens, width, device="cuda")
    weights = [torch.randn(width, width, device="cuda") / width**0.5 for _ in range(24)]

    def layers(mean: Callable[..., Any]) -> Any:
        y = x
        for weight in weights:
            y = y @ weight
            y = y - mean(y)
        return y

    works: dict[str, tuple[Call, Call, int]] = {
        f"`mean` of {width} f32, queued": (
            lambda: truesum.mean(row, wait=False),
            lambda: torch.mean(row),
            2000,
        ),
        "The same, and waiting for it": (
            lambda: truesum.mean(row),
            lambda: wait_for_cuda(torch.mean(row)),
            500,
        ),
        f"24 layers of {tokens} x {width}": (
            partial(layers, lambda y: truesum.mean(y, 1, keepdims=True, wait=False)),
            partial(layers, lambda y: torch.mean(y, 1, keepdim=True)),
            20,
        ),
    }
    print("\n### Small calls on CUDA\n\n| Microseconds | truesum | PyTorch | ratio |\n|---|---:|---:|---:|")
    for label, (own, peer, repeats) in works.items():
        first, second = in_turns({"truesum": own, "PyTorch": peer}, 9, repeats, wait_for_cuda).values()
        print(f"| {label} | {first * 1e6:.1f} | {second * 1e6:.1f} | {second / first:.2f} |")


def printed(*command: str) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def flat() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, program = str(Path(__file__).with_name("cub_sum.cu")), f"{folder}/cub_sum"
        subprocess.run(["nvcc", "-O3", "-arch=native", source, "-o", program], check=True)
        cub = printed(program)
    table = Table("Flat sum of 1 GiB")
    for label, theirs in cub.items():
        dtype, data = label.split()
        options = {"dtype": getattr(torch, dtype), "device": "cuda"}
        x = torch.randn((1 << 30) // options["dtype"].itemsize, **options)
        x = x * 10 ** (60 * torch.rand_like(x) - 30) if data == "wide" else x
        ours = seconds(partial(truesum.sum, x, wait=False), 20, 9, wait_for_cuda)
        table.row(label, x.nbytes, ours, {"CUB": theirs})


def webgpu() -> None:
    print("\n### WebGPU beside a plain WGSL sum, 1 GiB\n")
    print("| GB/s | truesum | plain | ratio |\n|---|---:|---:|---:|")
    works = [
        "--dtype f32 --data normal --shapes",
        "--dtype f32 --data normal --op max",
        "--dtype f32 --data wide",
    ]
    for work in [*works, "--dtype f16,f64 --data normal", "--dtype f32,f64 --data normal --op var"]:
        for row in printed("truesum", "bench", "--json", "--device", "webgpu", *work.split()):
            label = (
                f"{row['data']} {row['dtype']} `{row['op']}`, {tuple(row['shape'])} over {tuple(row['axes'])}"
            )
            print(f"| {label} | {row['GB/s']:.0f} | {row['plain GB/s']:.0f} | {row['ratio']:.2f} |")


def main() -> None:
    versions = f"PyTorch {torch.__version__}, CuPy {cupy.__version__}, JAX {jax.__version__}"
    print(f"{torch.cuda.get_device_name()}; {versions}")
    others = {"real": real, "small": small, "flat": flat, "webgpu": webgpu}
    for name in sys.argv[1:] or [*others, *WORK]:
        others[name]() if name in others else over_shapes(*WORK[name])


if __name__ == "__main__":
    main()
