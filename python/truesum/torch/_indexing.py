"""Where indices repeat or values tie: sums are rounded once, the last write wins, and sorts are stable."""

from typing import Any

import torch
from torch import Tensor

from ._kernels import NotReproducibleError, formula, group_sums, replaces, wide

aten = torch.ops.aten

# On CUDA each exact sum takes 256 bytes of scratch memory, so about this many are made at a time.
MOST_SUMS = 1 << 20


def _counting(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device)


def _last_with_key(keys: Tensor, size: int) -> Tensor:
    """For each key, the last place where it stands. PyTorch refuses a key that is out of range."""
    last = keys.new_empty(size).scatter_reduce_(
        0, keys, _counting(len(keys), keys), "amax", include_self=False
    )
    return last.index_select(0, keys)


def add_rows(table: Tensor, keys: Tensor, rows: Tensor) -> Tensor:
    """Adds each row to the table's row of its key, in place."""
    if rows.numel() == 0:
        return table
    count = min(table.numel(), rows.numel())
    if count > MOST_SUMS and table.dim() > 1 and table.shape[-1] > 1:
        width = max(1, table.shape[-1] * MOST_SUMS // count)
        for columns, terms in zip(table.split(width, -1), rows.split(width, -1), strict=True):
            add_rows(columns, keys, terms)
        return table
    if len(keys) >= len(table):
        own = _counting(len(table), keys)
        all_keys = torch.cat([own, own.index_select(0, keys)])
        return table.copy_(group_sums(torch.cat([table, rows]), all_keys, len(table), table.dtype))
    # Only the rows that change are summed.
    groups = _last_with_key(keys, len(table))
    is_repeat = (groups != _counting(len(keys), keys)).view(-1, *[1] * (table.dim() - 1))
    terms = torch.cat([table.index_select(0, keys).masked_fill_(is_repeat, 0), rows])
    sums = group_sums(terms, groups.repeat(2), len(keys), table.dtype)
    return table.index_copy_(0, keys, sums.index_select(0, groups))


def _dense_copy(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def _positions(x: Tensor) -> Tensor:
    return _counting(x.numel(), x).view(x.shape)


def check_source(x: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    x, source = torch.atleast_1d(x, source)
    shape = list(x.shape)
    shape[dim] = index.numel()
    is_index = index.dim() <= 1 and index.dtype in (torch.int32, torch.int64)
    if not is_index or list(source.shape) != shape or source.dtype != x.dtype:
        raise RuntimeError(
            f"the index must be a vector of int32 or int64, and the source must be {x.dtype} of shape {shape}"
        )


@replaces("index_add")
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> Tensor:
    check_source(x, dim, index, source)
    source = source if alpha == 1 else formula("product", source, source, alpha, dtype=torch.float64)
    result = _dense_copy(x)
    table, rows = (torch.atleast_1d(each).movedim(dim, 0) for each in (result, source))
    add_rows(table, index.flatten().long(), rows)
    return result


@replaces("embedding_dense_backward")
def _embedding_backward(
    gradient: Tensor, indices: Tensor, size: int, padding_idx: int, scale_by_frequency: bool
) -> Tensor:
    keys, width = indices.flatten().long(), gradient.shape[-1]
    rows = gradient.reshape(len(keys), width)
    if scale_by_frequency:
        counts = keys.new_zeros(size).index_add_(0, keys, torch.ones_like(keys))
        rows = formula("quotient", rows, rows, counts[keys, None], dtype=wide(rows.dtype))
    result = add_rows(gradient.new_zeros(size, width), keys, rows)
    if padding_idx >= 0:
        result[padding_idx].zero_()
    return result


def _scattered(x: Tensor, dim: int, index: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """The position in x of each element that a scatter takes from the source, and those elements."""
    if source.dtype != x.dtype or source.dim() != index.dim():
        raise RuntimeError(f"the source must be {x.dtype}, with the {index.dim()} dimensions of the index")
    taken = source[tuple(map(slice, index.shape))]
    return _positions(x).gather(dim, index).flatten(), taken.reshape(index.numel())


@replaces("scatter_add")
def _scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return add_rows(_dense_copy(x).flatten(), *_scattered(x, dim, index, source)).view(x.shape)


@replaces("scatter")
def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, reduce: str | None = None) -> Any:
    if reduce is not None:
        raise NotReproducibleError("it has no form with reduce=; use scatter_add")
    if not isinstance(source, Tensor) or index.numel() <= 1 or index.shape[dim] <= 1:
        return NotImplemented
    keys, values = _scattered(x, dim, index, source)
    return x.scatter(dim, index, values[_last_with_key(keys, x.numel())].view(index.shape))


@replaces("index_copy_")
def _index_copy_(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Any:
    if index.numel() <= 1:
        return NotImplemented
    check_source(x, dim, index, source)
    return x.index_copy_(dim, index, source.index_select(dim, _last_with_key(index, x.size(dim))))


@replaces("index_copy")
def _index_copy(x: Tensor, *arguments: Any) -> Any:
    return _index_copy_(x.clone(), *arguments)


@replaces("index_put_", "_index_put_impl_")
def _index_put_(
    x: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False, unsafe: bool = False
) -> Any:
    given = [index for index in indices if index is not None]
    may_repeat = any(index.numel() > 1 and index.dtype != torch.bool for index in given)
    if not (x.is_floating_point() if accumulate else may_repeat and values.numel() > 1):
        return NotImplemented
    if values.dtype != x.dtype:
        raise RuntimeError(f"the values must be {x.dtype}, not {values.dtype}")
    positions = aten.index(_positions(x), indices)
    # As in NumPy, the values may have more dimensions, of one element each.
    values = values.reshape(values.shape[max(0, values.dim() - positions.dim()) :])
    keys, values = positions.flatten(), values.to(x.device).expand(positions.shape).flatten()
    if accumulate:
        return x.copy_(add_rows(_dense_copy(x).flatten(), keys, values).view(x.shape))
    return aten.index_put_(x, indices, values[_last_with_key(keys, x.numel())].view(positions.shape))


@replaces("index_put")
def _index_put(x: Tensor, *arguments: Any) -> Any:
    return _index_put_(x.clone(), *arguments)


@replaces("sort")
def _sort(
    x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> tuple[Tensor, ...]:
    return tuple(torch.sort(x, stable=True, dim=dim, descending=descending))


@replaces("topk")
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, ...]:
    return tuple(each.narrow(dim, 0, k).contiguous() if x.dim() else each for each in _sort(x, dim, largest))
