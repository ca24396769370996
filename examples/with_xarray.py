"""A climatology whose bits do not depend on the chunks. Run `python examples/with_xarray.py`."""

import numpy as np
import truesum.xarray  # noqa: F401
import xarray

readings = np.random.default_rng(0).normal(288, 10, (3650, 6)).astype(np.float32)
readings[::50, 0] = np.nan
temperature = xarray.DataArray(readings, dims=("day", "station"))

for days in (100, 999):
    lazy = temperature.chunk(day=days).truesum.mean("day")
    print(lazy.values.tolist())
