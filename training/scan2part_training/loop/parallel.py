"""Data-parallel training under torchrun. In a process that trains alone, all of this does nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist

from scan2part_core.base.errors import Scan2PartError

Value = TypeVar("Value")


@contextmanager
def joined() -> Iterator[None]:
    """Join the processes that torchrun started. Each takes its own GPU, if there are any."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    dist.init_process_group(backend, timeout=timedelta(hours=1))  # the others wait while the leader validates
    try:
        yield
    finally:
        dist.destroy_process_group()


def processes() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if processes() > 1 else 0


def is_main() -> bool:
    return rank() == 0


def broadcast(value: Value) -> Value:
    """The leader's value, in every process."""
    box = [value]
    if processes() > 1:
        dist.broadcast_object_list(box)
    return box[0]


def add_up(tensor: torch.Tensor) -> None:
    """Replace a tensor by its sum over all processes."""
    if processes() > 1:
        dist.all_reduce(tensor)


def copy_from_main(tensors: Iterable[torch.Tensor]) -> None:
    if processes() > 1:
        for tensor in tensors:
            dist.broadcast(tensor, 0)


def share(batches: int) -> range:
    """Which of an epoch's batches this process takes. All take as many, so the last few may be left out."""
    if batches < processes():
        raise Scan2PartError(f"An epoch has {batches} batches for {processes()} processes. Make the batches smaller.")
    return range(rank(), batches - batches % processes(), processes())
