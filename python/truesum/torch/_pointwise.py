"""Routes each elementwise operator to its formula."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from .. import _native
from ._kernels import NotReproducibleError, present, replaces, rounded

# A formula's name, and then its inputs.
Call = tuple[Any, ...]


def _div(a: Any, b: Any, rounding_mode: str | None = None) -> Call:
    if rounding_mode is not None:
        raise NotReproducibleError("it has no form for floats with a rounding_mode")
    return "quotient", a, b


def _pow(x: Any, y: Any) -> Call:
    match None if isinstance(y, Tensor) else y:
        case 2:
            return "product", x, x
        case 3:
            return "cube", x
        case 0.5:
            return "square_root", x
        case -0.5:
            return "inverse_root", x, -0.0
        case -1:
            return "quotient", 1, x
    return "power", x, y


def _clamp(x: Any, min: Any = None, max: Any = None) -> Call:
    return "clamped", x, present(min, -math.inf), present(max, math.inf)


def _gelu(approximate: str) -> str:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return "tanh_gelu" if approximate == "tanh" else "gelu"


def _as(name: str) -> Callable[..., Call]:
    return lambda *inputs: (name, *inputs)


_FUNCTIONS = ["exp", "expm1", "log", "log2", "log10", "log1p", "tanh", "erf", "erfc", "sin", "cos"]
_ACTIVATIONS = ["sigmoid", "silu", "hardsigmoid", "hardswish"]

# By an operator's name, a function with its arguments.
POINTWISE: dict[str, Callable[..., Call]] = {
    "add": lambda a, b, alpha=1: ("scaled_sum", a, b, alpha),
    "sub": lambda a, b, alpha=1: ("scaled_sum", a, b, -alpha),
    "rsub": lambda a, b, alpha=1: ("scaled_sum", b, a, -alpha),
    "mul": _as("product"),
    "div": _div,
    "reciprocal": lambda x: ("quotient", 1, x),
    "sqrt": _as("square_root"),
    "rsqrt": lambda x: _pow(x, -0.5),
    "pow": _pow,
    "lerp": _as("interpolate"),
    "addcmul": lambda a, b, c, value=1: ("add_product", a, b, c, value),
    "addcdiv": lambda a, b, c, value=1: ("add_quotient", a, b, c, value),
    # PyTorch's own disagree on the sign of zero.
    **dict.fromkeys(["clamp", "clamp_min", "maximum"], _clamp),
    **dict.fromkeys(["clamp_max", "minimum"], lambda x, max: _clamp(x, None, max)),
    "relu": lambda x: _clamp(x, 0),
    "hardtanh": lambda x, low=-1, high=1: _clamp(x, low, high),
    "hardtanh_backward": lambda gradient, x, low, high: ("gate", gradient, x, low, high, 0),
    "threshold": lambda x, threshold, value: ("gate", x, x, threshold, math.nan, value),
    "threshold_backward": lambda gradient, x, threshold: ("gate", gradient, x, threshold, math.nan, 0),
    **{name: _as(f"{name}_of") for name in _FUNCTIONS},
    **{name: _as(name) for name in _ACTIVATIONS},
    **{f"{name}_backward": _as(f"{name}_backward") for name in [*_ACTIVATIONS, "tanh", "softplus"]},
    "gelu": lambda x, approximate="none": (_gelu(approximate), x),
    "gelu_backward": lambda gradient, x, approximate="none": (f"{_gelu(approximate)}_backward", gradient, x),
    "softplus": lambda x, beta=1, threshold=20: ("softplus", x, beta, threshold),
    "leaky_relu": lambda x, slope=0.01: ("leak", x, x, slope),
    "leaky_relu_backward": lambda gradient, x, slope, is_result: ("leak", gradient, x, slope),
}


@replaces("round", "round_")
def _round(x: Tensor, decimals: int = 0) -> Any:
    if decimals:
        raise NotReproducibleError("it has no form with decimals")
    return NotImplemented


def _result_type(tensors: list[Tensor]) -> torch.dtype:
    """PyTorch's rule for a result of floats: tensors with dimensions decide it, and else those without."""
    floats = [tensor for tensor in tensors if tensor.is_floating_point()]
    deciding = [tensor.dtype for tensor in floats if tensor.dim()] or [tensor.dtype for tensor in floats]
    return reduce(torch.promote_types, deciding) if deciding else torch.get_default_dtype()


def empty_result(tensors: list[Tensor]) -> Tensor:
    """It keeps the layout of an input that has its shape, since callers may go on to view it."""
    like = tensors[0]
    shape, dtype, is_simple = like.shape, like.dtype, like.is_floating_point()
    for other in tensors[1:]:
        is_simple = is_simple and other.dtype is dtype
        if other.shape != shape:
            shape = torch._C._infer_size(shape, other.shape)
        if (like.is_cpu and other.is_cuda) or (like.shape != shape and other.shape == shape):
            like = other
    dtype = dtype if is_simple else _result_type(tensors)
    return torch.empty_like(like, dtype=dtype) if like.shape == shape else like.new_empty(shape, dtype=dtype)


def run(call: Call, out: Tensor | None = None) -> Tensor:
    name, *inputs = call
    if out is None:
        out = empty_result([x for x in inputs if isinstance(x, Tensor)])
    elif not out.is_floating_point():
        raise RuntimeError(f"a result of floats can't be cast to the desired output type {out.dtype}")
    else:
        # An input that shares the output's memory could be written before it is read.
        inputs = [
            x.clone() if x is not out and isinstance(x, Tensor) and torch._C._is_alias_of(x, out) else x
            for x in inputs
        ]
    dtype = out.dtype
    _native.formula(name, tuple([rounded(x, dtype) for x in inputs]), (out,))
    return out
