"""The task that trains a `Segmenter`: which batches it sees, and how it is validated."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.batches import Batch, collate, jitter_colours, load_ahead, rotate_and_shift
from scan2part_training.data.sample import Sample, pack
from scan2part_training.data.statistics import Statistics
from scan2part_training.engines import Engine
from scan2part_training.engines.keys import pad_rows
from scan2part_training.engines.rows import Rows, arrange
from scan2part_training.loop import Task, parallel
from scan2part_training.metrics.semantic import SemanticEvaluator, mean_of_known
from scan2part_training.voxels import augment
from scan2part_training.voxels.segmenter import Segmenter


class Samples(Protocol):
    """A list of samples, or anything that reads them on demand."""

    def __getitem__(self, index: int, /) -> Sample: ...


@dataclass(frozen=True)
class Batching:
    """docs/training.md explains these, as an experiment's settings."""

    batch_voxels: int
    crop_voxels: int = 0
    augment: bool = False
    warp: float = 0.0
    mix: float = 0.0
    cubes: int = 0
    cube_side: int = 64


class Segmentation(Task):
    model: Segmenter

    def __init__(
        self,
        model: Segmenter,
        engine: Engine,
        train: Samples,
        statistics: Statistics,
        val: Sequence[Sample],
        batching: Batching,
    ) -> None:
        super().__init__()
        if not statistics.usable:
            raise Scan2PartError("No training scan has a labelled voxel. Lower the taxonomy's threshold, or add scans.")
        model.set_statistics(statistics)
        self.model, self.engine, self.static_shapes = model.to(engine.device), engine, engine.static_shapes
        self.samples, self.statistics, self.batching = train, statistics, batching
        groups = pack(range(len(val)), [len(sample) for sample in val], batching.batch_voxels)
        self.val = [collate([val[index] for index in group]) for group in groups]

    def epoch(self, rng: np.random.Generator) -> tuple[int, Iterator[Rows]]:
        return self._batches(rng, range)

    def share(self, rng: np.random.Generator) -> tuple[int, Iterator[Rows]]:
        return self._batches(rng, parallel.share)

    def _batches(self, rng: np.random.Generator, choose: Callable[[int], range]) -> tuple[int, Iterator[Rows]]:
        groups = self._plan(rng)
        generator = torch.Generator(self.engine.device).manual_seed(int(rng.integers(1 << 63)) + parallel.rank())
        rngs, mine, on_gpu = rng.spawn(len(groups)), choose(len(groups)), self.engine.device.type == "cuda"

        def load(number: int) -> tuple[Batch, Tensor, int]:
            samples = self._draw(groups[number], rngs[number])
            batch = collate(samples)
            instances = torch.from_numpy(np.concatenate([sample.instances for sample in samples]))
            return batch.pin_memory() if on_gpu else batch, instances, len(samples)

        def batches() -> Iterator[Rows]:
            for batch, instances, samples in load_ahead(load, mine, 4 if on_gpu else 1):
                batch = batch.to(self.engine.device)
                if self.batching.augment:
                    batch = jitter_colours(rotate_and_shift(batch, samples, generator), samples, generator)
                rows, order = arrange(batch, self.engine, self.model.backbone.depth)
                if self.model.instance_head_of:  # powers of two, so that shapes recur
                    shape = (1 << samples.bit_length(), 1 << int(instances.max()).bit_length())
                    instances = pad_rows(instances.to(order.device)[order].long(), len(rows.keys), -1)
                    rows = rows._replace(instances=instances, instance_shape=shape)
                yield rows

        return len(mine), batches()

    def _plan(self, rng: np.random.Generator) -> list[list[int]]:
        """The scans of each batch: each usable one, once for each of its cubes or of the crops that cover it."""
        batching, whole = self.batching, self.statistics.sizes
        limit = batching.cube_side**3 if batching.cubes else batching.crop_voxels or max(whole)
        draws = [i for i in self.statistics.usable for _ in range(batching.cubes or math.ceil(whole[i] / limit))]
        sizes = [limit if batching.cubes else min(size, limit) for size in whole]
        return pack(rng.permutation(draws).tolist(), sizes, batching.batch_voxels)

    def _draw(self, group: list[int], rng: np.random.Generator) -> list[Sample]:
        batching, samples, single = self.batching, list[Sample](), False
        for index in group:
            sample = self.statistics.kept.get(index) or self.samples[index]
            if batching.cubes:
                sample = augment.crop_cube(sample, batching.cube_side, rng)
            elif batching.crop_voxels:
                sample = augment.crop(sample, batching.crop_voxels, rng)
            if rng.random() < batching.warp:
                sample = augment.warp(sample, rng)
            mixing = single and rng.random() < batching.mix
            samples.append(augment.mix(samples.pop(), sample) if mixing else sample)
            single = not mixing
        return samples

    def forward(self, rows: Rows) -> Tensor:  # type: ignore[override]
        return self.model.loss(rows, self.engine)

    def validate(self) -> dict[str, float]:
        """Each level's mIoU. The score is their mean over the trained levels."""
        evaluators = [SemanticEvaluator(size) for size in self.model.tree.sizes]
        for batch in self.val:
            predicted = self.model.predict(batch, self.engine)
            for evaluator, true, given in zip(evaluators, batch.labels.numpy().T, predicted.T, strict=True):
                evaluator.add(true, given)
        mious = [evaluator.scores().miou for evaluator in evaluators]
        figures = {f"val_miou_{level + 1}": miou for level, miou in enumerate(mious)}
        trained = zip(mious, self.model.method.loss_weights, strict=True)
        figures["score"] = mean_of_known([miou for miou, weight in trained if weight])
        return {name: value for name, value in figures.items() if value is not None}
