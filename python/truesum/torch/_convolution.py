"""Convolutions in any number of dimensions, as matrix products of windows. Each entry is rounded once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ._kernels import in_format_of, matmul, reduce, replaces

# The windows of more samples than this many elements hold are not copied at once.
_MOST_WINDOW_ELEMENTS = 1 << 25


class _Grid(NamedTuple):
    """Where a kernel is laid on an image. Each list has an entry for each spatial dimension."""

    kernel: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int

    @classmethod
    def of(cls, weight: Tensor, steps: Sequence[list[int]], groups: int) -> "_Grid":
        stride, padding, dilation = (each * (weight.dim() - 2) if len(each) == 1 else each for each in steps)
        return cls(weight.shape[2:], stride, padding, dilation, groups)

    @property
    def reach(self) -> list[int]:
        return [(length - 1) * gap for length, gap in zip(self.kernel, self.dilation, strict=True)]

    def places(self, image: Sequence[int]) -> list[int]:
        """How many windows fit along each dimension."""
        each = zip(image, self.padding, self.reach, self.stride, strict=True)
        return [(length + 2 * padding - reach - 1) // stride + 1 for length, padding, reach, stride in each]

    def extent(self, places: Sequence[int]) -> list[int]:
        """How much of the padded image that many windows cover."""
        each = zip(places, self.stride, self.reach, strict=True)
        return [(count - 1) * stride + reach + 1 for count, stride, reach in each]

    def windows(self, padded: Tensor, places: Sequence[int]) -> Tensor:
        """A view by sample, channel, place in the kernel and place in the image."""
        spatial = padded.stride()[2:]
        steps = [
            step * factor for step, factor in zip(spatial * 2, [*self.dilation, *self.stride], strict=True)
        ]
        return padded.as_strided((*padded.shape[:2], *self.kernel, *places), (*padded.stride()[:2], *steps))


def _fitted(image: Tensor, before: Sequence[int], lengths: Sequence[int]) -> Tensor:
    """The image with zeros put before it, and then padded or cut to these lengths. Negative padding cuts."""
    each = zip(before, lengths, image.shape[2:], strict=True)
    pads = [side for first, length, own in reversed(list(each)) for side in (first, length - own - first)]
    return torch.constant_pad_nd(image, pads) if any(pads) else image


def _correlate(image: Tensor, weight: Tensor, bias: Tensor | None, grid: _Grid, places: list[int]) -> Tensor:
    depth, count = math.prod(weight.shape[1:]), math.prod(places)
    filters = weight.reshape(grid.groups, len(weight) // grid.groups, depth)
    bias = bias if bias is None else bias.reshape(*filters.shape[:2], 1)
    windows = grid.windows(_fitted(image, grid.padding, grid.extent(places)), places)
    parts = [
        matmul(filters, part.reshape(len(part), grid.groups, depth, count), bias)
        for part in windows.split(max(1, _MOST_WINDOW_ELEMENTS // max(1, grid.groups * depth * count)))
    ]
    return (parts[0] if len(parts) == 1 else torch.cat(parts)).view(len(image), len(weight), *places)


def _transposed(x: Tensor, weight: Tensor, bias: Tensor | None, grid: _Grid, lengths: list[int]) -> Tensor:
    """The image of these lengths in which each element has the sum over the windows that cover it."""
    places, channels = x.shape[2:], grid.groups * weight.shape[1]
    by_group = weight.unflatten(0, (grid.groups, -1))
    if bias is None and all(stride > reach for stride, reach in zip(grid.stride, grid.reach, strict=True)):
        # No windows overlap, so no products with zeros are needed.
        padded = x.new_zeros(len(x), channels, *grid.extent(places))
        windows = grid.windows(padded, places)
        products = matmul(by_group.flatten(2).mT, x.unflatten(1, (grid.groups, -1)).flatten(3))
        windows.copy_(products.view(windows.shape))
        return _fitted(padded, [-padding for padding in grid.padding], lengths)
    ones = [1] * len(places)
    spread = x.new_zeros(*x.shape[:2], *grid._replace(kernel=ones).extent(places))
    spread[(..., *(slice(None, None, stride) for stride in grid.stride))] = x
    flipped = by_group.transpose(1, 2).flatten(0, 1).flip(list(range(2, x.dim())))
    before = [reach - padding for reach, padding in zip(grid.reach, grid.padding, strict=True)]
    return _correlate(spread, flipped, bias, grid._replace(stride=ones, padding=before), lengths)


def _weight_gradient(image: Tensor, gradient: Tensor, grid: _Grid, shape: Sequence[int]) -> Tensor:
    places = gradient.shape[2:]
    windows = grid.windows(_fitted(image, grid.padding, grid.extent(places)), places)
    depth = len(image) * math.prod(places)
    columns = windows.movedim(0, gradient.dim() - 1).reshape(grid.groups, math.prod(shape[1:]), depth)
    rows = gradient.transpose(0, 1).reshape(grid.groups, shape[0] // grid.groups, depth)
    return matmul(rows, columns.mT).view(shape)


@replaces("convolution")
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    channels = len(weight) if transposed else weight.shape[1] * groups
    if x.dim() != weight.dim() or x.shape[1] != channels or x.dtype != weight.dtype:
        raise RuntimeError(
            f"a {weight.dtype} weight of shape {list(weight.shape)} with {groups} groups does not fit "
            f"a {x.dtype} input of shape {list(x.shape)}"
        )
    if min(*padding, *output_padding) < 0 or min(*stride, *dilation) < 1:
        raise RuntimeError("padding cannot be negative, and a stride or a dilation must be positive")
    grid = _Grid.of(weight, (stride, padding, dilation), groups)
    lengths = grid.places(x.shape[2:])
    if transposed:
        each = zip(grid.extent(x.shape[2:]), grid.padding, output_padding * len(lengths), strict=False)
        lengths = [extent - 2 * padding + extra for extent, padding, extra in each]
    if min(lengths) < 1:
        raise RuntimeError(
            f"an input of shape {list(x.shape)} is too small for a kernel of {list(grid.kernel)}"
        )
    return in_format_of(
        (_transposed if transposed else _correlate)(x, weight, bias, grid, lengths), x, weight
    )


@replaces("convolution_backward")
def _convolution_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    wanted: list[bool],
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    grid, backwards = (
        _Grid.of(weight, (stride, padding, dilation), groups),
        _correlate if transposed else _transposed,
    )
    image, other = (gradient, x) if transposed else (x, gradient)
    return (
        backwards(gradient, weight, None, grid, list(x.shape[2:])) if wanted[0] else None,
        _weight_gradient(image, other, grid, weight.shape) if wanted[1] else None,
        reduce("sum", gradient, [0, *range(2, x.dim())]) if wanted[2] else None,
    )
