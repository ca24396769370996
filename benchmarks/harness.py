"""What the CPU and GPU benchmarks share: the ten shapes, the timing, and the tables."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

Shape = tuple[int, ...]
Call = Callable[[], Any]


def ten_shapes(elements: int) -> list[tuple[Shape, Shape]]:
    """Each shape and its reduced axes, for an array of 4^n elements."""
    side, images = math.isqrt(elements), elements >> 20
    return [
        ((elements,), (0,)),
        ((side, side), (1,)),
        ((side, side), (0,)),
        ((elements // 4, 4), (1,)),
        ((elements // 4, 4), (0,)),
        ((4, elements // 4), (0,)),
        ((elements // 64, 64), (1,)),
        ((images, 64, 64, 256), (1, 2)),
        ((images, 256, 64, 64), (0, 2, 3)),
        ((images // 4, 1024, 1024, 3), (1, 2)),
    ]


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


def in_turns(calls: Mapping[str, Call], rounds: int) -> dict[str, float]:
    """Each call's median time. They take turns, so that a busy spell on the machine falls on all."""
    turns = [{name: seconds(call, 1, 1) for name, call in calls.items()} for _ in range(rounds)]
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
        cells = (f"{rate:.{0 if rate >= 100 else 1}f}" if rate else "" for rate in rates)
        print(f"| {label} | {' | '.join(cells)} | {self.ratios[-1]:.2f} |", flush=True)

    def close(self) -> None:
        print(f"\nGeometric mean {statistics.geometric_mean(self.ratios):.2f}, least {min(self.ratios):.2f}.")
