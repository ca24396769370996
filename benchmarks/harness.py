"""What the benchmarks share: odd shapes, the timing, and the tables."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

Shape = tuple[int, ...]
Call = Callable[[], Any]

# Set TRUESUM_BENCH_SEED to repeat a run's shapes, or to "none" for the shapes as they are written.
SEED = os.environ.get("TRUESUM_BENCH_SEED") or str(random.randrange(10**6))


# The native program starts sooner, and may be named in place of the Python package's.
COMMAND = (
    [os.environ["TRUESUM_COMMAND"]] if "TRUESUM_COMMAND" in os.environ else [sys.executable, "-m", "truesum"]
)


def records(line: str, command: list[str] = COMMAND) -> Any:
    """Runs a line of the command, and returns the table that it prints."""
    return json.loads(subprocess.check_output([*command, *line.split(), "--json"]))


def jittered(shape: Shape) -> Shape:
    """Each side moved by up to 3%, and by at least one, so that no kernel can be tuned to a shape.

    Sides below 16 stay, since they are the likes of colours and coordinates.
    """
    if SEED == "none":
        return shape
    rng = random.Random(f"{SEED} {shape}")
    return tuple(
        side if side < 16 else side + rng.choice((-1, 1)) * rng.randint(1, max(1, side * 3 // 100))
        for side in shape
    )


def ten_shapes(elements: int) -> list[tuple[Shape, Shape]]:
    """Each shape and its reduced axes, for an array of about so many elements."""
    side = round(elements**0.5)
    shapes = [
        ((elements,), (0,)),
        ((side, side), (1,)),
        ((side, side), (0,)),
        ((elements // 4, 4), (1,)),
        ((elements // 4, 4), (0,)),
        ((4, elements // 4), (0,)),
        ((elements // 60, 60), (1,)),
        ((elements // (56 * 56 * 192), 56, 56, 192), (1, 2)),
        ((elements // (56 * 56 * 192), 192, 56, 56), (0, 2, 3)),
        ((elements // (1080 * 1920 * 3), 1080, 1920, 3), (1, 2)),
    ]
    return [(jittered(shape), axes) for shape, axes in shapes]


def seconds(call: Call, repeats: int, samples: int, wait: Callable[[Any], Any] = id) -> float:
    """The median time of a call. Each sample makes `repeats` calls, then waits for the last result."""
    wait(call())
    times = []
    for _ in range(samples):
        start = time.perf_counter()
        for _ in range(repeats):
            result = call()
        wait(result)
        times.append((time.perf_counter() - start) / repeats)
    return statistics.median(times)


def in_turns(
    calls: Mapping[str, Call], rounds: int, repeats: int = 1, wait: Callable[[Any], Any] = id, rest: float = 0
) -> dict[str, float]:
    """Each call's median time. They take turns, so that a busy spell on the machine falls on all.

    A `rest` before each turn lets the threads that the last library left spinning go to sleep.
    """

    def turn(call: Call) -> float:
        time.sleep(rest)
        return seconds(call, repeats, 1, wait)

    turns = [{name: turn(call) for name, call in calls.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in calls}


class Table:
    """Prints Markdown rows of GB/s, with truesum's ratio to the fastest peer, then their summary."""

    def __init__(self, title: str) -> None:
        self.ratios: list[float] = []
        print(f"\n### {title}\n")

    def row(self, label: str, size: int, ours: float, peers: Mapping[str, float]) -> None:
        if not self.ratios:
            print(f"| GB/s | truesum | {' | '.join(peers)} | ratio |\n|---|{'---:|' * (len(peers) + 2)}")
        self.ratios.append(min(peers.values()) / ours)
        rates = (size / time / 1e9 for time in (ours, *peers.values()))
        cells = (f"{rate:.{0 if rate >= 100 else 1 if rate >= 1 else 2}f}" if rate else "" for rate in rates)
        print(f"| {label} | {' | '.join(cells)} | {self.ratios[-1]:.2f} |", flush=True)

    def close(self) -> None:
        summary = f"Geometric mean {statistics.geometric_mean(self.ratios):.2f}, least {min(self.ratios):.2f}"
        print(f"\n{summary}. The shapes' seed is {SEED}.")
