"""Reductions as they come up in models and data sets."""

from typing import NamedTuple

from harness import Shape


class Work(NamedTuple):
    name: str
    op: str
    dtype: str
    shape: Shape
    axes: Shape


REAL_WORK = [
    Work("RMS norm", "sum_squares", "bfloat16", (8192, 4096), (1,)),
    Work("Layer norm", "mean", "bfloat16", (16384, 768), (1,)),
    Work("Layer norm", "var", "float32", (8192, 1024), (1,)),
    Work("Layer norm", "var", "float16", (16384, 2048), (1,)),
    Work("Bias gradient", "sum", "bfloat16", (16384, 4096), (0,)),
    Work("Bias gradient", "sum", "float32", (8192, 768), (0,)),
    Work("Bias gradient", "sum", "float16", (32768, 3072), (0,)),
    Work("Pooling, channels first", "mean", "float32", (256, 2048, 7, 7), (2, 3)),
    Work("Pooling, channels last", "mean", "float16", (256, 7, 7, 2048), (1, 2)),
    Work("Pooling of tokens", "mean", "float32", (64, 512, 768), (1,)),
    Work("Batch norm", "mean", "float32", (50, 192, 56, 56), (0, 2, 3)),
    Work("Batch norm", "var", "bfloat16", (64, 256, 28, 28), (0, 2, 3)),
    Work("Logits", "max", "float32", (2048, 50257), (1,)),
    Work("Logits", "argmax", "bfloat16", (256, 128256), (1,)),
    Work("Logits", "logsumexp", "float32", (1024, 32000), (1,)),
    Work("Gradient norm", "norm2", "float32", (25_000_000,), (0,)),
    Work("Loss", "mean", "float32", (500_000,), (0,)),
    Work("Similarity", "dot", "float32", (100_000, 384), (1,)),
    Work("Point cloud", "norm2", "float32", (5_000_000, 3), (1,)),
    Work("Climate, over days", "mean", "float32", (365, 361, 720), (0,)),
    Work("Climate, over the globe", "mean", "float64", (365, 181, 360), (1, 2)),
    Work("Climate, variability", "std", "float32", (1460, 181, 360), (0,)),
    Work("Image channels", "sum", "uint8", (64, 480, 640, 3), (0, 1, 2)),
]
