"""The lattice's quality, and its speed beside jitted JAX and dwave-samplers.

Usage: python benchmarks/lattice.py [solve] [progress] [relax-cpu] [sample] [measure]
       python benchmarks/lattice.py [relax-cuda] [measure-cuda]
"""

import os
import statistics
import sys
import time
from functools import partial
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import numpy as np
import truesum
from harness import Call, in_turns, records
from truesum.lattice import Model

COUNT_WEIGHT, BINARIZE = 0.2, 0.01
ISING = "lattice measure --size 64 --coupling 2 --periodic --temperature 1.5:3:16"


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


def in_dwave(side: int, temperature: float, sweeps: int, chains: int) -> Call:
    """Plain sweeps of the periodic Ising model. Building its graph is left out of the time."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    cells = np.arange(side * side).reshape(side, side)
    bonds = {
        (int(a), int(b)): -1
        for axis in (0, 1)
        for a, b in zip(cells.flat, np.roll(cells, 1, axis).flat, strict=True)
    }
    spins = dimod.BinaryQuadraticModel.from_ising({}, bonds)
    schedule = {"beta_schedule_type": "custom", "beta_schedule": [1 / temperature] * sweeps}
    return partial(SimulatedAnnealingSampler().sample, spins, num_reads=chains, **schedule)


def sample() -> None:
    """The periodic Ising model at 64 x 64 and T = 2.5, on one core."""
    side, sweeps, temperature = 64, 2000, 2.5
    model = Model((side, side), coupling=2, periodic=True)
    truesum.set_threads(1)
    for chains in (1, 16):
        calls: dict[str, Call] = {
            "ours": partial(model.sample, temperature, sweeps, chains, device="cpu"),
            "theirs": in_dwave(side, temperature, sweeps, chains),
        }
        ours, dwave = (chains * sweeps / taken for taken in in_turns(calls, 3).values())
        print(f"{chains} chains: truesum {ours:.0f} sweeps/s, dwave {dwave:.0f}, ratio {ours / dwave:.1f}")


def elapsed(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure() -> None:
    """The whole command at its defaults, 16 chains of 2,000 sweeps, beside as many sweeps in dwave."""
    rows = records(f"{ISING} --device cpu")
    error, converged = max(row["energy_error"] for row in rows), sum(row["converged"] for row in rows)
    print(f"measure: {converged} of {len(rows)} converged; the greatest error of the energy is {error:.5f}")
    ours: dict[str, list[float]] = {"--threads 1": [], "": []}
    dwave = 0.0
    # They take turns, a quarter of dwave's temperatures at a time.
    for first in range(4):
        dwave += sum(elapsed(in_dwave(64, row["temperature"], 2000, 16)) for row in rows[first::4])
        for flags, times in ours.items():
            times.append(elapsed(partial(records, f"{ISING} --device cpu {flags}")))
    for name, times in zip(["one thread", "all threads"], ours.values(), strict=True):
        own = statistics.median(times)
        print(f"{name}: truesum {own:.2f} s, dwave {dwave:.1f} s, ratio {dwave / own:.1f}")


def measure_on_cuda() -> None:
    """The same study from Python, so that starting CUDA is left out."""
    study = partial(Model((64, 64), coupling=2, periodic=True).measure, np.linspace(1.5, 3, 16))
    if any((study(device="cuda")[name] != column).any() for name, column in study(device="cpu").items()):
        sys.exit("the two disagree")
    times = in_turns({device: partial(study, device=device) for device in ("cuda", "cpu")}, 3)
    print(f"measure: cuda {times['cuda']:.3f} s, cpu {times['cpu']:.3f} s")


if __name__ == "__main__":
    JOBS: dict[str, Call] = {
        "solve": solve,
        "progress": progress,
        "relax-cpu": partial(relax, "cpu", 300),
        "sample": sample,
        "measure": measure,
    }
    ON_CUDA: dict[str, Call] = {"relax-cuda": partial(relax, "cuda", 1000), "measure-cuda": measure_on_cuda}
    for name in sys.argv[1:] or JOBS:
        (JOBS | ON_CUDA)[name]()
