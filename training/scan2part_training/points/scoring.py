"""A point model's metrics, by the protocol of its data."""

from collections.abc import Iterable, Iterator

import numpy as np

from scan2part_training.data.levels import Level
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.metrics.instance import InstanceEvaluator, min_instance_voxels
from scan2part_training.metrics.semantic import SemanticEvaluator
from scan2part_training.points.recipes import PointExperiment
from scan2part_training.protocols import partnet, s3dis, scannet
from scan2part_training.protocols.masks import Masks
from scan2part_training.protocols.metrics import Metrics

NYU40 = np.array([*scannet.CLASSES, 0])
"""Of each class, and of label -1."""

Pairs = Iterable[tuple[Sample, Prediction]]
"""The truth of each room or shape, with the prediction for it."""


def evaluate_clouds(pairs: Pairs, experiment: PointExperiment, classes: list[str]) -> tuple[Metrics, np.ndarray]:
    """The metrics by class name; and, for S3DIS, the counts that add up over folds."""
    level = experiment.predicted_level
    if experiment.data == "s3dis":  # its rooms have millions of points, so none is kept
        counts = s3dis.count(_s3dis_rooms(pairs, level))
        return s3dis.metrics(counts).named(dict(enumerate(classes))), counts
    if experiment.data == "scan2part":
        metrics = _of_parts(pairs, experiment, classes)
    else:
        metrics = (_of_scannet if experiment.data == "scannet" else _of_partnet)(list(pairs), level, classes)
    return metrics, np.empty(0)


def validation_scores(metrics: Metrics) -> dict[str, float]:
    """For choosing an epoch: `score` is the mean of a semantic and an instance metric."""
    keys = "iou", next(key for key in ("ap50", "wcov", "ap") if key in metrics.per_class)
    known = {f"val_{key}": value for key in keys if (value := metrics.over_defined(key)) is not None}
    return known | ({"score": sum(known.values()) / len(known)} if known else {})


def scannet_ids(truth: Sample) -> np.ndarray:
    """The true instances, as ScanNet's benchmark numbers them. Each class counts its own."""
    keys, row = np.unique(truth.labels[:, 0].astype(np.int64) << 32 | (truth.instances[:, 0] + 1), return_inverse=True)
    numbers = np.arange(len(keys)) - np.searchsorted(keys, keys >> 32 << 32) + 1
    return np.where(keys < 0, 0, NYU40[keys >> 32] * scannet.PER_CLASS + numbers)[row]


def partnet_instances(truth: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each point's instance from 0, or -1; and each instance's label."""
    ids, first = np.unique(instance := truth.instances[:, 0], return_index=True)
    return np.searchsorted(ids[ids >= 0], instance, "right") - 1, truth.labels[first[ids >= 0], 0]


def _s3dis_rooms(pairs: Pairs, level: Level) -> Iterator[tuple[s3dis.Room, s3dis.Room]]:
    for truth, prediction in pairs:
        yield (truth.labels[:, 0], truth.instances[:, 0]), (prediction.labels[level], prediction.instances[level])


def _of_scannet(pairs: Pairs, level: Level, classes: list[str]) -> Metrics:
    instances = scannet.instance((scannet_ids(truth), Masks.of_prediction(ours, level, NYU40)) for truth, ours in pairs)
    labels = scannet.semantic((NYU40[truth.labels[:, 0]], NYU40[ours.labels[level]]) for truth, ours in pairs)
    return (instances | labels).named(dict(zip(scannet.CLASSES, classes, strict=True)))


def _of_partnet(pairs: Pairs, level: Level, classes: list[str]) -> Metrics:
    shapes = ((*partnet_instances(truth), Masks.of_prediction(ours, level)) for truth, ours in pairs)
    instances = partnet.instance(shapes, len(classes))
    labels = partnet.semantic(((truth.labels[:, 0] + 1, ours.labels[level] + 1) for truth, ours in pairs), len(classes))
    return instances.named(dict(enumerate(classes))) | labels.named(dict(enumerate(classes, 1)))


def _of_parts(pairs: Pairs, experiment: PointExperiment, classes: list[str]) -> Metrics:
    """With the same code that scores the sparse networks."""
    level, things = experiment.predicted_level, classes[:-1] if experiment.view == "scene" else classes
    by_instance = InstanceEvaluator(len(things), min_instance_voxels(experiment.size_cm))
    by_label = SemanticEvaluator(len(classes))
    for truth, ours in pairs:
        true, predicted = truth.labels[:, 0], ours.labels[level]
        by_label.add(true, predicted)
        by_instance.add(truth.instances[:, 0], true, ours.instances[level], predicted, ours.confidence[level])
    instances, labels = by_instance.scores(classes), by_label.scores(classes)
    return Metrics(
        {"ap50": instances.ap, "precision": instances.precision, "recall": instances.recall, "miou": labels.miou},
        {
            "ap50": dict(zip(things, instances.class_ap, strict=True)),
            "iou": dict(zip(classes, labels.iou, strict=True)),
        },
    )
