"""Evenly spaced numbers, each worked out from its index."""

import math
from typing import Any

import torch
from torch import Tensor

from ._kernels import NotReproducibleError, formula, replaces


@replaces("arange")
def _arange(*limits: Any, dtype: Any = None, **options: Any) -> Tensor:
    start, end, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
    if not step or (end - start) / step < 0:
        raise RuntimeError(f"a step of {step} does not lead from {start} to {end}")
    counts, dtype = (
        torch.arange(math.ceil((end - start) / step), **options),
        dtype or torch.get_default_dtype(),
    )
    if not dtype.is_floating_point:
        raise NotReproducibleError(f"it has no form for {dtype} between limits that are floats")
    return formula("scaled_sum", counts, start, counts, step, dtype=dtype)


def _whole_steps(start: int, end: int, counts: Tensor) -> Tensor:
    """The exact points, cut toward zero. In floats, a whole one could fall just short, and lose a unit."""
    gaps = max(len(counts) - 1, 1)
    step, excess = divmod(end - start, gaps)
    floors = start + step * counts + excess * counts // gaps
    return floors + ((floors < 0) & (excess * counts % gaps != 0))


@replaces("linspace")
def _linspace(start: Any, end: Any, steps: int, dtype: Any = None, **options: Any) -> Tensor:
    counts, dtype = torch.arange(steps, **options), dtype or torch.get_default_dtype()
    if not (dtype.is_floating_point or dtype.is_complex):
        return _whole_steps(int(start), int(end), counts).to(dtype)
    shares = formula("quotient", counts, counts, max(steps - 1, 1), dtype=torch.float64)
    exact = dtype if dtype.is_floating_point else torch.float64
    return formula("interpolate", shares, start, end, shares, dtype=exact).to(dtype)
