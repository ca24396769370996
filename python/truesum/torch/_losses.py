"""Cross-entropy, which PyTorch builds from log-softmax and `nll_loss`, and the other losses."""

import torch
from torch import Tensor

from ._kernels import formula, present, reduce, replaces, wide

# PyTorch's numbers for a loss's `reduction`. The other is the sum.
_NONE, _MEAN = 0, 1


def _reduced(name: str, reduction: int, x: Tensor, target: Tensor, *others: Tensor | float) -> Tensor:
    (x, target), dtype = torch.broadcast_tensors(x, target), torch.promote_types(x.dtype, target.dtype)
    terms = formula(name, x, x, target, *others, dtype=dtype if reduction == _NONE else wide(dtype))
    return (
        terms if reduction == _NONE else reduce("mean" if reduction == _MEAN else "sum", terms, dtype=dtype)
    )


@replaces("mse_loss")
def _mse_loss(x: Tensor, target: Tensor, reduction: int = _MEAN) -> Tensor:
    return _reduced("squared_difference", reduction, x, target)


@replaces("mse_loss_backward")
def _mse_loss_backward(gradient: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    x, target = torch.broadcast_tensors(x, target)
    return formula("deviation_backward", x, gradient, x, target, (x.numel() if reduction == _MEAN else 1) / 2)


@replaces("binary_cross_entropy_with_logits")
def _logistic_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    return _reduced("logistic_loss", reduction, x, target, present(weight, 1), present(pos_weight, 1))


def _classes(
    x: Tensor, target: Tensor, weight: Tensor | None, ignored: int
) -> tuple[int, Tensor, Tensor, Tensor]:
    """The dimension of the classes, the targets as an index into it, their weights, and which are ignored."""
    dim = min(1, x.dim() - 1)
    if target.shape != x.shape[:dim] + x.shape[dim + 1 :] or (
        weight is not None and len(weight) != x.shape[dim]
    ):
        raise RuntimeError(f"the target or the weight does not fit an input of shape {list(x.shape)}")
    if target.dtype not in (torch.int64, torch.uint8):
        raise RuntimeError(f"a target of class indices must be int64, not {target.dtype}")
    # Beside bytes, -100 would wrap round to the class 156.
    is_ignored = target.long() == ignored
    index = target.masked_fill(is_ignored, 0).long()
    weights = torch.ones_like(index, dtype=x.dtype) if weight is None else weight.take(index)
    return dim, index.unsqueeze(dim), weights.masked_fill(is_ignored, 0), is_ignored


@replaces("nll_loss_forward", "nll_loss2d_forward")
def _nll_loss(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    dim, index, weights, is_ignored = _classes(x, target, weight, ignore_index)
    losses = x.gather(dim, index).squeeze(dim).neg().masked_fill(is_ignored, 0)
    total_weight = reduce("sum", weights, dtype=torch.float64)
    if reduction == _NONE:
        return formula("product", losses, losses, weights), total_weight.to(x.dtype)
    total = reduce("dot", losses.flatten(), dtype=torch.float64, second=weights.flatten())
    divisor = total_weight if reduction == _MEAN else 1
    # Only the backward sees this weight, and bf16 cannot count past 256.
    return formula("quotient", total, total, divisor, dtype=x.dtype), total_weight.to(wide(x.dtype))


@replaces("nll_loss_backward", "nll_loss2d_backward")
def _nll_loss_backward(
    gradient: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Tensor:
    dim, index, weights, is_ignored = _classes(x, target, weight, ignore_index)
    divisor = total_weight if reduction == _MEAN else 1
    slopes = formula("deviation_backward", weights, gradient, 0, weights, divisor)
    return x.new_zeros(x.shape).scatter_(dim, index, slopes.masked_fill(is_ignored, 0).unsqueeze(dim))
