"""Whole models within `truesum.torch.reproducible`, beside stock PyTorch in the same run.

Usage: python benchmarks/models.py cpu|cuda [f32] [bf16] [train] [generate] [infer]

The models are those of transformers at full size, with random weights.
"""

import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
import transformers
import truesum.torch as tt
from harness import Call, seconds

DEVICE = sys.argv[1]
ON_GPU = DEVICE == "cuda"
ROUNDS = 3
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False

Scope = Callable[[], AbstractContextManager[Any]]
SCOPES: dict[str, Scope] = {"stock": nullcontext, "truesum": tt.reproducible}


def wait(_: Any = None) -> None:
    if ON_GPU:
        torch.cuda.synchronize()


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@contextmanager
def watched(samples: list[int]) -> Iterator[None]:
    """Samples the most memory in use: all that PyTorch has allocated on CUDA, or else the resident size."""
    if ON_GPU:
        torch.cuda.reset_peak_memory_stats()
        yield
        samples.append(torch.cuda.max_memory_allocated())
        return
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.001):
            samples.append(resident_bytes())

    threading.Thread(target=watch).start()
    yield
    done.set()


def row(label: str, prepare: Callable[[], Call], repeats: int, scope_is_prepared: bool = False) -> None:
    """Each side has a call of its own, and they take turns."""
    calls, peaks = {}, {}
    for name, scope in SCOPES.items():
        samples: list[int] = []
        with scope(), watched(samples):
            calls[name] = prepare()
            # A first step of training has no optimiser state yet.
            for _ in range(2):
                wait(calls[name]())
        peaks[name] = max(samples)
    times: dict[str, list[float]] = {name: [] for name in SCOPES}
    for _ in range(ROUNDS):
        for name, scope in SCOPES.items():
            # The last side's threads may still be spinning.
            time.sleep(0 if ON_GPU else 0.2)
            with nullcontext() if scope_is_prepared else scope():
                times[name].append(seconds(calls[name], repeats, 1, wait))
    stock, ours = (statistics.median(times[name]) for name in SCOPES)
    ratios = [a / b for a, b in zip(times["truesum"], times["stock"], strict=True)]
    print(
        f"| {label} | {stock * 1e3:.2f} | {ours * 1e3:.2f} | {ours / stock:.2f} ({min(ratios):.2f} to "
        f"{max(ratios):.2f}) | {peaks['stock'] / 2**30:.2f} | {peaks['truesum'] / peaks['stock']:.2f} |",
        flush=True,
    )


def gpt2(dtype: torch.dtype) -> Any:
    with torch.device(DEVICE):
        return transformers.GPT2LMHeadModel(transformers.GPT2Config()).to(dtype)


def train(name: str, dtype: torch.dtype) -> None:
    model, shape = gpt2(dtype).train(), (8, 512) if ON_GPU else (2, 128)
    optimiser, ids = torch.optim.AdamW(model.parameters(), 1e-4), torch.randint(50257, shape, device=DEVICE)

    def step() -> None:
        model(ids, labels=ids, use_cache=False).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    row(f"GPT-2, a training step on {shape[0]} x {shape[1]} tokens, {name}", lambda: step, 3 if ON_GPU else 1)


class FixedCache(transformers.DynamicCache):  # type: ignore[misc]
    """A full cache that is always written at one place, so that a step can be replayed for ever."""

    def __init__(self, config: Any, length: int, dtype: torch.dtype) -> None:
        super().__init__()
        shape = config.n_layer, 2, 1, config.n_head, length, config.n_embd // config.n_head
        self.states = torch.randn(shape, dtype=dtype, device=DEVICE)
        self.place = torch.tensor([length - 1], device=DEVICE)

    def update(self, key: Any, value: Any, layer: int, *_: Any, **__: Any) -> tuple[Any, ...]:
        pairs = zip(self.states[layer], (key, value), strict=True)
        return tuple(states.index_copy_(2, self.place, new) for states, new in pairs)


def generate(name: str, dtype: torch.dtype) -> None:
    model, length = gpt2(dtype).eval().requires_grad_(False), 500
    cache, ids = FixedCache(model.config, length, dtype), torch.tensor([[464]], device=DEVICE)
    inputs = {"attention_mask": torch.ones(1, 1, 1, length, dtype=torch.bool, device=DEVICE)}

    def step() -> Any:
        return model(ids, past_key_values=cache, position_ids=cache.place[None], **inputs).logits.argmax(-1)

    def captured() -> Any:
        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        return graph.replay

    label = f"GPT-2, a token after {length - 1}, {name}"
    if ON_GPU:
        row(f"{label}, in a CUDA graph", captured, 50, True)
    row(label, lambda: step, 5)


def infer(name: str, dtype: torch.dtype) -> None:
    with torch.device(DEVICE):
        model = transformers.BertModel(transformers.BertConfig()).to(dtype).eval().requires_grad_(False)
    for shape in [(32, 125)] if ON_GPU else [(1, 23), (1, 125), (8, 125), (1, 509)]:
        ids = torch.randint(30522, shape, device=DEVICE)
        label = f"BERT-base, inference on {shape[0]} x {shape[1]} tokens, {name}"
        row(label, lambda ids=ids: lambda: model(ids), 3 if ON_GPU else 1)  # type: ignore[misc]


if __name__ == "__main__":
    types, jobs = {"f32": torch.float32, "bf16": torch.bfloat16}, [train, generate, infer]
    print(f"PyTorch {torch.__version__}, transformers {transformers.__version__}\n")
    print("| Work | Stock, ms | truesum, ms | Time | Stock's peak, GiB | Peak |\n|---|" + "---:|" * 5)
    for name in [name for name in types if name in sys.argv] or types:
        for job in [job for job in jobs if job.__name__ in sys.argv] or jobs:
            job(name, types[name])
