"""Operators that PyTorch breaks up above autograd, in a way that depends on the device or the layout.

Each function breaks its operator up in one way, into operators that the mode then sees.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _functions, _operators
from ._kernels import NotReproducibleError
from ._random import next_key

aten = torch.ops.aten


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    """PyTorch adds the bias before the rounding for some layouts, and after it for others."""
    if bias is None or x.dim() == 0:
        return NotImplemented
    if weight.dim() != 2 or bias.dim() > 1:
        return _functions.linear(x, weight, bias)
    rows = torch.addmm(bias, x.reshape(math.prod(x.shape[:-1]), x.shape[-1]), weight.t())
    return aten._unsafe_view(rows, (*x.shape[:-1], len(weight)))


def _dropout(x: Tensor, p: float, train: bool) -> Any:
    return torch.native_dropout(x, p, True)[0] if train and 0 < p < 1 else NotImplemented


def _batch_norm(x: Tensor, *arguments: Any) -> Any:
    """The last argument says whether cuDNN may be used."""
    if x.numel() == 0 or any(each is not None and each.numel() != x.shape[1] for each in arguments[:4]):
        return NotImplemented
    return torch.native_batch_norm(x, *arguments[:-1])[0]


def _multi_dot(factors: list[Tensor]) -> Any:
    """From the left, since PyTorch's order depends on the size of the batch."""
    is_chain = len(factors) > 2 and all(x.dim() == 2 for x in factors[1:-1])
    if not is_chain or any(x.dim() not in (1, 2) for x in factors):
        return NotImplemented
    return functools.reduce(torch.matmul, factors)


def _weight_norm(direction: Tensor, length: Tensor, dim: int = 0) -> Tensor:
    return direction * (length / torch.norm_except_dim(direction, 2, dim))


def _check_fused(name: str, *tensors: Tensor) -> None:
    _functions.check(name, *tensors)
    if torch._C._are_functorch_transforms_active():
        raise NotReproducibleError(f"{name} is not reproducible under torch.func; use autograd's backward")


def _rms_norm(x: Tensor, *arguments: Any) -> Tensor:
    _check_fused("rms_norm", x)
    return _functions.rms_norm(x, *arguments)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    _check_fused("scaled_dot_product_attention", query, key, value)
    if not query.dtype == key.dtype == value.dtype or (is_causal and attn_mask is not None):
        raise RuntimeError("the query, key and value must have one dtype, and is_causal excludes a mask")
    if attn_mask is not None and attn_mask.dtype != torch.bool and not attn_mask.is_floating_point():
        raise RuntimeError(f"attn_mask must be bool, or floats to add to the scores, not {attn_mask.dtype}")
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"dropout_p must be from 0 to 1, not {dropout_p}")
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    tensors = [query, key, value]
    if not query.shape[:-2] == key.shape[:-2] == value.shape[:-2]:
        batch = torch.broadcast_shapes(*(x.shape[:-2] for x in tensors))
        tensors = [x.expand(*batch, *x.shape[-2:]) for x in tensors]
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    # An operator's integers are signed.
    random_key = (next_key(query) + 2**63) % 2**64 - 2**63 if dropout_p else 0
    result = _operators.attention(*tensors, attn_mask, is_causal, scale, dropout_p, random_key)
    # PyTorch's result has the query's layout, on which a model may rely to join the heads with `view`.
    has_heads_inside = query.dim() == 4 and query.stride(1) < query.stride(2)
    return result.transpose(1, 2).contiguous().transpose(1, 2) if has_heads_inside else result


# A function returns NotImplemented where PyTorch's own way is the same everywhere.
COMPOSITES: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "dropout": _dropout,
    "batch_norm": _batch_norm,
    "linalg_multi_dot": _multi_dot,
    "_weight_norm": _weight_norm,
    "rms_norm": _rms_norm,
    "scaled_dot_product_attention": _attention,
}


def decomposed(operator: Any, arguments: Any, options: dict[str, Any], is_reproducible: bool) -> Any:
    own = COMPOSITES.get(operator.name().removeprefix("aten::")) if is_reproducible else None
    is_on_meta = own is not None and getattr(arguments[0], "is_meta", False)
    result = NotImplemented if own is None or is_on_meta else own(*arguments, **options)
    if result is NotImplemented:
        return operator._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *arguments, **options)
    return result
