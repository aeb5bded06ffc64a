"""From an experiment's settings to its network, task and schedule."""

from collections.abc import Sequence

import numpy as np
import torch

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_training.data.prediction import Model, Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.engines.choice import choose_device
from scan2part_training.engines.point_operators import open_operators
from scan2part_training.experiment.fitting import fit_run
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.weights import load_initial_weights, load_weights
from scan2part_training.loop import parallel
from scan2part_training.metrics.instance import InstanceEvaluator
from scan2part_training.networks.iam import Network
from scan2part_training.networks.pointnet import SHAPES
from scan2part_training.points import data
from scan2part_training.points.blocks import MIN_POINTS, Blocks
from scan2part_training.points.inference import BlockPredictor
from scan2part_training.points.recipes import PointExperiment
from scan2part_training.points.record import PointModel
from scan2part_training.points.scoring import evaluate_clouds, validation_scores
from scan2part_training.points.sizes import instance_sizes
from scan2part_training.points.task import HalvingSchedule, InstanceTask, Room, TrainConfig


def load_model(run: Run[PointModel]) -> Model:
    return _as_function(load_predictor(run), run.record.experiment)


def load_predictor(run: Run[PointModel]) -> BlockPredictor:
    network = _new_network(run.record)
    load_weights(network, run)
    return _predictor(run.record, network.eval())


def train_model(home: Home, run: Run[PointModel], progress: Progress) -> Run[PointModel]:
    """The training rooms stay in memory, at 25 bytes a point."""
    model = run.record
    settings, store, level = model.experiment, home.store(), model.experiment.predicted_level
    points, rooms = data.open_points(home, settings, model.dataset, progress), []
    for done, (_, cloud) in enumerate(points.clouds(store, model.train_rooms, level), 1):
        if len(cloud):
            rooms.append(Room(_blocks(settings, cloud.xyz, cloud.rgb), cloud.label, cloud.instance))
        progress("Reading training points", done, len(model.train_rooms))
    val = [
        Sample.of_points(cloud.xyz, cloud.rgb, cloud.label, cloud.instance)
        for _, cloud in points.clouds(store, model.val_rooms, level)
    ]

    torch.manual_seed(settings.seed)
    model = model.model_copy(update={"mean_sizes": _mean_sizes(rooms, len(model.names))})
    predict = _as_function(_predictor(model, network := _new_network(model)), settings)
    load_initial_weights(network, run, {"classify.3.weight": level, "classify.3.bias": level})

    def validate() -> dict[str, float]:
        pairs = ((sample, predict(sample)) for sample in val)
        return validation_scores(evaluate_clouds(pairs, settings, model.names)[0])

    margin = settings.centroid_margin if settings.centroid_loss else None
    focal = (2, settings.focal_alpha) if settings.focal else (0, 1)
    config = TrainConfig(settings.points, settings.batch, settings.halve_every, focal, margin)
    task = InstanceTask(network, rooms, config, validate if val else dict)
    if not task.blocks:
        raise Scan2PartError(
            f"No training block has a label and {MIN_POINTS} points. Raise block_m, or train on denser points."
        )
    halving = settings.halve_every / task.blocks_per_epoch
    schedule = HalvingSchedule(settings.epochs, settings.learning_rate, seed=settings.seed, epochs_per_halving=halving)
    facts = {"blocks": len(task.blocks), "skipped_blocks": task.skipped, "mean_sizes": model.mean_sizes}
    run = fit_run(task, schedule, run.updated(**facts), network.operators.name, progress)
    network.eval()
    return run.updated(min_confidence=_choose_cut(predict, val, model)) if parallel.is_main() else run


def _choose_cut(predict: Model, val: list[Sample], model: PointModel) -> float:
    evaluator, level = InstanceEvaluator(len(model.names)), model.experiment.predicted_level
    for sample in val:
        found, truth = predict(sample), (sample.instances[:, 0], sample.labels[:, 0])
        evaluator.add(*truth, found.instances[level], found.labels[level], found.confidence[level])
    return evaluator.best_confidence()


def _new_network(model: PointModel) -> Network:
    settings = model.experiment
    device = choose_device(settings.device)
    operators, shape = open_operators(settings.engine, device), SHAPES[settings.network]
    switches = {"context": settings.context, "geometry": settings.geometry}
    return Network(shape, len(model.names), operators, side_m=settings.block_m, **switches).to(device)


def _predictor(model: PointModel, network: Network) -> BlockPredictor:
    settings = model.experiment
    min_sizes = [settings.least_share * size if size else np.inf for size in model.mean_sizes]
    points = settings.test_points or settings.points
    return BlockPredictor(
        network, points, max(settings.batch, 16), settings.bandwidth, min_sizes, settings.predicted_level
    )


def _as_function(predictor: BlockPredictor, settings: PointExperiment) -> Model:
    def predict(sample: Sample) -> Prediction:
        if not len(sample):
            nothing = {predictor.level: np.zeros(0, np.int32)}
            return Prediction(nothing, nothing, nothing)
        return predictor(_blocks(settings, sample.coords, sample.features if sample.features.size else None))

    return predict


def _blocks(settings: PointExperiment, xyz: np.ndarray, rgb: np.ndarray | None) -> Blocks:
    return Blocks(xyz, rgb if settings.colour else None, 0 if settings.subject == "shape" else settings.block_m)


def _mean_sizes(rooms: Sequence[Room], classes: int) -> tuple[float, ...]:
    """0 for a class with no instance, such as the background."""
    totals, counts = np.zeros((2, classes))
    for blocks, label, instance in rooms:
        sizes = instance_sizes(blocks.xyz, instance)
        labels = np.zeros(len(sizes) + 1, np.int64)
        labels[instance] = label
        totals += np.bincount(labels[:-1], sizes, classes)
        counts += np.bincount(labels[:-1], sizes > 0, classes)
    return tuple((totals / np.maximum(counts, 1)).tolist())
