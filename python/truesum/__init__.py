"""Reductions with one right answer: exact, rounded once, the same bits on every CPU and GPU.

Replace ``np.`` with ``truesum.`` on a reduction:

>>> import truesum
>>> float(truesum.sum([1e308, 1e308, -1e308]))
1e+308
"""

import importlib.util
import os
from types import ModuleType

from . import _native, bmode, lattice, md, soil
from ._aggregate import aggregate
from ._groups import Accumulator, group, segment
from ._histograms import bincount, histogram
from ._matrices import corrcoef, cov, matmul
from ._native import DeviceArray, devices, get_threads, set_threads, synchronize
from ._quantiles import median, nanmedian, nanpercentile, nanquantile, percentile, quantile
from ._reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    average,
    coarsen,
    count_nonzero,
    dot,
    log_sum,
    logsumexp,
    max,
    mean,
    min,
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
    norm1,
    norm2,
    prod,
    ptp,
    rms,
    sem,
    std,
    sum,
    sum_squares,
    var,
    vecdot,
    warm_up,
)
from ._series import cumprod, cumsum, cumulative, nancumprod, nancumsum, rolling

__version__ = _native.VERSION

__all__ = [
    "Accumulator",
    "DeviceArray",
    "aggregate",
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "average",
    "bincount",
    "bmode",
    "coarsen",
    "corrcoef",
    "count_nonzero",
    "cov",
    "cumprod",
    "cumsum",
    "cumulative",
    "devices",
    "dot",
    "get_threads",
    "group",
    "histogram",
    "lattice",
    "log_sum",
    "logsumexp",
    "matmul",
    "max",
    "md",
    "mean",
    "median",
    "min",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "norm1",
    "norm2",
    "percentile",
    "prod",
    "ptp",
    "quantile",
    "rms",
    "rolling",
    "segment",
    "sem",
    "set_threads",
    "soil",
    "std",
    "sum",
    "sum_squares",
    "synchronize",
    "var",
    "vecdot",
    "warm_up",
]


def __getattr__(name: str) -> ModuleType:
    """These modules are imported on first use, since each needs the library that it is named for."""
    if name in ("dask", "jax", "torch", "xarray"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _offer_nvrtc_from_pip() -> None:
    """NVIDIA's packages, which PyTorch and JAX bring along, put the compiler off the loader's path."""
    spec = importlib.util.find_spec("nvidia")
    for root in (spec and spec.submodule_search_locations) or ():
        for folder in ("cu13/lib", "cu13/bin/x86_64", "cuda_nvrtc/lib", "cuda_nvrtc/bin"):
            _native.search_nvrtc_in(os.path.join(root, folder))


_offer_nvrtc_from_pip()
