"""What the protocols share: the form of a result, and IoU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Metrics:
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
