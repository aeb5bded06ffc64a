"""From an experiment's settings to its data, network, task and schedule."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import Any, TypeVar

import torch

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress
from scan2part_training.batches import collate, load_ahead
from scan2part_training.data.cache import SampleCache
from scan2part_training.data.levels import column
from scan2part_training.data.prediction import Model
from scan2part_training.data.sample import Sample, merge_parts
from scan2part_training.data.scans import ScanSet
from scan2part_training.data.statistics import Statistics
from scan2part_training.engines import Engine, open_engine
from scan2part_training.experiment.fitting import fit_run
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.weights import load_initial_weights, load_weights
from scan2part_training.loop import Schedule, parallel
from scan2part_training.metrics.instance import InstanceEvaluator, min_instance_voxels
from scan2part_training.networks import network_class
from scan2part_training.networks.adapter import OwnBackbone
from scan2part_training.networks.backbone import Backbone
from scan2part_training.voxels.height import with_height
from scan2part_training.voxels.recipes import Experiment
from scan2part_training.voxels.record import TrainedModel
from scan2part_training.voxels.segmentation import Batching, Segmentation
from scan2part_training.voxels.segmenter import Method, Segmenter
from scan2part_training.voxels.tiles import label_in_tiles, margin_voxels

Part = TypeVar("Part", Method, Batching)


def load_model(run: Run[TrainedModel]) -> Model:
    """A finished model, as a function of one scan."""
    segmenter, engine = new_segmenter(run.record, run.network), _engine(run.record.experiment)
    load_weights(segmenter, run)
    model = _as_function(segmenter.to(engine.device).eval(), engine)
    return lambda sample: model(_as_input(sample, run.record.experiment))


def _as_function(segmenter: Segmenter, engine: Engine) -> Model:
    return lambda sample: segmenter.label(collate([sample]), engine)


def train_model(run: Run[TrainedModel], train_set: ScanSet, val_set: ScanSet, progress: Progress) -> Run[TrainedModel]:
    """Train to the end, write the weights, and complete the record."""
    model, settings = run.record, run.record.experiment
    torch.manual_seed(settings.seed)
    segmenter = new_segmenter(model, run.network)
    classifiers = {f"classifier.heads.{column(level)}.weight": level for level in model.classes}
    load_initial_weights(segmenter, run, classifiers, ("classifier.", "instance_heads."), partial(_same_level, run))
    engine, samples = _engine(settings), _TrainingScans(train_set, settings)
    train = SampleCache(read_ahead(samples, "Reading training scans", progress), settings.cache_gb * 2**30, run.path)
    statistics = Statistics(read_ahead(train, "Counting classes", progress), model.tree.sizes)
    _check_learnable(statistics, model)
    val_scans = read_ahead(val_set, "Reading validation scans", progress)
    val = SampleCache((_as_input(sample, settings) for sample in val_scans), train.free_bytes, run.path)

    batching = _part(Batching, settings.model_copy(update={"batch_voxels": settings.voxels_per_batch}))
    task = Segmentation(segmenter, engine, train, statistics, val, batching)
    schedule = Schedule(
        epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        milestones=settings.milestones,
        decay=settings.decay,
        patience=settings.patience,
        seed=settings.seed,
        one_cycle=settings.schedule == "one-cycle",
        decoupled_decay=settings.optimiser == "adamw",
    )
    skipped = sorted(set(train_set.scenes) - {train_set.scenes[index] for index in statistics.usable})
    run = fit_run(task, schedule, run.updated(skipped_scans=tuple(skipped)), engine.name, progress)
    if settings.instances == "none" or not parallel.is_main():
        return run
    return run.updated(min_confidence=_choose_cut(_as_function(task.model.eval(), engine), val, model))


def _same_level(run: Run[TrainedModel], name: str) -> str:
    """Our name for a tensor of the run's `init`. Instance heads are numbered among the levels that each trains."""
    module, _, rest = name.partition(".")
    if module != "instance_heads" or not run.init:
        return name
    number, _, tensor = rest.partition(".")
    level, ours = run.init.record.experiment.trained_levels[int(number)], run.record.experiment.trained_levels
    return f"{module}.{ours.index(level)}.{tensor}" if level in ours else ""


def _choose_cut(model: Model, val: SampleCache, record: TrainedModel) -> float:
    """For objects, which are the instances of the coarsest trained level."""
    settings = record.experiment
    level = settings.trained_levels[0]
    evaluator = InstanceEvaluator(len(record.tree.things[level]), min_instance_voxels(settings.size_cm))
    for sample in load_ahead(val.__getitem__, range(len(val))):
        found = label_in_tiles(sample, model, margin_voxels(settings.size_cm))
        truth = sample.instances[:, column(level)], sample.labels[:, column(level)]
        evaluator.add(*truth, found.instances[level], found.labels[level], found.confidence[level])
    return evaluator.best_confidence()


class _TrainingScans:
    """The training scans, with the inputs, background and instances that the settings ask for."""

    def __init__(self, scans: ScanSet, settings: Experiment) -> None:
        self.scans, self.settings = scans, settings

    def __len__(self) -> int:
        return len(self.scans)

    def __getitem__(self, index: int) -> Sample:
        learns_clutter = self.settings.learn_clutter and self.settings.view == "scene"
        read = self.scans.read_with_clutter if learns_clutter else self.scans.read
        sample = _as_input(read(self.scans.scenes[index]), self.settings)
        return merge_parts(sample) if self.settings.merge_parts else sample


def _as_input(sample: Sample, settings: Experiment) -> Sample:
    return with_height(sample, settings.size_cm) if settings.height else sample


def read_ahead(scans: ScanSet | SampleCache | _TrainingScans, label: str, progress: Progress) -> Iterator[Sample]:
    for done, sample in enumerate(load_ahead(scans.__getitem__, range(len(scans))), 1):
        yield sample
        progress(label, done, len(scans))


def new_segmenter(model: TrainedModel, own_network: Any = None) -> Segmenter:
    return Segmenter(_backbone(model.experiment, own_network), model.tree, _part(Method, model.experiment))


def _backbone(settings: Experiment, own_network: Any) -> Backbone:
    in_channels = (4 if settings.colour else 1) + int(settings.height)
    if settings.own_network:
        return OwnBackbone(own_network(in_channels))
    network: Any = network_class(settings.network)
    return network(in_channels, **{key: getattr(settings, key) for key in network.settings})


def _engine(settings: Experiment) -> Engine:
    is_sparse = not settings.own_network and network_class(settings.network).sparse
    return open_engine(settings.engine if is_sparse else "torch", settings.device)


def _part(kind: type[Part], settings: Experiment) -> Part:
    return kind(**{field.name: getattr(settings, field.name) for field in fields(kind)})


def _check_learnable(statistics: Statistics, model: TrainedModel) -> None:
    scene = model.experiment.view == "scene"
    if not statistics.counts["1"][: -1 if scene else None].any():
        raise Scan2PartError(
            f"No training scan of version {model.dataset} has a voxel of any class. "
            "Lower [taxonomy] threshold or add scans, and build again."
        )
    if scene and not statistics.counts["1"][-1]:
        raise Scan2PartError(
            f"Version {model.dataset} has no background, so a `scene` model would call walls furniture. "
            'Add ScanNet\'s label meshes (*_vh_clean_2.labels.ply) and build again, or set view = "objects".'
        )
