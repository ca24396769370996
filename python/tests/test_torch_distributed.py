"""`all_reduce` and `ddp_hook`, with three local processes on gloo."""

import itertools
from datetime import timedelta

import pytest
import truesum

torch = pytest.importorskip("torch")

import torch.distributed as dist  # noqa: E402
import truesum.torch as tt  # noqa: E402

RANKS = 3


def check_sums(rank):
    for dtype, shape in [
        (torch.float32, (7, 5)),
        (torch.bfloat16, (2,)),
        (torch.float64, ()),
        (torch.float16, (0,)),
    ]:
        with tt.reproducible(seed=1):
            parts = (
                torch.randn(RANKS, *shape, dtype=dtype) * torch.randn(RANKS, *shape, dtype=dtype).mul(5).exp()
            )
        for order in itertools.permutations(range(RANKS)):
            own = parts[order[rank]].clone()
            tt.all_reduce(own.T if own.dim() == 2 else own)
            assert torch.equal(own, truesum.sum(parts, 0))
    own, pair = torch.tensor([[1e8, 1.0, -1e8][rank]]), dist.new_group([0, 2])
    tt.all_reduce(own)
    assert own.item() == 1
    tt.all_reduce(own, pair)
    assert own.item() == (1 if rank == 1 else 2)


def check_gradients(rank):
    with tt.reproducible(seed=2):
        layers = torch.nn.Linear(6, 9), torch.nn.GELU(), torch.nn.Linear(9, 2)
        model, shards = torch.nn.Sequential(*layers), torch.randn(RANKS, 4, 6)
        each = [
            torch.autograd.grad(model(shard).square().mean(), list(model.parameters())) for shard in shards
        ]
        parallel = torch.nn.parallel.DistributedDataParallel(model)
        parallel.register_comm_hook(None, tt.ddp_hook)
        # It lays its buckets out again after the first step.
        for turn in range(3):
            model.zero_grad()
            parallel(shards[(rank + turn) % RANKS]).square().mean().backward()
            for parameter, *gradients in zip(model.parameters(), *each, strict=True):
                assert torch.equal(parameter.grad, tt.mean(torch.stack(gradients), 0))
        with pytest.raises(tt.NotReproducibleError, match="all_reduce"):
            dist.all_reduce(shards)
        unhooked = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(6, 1))
        with pytest.raises(tt.NotReproducibleError, match="ddp_hook"):
            unhooked(shards[0]).sum().backward()


def run_rank(rank, store):
    dist.init_process_group("gloo", f"file://{store}", timedelta(seconds=120), RANKS, rank)
    check_sums(rank)
    check_gradients(rank)
    dist.destroy_process_group()


def test_sums_over_ranks_are_exact_in_any_order(tmp_path):
    torch.multiprocessing.spawn(run_rank, (tmp_path / "store",), RANKS)
