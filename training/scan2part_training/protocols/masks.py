"""Predicted instances as masks, which may overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scan2part_training.data.levels import Level
from scan2part_training.data.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Masks:
    """One scene's predicted instances. They may overlap or be empty."""

    members: Sequence[np.ndarray]  # the numbers of each one's points
    labels: np.ndarray  # int [P]
    scores: np.ndarray  # float [P]

    @classmethod
    def of_table(cls, masks: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> "Masks":
        """From bool [P, N]."""
        return cls([np.flatnonzero(mask) for mask in masks], labels, scores)

    @classmethod
    def of_partition(cls, instance: np.ndarray, labels: np.ndarray, scores: np.ndarray) -> "Masks":
        """From each point's instance [N]: a row of `labels` and `scores`, or -1."""
        order = np.argsort(instance, kind="stable")
        firsts = np.searchsorted(instance[order], np.arange(len(labels)))
        return cls(np.split(order, firsts)[1:], labels, scores)

    @classmethod
    def of_prediction(cls, prediction: Prediction, level: Level, class_ids: np.ndarray | None = None) -> "Masks":
        """One level's instances. `class_ids` gives each class the number that a benchmark knows it by."""
        labels, scores = prediction.instance_table(level)
        return cls.of_partition(prediction.instances[level], labels if class_ids is None else class_ids[labels], scores)

    def overlaps(self, group: np.ndarray, groups: int) -> np.ndarray:
        """int [P, groups]: how many points of each mask lie in each group. `group` [N] is each point's."""
        rows = [np.bincount(group.take(points), minlength=groups) for points in self.members]
        return np.array(rows, np.int64).reshape(len(rows), groups)
