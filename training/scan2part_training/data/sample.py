"""One scan as a network sees it, in plain arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from scan2part_training.data.grouping import renumber

Subject = Literal["room", "furniture", "shape"]
"""What a model labels: a whole room, furniture that is cut out of one, or one shape of any size."""


@dataclass(frozen=True)
class Sample:
    coords: np.ndarray
    """(N, 3): distinct int32 voxel indices, or the positions of points in metres."""
    features: np.ndarray
    """(N, channels): float32 for voxels; for points, uint8 RGB or no channel."""
    labels: np.ndarray
    """int16 (N, levels): a class, or -1 to ignore the voxel at that level."""
    instances: np.ndarray
    """int32 (N, levels): counted from 0 within the scan; -1 for none."""

    @classmethod
    def of_points(
        cls,
        xyz: np.ndarray,
        rgb: np.ndarray | None,
        label: np.ndarray | None = None,
        instance: np.ndarray | None = None,
    ) -> "Sample":
        """A cloud, with its truth at the one level that a model of points learns, if that is known."""
        unknown = np.broadcast_to(np.int32(-1), len(xyz))
        label, instance = (unknown if values is None else values for values in (label, instance))
        return cls(xyz, np.empty((len(xyz), 0), np.uint8) if rgb is None else rgb, label[:, None], instance[:, None])

    def __len__(self) -> int:
        return len(self.coords)

    def rows(self, index: np.ndarray) -> "Sample":
        return Sample(*(getattr(self, column.name)[index] for column in fields(self)))

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, column.name).nbytes for column in fields(self))


def input_features(sdf: np.ndarray, rgb: np.ndarray | None = None) -> np.ndarray:
    """float32 (N, 1) or, with colour, (N, 4): five times the distance in metres, then RGB from -1 to 1."""
    columns = [5 * sdf] if rgb is None else [5 * sdf, rgb / np.float32(127.5) - 1]
    return np.column_stack(columns).astype(np.float32, copy=False)


def merge_parts(sample: Sample) -> Sample:
    """The authors' instances: all of an object's parts of one class, such as a table's legs, are one."""
    pairs = sample.instances[:, :1].astype(np.int64) << 16 | sample.labels
    merged = np.where(sample.instances >= 0, pairs, -1)
    return replace(sample, instances=np.column_stack([renumber(level) for level in merged.T]))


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
