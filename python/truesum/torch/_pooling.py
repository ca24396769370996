"""Average pooling, which sums along one dimension at a time in f64, and the backward of max pooling."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._indexing import MOST_SUMS, add_rows
from ._kernels import REPLACEMENTS, formula, in_format_of, reduce


class _Windows(NamedTuple):
    """Along one dimension: the elements in each window, and what its sum is divided by."""

    members: tuple[range, ...]
    divisors: tuple[int, ...]


def _sliding(
    lengths: Sequence[int],
    kernel: list[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> list[_Windows]:
    def along(dim: int, length: int) -> _Windows:
        size, step, pad = (each[dim % len(each)] for each in (kernel, stride or kernel, padding))
        last = min(length + pad - size + (step - 1 if ceil_mode else 0), length - 1)
        if 2 * pad > size or last < -pad:
            raise RuntimeError(
                f"a window of {size} with a padding of {pad} does not fit a length of {length}"
            )
        padded = [range(start, min(start + size, length + pad)) for start in range(-pad, last + 1, step)]
        members = tuple(range(max(window.start, 0), min(window.stop, length)) for window in padded)
        if divisor is not None:
            return _Windows(members, (1 if dim else divisor,) * len(members))
        return _Windows(members, tuple(map(len, padded if count_include_pad else members)))

    return [along(dim, length) for dim, length in enumerate(lengths)]


def _adaptive(lengths: Sequence[int], counts: Sequence[int]) -> list[_Windows]:
    def along(length: int, count: int) -> _Windows:
        members = tuple(range(at * length // count, -(-(at + 1) * length // count)) for at in range(count))
        return _Windows(members, tuple(map(len, members)))

    return [along(length, count) for length, count in zip(lengths, counts, strict=True)]


# A CUDA graph may hold the address of a table, so none is ever freed.
@cache
def _table(members: tuple[range, ...], length: int, is_backward: bool, device: torch.device) -> Tensor:
    """Each window's elements, or each element's windows. Short rows end in the index past the last."""
    rows: list[list[int]] = [[] for _ in range(length if is_backward else len(members))]
    for window, elements in enumerate(members):
        for element in elements:
            rows[element if is_backward else window].append(window if is_backward else element)
    width, past = max(map(len, rows), default=0), len(members) if is_backward else length
    return torch.tensor([row + [past] * (width - len(row)) for row in rows], dtype=torch.int64, device=device)


@cache
def _divisors(windows: tuple[_Windows, ...], device: torch.device) -> Tensor:
    grids = torch.meshgrid([torch.tensor(each.divisors, device=device) for each in windows], indexing="ij")
    return math.prod(grids)


def _sums(x: Tensor, windows: list[_Windows], lengths: Sequence[int], is_backward: bool) -> Tensor:
    for dim, (each, length) in enumerate(zip(windows, lengths, strict=True), x.dim() - len(windows)):
        table = _table(each.members, length, is_backward, x.device)
        padded = torch.constant_pad_nd(x, [0, 0] * (x.dim() - 1 - dim) + [0, 1])
        terms = padded.index_select(dim, table.flatten()).unflatten(dim, table.shape)
        x = reduce("sum", terms, [dim + 1], dtype=torch.float64)
    return x


def _average(rank: int, lay_out: Callable[..., list[_Windows]], x: Tensor, *options: Any) -> Tensor:
    windows = lay_out(x.shape[-rank:], *options)
    sums = _sums(x, windows, x.shape[-rank:], False)
    y = formula("quotient", sums, sums, _divisors(tuple(windows), x.device), dtype=x.dtype)
    return in_format_of(y, x)


def _average_backward(rank: int, gradient: Tensor, x: Tensor, *options: Any) -> Tensor:
    lengths = x.shape[-rank:]
    windows = _sliding(lengths, *options) if options else _adaptive(lengths, gradient.shape[-rank:])
    shares = formula("quotient", gradient, gradient, _divisors(tuple(windows), x.device), dtype=torch.float64)
    sums = _sums(shares, windows, lengths, True)
    return formula("copy", sums, sums, dtype=x.dtype)


def _max_backward(rank: int, gradient: Tensor, x: Tensor, *options: Any) -> Tensor:
    planes, area = math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:])
    gradient, indices = (
        each.reshape(planes, math.prod(each.shape[-rank:])) for each in (gradient, options[-1])
    )
    result, step = x.new_zeros(planes, area), max(1, MOST_SUMS // gradient.shape[1])
    for part, rows, places in zip(result.split(step), gradient.split(step), indices.split(step), strict=True):
        starts = torch.arange(0, part.numel(), area, device=x.device)
        add_rows(part.flatten(), (places + starts[:, None]).flatten(), rows.flatten())
    return result.view(x.shape)


for _rank in 2, 3:
    REPLACEMENTS[f"avg_pool{_rank}d"] = partial(_average, _rank, _sliding)
    REPLACEMENTS[f"_adaptive_avg_pool{_rank}d"] = partial(_average, _rank, _adaptive)
    REPLACEMENTS[f"avg_pool{_rank}d_backward"] = partial(_average_backward, _rank)
    REPLACEMENTS[f"_adaptive_avg_pool{_rank}d_backward"] = partial(_average_backward, _rank)
    REPLACEMENTS[f"max_pool{_rank}d_with_indices_backward"] = partial(_max_backward, _rank)
    REPLACEMENTS[f"adaptive_max_pool{_rank}d_backward"] = partial(_max_backward, _rank)
