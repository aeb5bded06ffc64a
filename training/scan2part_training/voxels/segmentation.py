"""The task that trains a `Segmenter`: which batches it sees, and how it is validated."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.batches import Batch, collate, jitter_colours, load_ahead, load_onto, rotate_and_shift
from scan2part_training.data.cache import SampleCache
from scan2part_training.data.levels import by_level
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample, pack
from scan2part_training.data.statistics import Statistics
from scan2part_training.engines import Engine
from scan2part_training.engines.keys import pad_rows
from scan2part_training.engines.probe import Check
from scan2part_training.engines.rows import Rows, arrange
from scan2part_training.loop import Task, parallel
from scan2part_training.metrics.semantic import SemanticEvaluator, mean_of_known
from scan2part_training.voxels import augment, tiles
from scan2part_training.voxels.degrade import TILT_RAD, degrade
from scan2part_training.voxels.segmenter import Segmenter


class Loaded(NamedTuple):
    """What a loading thread hands over."""

    coords: Tensor
    features: Tensor
    labels: Tensor
    instances: Tensor
    instance_shape: tuple[int, int]
    """How many samples there are, and the most instances in one."""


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
    degrade: float = 0.0
    height: bool = False


class Segmentation(Task):
    model: Segmenter
    graph_check = Check("CUDA graphs", f"{__package__}.graph_check")

    def __init__(
        self,
        model: Segmenter,
        engine: Engine,
        train: SampleCache,
        statistics: Statistics,
        val: SampleCache,
        batching: Batching,
    ) -> None:
        super().__init__()
        if not statistics.usable:
            raise Scan2PartError("No training scan has a labelled voxel. Lower the taxonomy's threshold, or add scans.")
        model.set_statistics(statistics)
        self.model, self.engine, self.static_shapes = model.to(engine.device), engine, engine.static_shapes
        self.samples, self.statistics, self.val, self.batching = train, statistics, val, batching
        self._instance_shape = (1, 1)

    def epoch(self, rng: np.random.Generator) -> tuple[int, Iterator[Rows]]:
        return self._batches(rng, range)

    def share(self, rng: np.random.Generator) -> tuple[int, Iterator[Rows]]:
        return self._batches(rng, parallel.share)

    def _batches(self, rng: np.random.Generator, choose: Callable[[int], range]) -> tuple[int, Iterator[Rows]]:
        groups, device = self._plan(rng), self.engine.device
        generator = torch.Generator(device).manual_seed(int(rng.integers(1 << 63)) + parallel.rank())
        rngs, mine = rng.spawn(len(groups)), choose(len(groups))
        batches = load_onto(device, lambda number: self.load(groups[number], rngs[number]), mine)
        return len(mine), (self.prepare(loaded, generator) for loaded in batches)

    def _plan(self, rng: np.random.Generator) -> list[list[int]]:
        """The scans of each batch: each usable one, once for each of its cubes or of the crops that cover it."""
        batching, whole = self.batching, self.samples.sizes
        limit = batching.cube_side**3 if batching.cubes else batching.crop_voxels or max(whole)
        draws = [i for i in self.statistics.usable for _ in range(batching.cubes or math.ceil(whole[i] / limit))]
        sizes = [limit if batching.cubes else min(size, limit) for size in whole]
        return pack(rng.permutation(draws).tolist(), sizes, batching.batch_voxels)

    def load(self, group: list[int], rng: np.random.Generator) -> Loaded:
        """The host's share of a batch: crop, warp, mix and join."""
        samples = self._draw(group, rng)
        batch = collate(samples, instances=True)
        return Loaded(*batch, (len(samples), int(batch.instances.numpy().max()) + 1))

    def prepare(self, loaded: Loaded, generator: torch.Generator) -> Rows:
        """The device's share: augment, sort and pad."""
        batch, (samples, _) = Batch(*loaded[:3]), loaded.instance_shape
        if self.batching.augment:
            batch = jitter_colours(rotate_and_shift(batch, samples, generator), samples, generator)
        rows, order = arrange(batch, self.engine, self.model.backbone.depth)
        if not self.model.instance_head_of:
            return rows
        instances = pad_rows(loaded.instances.index_select(0, order).long(), len(rows.keys), -1)
        return rows._replace(instances=instances, instance_shape=self._room_for(*loaded.instance_shape))

    def _room_for(self, samples: int, instances: int) -> tuple[int, int]:
        """Each new shape would cost a CUDA graph, so for those it only ever grows, in powers of two."""
        if not self.static_shapes:
            return samples, max(instances, 1)
        rows, columns = self._instance_shape
        self._instance_shape = max(rows, 1 << samples.bit_length()), max(columns, 1 << instances.bit_length())
        return self._instance_shape

    def _draw(self, group: list[int], rng: np.random.Generator) -> list[Sample]:
        batching, samples, single = self.batching, list[Sample](), False
        for index in group:
            if batching.cubes:
                sample = self.samples.crop_cube(index, batching.cube_side, rng)
            else:
                sample = self.samples.crop(index, batching.crop_voxels or self.samples.sizes[index], rng)
            if rng.random() < batching.warp:
                sample = augment.warp(sample, rng, TILT_RAD if batching.degrade else 0)
            if batching.degrade and rng.random() < batching.degrade:
                sample = degrade(sample, self.model.method.size_cm, batching.height, rng)
            mixing = single and rng.random() < batching.mix
            samples.append(augment.mix(samples.pop(), sample) if mixing else sample)
            single = not mixing
        return samples

    def forward(self, rows: Rows) -> Tensor:  # type: ignore[override]
        return self.model.loss(rows, self.engine)

    def validate(self) -> dict[str, float]:
        """Each level's mIoU. The score is their mean over the trained levels."""
        evaluators = [SemanticEvaluator(size) for size in self.model.tree.sizes]
        groups = pack(range(len(self.val)), self.val.sizes, min(self.batching.batch_voxels, tiles.TILE_VOXELS))
        for samples in load_ahead(lambda group: [self.val[index] for index in group], groups, 1):
            labels, predicted = np.concatenate([sample.labels for sample in samples]), self._predict(samples)
            for evaluator, true, given in zip(evaluators, labels.T, predicted.T, strict=True):
                evaluator.add(true, given)
        mious = [evaluator.scores().miou for evaluator in evaluators]
        figures = {f"val_miou_{level + 1}": miou for level, miou in enumerate(mious)}
        trained = zip(mious, self.model.method.loss_weights, strict=True)
        figures["score"] = mean_of_known([miou for miou, weight in trained if weight])
        return {name: value for name, value in figures.items() if value is not None}

    def _predict(self, samples: list[Sample]) -> np.ndarray:
        """Small scans together, or a large one in tiles."""
        if len(samples) > 1:
            return self.model.predict(collate(samples), self.engine)

        def classify(tile: Sample) -> Prediction:
            return Prediction(by_level(self.model.predict(collate([tile]), self.engine).T))

        prediction = tiles.label_in_tiles(samples[0], classify, tiles.margin_voxels(self.model.method.size_cm))
        return np.column_stack(list(prediction.labels.values()))
