"""Scores of a model's answers, by the protocol of the data. No torch is needed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scan2part_core.store.clouds import Cloud
from scan2part_training.metrics.instance import InstanceEvaluator, min_instance_voxels
from scan2part_training.metrics.semantic import SemanticEvaluator, mean_of_known
from scan2part_training.points.recipes import PointExperiment
from scan2part_training.points.results import Labelled
from scan2part_training.protocols import partnet, s3dis, scannet
from scan2part_training.protocols.metrics import Metrics

NYU40 = np.array([*scannet.CLASSES, 0])
"""Of each class, and of label -1."""


class Pair(NamedTuple):
    """The truth of a room or shape, and a model's answer."""

    label: np.ndarray
    instance: np.ndarray
    answer: Labelled

    @classmethod
    def of(cls, cloud: Cloud, answer: Labelled) -> "Pair":
        return cls(cloud.label, cloud.instance, answer)

    def scannet_ids(self) -> np.ndarray:
        """The true instances, as ScanNet's benchmark numbers them. Each class counts its own."""
        keys, row = np.unique(self.label.astype(np.int64) << 32 | (self.instance + 1), return_inverse=True)
        numbers = np.arange(len(keys)) - np.searchsorted(keys, keys >> 32 << 32) + 1
        return np.where(keys < 0, 0, NYU40[keys >> 32] * scannet.PER_CLASS + numbers)[row]

    def partnet_truth(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point's instance from 0, or -1; and each instance's label."""
        ids, first = np.unique(self.instance, return_index=True)
        return np.searchsorted(ids[ids >= 0], self.instance, "right") - 1, self.label[first[ids >= 0]]


@dataclass(frozen=True)
class Summary:
    means: dict[str, float | None]
    per_class: dict[str, dict[str, float | None]]  # by figure, then by the class's name
    counts: list[list[float]] = field(default_factory=list)  # of S3DIS, to pool folds with

    @classmethod
    def of(cls, names: dict[int, str], *protocols: Metrics, counts: np.ndarray | None = None) -> "Summary":
        summary = cls({}, {}, [] if counts is None else counts.tolist())
        for metrics in (protocol.as_json() for protocol in protocols):
            classes = [names[number] for number in metrics.pop("classes")]
            summary.per_class.update(
                {key: dict(zip(classes, of, strict=True)) for key, of in metrics.pop("per_class").items()}
            )
            summary.means.update(metrics)
        return summary

    def over_defined(self, figure: str) -> float | None:
        """A mean over the classes that have this figure. Some protocols' own means need every class."""
        return mean_of_known(list(self.per_class[figure].values()))

    def curves(self) -> dict[str, float]:
        """For choosing an epoch: `score` is the mean of a semantic and an instance figure."""
        figures = "iou", next(key for key in ("ap50", "wcov", "ap") if key in self.per_class)
        known = {f"val_{key}": value for key in figures if (value := self.over_defined(key)) is not None}
        return known | ({"score": sum(known.values()) / len(known)} if known else {})


def evaluate_clouds(pairs: Iterable[Pair], experiment: PointExperiment, classes: list[str]) -> Summary:
    if experiment.data == "s3dis":  # its rooms have millions of points, so none is kept
        rooms = (
            (s3dis.Labelling(label, instance), s3dis.Labelling(answer.label, answer.instance))
            for label, instance, answer in pairs
        )
        return of_s3dis(s3dis.count(rooms), classes)
    if experiment.data == "scan2part":
        return _of_parts(pairs, experiment, classes)
    pairs = list(pairs)
    if experiment.data == "scannet":
        return Summary.of(
            dict(zip(scannet.CLASSES, classes, strict=True)),
            scannet.instance((pair.scannet_ids(), pair.answer.masks(NYU40)) for pair in pairs),
            scannet.semantic((NYU40[pair.label], NYU40[pair.answer.label]) for pair in pairs),
        )
    instances = partnet.instance(((*pair.partnet_truth(), pair.answer.masks()) for pair in pairs), len(classes))
    labels = partnet.semantic(((pair.label + 1, pair.answer.label + 1) for pair in pairs), len(classes))
    return Summary.of(dict(enumerate(classes)), instances, Metrics(labels.means, instances.classes, labels.per_class))


def of_s3dis(counts: np.ndarray, classes: Iterable[str]) -> Summary:
    return Summary.of(dict(enumerate(classes)), s3dis.metrics(counts), counts=counts)


def _of_parts(pairs: Iterable[Pair], experiment: PointExperiment, classes: list[str]) -> Summary:
    """With the very code that scores the sparse networks."""
    evaluator = InstanceEvaluator(len(classes) - (experiment.view == "scene"), min_instance_voxels(experiment.size_cm))
    by_label = SemanticEvaluator(len(classes))
    for label, instance, answer in pairs:
        by_label.add(label, answer.label)
        evaluator.add(instance, label, answer.instance, answer.label, answer.point_confidences())
    things, labels = evaluator.scores(classes), by_label.scores(classes)
    means = {"ap50": things.ap, "precision": things.precision, "recall": things.recall, "miou": labels.miou}
    by_class = {"ap50": zip(things.classes, things.class_ap, strict=True), "iou": zip(classes, labels.iou, strict=True)}
    return Summary(means, {key: dict(values) for key, values in by_class.items()})
