"""Every score of the benchmark, gathered scan by scan. `evaluate` and `score` share this."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from scan2part_training.data.grouping import instance_means, majority_labels, renumber
from scan2part_training.data.levels import Level, by_level, column
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample, merge_parts
from scan2part_training.data.scans import ScanSet
from scan2part_training.metrics.instance import (
    MIN_INSTANCE_VERTICES,
    InstanceEvaluator,
    InstanceScores,
    min_instance_voxels,
)
from scan2part_training.metrics.scores import Scores, Table
from scan2part_training.metrics.semantic import LevelScores, SemanticEvaluator, mean_of_known

ByLevel = dict[str, float | None]


@dataclass(frozen=True)
class AuthorsScores:
    """What the paper's code computes. The last two look at the ground truth, so they flatter."""

    miou_with_absent_classes_as_zero: ByLevel
    iou_given_true_parent: dict[str, list[float | None]]
    """For each class, if the model is top-down."""
    precision_given_true_classes: dict[str, list[float | None]]
    """For each class: the paper's "AP"."""


class BenchmarkScores(Scores):
    """Scores are fractions, by level; None where the split has no labelled voxel."""

    size_cm: int
    view: str
    vertices: bool = False
    """Were vertices scored, and not voxels?"""
    mean_miou: float | None
    balanced_accuracy: ByLevel
    mean_balanced_accuracy: float | None
    baseline_miou: ByLevel
    """Of always predicting the most frequent class."""
    object_iou: ByLevel
    agreement: float | None
    """The share of furniture voxels whose predicted classes lie on one branch of the tree."""
    ap50: ByLevel
    """For the levels whose instances were predicted."""
    levels: dict[str, LevelScores]
    instances: dict[str, InstanceScores]
    authors: AuthorsScores

    main_keys: ClassVar[set[str]] = {"miou", "mean_miou", "balanced_accuracy", "object_iou", "agreement", "ap50"}

    def summary(self) -> Table:
        columns = {
            "mIoU": self.miou,
            "balanced accuracy": self.balanced_accuracy,
            "per-object IoU": self.object_iou,
            "baseline mIoU": self.baseline_miou,
        }
        if self.instances:
            columns["AP50"] = self.ap50
            columns["precision"] = {level: found.precision for level, found in self.instances.items()}
            columns["recall"] = {level: found.recall for level, found in self.instances.items()}
        rows = [
            [level, len(found.classes), *(column.get(level) for column in columns.values())]
            for level, found in self.levels.items()
        ]
        return [["level", "classes", *columns], *rows]

    def tables(self) -> dict[str, Table]:
        tables: dict[str, Table] = {}
        for level, found in self.levels.items():
            things = self.instances.get(level)
            ap = dict(zip(things.classes, things.class_ap, strict=True)) if things else {}
            rows = zip(found.classes, found.iou, found.accuracy, map(ap.get, found.classes), strict=True)
            tables[f"classes at level {level}"] = [["class", "iou", "accuracy", "ap50"], *map(list, rows)]
        return tables

    def pictures(self) -> dict[str, bytes]:
        from scan2part_core.pictures import charts

        return {
            f"confusion at level {level}": charts.confusion(np.array(found.confusion), found.classes)
            for level, found in self.levels.items()
        }


