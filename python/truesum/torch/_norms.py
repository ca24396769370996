"""Softmax, and layer, RMS, batch and group norm."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from .. import _native
from ._kernels import REPLACEMENTS, broadcast_dims, formula, in_format_of, present, reduce, replaces, wide

Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]


def along(name: str, dim: int, *inputs: Tensor) -> Tensor:
    """A formula whose rows lie along ``dim``."""
    out = inputs[0].new_empty(inputs[0].shape)
    if dim in (-1, out.dim() - 1):
        _native.formula(name, inputs, (out,))
    else:
        _native.formula(name, tuple(x.transpose(dim, -1) for x in inputs), (out.transpose(dim, -1),))
    return out


def _softmax(name: str, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    # CUDA alone asks for the cast here. The CPU has made it already, and its backward rounds twice.
    return along(name, dim, x.float() if half_to_float else x)


def _softmax_backward(name: str, gradient: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    return along(f"{name}_backward", dim, gradient, y).to(dtype)


for _name in "softmax", "log_softmax":
    REPLACEMENTS[f"_{_name}"] = partial(_softmax, _name)
    REPLACEMENTS[f"_{_name}_backward_data"] = partial(_softmax_backward, _name)


def empty_statistic(x: Tensor) -> Tensor:
    return x.new_empty((*x.shape[:-1], 1), dtype=wide(x.dtype))


def _over_rows(gradient: Tensor, scores: Tensor | None, like: Tensor) -> Tensor:
    """The gradient of a weight, or with no scores that of a bias."""
    op, dims = "sum" if scores is None else "dot", broadcast_dims(like.shape, gradient.shape)
    return reduce(op, gradient, dims, False, like.dtype, second=scores).view(like.shape)


def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> tuple[Tensor, ...]:
    """Over the last dimension. It also gives each row's mean, and the inverse of its deviation."""
    outputs = x.new_empty(x.shape), empty_statistic(x), empty_statistic(x)
    _native.formula("layer_norm", (x, present(weight, 1), present(bias, -0.0), eps), outputs)
    return outputs


def rms_norm(x: Tensor, weight: Tensor | None, eps: float) -> tuple[Tensor, ...]:
    outputs = x.new_empty(x.shape), empty_statistic(x)
    _native.formula("rms_norm", (x, present(weight, 1), eps), outputs)
    return outputs


def norm_backward(
    gradient: Tensor, x: Tensor, weight: Tensor | None, mean: Tensor | None, scale: Tensor
) -> tuple[Tensor, Tensor | None]:
    """The gradients of x and of any weight, for layer norm, or with no mean for RMS norm."""
    name, statistics = ("rms_norm", [scale]) if mean is None else ("layer_norm", [mean, scale])
    of_x, scores = x.new_empty(x.shape), None if weight is None else x.new_empty(x.shape, dtype=wide(x.dtype))
    inputs = gradient, x, present(weight, 1), *statistics
    _native.formula(f"{name}_backward", inputs, (of_x, scores))
    return of_x, None if weight is None else _over_rows(gradient, scores, weight)


def flattened(shape: Sequence[int], x: Tensor, *parameters: Tensor | None) -> list[Tensor]:
    """The same tensors with the normalised dimensions as one. A parameter that is None stays so."""
    rank = len(shape)
    if not rank or tuple(x.shape[-rank:]) != tuple(shape):
        raise RuntimeError(f"the input's shape {list(x.shape)} does not end in normalized_shape {shape}")
    if any(tensor is not None and tuple(tensor.shape) != tuple(shape) for tensor in parameters):
        raise RuntimeError(f"the weight and the bias must have normalized_shape, which is {shape}")
    return [tensor if tensor is None or rank == 1 else tensor.flatten(-rank) for tensor in (x, *parameters)]


