"""Sums over the ranks of torch.distributed. Each sums a slice of all their tensors, and shares it."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from . import _operators
from ._functions import check


@torch.no_grad()  # type: ignore[untyped-decorator]
def _combine(tensor: Tensor, group: Any, is_mean: bool) -> Tensor:
    ranks, count = dist.get_world_size(group), tensor.numel()
    if ranks < 1 or count == 0:
        return tensor
    slices = torch.constant_pad_nd(tensor.flatten(), [0, -count % ranks]).view(ranks, -1)
    received = torch.empty_like(slices)
    # Every back end can move bytes, whatever types it has.
    dist.all_to_all_single(received.view(torch.uint8), slices.view(torch.uint8), group=group)
    own = _operators.total(received, [-2], tensor.dtype, is_mean)[0]
    dist.all_gather(list(received.view(torch.uint8)), own.view(torch.uint8), group=group)
    return tensor.copy_(received.flatten()[:count].view(tensor.shape))


def all_reduce(tensor: Tensor, group: Any = None) -> None:
    """Replaces ``tensor`` on every rank by the exact sum over the ranks, rounded once.

    The sum depends on neither the order of the ranks nor their devices. It has no gradient.
    """
    check("all_reduce", tensor)
    _combine(tensor, group, False)


def ddp_hook(group: Any, bucket: dist.GradBucket) -> torch.futures.Future[Tensor]:
    """Averages the gradients of a DistributedDataParallel exactly, with one rounding.

    Use it as ``model.register_comm_hook(None, ddp_hook)``, or with a process group in place of None.
    """
    gradients = bucket.buffer()
    future = torch.futures.Future(devices=[gradients.device] if gradients.is_cuda else None)
    future.set_result(_combine(gradients, group, True))
    return future
