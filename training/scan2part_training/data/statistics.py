"""What one pass over the training samples finds."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from scan2part_training.data.grouping import instance_means, known_pair_counts, majority_labels
from scan2part_training.data.levels import Level, by_level, column
from scan2part_training.data.sample import Sample


class Statistics:
    """One pass over the training samples: their classes and instances."""

    def __init__(self, samples: Iterable[Sample], classes: Sequence[int]) -> None:
        self.classes = size = by_level(classes)
        self.usable: list[int] = []
        """The samples that have a labelled voxel."""
        self.counts = by_level(np.zeros(count, np.int64) for count in classes)
        self.together = {(a, b): np.zeros((size[a], size[b]), np.int64) for a, b in combinations(size, 2)}
        """Voxels by their classes at two levels."""
        self._instances = [np.zeros((count, 3)) for count in classes]
        for index, sample in enumerate(samples):
            if (sample.labels >= 0).any():
                self.usable.append(index)
                self._count(by_level(sample.labels.T.astype(np.int64)))
                self._measure(sample)

    def _count(self, labels: dict[Level, np.ndarray]) -> None:
        for level, counts in self.counts.items():
            counts += np.bincount(labels[level][labels[level] >= 0], minlength=len(counts))
        for (a, b), table in self.together.items():
            table += known_pair_counts(labels[a], labels[b], table.shape)

    def _measure(self, sample: Sample) -> None:
        for totals, ids, labels in zip(self._instances, sample.instances.T, sample.labels.T, strict=True):
            moments = instance_means(ids, np.column_stack([sample.coords, np.square(sample.coords, dtype=float)]))
            radii = np.sqrt((moments[:, 3:] - moments[:, :3] ** 2).sum(1).clip(0))
            voxels, classes = np.bincount(ids + 1, minlength=1)[1:], majority_labels(ids, labels)
            np.add.at(totals, classes[classes >= 0], np.column_stack([voxels > 0, voxels, radii])[classes >= 0])

    def typical_instances(self, level: Level) -> np.ndarray:
        """(classes, 2): the mean voxel count and radius, in voxels, of each class's instances; at least 1."""
        totals = self._instances[column(level)]
        return (totals[:, 1:] / totals[:, :1].clip(1)).clip(1)

    def majority_map(self, source: Level, target: Level) -> np.ndarray:
        """For each class of level `source`, the class that most of its voxels have at level `target`."""
        if source == target:
            return np.arange(self.classes[source])
        return (self.together[source, target] if source < target else self.together[target, source].T).argmax(1)
