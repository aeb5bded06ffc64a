"""BlockMerging: from the clusters of overlapping blocks to the instances of a room.

The original compares blocks through a fixed grid of cells. Here they are compared on the points that they share, so
neither the room's size nor the number of instances has a limit.
"""

from collections import defaultdict

import numpy as np

from scan2part_training.data.grouping import pair_counts

LINKING_SHARE, FOUNDING_SHARE = 7 / 4096, 30 / 4096
"""Of a block's points: what ties a cluster to an instance, and what it needs to found one."""
CROWDED_SHARE = 0.1
"""Clusters below the founding size are noise only while they hold less than this share of a block together."""


def _threshold_scale(sizes: np.ndarray) -> float:
    """What the two shares are of: the block's points, or fewer in a block that is full of small instances.

    There, the founding size becomes half that of the typical small cluster.
    """
    points = sizes.sum()
    small = sizes[sizes < FOUNDING_SHARE * points]
    if small.sum() < CROWDED_SHARE * points:
        return float(points)
    return float(np.median(np.repeat(small, small))) / 2 / FOUNDING_SHARE


class Merger:
    def __init__(self, points: int) -> None:
        self._owner = np.full(points, -1, np.int32)
        self._root = np.zeros(0, np.int32)  # for each instance ever founded, the one that it is now part of
        self._label: list[int] = []
        self._apart = defaultdict[int, set[int]](set)  # the instances that some block has separated from each

    def add(self, rows: np.ndarray, cluster: np.ndarray, labels: np.ndarray) -> None:
        """One block: its points [n], the cluster of each [n], and each cluster's class. A point's owner stays."""
        owners = self._owners(rows)
        known, column = np.unique(owners, return_inverse=True)
        shared = pair_counts(cluster, column, (len(labels), len(known)))
        given, scale = np.full(len(labels), -1), _threshold_scale(shared.sum(1))
        for number, (label, counts) in enumerate(zip(labels.tolist(), shared, strict=True)):
            touched = [(counts[at], int(known[at])) for at in np.flatnonzero(counts * (known >= 0))]
            same_class = sorted((pair for pair in touched if self._label[pair[1]] == label), key=lambda pair: -pair[0])
            linked = [instance for count, instance in same_class if count >= LINKING_SHARE * scale]
            if linked:
                given[number] = self._unite(linked)
            elif counts.sum() >= FOUNDING_SHARE * scale:
                given[number] = self._found(label)
            elif same_class:
                given[number] = same_class[0][1]
        self._owner[rows[owners < 0]] = given[cluster[owners < 0]]
        seen = set(self._root[given[given >= 0]].tolist())
        for instance in seen:
            self._apart[instance] |= seen - {instance}

    def instances(self) -> np.ndarray:
        """int [N]: each point's instance, counted from 0, or -1."""
        owners = self._owners(slice(None))
        present = np.bincount(owners + 1, minlength=1)[1:] > 0
        return np.r_[present.cumsum() - 1, -1][owners]

    def _owners(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.append(self._root, -1)[self._owner[rows]]

    def _found(self, label: int) -> int:
        self._root = np.append(self._root, len(self._label))
        self._label.append(label)
        return len(self._label) - 1

    def _unite(self, instances: list[int]) -> int:
        """Join the others to the first, like the arms of a U once its bend is seen, unless a block separated them."""
        first, *others = dict.fromkeys(self._root[instances].tolist())
        for other in others:
            if first not in self._root[list(self._apart[other])]:
                self._root[self._root == other] = first
                self._apart[first] |= self._apart.pop(other)
        return first
