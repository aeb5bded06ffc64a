"""The labels that a model gives the points of a scan."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Prediction:
    """Each mapping is by level: "1", "2", ..."""

    classes: dict[str, list[str]]
    labels: dict[str, np.ndarray]
    """int32 (V,): an index into the level's classes, or -1 for background."""
    instances: dict[str, np.ndarray]
    """int32 (V,), counted from 0, or -1. A level whose instances the model does not tell apart is absent."""


@dataclass(frozen=True)
class Labelling:
    """What a model says of one scan's voxels. Levels count from 0."""

    labels: np.ndarray
    """int (N, levels): a class, or -1 for none."""
    instances: dict[int, np.ndarray] = field(default_factory=dict)
    """int (N,) for each level that has them; -1 for none."""
    confidence: dict[int, np.ndarray] = field(default_factory=dict)
    """float32 (N,) for the same levels: that of the voxel's instance."""
    given_true_parent: np.ndarray | None = None
    """Like `labels`: a top-down model's answers when it is told the true class one level up."""
