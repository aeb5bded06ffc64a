"""What a model says of the voxels, points or vertices of one scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from scan2part_core.geometry.scan import Scan
from scan2part_training.data.grouping import majority_labels, renumber
from scan2part_training.data.levels import Level
from scan2part_training.data.sample import Sample


@dataclass(frozen=True, eq=False)
class Prediction:
    """Each array is (N,). A level that the model does not predict is absent."""

    labels: dict[Level, np.ndarray]
    """An index into the level's classes, or -1 for none."""
    instances: dict[Level, np.ndarray] = field(default_factory=dict)
    """Counted from 0, or -1 for none."""
    confidence: dict[Level, np.ndarray] = field(default_factory=dict)
    """float32: that of the point's instance, or 0."""
    classes: dict[Level, list[str]] = field(default_factory=dict)
    """The names of the classes, in a prediction for a new scan."""
    given_true_parent: dict[Level, np.ndarray] = field(default_factory=dict)
    """A top-down model's labels when it is given the true class one level up."""

    @staticmethod
    def joined(pieces: Sequence[tuple[np.ndarray, "Prediction"]], count: int) -> "Prediction":
        """One for `count` vertices. Each piece names those that its first rows stand for; the others are background."""
        whole = Prediction({}, classes=pieces[0][1].classes)
        for rows, piece in pieces:
            for level, labels in piece.labels.items():
                whole.labels.setdefault(level, np.full(count, -1, np.int32))[rows] = labels[: len(rows)]
            for level, ids in piece.instances.items():
                found, ids = whole.instances.setdefault(level, np.full(count, -1, np.int32)), renumber(ids[: len(rows)])
                found[rows] = np.where(ids >= 0, ids + found.max() + 1, -1)
                confidence = whole.confidence.setdefault(level, np.zeros(count, np.float32))
                confidence[rows] = piece.confidence[level][: len(rows)]
        return whole

    def instance_table(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """Each instance's class, which is that of most of its points, and its confidence."""
        ids = self.instances[level]
        labels = majority_labels(ids, self.labels[level])
        confidence = np.zeros(len(labels) + 1, np.float32)
        confidence[ids] = self.confidence[level]
        return labels, confidence[:-1]

    def at_vertices(self, rows: np.ndarray, classes: dict[Level, list[str]]) -> "Prediction":
        """Carry it to vertices, each of which names a row, or N for none. Labels beyond `classes` are background."""
        found = Prediction({}, classes=classes)
        for level, names in classes.items():
            labels = np.append(self.labels[level], -1)[rows]
            found.labels[level] = labels = np.where(labels < len(names), labels, -1).astype(np.int32)
            if level in self.instances:
                ids = renumber(np.where(labels >= 0, np.append(self.instances[level], -1)[rows], -1))
                found.instances[level] = ids
                found.confidence[level] = np.append(self.confidence[level], 0)[rows].astype(np.float32) * (ids >= 0)
        return found


Model = Callable[[Sample], Prediction]
"""A trained model, of voxels or of points."""
Labeller = Callable[[Scan], Prediction]
"""A model that labels the vertices of an upright scan in metres, whose floor is at z = 0."""
