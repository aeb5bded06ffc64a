"""From samples to what a network reads: join, load ahead and augment."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal, NamedTuple, TypeVar, overload

import numpy as np
import torch
from torch import Tensor

from scan2part_training.data.copying import copy_rows
from scan2part_training.data.sample import Sample

Item = TypeVar("Item")
Result = TypeVar("Result")
Fields = TypeVar("Fields", bound=tuple[Any, ...])


class Batch(NamedTuple):
    """Samples end to end."""

    coords: Tensor
    """int32 (N, 4): the sample's place in the batch, then x, y, z, as MinkowskiEngine takes them."""
    features: Tensor
    """float32 (N, channels)."""
    labels: Tensor
    """int64 (N, levels); -1 is ignored."""

    def pin_memory(self) -> "Batch":
        return Batch(*(tensor.pin_memory() for tensor in self))

    def to(self, device: torch.device | str) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=torch.device(device).type == "cuda") for tensor in self))


class InstanceBatch(NamedTuple):
    """A `Batch`, and then its instances."""

    coords: Tensor
    features: Tensor
    labels: Tensor
    instances: Tensor
    """int32 (N, levels): counted from 0 within each sample; -1 for none."""


@overload
def collate(samples: Sequence[Sample]) -> Batch: ...
@overload
def collate(samples: Sequence[Sample], *, instances: Literal[True]) -> InstanceBatch: ...
def collate(samples: Sequence[Sample], *, instances: bool = False) -> Batch | InstanceBatch:
    """Join samples; this is the `collate_fn` for a `DataLoader`."""
    rows, (_, channels), (_, levels) = sum(map(len, samples)), samples[0].features.shape, samples[0].labels.shape
    coords, features = np.empty((rows, 4), np.int32), np.empty((rows, channels), np.float32)
    labels, ids = np.empty((rows, levels), np.int64), np.empty((rows, levels), np.int32)
    end = 0
    for number, sample in enumerate(samples):
        own = slice(end, end + len(sample))
        coords[own, 0], end = number, own.stop
        copy_rows(sample.coords, coords[own, 1:])
        copy_rows(sample.features, features[own])
        copy_rows(sample.labels, labels[own])
        if instances:
            copy_rows(sample.instances, ids[own])
    batch = Batch(*map(torch.from_numpy, (coords, features, labels)))
    return InstanceBatch(*batch, torch.from_numpy(ids)) if instances else batch


def load_ahead(load: Callable[[Item], Result], items: Iterable[Item], threads: int = 4) -> Iterator[Result]:
    """`map`, with threads working a few items ahead. Decoding, copying and pinning all release the GIL."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(load, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def load_onto(device: torch.device, load: Callable[[Item], Fields], items: Iterable[Item]) -> Iterator[Fields]:
    """`load_ahead` for named tuples, whose tensors arrive on the device without the host waiting for the copy."""
    if device.type != "cuda":
        return (map_tensors(lambda tensor: tensor.to(device), batch) for batch in load_ahead(load, items, 1))
    pinned = load_ahead(lambda item: map_tensors(Tensor.pin_memory, load(item)), items)
    return (map_tensors(lambda tensor: tensor.to(device, non_blocking=True), batch) for batch in pinned)


def map_tensors(change: Callable[[Tensor], Tensor], batch: Fields) -> Fields:
    """A named tuple with each of its tensors changed."""
    return type(batch)(*(change(item) if isinstance(item, Tensor) else item for item in batch))


def rotate_and_shift(batch: Batch, samples: int, generator: torch.Generator) -> Batch:
    """Move each sample by one of the grid's eight upright symmetries and up to 15 voxels, on the batch's device.

    These moves map voxels to voxels, so none is lost, and they keep the sign of the distance.
    """
    scan, xyz = batch.coords[:, :1], batch.coords[:, 1:]
    draws = torch.randint(16, (samples, 6), generator=generator, device=scan.device, dtype=torch.int32)[scan[:, 0]]
    coins, shift = draws[:, :3] < 8, draws[:, 3:]
    ground = torch.where(coins[:, :1], xyz[:, :2].flip(1), xyz[:, :2])
    ground = torch.where(coins[:, 1:], -ground, ground)
    return batch._replace(coords=torch.cat([scan, ground + shift[:, :2], xyz[:, 2:] + shift[:, 2:]], 1))


def quarter_turns(batch: Batch, turns: int) -> Batch:
    """Rotate by 90° about +z, `turns` times. Each turn shifts it too, so that coarser cells group other voxels."""
    scan, x, y, z = batch.coords.unbind(1)
    for _ in range(turns):
        x, y, z = 5 - y, 3 + x, 7 + z
    return batch._replace(coords=torch.stack([scan, x, y, z], 1))


def jitter_colours(batch: Batch, samples: int, generator: torch.Generator) -> Batch:
    """Give each sample another hue, contrast and brightness, on the batch's device. Colours follow the distance."""
    distance, rgb, rest, scan = batch.features[:, :1], batch.features[:, 1:4], batch.features[:, 4:], batch.coords[:, 0]
    if rgb.shape[1] != 3:
        return batch
    draws = torch.rand((samples, 8), generator=generator, device=rgb.device)
    order, contrast, tint, brightness = draws.split([3, 1, 3, 1], 1)
    shift = 0.2 * (tint - 0.5) + 0.6 * (brightness - 0.5)
    rgb = rgb.gather(1, order.argsort(1)[scan]) * (0.4 + contrast)[scan] + shift[scan]
    return batch._replace(features=torch.cat([distance, rgb.clamp(-1, 1), rest], 1))
