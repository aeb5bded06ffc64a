"""From a network's outputs for blocks to a class and an instance for every point of a room."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from scan2part_training.clustering import mean_shift
from scan2part_training.data.grouping import pair_counts
from scan2part_training.data.levels import Level
from scan2part_training.data.prediction import Prediction
from scan2part_training.engines.threads import sharing_cores
from scan2part_training.networks.iam import Network
from scan2part_training.points.blocks import Blocks, draw
from scan2part_training.points.merging import Merger
from scan2part_training.points.sizes import instance_sizes


class BlockOutput(NamedTuple):
    """For one block."""

    rows: np.ndarray  # all its points
    probs: np.ndarray  # [n, classes]
    cluster: np.ndarray  # [n]


@dataclass(frozen=True)
class BlockPredictor:
    network: Network
    points: int  # drawn from each block
    batch: int
    bandwidth: float
    min_sizes: Sequence[float]  # for each class, the size that an instance must exceed; infinite if it has none
    level: Level = "1"

    @sharing_cores()
    def __call__(self, blocks: Blocks) -> Prediction:
        return assemble(blocks.xyz, self.all_outputs(blocks), self.min_sizes, self.level)

    def all_outputs(self, blocks: Blocks) -> Iterator[BlockOutput]:
        """The same points always give the same outputs."""
        chosen, rng = blocks.covering(), np.random.default_rng(0)
        batches = (chosen[first : first + self.batch] for first in range(0, len(chosen), self.batch))
        return (output for batch in batches for output in self.outputs(blocks, batch, rng))

    @torch.no_grad()
    def outputs(self, blocks: Blocks, batch: list[int], rng: np.random.Generator) -> Iterator[BlockOutput]:
        """A point that was not drawn takes the output of the nearest that was."""
        device = next(self.network.parameters()).device
        held = [blocks.rows(block) for block in batch]
        drawn = [draw(rows, self.points, rng) for rows in held]
        inputs = torch.from_numpy(np.stack(list(map(blocks.features, batch, drawn)))).to(device)
        logits, embedding, _ = self.network(inputs)
        clusters = mean_shift(embedding, self.bandwidth, bin_seeding=True).cpu().numpy()
        probs = logits.softmax(2).cpu().numpy()
        for at, (block, rows) in enumerate(zip(batch, held, strict=True)):
            if len(rows) <= self.points:
                rows, sample = drawn[at][: len(rows)], np.arange(len(rows))
            else:
                positions = torch.from_numpy(blocks.positions(block, rows)).to(device)
                sample = self.network.operators.nearest(inputs[at, None, :, :3], positions[None])[0, :, 0].cpu().numpy()
            yield BlockOutput(rows, probs[at].take(sample, axis=0), clusters[at].take(sample))


def assemble(
    xyz: np.ndarray, outputs: Iterator[BlockOutput], min_sizes: Sequence[float], level: Level = "1"
) -> Prediction:
    """A point's class has the most probability over its blocks. An instance's is the most frequent of its points'."""
    classes = len(min_sizes)
    merger, sums = Merger(len(xyz)), np.zeros((len(xyz), classes), np.float32)
    for rows, probs, cluster in outputs:
        sums[rows] += probs
        merger.add(rows, cluster, pair_counts(cluster, probs.argmax(1), (cluster.max() + 1, classes)).argmax(1))

    label, instance = sums.argmax(1), merger.instances()
    count, rows = instance.max() + 1, np.flatnonzero(instance >= 0)
    owners = instance[rows]
    labels = pair_counts(owners, label[rows], (count, classes)).argmax(1)
    scores = np.bincount(owners, sums[rows, labels[owners]] / sums.sum(1)[rows], count) / np.bincount(owners)
    kept = instance_sizes(xyz, instance) > np.take(min_sizes, labels)
    renumbered = np.r_[np.where(kept, kept.cumsum() - 1, -1), -1]
    instance = renumbered[instance].astype(np.int32)
    confidence = np.append(scores[kept], 0).astype(np.float32)[instance]
    return Prediction({level: label.astype(np.int32)}, {level: instance}, {level: confidence})
