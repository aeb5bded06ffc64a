"""Scores of per-voxel labels. They need no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scan2part_training.data.grouping import known_pair_counts


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """int64 (classes, classes): voxels by true class (row) and predicted class. Class -1 is left out."""
    return known_pair_counts(truth, predicted, (classes, classes))


@dataclass(frozen=True)
class LevelScores:
    """Fractions, pooled over scans. A class with no true voxel scores None and is left out of the means."""

    classes: list[str]
    iou: list[float | None]
    accuracy: list[float | None]
    miou: float | None
    balanced_accuracy: float | None
    baseline_miou: float | None
    """The mIoU of always predicting the most frequent true class."""
    confusion: list[list[int]]


def mean_of_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def score_level(confusion: np.ndarray, classes: Sequence[str], unanswered: np.ndarray | int = 0) -> LevelScores:
    """`unanswered` counts each class's true voxels that were given no class. They are misses."""
    hits, true, predicted = confusion.diagonal(), confusion.sum(1) + unanswered, confusion.sum(0)

    def hits_over(totals: np.ndarray) -> list[float | None]:
        return [float(hit / total) if count else None for hit, total, count in zip(hits, totals, true, strict=True)]

    iou, accuracy = hits_over(true + predicted - hits), hits_over(true)
    return LevelScores(
        classes=list(classes),
        iou=iou,
        accuracy=accuracy,
        miou=mean_of_known(iou),
        balanced_accuracy=mean_of_known(accuracy),
        baseline_miou=float(true.max() / true.sum() / np.count_nonzero(true)) if true.any() else None,
        confusion=confusion.tolist(),
    )


class SemanticEvaluator:
    """One level's voxels, scan by scan."""

    def __init__(self, classes: int) -> None:
        self.confusion, self.unanswered = np.zeros((classes, classes), np.int64), np.zeros(classes, np.int64)

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        self.confusion += confusion_matrix(truth, predicted, len(self.confusion))
        self.unanswered += np.bincount(truth[(truth >= 0) & (predicted < 0)], minlength=len(self.confusion))

    def scores(self, classes: Sequence[str] = ()) -> LevelScores:
        return score_level(self.confusion, classes, self.unanswered)
