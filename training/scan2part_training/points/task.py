"""Learning from blocks: the batches, the sum of the losses, and the schedule."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from scan2part_training.batches import load_onto
from scan2part_training.engines.probe import Check
from scan2part_training.loop import Schedule, Task, parallel
from scan2part_training.loop.task import Inputs
from scan2part_training.networks.iam import Network
from scan2part_training.points.blocks import MIN_POINTS, Blocks, draw
from scan2part_training.points.losses import Members, box_loss, centroid_loss, embedding_loss, focal_loss

MIN_RATE = 1e-5
_FIRST_MOMENTUM, _MIN_MOMENTUM = 0.5, 0.01
_MIN_SLOTS = 16


@dataclass(frozen=True)
class HalvingSchedule(Schedule):
    epochs_per_halving: float = float("inf")

    def rate(self, epoch: float) -> float:
        return max(self.learning_rate * 0.5 ** (epoch // self.epochs_per_halving), min(MIN_RATE, self.learning_rate))


@dataclass(frozen=True)
class TrainConfig:
    """How to learn."""

    points: int = 4096
    batch: int = 16
    halve_every: int = 300_000  # blocks
    focal: tuple[float, float] = (2, 1)  # gamma and alpha
    centroid_margin: float | None = 0.5  # None leaves that loss out


class Room(NamedTuple):
    blocks: Blocks
    label: np.ndarray
    instance: np.ndarray


class Batch(NamedTuple):
    features: Tensor  # (B, N, 9)
    label: Tensor  # (B, N)
    instance: Tensor  # (B, N), counted within each block
    slots: int
    momentum: float  # of batch normalisation; part of the batch, since a CUDA graph records it


class InstanceTask(Task):
    static_shapes = True
    model: Network

    def __init__(
        self,
        network: Network,
        rooms: Sequence[Room],
        config: TrainConfig,
        validate: Callable[[], dict[str, float]] = dict,
    ) -> None:
        super().__init__()
        self.model, self.rooms, self.config, self._validate = network, rooms, config, validate
        engine = "triton" if network.operators.name == "triton" else "torch"
        self.graph_check = Check("CUDA graphs", f"{__package__}.graph_check", (engine,))
        self._norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d)]
        self.blocks = [
            (room, block)
            for room, (blocks, label, _) in enumerate(rooms)
            for block in np.flatnonzero((blocks.count() >= MIN_POINTS) & (blocks.count(label >= 0) > 0)).tolist()
        ]
        self.skipped = sum(len(room.blocks) for room in rooms) - len(self.blocks)
        self.batch = min(config.batch, len(self.blocks))

    @property
    def blocks_per_epoch(self) -> int:
        """Whole batches only. The few blocks left over differ from epoch to epoch."""
        return len(self.blocks) // self.batch * self.batch

    def epoch(self, rng: np.random.Generator) -> tuple[int, Iterator[Inputs]]:
        return self._batches(rng, range)

    def share(self, rng: np.random.Generator) -> tuple[int, Iterator[Inputs]]:
        return self._batches(rng, parallel.share)

    def _batches(self, rng: np.random.Generator, choose: Callable[[int], range]) -> tuple[int, Iterator[Inputs]]:
        groups = rng.permutation(len(self.blocks))[: self.blocks_per_epoch].reshape(-1, self.batch)
        rngs, mine, device = rng.spawn(len(groups)), choose(len(groups)), next(self.parameters()).device
        blocks_before = self.epochs_done * self.blocks_per_epoch

        def load(number: int) -> Batch:
            return self._load(groups[number], blocks_before + number * self.batch, rngs[number])

        return len(mine), load_onto(device, load, mine)

    def _load(self, chosen: np.ndarray, blocks_done: int, rng: np.random.Generator) -> Batch:
        """`blocks_done` counts those of all processes, as the learning rate's schedule does."""
        samples = [self._sample(*self.blocks[index], rng) for index in chosen]
        features, label, instance = (torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True))
        slots = max(_MIN_SLOTS, 1 << int(instance.max()).bit_length())
        momentum = max(_FIRST_MOMENTUM * 0.5 ** (blocks_done // self.config.halve_every), _MIN_MOMENTUM)
        return Batch(features, label, instance, slots, momentum)

    def _sample(self, room: int, block: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Labelled points of no instance, which are the background, are learnt as one."""
        blocks, labels, instances = self.rooms[room]
        rows = draw(blocks.rows(block), self.config.points, rng)
        label, instance = labels[rows].astype(np.int64), instances[rows]
        numbered = np.searchsorted(np.unique(instance[label >= 0]), instance)
        return blocks.features(block, rows), label, np.where(label >= 0, numbered, -1)

    def forward(self, batch: Inputs) -> Tensor:
        features, label, instance, slots, momentum = batch
        for norm in self._norms:
            norm.momentum = momentum
        (logits, embedding, boxes), members = self.model(features), Members(instance, slots)
        loss = focal_loss(logits, label, *self.config.focal) + embedding_loss(embedding, members)
        if boxes is not None:
            loss = loss + box_loss(boxes, features[..., :3], members)
            if self.config.centroid_margin is not None:
                loss = loss + centroid_loss(self.model.centroids(boxes), members, self.config.centroid_margin)
        return loss

    def validate(self) -> dict[str, float]:
        return self._validate()
