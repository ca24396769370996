"""Reference worlds run to their end, placing and link finding included.

Usage: python benchmarks/soil.py [cpu] [cuda] [opencl] [depth-cpu] [depth-cuda]
`cpu` sets truesum beside the same sparse rule in Numba, on as many threads. Numba is given the places.
`depth-DEVICE` sets the command's flat worlds beside deep ones with as many links, and beside those of an
earlier release if TRUESUM_RELEASE names its program.
"""

import os
import sys
from functools import partial
from typing import Any

import numpy as np
import truesum
from harness import COMMAND, in_turns, records, seconds

COLONY_CARBON, DEPOSIT_CARBON, CELLS = 500, 10_000, 7
RADIUS, RESPIRATION, GROWTH, DECOMPOSITION = map(np.float32, (30, 0.02, 0.05, 0.03))
# Each has about as many links as the reference world.
DEEP = {"slab": "--depth 30 --radius 32.5", "cube": "--depth 200 --radius 54.8"}


def in_numba() -> Any:
    import numba

    def links_of(colonies: Any, deposits: Any) -> tuple[Any, Any, Any]:
        firsts, nexts = np.full((CELLS + 2, CELLS + 2), -1, np.int32), np.empty(len(deposits), np.int32)
        for d in range(len(deposits)):
            column, row = int(deposits[d, 0] / RADIUS) + 1, int(deposits[d, 1] / RADIUS) + 1
            nexts[d], firsts[row, column] = firsts[row, column], d
        starts, links = np.zeros(len(colonies) + 1, np.uint32), np.empty(4096, np.uint32)
        sharers, end = np.zeros(len(deposits), np.uint32), 0
        for c in range(len(colonies)):
            x, y, start = colonies[c, 0], colonies[c, 1], end
            for row in range(int(y / RADIUS), int(y / RADIUS) + 3):
                for column in range(int(x / RADIUS), int(x / RADIUS) + 3):
                    d = firsts[row, column]
                    while d >= 0:
                        dx, dy = x - deposits[d, 0], y - deposits[d, 1]
                        if dx * dx + dy * dy <= RADIUS * RADIUS:
                            at = end
                            while at > start and links[at - 1] > d:
                                links[at] = links[at - 1]
                                at -= 1
                            links[at], end = d, end + 1
                            sharers[d] += 1
                        d = nexts[d]
            starts[c + 1] = end
        return starts, links, np.maximum(sharers, np.uint32(1))

    def co2_of(starts: Any, links: Any, sharers: Any) -> int:
        colonies, deposits = (
            np.full(len(starts) - 1, COLONY_CARBON, np.int32),
            np.full(len(sharers), DEPOSIT_CARBON, np.int32),
        )
        shares, co2, released = np.empty(len(sharers), np.int32), 0, 1
        while released:
            for d in range(len(deposits)):
                shares[d] = (
                    np.uint32(min(np.int32(DECOMPOSITION * np.float32(deposits[d])), deposits[d]))
                    // sharers[d]
                )
            released = 0
            for c in range(len(colonies)):
                breath, offered = int(RESPIRATION * np.float32(colonies[c])), 0
                for at in range(starts[c], starts[c + 1]):
                    offered += shares[links[at]]
                if offered >= breath:
                    wanted = min(offered, breath + int(GROWTH * np.float32(colonies[c])))
                    colonies[c] += wanted - breath
                    released += breath
                    for at in range(starts[c], starts[c + 1]):
                        drawn = min(wanted, shares[links[at]])
                        deposits[links[at]] -= drawn
                        wanted -= drawn
                        if wanted == 0:
                            break
            co2 += released
        return co2

    find, run = (numba.njit(function, error_model="numpy") for function in (links_of, co2_of))

    def each(colonies: Any, deposits: Any) -> Any:
        co2 = np.empty(len(colonies), np.int64)
        for world in numba.prange(len(colonies)):
            starts, links, sharers = find(colonies[world], deposits[world])
            co2[world] = run(starts, links, sharers)
        return co2

    numba.set_num_threads(truesum.get_threads())
    return numba.njit(each, parallel=True)


def on_cpu() -> None:
    count = 4096 * truesum.get_threads()
    worlds = [truesum.soil.world(number) for number in range(count)]
    kinds = ([world.colonies for world in worlds], [world.deposits for world in worlds])
    places = [np.array([np.column_stack([agents["x"], agents["y"]]) for agents in kind]) for kind in kinds]
    ours, theirs = partial(truesum.soil.ensemble, count, device="cpu"), partial(in_numba(), *places)
    if not (ours()["co2"] == theirs()).all():
        sys.exit("the two disagree")
    rate, numba = (count / time for time in in_turns({"ours": ours, "theirs": theirs}, 5).values())
    print(f"{count} worlds: truesum {rate:.0f} worlds/s, Numba {numba:.0f}, ratio {rate / numba:.2f}")


def on_gpu(device: str) -> None:
    for count in (8192, 1 << 20):
        time = seconds(partial(truesum.soil.ensemble, count, device=device), 1, 3)
        print(f"{device}, {count} worlds: {count / time:.0f} worlds/s")


def by_depth(device: str) -> None:
    # Many short turns on the CPU, whose speed drifts; long ones on a GPU, which is slow to start.
    count, rounds = (2000 * truesum.get_threads(), 21) if device == "cpu" else (8_000_000, 3)
    sweeps = {"flat": ("", COMMAND), **{name: (flags, COMMAND) for name, flags in DEEP.items()}}
    if "TRUESUM_RELEASE" in os.environ:
        sweeps = {"release": ("", [os.environ["TRUESUM_RELEASE"]]), **sweeps}
    calls = {
        name: partial(records, f"soil sweep --replicates {count} --device {device} {flags}", command)
        for name, (flags, command) in sweeps.items()
    }
    times = in_turns(calls, rounds)
    for name, (flags, command) in sweeps.items():
        worlds = records(f"soil run --replicates 2000 --device cpu {flags}", command)
        links, steps = (np.mean([world[column] for world in worlds]) for column in ("links", "steps"))
        rate, ratio = count / times[name], next(iter(times.values())) / times[name]
        print(
            f"{device}, {name}: {links:.0f} links, {steps:.0f} steps, {rate:.0f} worlds/s, ratio {ratio:.2f}"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["cpu"]:
        if name.startswith("depth-"):
            by_depth(name.removeprefix("depth-"))
        else:
            on_cpu() if name == "cpu" else on_gpu(name)
