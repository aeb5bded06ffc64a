"""One scan as a network sees it, in plain arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from scan2part_training.metrics import known_pair_counts


@dataclass(frozen=True)
class Sample:
    coords: np.ndarray
    """int32 (N, 3), distinct."""
    features: np.ndarray
    """float32 (N, channels)."""
    labels: np.ndarray
    """int16 (N, levels): a class, or -1 to ignore the voxel at that level."""
    instances: np.ndarray
    """int32 (N, levels): counted from 0 within the scan; -1 for none."""

    def __len__(self) -> int:
        return len(self.coords)

    def rows(self, index: np.ndarray) -> "Sample":
        return Sample(*(getattr(self, column.name)[index] for column in fields(self)))

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, column.name).nbytes for column in fields(self))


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


def input_features(sdf: np.ndarray, rgb: np.ndarray | None = None) -> np.ndarray:
    """float32 (N, 1) or, with colour, (N, 4): five times the distance in metres, then RGB from -1 to 1."""
    columns = [5 * sdf] if rgb is None else [5 * sdf, rgb / np.float32(127.5) - 1]
    return np.column_stack(columns).astype(np.float32, copy=False)


def renumber(ids: np.ndarray) -> np.ndarray:
    """int32 (N,): the same instances, counted from 0 with no gaps. Any negative id becomes -1."""
    distinct, ranks = np.unique(ids, return_inverse=True)
    return np.maximum(ranks - np.count_nonzero(distinct < 0), -1).astype(np.int32)


def merge_parts(sample: Sample) -> Sample:
    """The authors' instances: all of an object's parts of one class, such as a table's legs, are one."""
    pairs = sample.instances[:, :1].astype(np.int64) << 16 | sample.labels
    merged = np.where(sample.instances >= 0, pairs, -1)
    return replace(sample, instances=np.column_stack([renumber(level) for level in merged.T]))


def commonest_labels(instances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each instance, its commonest label (the lowest on a tie), or -1. Both are (N,), and may hold -1."""
    votes = known_pair_counts(instances, labels, (int(instances.max(initial=-1)) + 1, int(labels.max(initial=0)) + 1))
    return np.where(votes.any(1), votes.argmax(1), -1)


def instance_means(instances: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each instance, the mean of `values` (N, D) over its rows; 0 if it has none."""
    slots = instances + 1
    sums = np.column_stack([np.bincount(slots, column, 1) for column in values.T])
    return (sums / np.bincount(slots, minlength=1).clip(1)[:, None])[1:]


def pack(order: Iterable[int], sizes: Sequence[int], voxels: int) -> list[list[int]]:
    """Group samples, in order, into batches of at most `voxels`. A larger sample is a batch of its own."""
    batches: list[list[int]] = []
    room = -1
    for index in order:
        if sizes[index] > room:
            batches.append([])
            room = voxels
        batches[-1].append(index)
        room -= sizes[index]
    return batches


class Census:
    """One pass over the training samples: their sizes and classes. It keeps as many in memory as it may."""

    def __init__(self, samples: Iterable[Sample], classes: Sequence[int], keep_bytes: int = 4 << 30) -> None:
        levels = range(len(classes))
        self.classes, self.sizes, self.kept = list(classes), list[int](), dict[int, Sample]()
        self.usable: list[int] = []
        """The samples that have a labelled voxel."""
        self.counts = [np.zeros(count, np.int64) for count in classes]
        self.together = {(a, b): np.zeros((classes[a], classes[b]), np.int64) for a in levels for b in levels if a < b}
        """Voxels by their classes at two levels."""
        self._instances = [np.zeros((count, 3)) for count in classes]
        for index, sample in enumerate(samples):
            self.sizes.append(len(sample))
            if (sample.labels >= 0).any():
                self.usable.append(index)
                self._count(sample.labels.T.astype(np.int64))
                self._measure(sample)
                keep_bytes -= sample.nbytes
                if keep_bytes >= 0:
                    self.kept[index] = sample

    def _count(self, labels: np.ndarray) -> None:
        for counts, level in zip(self.counts, labels, strict=True):
            counts += np.bincount(level[level >= 0], minlength=len(counts))
        for (a, b), table in self.together.items():
            table += known_pair_counts(labels[a], labels[b], table.shape)

    def _measure(self, sample: Sample) -> None:
        for totals, ids, labels in zip(self._instances, sample.instances.T, sample.labels.T, strict=True):
            moments = instance_means(ids, np.column_stack([sample.coords, np.square(sample.coords, dtype=float)]))
            radii = np.sqrt((moments[:, 3:] - moments[:, :3] ** 2).sum(1).clip(0))
            voxels, classes = np.bincount(ids + 1, minlength=1)[1:], commonest_labels(ids, labels)
            np.add.at(totals, classes[classes >= 0], np.column_stack([voxels > 0, voxels, radii])[classes >= 0])

    def typical_instances(self, level: int) -> np.ndarray:
        """(classes, 2): the mean voxel count and radius, in voxels, of each class's instances; at least 1."""
        totals = self._instances[level]
        return (totals[:, 1:] / totals[:, :1].clip(1)).clip(1)

    def likeliest(self, source: int, target: int) -> np.ndarray:
        """For each class of level `source`, the class that most of its voxels have at level `target`."""
        if source == target:
            return np.arange(self.classes[source])
        return (self.together[source, target] if source < target else self.together[target, source].T).argmax(1)
