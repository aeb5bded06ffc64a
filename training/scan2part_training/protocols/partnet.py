"""PartNet's semantic and instance benchmarks, for one category at one level."""

from collections.abc import Iterable

import numpy as np

from scan2part_training.data.grouping import pair_counts
from scan2part_training.protocols.masks import Masks
from scan2part_training.protocols.metrics import Metrics, class_iou, iou, mean_of_defined

_RECALL_STEPS = 100


def semantic(shapes: Iterable[tuple[np.ndarray, np.ndarray]], classes: int) -> Metrics:
    """Each shape is its true and its predicted labels [N], from 1 to `classes`. True label 0 is not scored."""
    pooled, by_shape = np.zeros((classes + 1, classes + 1), np.int64), []
    for truth, predicted in shapes:
        confusion = pair_counts(truth, predicted, (classes + 1, classes + 1))
        confusion[0] = 0
        pooled += confusion
        by_shape.append(mean_of_defined(class_iou(confusion)[1:]))
    ious = class_iou(pooled)[1:]
    means = {"part_miou": float(ious.mean()), "shape_miou": mean_of_defined(np.array(by_shape))}
    return Metrics.of(means, range(1, classes + 1), {"iou": ious})


def instance(shapes: Iterable[tuple[np.ndarray, np.ndarray, Masks]], classes: int) -> Metrics:
    """Each shape is its true instances [N] (-1 for "other"), their labels from 0, and its predictions."""
    num_true, outcomes = np.zeros(classes, np.int64), list[tuple[int, float, bool]]()
    for truth, true_labels, masks in shapes:
        num_true += np.bincount(true_labels, minlength=classes)
        outcomes += zip(masks.labels.tolist(), masks.scores.tolist(), _match(truth, true_labels, masks), strict=True)
    labels, scores, correct = np.array(outcomes, float).reshape(-1, 3).T
    order = np.argsort(-scores, kind="stable")
    labels, correct = labels[order], correct[order]
    aps = np.array([_average_precision(correct[labels == label], num_true[label]) for label in range(classes)])
    return Metrics.of({"map": mean_of_defined(aps)}, range(classes), {"ap": aps})


def _match(truth: np.ndarray, true_labels: np.ndarray, masks: Masks) -> list[bool]:
    """Which predictions are correct. The most confident choose first."""
    groups = len(true_labels) + 1
    common = masks.overlaps(truth.astype(np.int64) + 1, groups)[:, 1:]
    ious = iou(common, common.sum(1), np.bincount(truth + 1, minlength=groups)[1:])
    ious *= masks.labels[:, None] == true_labels
    correct = [False] * len(ious)
    for row in np.argsort(-masks.scores, kind="stable"):
        if ious[row].max(initial=0) > 0.5:
            correct[row] = True
            ious[:, ious[row].argmax()] = 0
    return correct


def _average_precision(correct: np.ndarray, num_true: int) -> float:
    """The mean, over 101 recalls, of the best precision at or above each."""
    if not num_true or not len(correct):
        return 0 if num_true else np.nan
    hits = correct.cumsum()
    precision, hits = np.r_[1, hits / np.arange(1, len(hits) + 1), 0], np.r_[0, hits]
    best_from = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from[np.searchsorted(hits * _RECALL_STEPS, np.arange(_RECALL_STEPS + 1) * num_true)].mean())
