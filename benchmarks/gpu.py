"""truesum beside CUB, PyTorch, CuPy and JAX, on 2^28 normal elements that are already on the GPU.

Usage: python benchmarks/gpu.py [flat] [webgpu] [sum] [var] [mean-f16] [mean-bf16]
`flat` needs nvcc, and it and `webgpu` need the `truesum` command on the path.

The peers queue ten calls and wait once. truesum waits for each result, as it always does.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import torch
import truesum
from harness import Shape, Table, seconds, ten_shapes

ELEMENTS = 1 << 28
WORK = {
    "sum": ("sum", torch.float32),
    "var": ("var", torch.float32),
    "mean-f16": ("mean", torch.float16),
    "mean-bf16": ("mean", torch.bfloat16),
}


def wait_for_cuda(_: Any) -> None:
    torch.cuda.synchronize()


def peers(op: str, x: Any, axes: Shape) -> dict[str, float]:
    in_torch = partial(torch.var, correction=0) if op == "var" else getattr(torch, op)
    times = {"PyTorch": seconds(partial(in_torch, x, axes), 10, 5, wait_for_cuda)}
    if op == "sum":
        times["CuPy"] = seconds(partial(cupy.from_dlpack(x).sum, axes), 2, 3, wait_for_cuda)
    jitted = jax.jit(partial(getattr(jax.numpy, op), axis=axes))
    times["JAX"] = seconds(partial(jitted, jax.dlpack.from_dlpack(x)), 10, 5, jax.block_until_ready)
    return times


def over_shapes(op: str, dtype: Any) -> None:
    data = torch.randn(ELEMENTS, device="cuda", dtype=dtype)
    table = Table(f"CUDA {str(dtype).removeprefix('torch.')} `{op}`")
    for shape, axes in ten_shapes(ELEMENTS):
        x = data[: math.prod(shape)].reshape(shape)
        ours = seconds(partial(getattr(truesum, op), x, axes), 10, 5, wait_for_cuda)
        table.row(f"{shape} over {axes}", x.nbytes, ours, peers(op, x, axes))
    table.close()


def printed(*command: str) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def flat() -> None:
    """Native programs on both sides, each timed from the call until its result is ready."""

    def rates(*command: str) -> dict[tuple[str, str], float]:
        return {(row["dtype"], row["data"]): row["GB/s"] for row in printed(*command)}

    with tempfile.TemporaryDirectory() as folder:
        source, program = str(Path(__file__).with_name("cub_sum.cu")), f"{folder}/cub_sum"
        subprocess.run(["nvcc", "-O3", "-arch=native", source, "-o", program], check=True)
        cub = rates(program)
    cuda, opencl = (rates("truesum", "bench", "--json", "--device", device) for device in ("cuda", "opencl"))
    print("\n### Flat sum of 1 GiB\n")
    print("| GB/s | CUDA | CUB | ratio | OpenCL | ratio to CUDA |\n|---|---:|---:|---:|---:|---:|")
    for key, ours in cuda.items():
        against_cub = f"{ours:.0f} | {cub[key]:.0f} | {ours / cub[key]:.2f}"
        print(f"| {' '.join(key)} | {against_cub} | {opencl[key]:.0f} | {opencl[key] / ours:.2f} |")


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
    native = {"flat": flat, "webgpu": webgpu}
    for name in sys.argv[1:] or [*native, *WORK]:
        native[name]() if name in native else over_shapes(*WORK[name])


if __name__ == "__main__":
    main()
