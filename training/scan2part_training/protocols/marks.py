"""What the protocols share: predicted masks, their overlaps with the truth, and the form of a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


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

    def overlaps(self, group: np.ndarray, groups: int) -> np.ndarray:
        """int [P, groups]: how many points of each mask lie in each group. `group` [N] is each point's."""
        rows = [np.bincount(group.take(points), minlength=groups) for points in self.members]
        return np.array(rows, np.int64).reshape(len(rows), groups)


@dataclass(frozen=True, eq=False)
class Marks:
    """A protocol's result, in fractions. NaN is undefined."""

    means: Mapping[str, float]
    classes: Sequence[int]
    per_class: Mapping[str, np.ndarray]

    def as_json(self) -> dict[str, Any]:
        """The means, then `classes` and `per_class`. None stands for NaN."""
        per_class = {key: list(map(_known, values)) for key, values in self.per_class.items()}
        means = {key: _known(value) for key, value in self.means.items()}
        return means | {"classes": list(self.classes), "per_class": per_class}


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where `below` is 0."""
    return above / np.where(below > 0, below, np.nan)


def iou(common: np.ndarray, row_sizes: np.ndarray, column_sizes: np.ndarray) -> np.ndarray:
    """Of every pair, from the sizes of their intersections."""
    return common / np.maximum(row_sizes[:, None] + column_sizes - common, 1)


def class_iou(confusion: np.ndarray) -> np.ndarray:
    """NaN for a class that is neither true nor predicted anywhere."""
    hits = confusion.diagonal()
    return ratio(hits, confusion.sum(0) + confusion.sum(1) - hits)


def mean_of_defined(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
