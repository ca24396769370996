"""Scans, windows, medians and histograms, beside their peers: `series.py cpu|awkward|cuda [WORD]`.

With a word, only the rows that have it are run. Bottleneck and Polars are timed where they are installed.
"""

import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import truesum
from harness import SEED, Call, in_turns, jittered

Row = tuple[str, int, Call, Mapping[str, Call]]
RNG = np.random.default_rng(0)
ELEMENTS = 10_000_000


def layouts(elements: int) -> list[tuple[str, tuple[int, ...], int]]:
    side = round(elements**0.5)
    shapes = {
        "one series": ((elements,), 0),
        "a series of 100,000": ((100_000,), 0),
        "rows of a square": ((side, side), 1),
        "columns of a square": ((side, side), 0),
        "rows of 60": ((elements // 60, 60), 1),
        "rows of 7": ((elements // 7, 7), 1),
        "3 columns": ((elements // 3, 3), 0),
    }
    return [(name, jittered(shape), axis) for name, (shape, axis) in shapes.items()]


def windows(op: str, walk: Any, window: int) -> dict[str, Call]:
    """Each has a `ddof` of one."""
    peers = {"pandas": getattr(importlib.import_module("pandas").Series(walk).rolling(window), op)}
    if importlib.util.find_spec("bottleneck"):
        move = getattr(importlib.import_module("bottleneck"), f"move_{op}")
        peers["Bottleneck"] = partial(move, walk, window, **({"ddof": 1} if op == "std" else {}))
    if importlib.util.find_spec("polars"):
        series = importlib.import_module("polars").Series(walk)
        peers["Polars"] = partial(getattr(series, f"rolling_{op}"), window)
    return peers


def on_cpu() -> Iterator[Row]:
    for name in ("cumsum", "median"):
        for dtype in (np.float32, np.float64):
            for layout, shape, axis in layouts(ELEMENTS):
                x = RNG.standard_normal(shape, dtype)
                ours, numpy = (partial(getattr(module, name), x, axis) for module in (truesum, np))
                yield f"{name}, f{8 * x.itemsize}, {layout}", x.size, ours, {"NumPy": numpy}
    walk = RNG.standard_normal(jittered((ELEMENTS // 2,))).cumsum()
    for op in ("mean", "std", "max", "median"):
        for window in (20, 5000):
            x = walk[: len(walk) // 5] if op == "median" else walk
            ours = partial(truesum.rolling, op, x, window, ddof=int(op == "std"))
            yield f"rolling {op}, window {window:,}", x.size, ours, windows(op, x, window)
    for dtype in (np.float32, np.float64):
        x = RNG.standard_normal(jittered((ELEMENTS,)), dtype)
        choices: dict[str, dict[str, Any]] = {"10 bins": {}, "1,000 bins": {"bins": 1000}}
        choices["weights"] = {"bins": 100, "weights": np.abs(x)}
        for label, options in choices.items():
            ours, numpy = (partial(module.histogram, x, **options) for module in (truesum, np))
            yield f"histogram, f{8 * x.itemsize}, {label}", x.size, ours, {"NumPy": numpy}


def awkward(place: Any = np.asarray, elements: int = ELEMENTS // 2) -> Iterator[Row]:
    """The peer is the same call on normal data."""
    calls: dict[str, Any] = {"cumsum": truesum.cumsum, "median": truesum.median}
    for op, window in (("mean", 20), ("std", 20), ("std", 5000)):
        calls[f"rolling {op} {window:,}"] = partial(truesum.rolling, op, window=window)
    for dtype in (np.float32, np.float64):
        normal = RNG.standard_normal(jittered((elements,)), dtype)
        position = np.arange(len(normal))
        kinds = {
            "crosses zero": np.diff(normal, prepend=dtype(0)),
            "spike": np.where(position == len(normal) // 7, dtype(1e30), normal),
            "constant": np.full_like(normal, 0.1),
        }
        kinds["spike that cancels"] = np.where(position == len(normal) // 5, dtype(-1e30), kinds["spike"])
        for name, call in calls.items():
            for kind, x in kinds.items():
                label = f"{name}, f{8 * x.itemsize}, {kind}"
                yield label, x.size, partial(call, place(x)), {"normal data": partial(call, place(normal))}


def on_cuda() -> Iterator[Row]:
    torch = importlib.import_module("torch")
    for name in ("cumsum", "median"):
        for dtype in (torch.float32, torch.float64):
            # PyTorch takes many seconds over a few columns of the full length.
            for layout, shape, axis in layouts(2**28)[:-1] + layouts(2**21)[-1:]:
                x = torch.randn(shape, dtype=dtype, device="cuda")
                # PyTorch's flat median is its quickest, and takes no dimension.
                theirs = partial(getattr(torch, name), x, *([axis] if x.ndim > 1 or name == "cumsum" else []))
                ours = partial(getattr(truesum, name), x, axis, wait=False)
                yield f"{name}, f{8 * x.itemsize}, {layout}", x.numel(), ours, {"PyTorch": theirs}
    yield from awkward(partial(torch.as_tensor, device="cuda"), 2**26)


def main(suite: str, word: str = "") -> None:
    rows = {"cpu": on_cpu, "awkward": awkward, "cuda": on_cuda}[suite]()
    wait = (lambda _: sys.modules["torch"].cuda.synchronize()) if suite == "cuda" else id
    print("| Work | truesum, ns an element | Its speed over each peer's |\n|---|---:|---|")
    for label, elements, ours, peers in rows:
        if word in label:
            times = in_turns({"truesum": ours, **peers}, 3, max(1, 10**6 // elements), wait)
            ratios = ", ".join(f"{peer} {times[peer] / times['truesum']:.2f}" for peer in peers)
            print(f"| {label} | {times['truesum'] / elements * 1e9:.3g} | {ratios} |", flush=True)
    print(f"\nThere are {truesum.get_threads()} threads. The shapes' seed is {SEED}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
