"""Scaled dot-product attention: an exact product, one fused formula for the weights, and another product.

The weights are not kept for the backward, which works them out again.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from ._kernels import matmul, wide

# More scores than this go through in blocks of whole heads.
_MOST_SCORES = 1 << 25

Block = tuple[int | slice, ...]


class _Options(NamedTuple):
    is_causal: bool
    scale: float
    dropout_p: float
    key: int


def _blocks(query: Tensor, key: Tensor) -> Iterator[tuple[Block, int]]:
    """Each block's index into the leading dimensions, and the number of scores before it."""
    batch, most = query.shape[:-2], _MOST_SCORES
    sizes = [math.prod(batch[dim:]) * query.shape[-2] * key.shape[-2] for dim in range(len(batch) + 1)]
    if sizes[0] <= most or not batch:
        yield (), 0
        return
    cut = next((dim for dim in range(len(batch)) if sizes[dim + 1] <= most), len(batch) - 1)
    step = max(1, most // sizes[cut + 1])
    for number, outer in enumerate(itertools.product(*map(range, batch[:cut]))):
        for first in range(0, batch[cut], step):
            yield (*outer, slice(first, first + step)), number * sizes[cut] + first * sizes[cut + 1]


def _weighings(
    query: Tensor, key: Tensor, mask: Tensor | None, options: _Options
) -> Iterator[tuple[Block, tuple[Any, ...]]]:
    """Each block, and the inputs from which a formula makes its weights."""
    shape = *query.shape[:-1], key.shape[-2]
    causal = query.new_ones(shape[-2:], dtype=torch.bool).tril_() if options.is_causal else 1
    for block, first in _blocks(query, key):
        own = None if mask is None else mask.expand(shape)[block]
        bias, allowed = (0, causal) if own is None else (0, own) if own.dtype == torch.bool else (own, causal)
        draws = _native.Draws(options.key % 2**64, first) if options.dropout_p else 0
        scores = matmul(query[block], key[block].mT, None, wide(query.dtype))
        yield block, (scores, options.scale, bias, allowed, draws, options.dropout_p)


def _placed(whole: Tensor | None, like: Tensor, block: Block, part: Tensor) -> Tensor:
    if not block:
        return part
    whole = like.new_empty((*like.shape[:-2], *part.shape[-2:]), dtype=part.dtype) if whole is None else whole
    whole[block] = part
    return whole


def _room_for_weights(scores: Tensor, dtype: torch.dtype) -> Tensor:
    """A row is read whole before it is written, so it can be overwritten."""
    return scores if scores.dtype == dtype else torch.empty_like(scores, dtype=dtype)


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, *options: Any) -> Tensor:
    """The first three have the same leading dimensions."""
    result = None
    for block, inputs in _weighings(query, key, mask, _Options(*options)):
        weights = _room_for_weights(inputs[0], query.dtype)
        _native.formula("attention", inputs, (weights,))
        result = _placed(result, query, block, matmul(weights, value[block]))
    return result


def attention_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    wants_mask: bool,
    *options: Any,
) -> tuple[Tensor, ...]:
    """The gradients of the query, the key and the value, and if wanted that of the mask for each score."""
    results: list[Any] = [None] * (3 + wants_mask)
    for block, inputs in _weighings(query, key, mask, _Options(*options)):
        of_weights = matmul(gradient[block], value[block].mT, None, wide(query.dtype))
        weights, of_scores = (_room_for_weights(x, query.dtype) for x in (inputs[0], of_weights))
        of_mask = torch.empty_like(of_weights) if wants_mask else None
        _native.formula("attention_backward", (*inputs, of_weights), (weights, of_scores, of_mask))
        factors = (of_scores, key), (of_scores.mT, query), (weights.mT, gradient)
        parts = [*(matmul(a, b[block]) for a, b in factors), of_mask]
        results = [_placed(whole, query, block, part) for whole, part in zip(results, parts, strict=False)]
    return *results, *[query.new_empty(0)][wants_mask:]
