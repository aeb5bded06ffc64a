"""S3DIS as ASIS scores it. Means are plain, so one undefined class leaves a mean undefined."""

from collections.abc import Iterable

import numpy as np

from scan2part_core.labels.benchmark_classes import S3DIS
from scan2part_training.data.grouping import pair_counts
from scan2part_training.protocols.metrics import Metrics, class_iou, iou, ratio

_COUNT = len(S3DIS)


Room = tuple[np.ndarray, np.ndarray]
"""Each point's class, from 0 to 12, and its instance: any ids, but in a prediction -1 is none."""


def score(rooms: Iterable[tuple[Room, Room]]) -> Metrics:
    """Each room is its truth and its prediction."""
    return metrics(count(rooms))


def count(rooms: Iterable[tuple[Room, Room]]) -> np.ndarray:
    """All that the metrics depend on. The counts of several folds add up to that of all their rooms."""
    confusion, sums = np.zeros((_COUNT, _COUNT), np.int64), np.zeros((6, _COUNT))
    for truth, predicted in rooms:
        confusion += pair_counts(truth[0], predicted[0], (_COUNT, _COUNT))
        sums += _instance_sums(truth, predicted)
    return np.vstack([confusion, sums])


def metrics(counts: np.ndarray) -> Metrics:
    confusion, (holding, coverage, weighted_coverage, hits, num_predicted, num_true) = np.split(counts, [_COUNT])
    per_class = {
        "cov": ratio(coverage, holding),
        "wcov": ratio(weighted_coverage, holding),
        "prec": ratio(hits, num_predicted),
        "rec": ratio(hits, num_true),
        "acc": ratio(confusion.diagonal(), confusion.sum(1)),
        "iou": class_iou(confusion),
    }
    means = {f"m{key}": float(values.mean()) for key, values in per_class.items()}
    return Metrics.of(means | {"oacc": float(ratio(confusion.trace(), confusion.sum()))}, range(_COUNT), per_class)


def _instance_sums(truth: Room, predicted: Room) -> np.ndarray:
    """By class: whether the room holds it, its coverage, that by size, and the hits, predictions and instances."""
    _, true_row, true_labels, true_sizes = _instances(truth)
    ids, row, labels, sizes = _instances(predicted)
    ious = iou(pair_counts(row, true_row, (len(sizes), len(true_sizes))), sizes, true_sizes)
    ious, labels = (ious * (labels[:, None] == true_labels))[ids != -1], labels[ids != -1]

    def of_truth(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(true_labels, values, _COUNT)

    best, num_true = ious.max(0, initial=0), of_truth()
    coverage = of_truth(best) / np.maximum(num_true, 1)
    weighted_coverage = of_truth(best * true_sizes) / np.maximum(of_truth(true_sizes), 1)
    hits, num_predicted = (
        np.bincount(labels, ious.max(1, initial=0) >= 0.5, _COUNT),
        np.bincount(labels, minlength=_COUNT),
    )
    return np.array([num_true > 0, coverage, weighted_coverage, hits, num_predicted, num_true])


def _instances(room: Room) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The ids, each point's index among them, and each one's most frequent label and size."""
    label, instance = room
    ids = np.unique(instance)
    row = np.searchsorted(ids, instance)
    votes = pair_counts(row, label, (len(ids), _COUNT))
    return ids, row, votes.argmax(1), votes.sum(1)
