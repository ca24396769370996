"""A variance whose bits do not depend on the ranks. Run `mpiexec -n 3 python examples/with_mpi.py`."""

import numpy as np
import truesum
from mpi4py import MPI

world = MPI.COMM_WORLD
samples = np.random.default_rng(0).normal(1e6, 1, 100_000)
own = truesum.Accumulator("var").add(samples[world.rank :: world.size])

whole = world.allreduce(own, op=truesum.Accumulator.merge)
if world.rank == 0:
    print(whole.result())
