"""What the protocols share: the form of a result, and IoU."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from scan2part_training.metrics.semantic import mean_of_known


@dataclass(frozen=True)
class Metrics:
    """A protocol's result, in fractions. None is undefined."""

    means: dict[str, float | None]
    per_class: dict[str, dict[Any, float | None]]
    """By metric, and then by the class's id or, after `named`, its name."""

    @classmethod
    def of(cls, means: Mapping[str, float], classes: Iterable[int], per_class: Mapping[str, np.ndarray]) -> "Metrics":
        """From arrays in the order of `classes`, in which NaN is undefined."""
        classes = list(classes)
        return cls(
            {key: _known(value) for key, value in means.items()},
            {key: dict(zip(classes, map(_known, values), strict=True)) for key, values in per_class.items()},
        )

    def __or__(self, other: "Metrics") -> "Metrics":
        return Metrics(self.means | other.means, self.per_class | other.per_class)

    def named(self, names: Mapping[int, str]) -> "Metrics":
        per_class = {key: {names[id_]: value for id_, value in of.items()} for key, of in self.per_class.items()}
        return Metrics(self.means, per_class)

    def over_defined(self, metric: str) -> float | None:
        """A mean over the classes that have this metric. Some protocols' own means need every class."""
        return mean_of_known(list(self.per_class[metric].values()))

    @property
    def classes(self) -> list[Any]:
        return list(next(iter(self.per_class.values())))

    def as_json(self) -> dict[str, Any]:
        """The means, then `classes`, and `per_class` as lists in that order."""
        per_class = {key: list(values.values()) for key, values in self.per_class.items()}
        return self.means | {"classes": self.classes, "per_class": per_class}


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
