"""The lattice's quality, and its speed beside jitted JAX and dwave-samplers.

Usage: python benchmarks/lattice.py [solve] [progress] [relax-cpu] [relax-cuda] [sample]
"""

import os
import sys
from functools import partial
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import numpy as np
import truesum
from harness import in_turns
from truesum.lattice import Model

COUNT_WEIGHT, BINARIZE = 0.2, 0.01


def classic(side: int, count: int) -> Model:
    mirrors = ["left_right", "top_bottom"]
    return Model(
        (side, side), mirrors=mirrors, count_target=count, count_weight=COUNT_WEIGHT, binarize_weight=BINARIZE
    )


def solve() -> None:
    valid, distinct = {}, {}
    for side in range(5, 65):
        solved = classic(side, side * side // 8 * 4).solve(boards=100, device="cpu")
        valid[side], distinct[side] = (
            int(solved.valid.sum()),
            len({board.tobytes() for board in solved.boards}),
        )
    repeats = {side: count for side, count in distinct.items() if count < 100}
    print(f"solve, 100 boards at each side: at least {min(valid.values())} valid; all differ but {repeats}")


def progress() -> None:
    start, end = classic(2048, 2048**2 // 2).relax(records=2).history.energy.total
    print(f"relax, 2048 x 2048: the energy falls from {start:.0f} to {end:.0f}, or {end / start:.2%}")


def in_jax(steps: int, x: Any) -> Any:
    """The update of `Model.relax` for the classic terms, with its default step."""
    from jax import lax
    from jax import numpy as jnp

    cells, size, pull = x[0].size, 1 / (8 + 2 * BINARIZE), 2 * COUNT_WEIGHT

    def step(_: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
        x, mu = state
        gradient = BINARIZE * (1 - 2 * x) + 2 * (x - x[:, :, ::-1]) + 2 * (x - x[:, ::-1])
        z = x - size * (gradient + mu)
        excess = jnp.clip(z, 0, 1).sum((1, 2), keepdims=True) - cells / 2
        change = (pull * excess - mu) / (1 + pull * size * cells)
        return jnp.clip(z - size * change, 0, 1), mu + change

    return lax.fori_loop(0, steps, step, (x, jnp.zeros((len(x), 1, 1))))[0]


def relax(place: str, steps: int) -> None:
    """Both start from boards on the device, and leave theirs there. truesum also finds their energy."""
    import jax

    for count, side in ((4096, 16), (1, 2048)):
        start = np.random.default_rng(0).random((count, side, side), np.float32)
        x, model = jax.device_put(start, jax.devices(place)[0]), classic(side, side * side // 2)
        ours, theirs = (
            partial(model.relax, x, steps=steps, device=place),
            partial(jax.jit(partial(in_jax, steps)), x),
        )
        difference = abs(ours().boards - theirs()).mean()
        times = in_turns({"ours": ours, "theirs": lambda call=theirs: call().block_until_ready()}, 3)  # type: ignore[misc]
        rates = f"truesum {steps / times['ours']:.0f} steps/s, JAX {steps / times['theirs']:.0f}"
        ratio = f"ratio {times['theirs'] / times['ours']:.2f}, mean difference {difference:.0e}"
        print(f"relax, {count} of {side} x {side}, {place}: {rates}, {ratio}")


def sample() -> None:
    """The periodic Ising model at 64 x 64 and T = 2.5, on one core."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    side, sweeps, temperature = 64, 2000, 2.5
    cells = np.arange(side * side).reshape(side, side)
    bonds = {
        (int(a), int(b)): -1
        for axis in (0, 1)
        for a, b in zip(cells.flat, np.roll(cells, 1, axis).flat, strict=True)
    }
    spins, model = (
        dimod.BinaryQuadraticModel.from_ising({}, bonds),
        Model((side, side), coupling=2, periodic=True),
    )
    truesum.set_threads(1)
    for chains in (1, 16):
        schedule = {"beta_schedule_type": "custom", "beta_schedule": [1 / temperature] * sweeps}
        theirs = partial(SimulatedAnnealingSampler().sample, spins, num_reads=chains, **schedule)
        times = in_turns(
            {"ours": partial(model.sample, temperature, sweeps, chains, device="cpu"), "theirs": theirs}, 3
        )
        ours, dwave = (chains * sweeps / time for time in times.values())
        print(f"{chains} chains: truesum {ours:.0f} sweeps/s, dwave {dwave:.0f}, ratio {ours / dwave:.1f}")


if __name__ == "__main__":
    JOBS: dict[str, Any] = {
        "solve": solve,
        "progress": progress,
        "relax-cpu": partial(relax, "cpu", 300),
        "sample": sample,
    }
    for name in sys.argv[1:] or JOBS:
        relax("cuda", 1000) if name == "relax-cuda" else JOBS[name]()
