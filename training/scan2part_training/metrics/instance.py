"""Scores of instances, at IoU 0.5. They need no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scan2part_training.data.grouping import instance_means, majority_labels, renumber
from scan2part_training.metrics.semantic import mean_of_known

MIN_INSTANCE_VERTICES = 25
"""About the area of `min_instance_voxels` on ScanNet's meshes."""


def min_instance_voxels(size_cm: int) -> int:
    """The fewest voxels that count as an instance: 10 at 5 cm, and the same area at other sizes."""
    return max(1, 250 // size_cm**2)


@dataclass(frozen=True)
class InstanceScores:
    """Fractions, pooled over scans. A class with no true instance scores None and is left out of the means."""

    ap: float | None
    precision: float | None
    recall: float | None
    classes: list[str]
    true_instances: list[int]
    class_ap: list[float | None]
    class_precision: list[float | None]
    class_recall: list[float | None]


def average_precision(confidence: np.ndarray, hit: np.ndarray, num_true: int) -> float:
    """The area under the best precision at each recall or beyond. Equal confidences enter together."""
    rank = np.unique(-confidence, return_inverse=True)[1]
    hits = np.bincount(rank, hit)
    precision = hits.cumsum() / np.bincount(rank).cumsum()
    return float(hits @ np.maximum.accumulate(precision[::-1])[::-1] / num_true)


class InstanceEvaluator:
    """Instances of the first `classes` classes, scan by scan. A later class, such as the background, has none."""

    def __init__(self, classes: int, min_size: int = 1) -> None:
        self.classes, self.min_size = classes, min_size
        self.num_true = np.zeros(classes, np.int64)
        self.found = [np.empty((0, 3))]  # rows of (class, confidence, hit)

    def add(
        self,
        true_instance: np.ndarray,
        true_label: np.ndarray,
        instance: np.ndarray,
        label: np.ndarray,
        confidence: np.ndarray,
    ) -> None:
        """One scan's voxels or points, each array (N,). An instance has its most frequent label and mean confidence.

        Voxels of true label -1 are left out, and so is a prediction that lies mostly on them. A true instance under
        `min_size` is not counted, and finding it is neither right nor wrong.
        """
        known, instance = true_label >= 0, renumber(instance)
        classes = majority_labels(instance, label)
        scores, share_known = instance_means(instance, np.column_stack([confidence, known])).T
        true_instance, instance = renumber(true_instance[known]), instance[known]
        true_classes = majority_labels(true_instance, true_label[known])
        true_sizes, sizes = np.bincount(true_instance + 1)[1:], np.bincount(instance + 1, minlength=len(scores) + 1)[1:]
        self.num_true += np.bincount(true_classes[true_sizes >= self.min_size], minlength=self.classes)

        both, width = (true_instance >= 0) & (instance >= 0), max(len(scores), 1)
        pairs, shared = np.unique(true_instance[both].astype(np.int64) * width + instance[both], return_counts=True)
        true, found = np.divmod(pairs, width)
        match = (3 * shared >= true_sizes[true] + sizes[found]) & (true_classes[true] == classes[found])  # IoU ≥ 0.5
        counted = (share_known >= 0.5) & (classes >= 0) & (classes < self.classes)
        hit, taken = np.zeros(len(scores), bool), set[int]()
        for one, theirs in sorted(zip(found[match], true[match], strict=True), key=lambda pair: -scores[pair[0]]):
            if true_sizes[theirs] < self.min_size:
                counted[one] = False
            elif counted[one] and not hit[one] and theirs not in taken:
                hit[one] = True
                taken.add(theirs)
        self.found.append(np.column_stack([classes, scores.astype(np.float32), hit])[counted])

    def best_confidence(self) -> float:
        """The cut that gives the best F1 score over all classes. It lies halfway between two instances' confidences."""
        _, confidence, hit = np.concatenate(self.found).T
        if not hit.any():
            return 0.0
        negated, rank = np.unique(-confidence, return_inverse=True)
        f1 = 2 * np.bincount(rank, hit).cumsum() / (np.bincount(rank).cumsum() + self.num_true.sum())
        last_kept = f1.argmax()
        return float(-np.append(negated, 0)[last_kept : last_kept + 2].mean())

    def scores(self, names: Sequence[str]) -> InstanceScores:
        found, by_class = np.concatenate(self.found), list[tuple[float | None, ...]]()
        for label, num_true in enumerate(self.num_true.tolist()):
            _, confidence, hit = found[found[:, 0] == label].T
            hits = int(hit.sum())
            figures = (
                average_precision(confidence, hit, num_true or 1),
                hits / (len(hit) or 1),
                hits / (num_true or 1),
            )
            by_class.append(figures if num_true else (None, None, None))
        ap, precision, recall = ([figures[column] for figures in by_class] for column in range(3))
        return InstanceScores(
            ap=mean_of_known(ap),
            precision=mean_of_known(precision),
            recall=mean_of_known(recall),
            classes=list(names[: self.classes]),
            true_instances=self.num_true.tolist(),
            class_ap=ap,
            class_precision=precision,
            class_recall=recall,
        )
