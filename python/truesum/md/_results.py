"""What is measured on a run."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._arrays import to_numpy


@dataclass(frozen=True)
class Thermo:
    """A whole step's totals. ``pe`` and ``press`` include the tail's terms, and ``virial`` does not.

    ``pressure_tensor`` is xx, yy, zz, xy, xz and yz, and ``edges`` are the box's.
    """

    step: int
    time: float
    temp: float
    pe: float
    ke: float
    energy: float
    press: float
    virial: float
    tail_energy: float
    tail_pressure: float
    pressure_tensor: tuple[float, ...]
    # Pickles of version 1 lack these.
    volume: float = math.nan
    edges: tuple[float, ...] = ()


@dataclass(frozen=True)
class Minimum:
    """How many times the atoms were moved, and the greatest force that is left on one."""

    iterations: int
    force: float


@dataclass(frozen=True)
class Average:
    """A mean and its standard error, from blocks of ``block`` values.

    Unless it has ``converged``, the series is too short or it drifts, and the error is probably too small.
    """

    mean: float
    error: float
    block: int
    converged: bool


def block_average(values: ArrayLike) -> Average:
    """The mean of a series, with an error that allows for the correlation between its values."""
    series = np.asarray(to_numpy(values), np.float64, order="C")
    if series.ndim != 1:
        raise ValueError(f"a series has one axis, and this has the shape {series.shape}")
    average = Average(*_native.md_block_average(series))
    if not average.converged:
        warnings.warn("the error is probably too small: the series is too short, or it drifts", stacklevel=2)
    return average