@replaces("native_layer_norm")
def _native_layer_norm(
    x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    rows, weight, bias = flattened(shape, x, weight, bias)
    y, mean, scale = layer_norm(rows, weight, bias, eps)
    if rows is x:
        return y, mean, scale
    kept = *rows.shape[:-1], *[1] * len(shape)
    return y.view(x.shape), mean.view(kept), scale.view(kept)


@replaces("native_layer_norm_backward")
def _native_layer_norm_backward(
    gradient: Tensor,
    x: Tensor,
    shape: list[int],
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: list[bool],
) -> Gradients:
    (rows, weight), gradient = flattened(shape, x, weight), gradient.flatten(-len(shape))
    mean, scale = mean.flatten(-len(shape)), scale.flatten(-len(shape))
    of_x, of_weight = norm_backward(gradient, rows, weight, mean, scale)
    return (
        of_x.view(x.shape) if wanted[0] else None,
        of_weight.view(shape) if wanted[1] and of_weight is not None else None,
        _over_rows(gradient, None, bias.flatten()).view(shape) if wanted[2] and bias is not None else None,
    )


def _moments(x: Tensor, dims: list[int], eps: float) -> tuple[Tensor, Tensor, Tensor]:
    mean, variance = (reduce(op, x, dims, True, torch.float64) for op in ("mean", "var"))
    return mean, variance, formula("inverse_root", variance, variance, eps)


def _shaped(parameter: Tensor | None, shape: Sequence[int], default: float) -> Tensor | float:
    return default if parameter is None else parameter.reshape(shape)


def _channel_layout(x: Tensor) -> tuple[list[int], list[int]]:
    """The dimensions that batch norm reduces, and the shape of what is left."""
    return [0, *range(2, x.dim())], [1, x.shape[1], *[1] * (x.dim() - 2)]


@replaces("native_batch_norm")
def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    dims, shape = _channel_layout(x)
    if training:
        mean, variance, scale = _moments(x, dims, eps)
        count = math.prod(x.shape[dim] for dim in dims)
        unbiased = count / (count - 1) if count > 1 else math.nan
        for running, new, share in (
            (running_mean, mean, momentum),
            (running_var, variance, momentum * unbiased),
        ):
            if running is not None:
                _native.formula("weighted_sum", (running, 1 - momentum, new.flatten(), share), (running,))
    elif running_mean is None or running_var is None:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    else:
        mean, variance = running_mean.reshape(shape), running_var.reshape(shape)
        scale = formula("inverse_root", variance, variance, eps, dtype=torch.float64)
    y = formula("normalised", x, x, mean, scale, _shaped(weight, shape, 1), _shaped(bias, shape, -0.0))
    return in_format_of(y, x), *(
        statistic.flatten().to(wide(x.dtype), copy=True) for statistic in (mean, scale)
    )


@replaces("native_batch_norm_backward")
def _batch_norm_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    mean: Tensor,
    scale: Tensor,
    training: bool,
    eps: float,
    wanted: list[bool],
) -> Gradients:
    (dims, shape), dtype = _channel_layout(x), (x if weight is None else weight).dtype
    # In evaluation mode, a forward pass outside a block keeps no statistics.
    if not mean.numel() and running_mean is not None and running_var is not None:
        mean, scale = (
            running_mean,
            formula("inverse_root", running_var, running_var, eps, dtype=wide(x.dtype)),
        )
    scale, count = scale.view(shape), math.prod(x.shape[dim] for dim in dims)
    scores = formula("normalised", x, x, mean.view(shape), scale, 1, -0.0, dtype=wide(x.dtype))
    total = reduce("sum", gradient, dims, True, wide(x.dtype))
    moment = reduce("dot", gradient, dims, True, wide(x.dtype), second=scores)
    sums = (total, moment) if training else (0, 0)
    # The weight is the same for all of a channel, so it joins the scale.
    scale = formula("product", scale, scale, _shaped(weight, shape, 1), dtype=torch.float64)
    return (
        formula("normalised_backward", x, gradient, 1, scores, scale, *sums, count) if wanted[0] else None,
        moment.flatten().to(dtype) if wanted[1] else None,
        total.flatten().to(dtype) if wanted[2] else None,
    )


@replaces("native_group_norm")
def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> tuple[Tensor, ...]:
    grouped, shape = x.reshape(batch, groups, channels // groups, area), (groups, channels // groups, 1)
    mean, _, scale = _moments(grouped, [2, 3], eps)
    affine = _shaped(weight, shape, 1), _shaped(bias, shape, -0.0)
    y = formula("normalised", grouped, grouped, mean, scale, *affine).reshape(x.shape)
    return in_format_of(y, x), *(
        statistic.view(batch, groups).to(wide(x.dtype)) for statistic in (mean, scale)
    )


@replaces("native_group_norm_backward")
def _group_norm_backward(
    gradient: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    wanted: list[bool],
) -> Gradients:
    shape, dtype = (batch, groups, channels // groups, area), (x if weight is None else weight).dtype
    grouped, gradient = x.reshape(shape), gradient.reshape(shape)
    mean, scale = mean[..., None, None], scale[..., None, None]
    scores = formula("normalised", grouped, grouped, mean, scale, 1, -0.0, dtype=wide(x.dtype))
    weighted = formula("product", scores, gradient, _shaped(weight, (*shape[1:3], 1), 1))
    sums = reduce("sum", weighted, [2, 3], True), reduce("dot", weighted, [2, 3], True, second=scores)
    of_x = formula("normalised_backward", grouped, weighted, 1, scores, scale, *sums, shape[2] * area)
    return (
        of_x.reshape(x.shape) if wanted[0] else None,
        reduce("dot", gradient, [0, 3], False, dtype, second=scores).flatten() if wanted[1] else None,
        reduce("sum", gradient, [0, 3], False, dtype).flatten() if wanted[2] else None,
    )
