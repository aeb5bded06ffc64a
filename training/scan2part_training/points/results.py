"""What a model says of a cloud. No torch is needed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scan2part_training.protocols.masks import Masks

_CELL_M = 0.05


@dataclass(frozen=True, eq=False)
class Labelled:
    label: np.ndarray  # int32 [N]
    instance: np.ndarray  # int32 [N]: a row of the next two, or -1
    instance_labels: np.ndarray  # int [P]
    confidences: np.ndarray  # float [P]: the mean probability of its class

    @classmethod
    def of_nothing(cls) -> "Labelled":
        return cls(*np.zeros((4, 0), np.int32))

    def point_confidences(self) -> np.ndarray:
        """float32 [N]: that of each point's instance, or 0."""
        return np.append(self.confidences, 0).astype(np.float32)[self.instance]

    def masks(self, ids: np.ndarray | None = None) -> Masks:
        """The instances. `ids` gives each class the number that a benchmark knows it by."""
        labels = self.instance_labels if ids is None else ids[self.instance_labels]
        return Masks.of_partition(self.instance, labels, self.confidences)


Label = Callable[[np.ndarray, np.ndarray | None], Labelled]
"""A model, as a function of positions [N, 3] and colours."""


def instance_sizes(xyz: np.ndarray, instance: np.ndarray) -> np.ndarray:
    """How many 5 cm cells each instance touches. Unlike its number of points, that does not depend on the scanner."""
    cells = np.floor(xyz.T / _CELL_M + 0.25).astype(np.int64)  # off the lattice that voxels' centres lie on
    cells -= cells.min(1, keepdims=True)
    extent = cells.max(1) + 1
    keys = np.sort(
        ((instance.astype(np.int64) + 1) * extent[0] + cells[0]) * extent[1:].prod() + cells[1] * extent[2] + cells[2]
    )
    return np.bincount(keys[np.diff(keys, prepend=-1) > 0] // extent.prod(), minlength=instance.max() + 2)[1:]