class BenchmarkEvaluator:
    """Call `add` for each scan, and then `scores`."""

    def __init__(self, scans: ScanSet) -> None:
        self.scans, self.tree = scans, scans.tree
        self.min_instance = MIN_INSTANCE_VERTICES if scans.per_vertex else min_instance_voxels(scans.size_cm)
        self.labels = by_level(map(SemanticEvaluator, self.tree.sizes))
        self.object_ious: dict[Level, list[float]] = {level: [] for level in self.labels}
        self.agreeing = self.furniture = 0
        self.given_parent: dict[Level, SemanticEvaluator] = {}
        self.instances: dict[Level, InstanceEvaluator] = {}
        self.given_classes: dict[Level, InstanceEvaluator] = {}

    def add(self, truth: Sample, prediction: Prediction) -> None:
        objects, true_labels = truth.instances[:, 0], by_level(truth.labels.T)
        for level, true in true_labels.items():
            predicted = prediction.labels[level]
            self.labels[level].add(true, predicted)
            accuracy = instance_means(renumber(np.where(true >= 0, objects, -1)), (true == predicted)[:, None])[:, 0]
            self.object_ious[level] += (accuracy / (2 - accuracy)).tolist()

        classed = (objects >= 0) & (truth.labels >= 0).all(axis=1)
        branches = np.column_stack([prediction.labels[level][classed] for level in true_labels])
        self.agreeing += int(self.tree.agree(branches).sum())
        self.furniture += int(classed.sum())

        for level, predicted in prediction.given_true_parent.items():
            evaluator = self.given_parent.setdefault(level, SemanticEvaluator(len(self.tree.classes[level])))
            evaluator.add(true_labels[level], predicted)
        if prediction.instances:
            self._add_instances(truth, prediction)

    def _add_instances(self, truth: Sample, prediction: Prediction) -> None:
        merged = merge_parts(truth).instances
        for level, ids in prediction.instances.items():
            true, things, confidence = (
                truth.labels[:, column(level)],
                len(self.tree.things[level]),
                prediction.confidence[level],
            )
            ours = self.instances.setdefault(level, InstanceEvaluator(things, self.min_instance))
            ours.add(truth.instances[:, column(level)], true, ids, prediction.labels[level], confidence)

            # The authors give a cluster its true class, and keep it if it is over a quarter of that class in the scan.
            ids = renumber(ids)
            classes = np.append(majority_labels(ids, true), -1)[ids]
            large = np.bincount(ids + 1)[ids + 1] > np.bincount(true + 1)[classes + 1] / 4
            theirs = self.given_classes.setdefault(level, InstanceEvaluator(things))
            theirs.add(merged[:, column(level)], true, np.where(large, ids, -1), classes, confidence)

    def scores(self) -> BenchmarkScores:
        classes = self.tree.classes

        def of_labels(evaluators: dict[Level, SemanticEvaluator]) -> dict[Level, LevelScores]:
            return {level: evaluator.scores(classes[level]) for level, evaluator in evaluators.items()}

        def of_instances(evaluators: dict[Level, InstanceEvaluator]) -> dict[Level, InstanceScores]:
            return {level: evaluators[level].scores(classes[level]) for level in sorted(evaluators)}

        levels, instances = of_labels(self.labels), of_instances(self.instances)
        return BenchmarkScores(
            dataset=self.scans.dataset.version,
            split=self.scans.split,
            scans=len(self.scans),
            simulated=self.scans.dataset.simulated,
            size_cm=self.scans.size_cm,
            view=self.scans.view,
            vertices=self.scans.per_vertex,
            miou={name: found.miou for name, found in levels.items()},
            mean_miou=mean_of_known([found.miou for found in levels.values()]),
            balanced_accuracy={name: found.balanced_accuracy for name, found in levels.items()},
            mean_balanced_accuracy=mean_of_known([found.balanced_accuracy for found in levels.values()]),
            baseline_miou={name: found.baseline_miou for name, found in levels.items()},
            object_iou={level: mean_of_known(ious) for level, ious in self.object_ious.items()},
            agreement=self.agreeing / self.furniture if self.furniture else None,
            ap50={name: found.ap for name, found in instances.items()},
            levels=levels,
            instances=instances,
            authors=AuthorsScores(
                {name: mean_of_known([iou or 0.0 for iou in found.iou]) for name, found in levels.items()},
                {name: found.iou for name, found in of_labels(self.given_parent).items()},
                {name: found.class_precision for name, found in of_instances(self.given_classes).items()},
            ),
        )
