"""PyTorch with the same bits on the CPU and on CUDA, in any batch.

`reproducible` runs an unchanged model that way. The functions are PyTorch's own, rounded once or built on
sums that are, with gradients.
"""

import torch

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"truesum.torch needs PyTorch 2.11 or later, and this is {torch.__version__}")

from ._distributed import all_reduce, ddp_hook
from ._functions import (
    amax,
    amin,
    cumprod,
    cumsum,
    index_add,
    layer_norm,
    linear,
    log_softmax,
    logsumexp,
    matmul,
    mean,
    prod,
    rms_norm,
    softmax,
    std,
    sum,
    var,
    vector_norm,
)
from ._kernels import NotReproducibleError
from ._mode import reproducible

__all__ = [
    "NotReproducibleError",
    "all_reduce",
    "amax",
    "amin",
    "cumprod",
    "cumsum",
    "ddp_hook",
    "index_add",
    "layer_norm",
    "linear",
    "log_softmax",
    "logsumexp",
    "matmul",
    "mean",
    "prod",
    "reproducible",
    "rms_norm",
    "softmax",
    "std",
    "sum",
    "var",
    "vector_norm",
]
