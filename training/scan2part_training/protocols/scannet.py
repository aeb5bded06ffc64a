"""ScanNet's label and instance benchmarks."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from scan2part_core.labels.benchmark_classes import SCANNET
from scan2part_training.data.grouping import pair_counts
from scan2part_training.protocols.masks import Masks
from scan2part_training.protocols.metrics import Metrics, class_iou, iou, mean_of_defined

CLASSES = list(SCANNET)
INSTANCE_CLASSES = CLASSES[2:]  # all but wall and floor
PER_CLASS = 1000
"""A true instance's id is this times its class, plus a number."""
MIN_POINTS = 100
_THRESHOLDS = np.append(np.arange(0.5, 0.95, 0.05), 0.25)  # with arange's rounding, as the benchmark has them


def semantic(scans: Iterable[tuple[np.ndarray, np.ndarray]], classes: Sequence[int] = CLASSES) -> Metrics:
    """Each scan is its true and its predicted class ids, [N]: by default NYU40's."""
    other = len(classes)
    row = np.full(max(classes) + 2, other)
    row[list(classes)] = range(other)
    confusion = np.zeros((other + 1, other + 1), np.int64)
    for truth, predicted in scans:
        confusion += pair_counts(row.take(truth, mode="clip"), row.take(predicted, mode="clip"), (other + 1, other + 1))
    confusion[other] = 0
    ious = class_iou(confusion)[:other]
    return Metrics.of({"miou": mean_of_defined(ious)}, classes, {"iou": ious})


def instance(scans: Iterable[tuple[np.ndarray, Masks]], classes: Sequence[int] = INSTANCE_CLASSES) -> Metrics:
    """Each scan is its true instance ids [N] and its predictions, labelled with class ids: by default NYU40's."""
    num_true = np.zeros(max(classes) + 1, np.int64)
    outcomes: list[list[tuple[int, float, bool]]] = [[] for _ in _THRESHOLDS]
    for truth, masks in scans:
        scan = _Overlaps(truth, masks, classes)
        num_true += np.bincount(scan.true_labels[scan.counted], minlength=len(num_true))
        for found, threshold in zip(outcomes, _THRESHOLDS, strict=True):
            found += scan.outcomes(threshold)

    tables = [np.array(found, float).reshape(-1, 3) for found in outcomes]
    aps = np.array([[_area(table[table[:, 0] == label], num_true[label]) for table in tables] for label in classes])
    per_class = {"ap": aps[:, :-1].mean(1), "ap50": aps[:, 0], "ap25": aps[:, -1]}
    return Metrics.of({key: mean_of_defined(values) for key, values in per_class.items()}, classes, per_class)


class _Overlaps:
    """All that any threshold needs to know of a scan, from one pass over each mask."""

    def __init__(self, truth: np.ndarray, masks: Masks, classes: Sequence[int]) -> None:
        truth = truth.clip(0, (max(classes) + 1) * PER_CLASS)
        counts = np.bincount(truth)
        ids = np.flatnonzero(counts)
        ids = ids[np.isin(ids // PER_CLASS, classes)]
        column = np.full(len(counts), len(ids))  # the last is void
        column[ids] = range(len(ids))
        common = masks.overlaps(column.take(truth), len(ids) + 1)
        kept = np.isin(masks.labels, classes) & (common.sum(1) >= MIN_POINTS)
        sizes, void, common = common[kept].sum(1), common[kept, -1], common[kept, :-1]

        self.labels, self.scores = masks.labels[kept].tolist(), masks.scores[kept].tolist()
        self.true_labels, self.counted = ids // PER_CLASS, counts[ids] >= MIN_POINTS
        common = common * (masks.labels[kept, None] == self.true_labels)
        self.ious = iou(common, sizes, counts[ids])
        self.ignored_share = (void + common[:, ~self.counted].sum(1)) / sizes

    def outcomes(self, threshold: float) -> Iterator[tuple[int, float, bool]]:
        """The class, the confidence and the correctness of each prediction that counts."""
        matches, used = self.ious > threshold, set[int]()
        for candidates in matches.T[self.counted & matches.any(0)]:
            if free := [row for row in np.flatnonzero(candidates).tolist() if row not in used]:
                used.add(free[0])
                for rank, score in enumerate(sorted((self.scores[row] for row in free), reverse=True)):
                    yield self.labels[free[0]], score, rank == 0
        for row in np.flatnonzero(~matches.any(1) & (self.ignored_share <= threshold)):
            yield self.labels[row], self.scores[row], False


def _area(outcomes: np.ndarray, num_true: int) -> float:
    """Under the curve of precision against recall, which has a point for each distinct confidence."""
    if not num_true:
        return np.nan
    _, scores, correct = outcomes.T
    step = np.unique(-scores, return_inverse=True)[1]
    hits, num_predicted = np.bincount(step, correct).cumsum(), np.bincount(step).cumsum()
    return float(np.trapezoid([1, *(hits / num_predicted)], [0, *(hits / num_true)]))
