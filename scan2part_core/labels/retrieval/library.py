"""The shapes of one category, as retrieval searches them.

Each is scaled into the *unit frame*: the cube from 0 to 1, with PartNet's axes (x across, y up, z to the front).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.oriented import OrientedPoints, PointIndex
from scan2part_core.geometry.transforms import affine
from scan2part_core.geometry.triangles import kernel
from scan2part_core.labels.part_samples import PartSamples

SAMPLES = 1024
CELLS = 16  # along each side of the unit cube
_DIRECTIONS = np.repeat(np.eye(3), 2, axis=0) * np.tile([1, -1], 3)[:, None]
_NORMAL_WEIGHT, _CLOSE = 0.06, 0.06  # as shares of a shape's diagonal
_THINNEST = 0.02  # of its longest side
_QUARTER = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])  # about the vertical
_CLEARLY = 0.004


@dataclass(frozen=True, eq=False)
class LibraryShape:
    """What retrieval keeps of one shape, in PartNet's frame."""

    points: np.ndarray  # float16 [SAMPLES, 3]: in `search_order`, as shares of `size` from `low`
    normals: np.ndarray  # float16 [SAMPLES, 3]
    path: np.ndarray  # int16 [SAMPLES]: a row of `paths`
    paths: list[str]
    low: np.ndarray
    size: np.ndarray
    area: float

    @classmethod
    def of(cls, mesh: Mesh, face_counts: Sequence[int], paths: Sequence[str]) -> "LibraryShape":
        """`mesh` has the faces of each part in turn, and some area."""
        samples = PartSamples.of(mesh, face_counts, 4 * SAMPLES)
        rows = np.arange(SAMPLES) * len(samples.part) // SAMPLES
        low, high = np.quantile(samples.oriented.points, [0.001, 0.999], axis=0)
        size = np.maximum(high - low, _THINNEST * (high - low).max())
        names, path = np.unique(np.array(paths)[samples.part[rows]], return_inverse=True)
        points, normals = (samples.oriented.points[rows] - low) / size, samples.oriented.normals[rows]
        return cls(
            points.astype(np.float16),
            normals.astype(np.float16),
            path.astype(np.int16),
            names.tolist(),
            low,
            size,
            samples.area,
        )


@dataclass(frozen=True, eq=False)
class Library:
    """S shapes of one category, all facing the same way."""

    paths: list[str]
    points: np.ndarray  # float16 [S, SAMPLES, 3], in the unit frame
    normals: np.ndarray  # float16 [S, SAMPLES, 3], as they are at the shape's own proportions
    path: np.ndarray  # int16 [S, SAMPLES]: a row of `paths`
    size: np.ndarray  # [S, 3], in PartNet's unit
    area: np.ndarray  # [S]
    unit_from_partnet: np.ndarray  # [S, 4, 4]
    misfit: np.ndarray  # uint8 [CELLS³ · 6, S]: how badly a point in a cell, facing one of six ways, fits each shape

    @classmethod
    def of(cls, shapes: Sequence[LibraryShape]) -> "Library":
        paths = sorted({path for shape in shapes for path in shape.paths})
        path = np.stack([np.searchsorted(paths, shape.paths).astype(np.int16)[shape.path] for shape in shapes])
        points, normals = np.empty((2, len(shapes), SAMPLES, 3), np.float16)
        size, unit_from_partnet = np.empty((len(shapes), 3)), np.empty((len(shapes), 4, 4))
        misfit = np.empty((CELLS**3 * len(_DIRECTIONS), len(shapes)), np.uint8)
        for at, (shape, quarters) in enumerate(zip(shapes, _quarter_turns(shapes, path), strict=True)):
            rotation = np.linalg.matrix_power(_QUARTER, quarters)
            points[at], normals[at] = (shape.points - 0.5) @ rotation.T + 0.5, shape.normals @ rotation.T
            size[at], linear = np.abs(rotation @ shape.size), rotation / shape.size
            unit_from_partnet[at] = affine(linear, 0.5 - linear @ (shape.low + shape.size / 2))
            misfit[:, at] = _misfit(points[at], normals[at], size[at] / np.linalg.norm(size[at]))
        area = np.array([shape.area for shape in shapes])
        return cls(paths, points, normals, path, size, area, unit_from_partnet, misfit)

    def __len__(self) -> int:
        return len(self.size)

    def samples(self, shape: int, count: int = SAMPLES) -> OrientedPoints:
        """A shape at its own proportions: its box runs from 0 to its `size`."""
        rows = shape, slice(None, None, SAMPLES // count)
        return OrientedPoints(self.points[rows] * self.size[shape], self.normals[rows].astype(float))

    def shape_from_partnet(self, shape: int) -> np.ndarray:
        """Into the frame of `samples`."""
        return np.diag([*self.size[shape], 1]) @ self.unit_from_partnet[shape]

    @cached_property
    def main_part(self) -> np.ndarray:
        """A number for the main part of each of `paths`."""
        return np.unique([main_part(path) for path in self.paths], return_inverse=True)[1]

    def share_of(self, name: str) -> np.ndarray:
        """[S]: the share of each shape's surface that lies under a part with this name."""
        return np.array([name in path.split("/") for path in self.paths])[self.path[:, ::8]].mean(axis=1)

    def mean_misfit(self, points: OrientedPoints) -> np.ndarray:
        """[S], from 0 to 1, for at most 256 points in the unit frame."""
        cells = (points.points * CELLS).astype(np.int64).clip(0, CELLS - 1) @ [CELLS**2, CELLS, 1]
        rows = cells * len(_DIRECTIONS) + (points.normals @ _DIRECTIONS.T).argmax(axis=1)
        return _sum_rows(self.misfit, rows) / (255 * len(rows))


def main_part(path: str) -> str:
    """A chair's seat, back, base or arm. In other categories the second name is a subtype, so the third counts."""
    names = path.split("/")
    return "/".join(names[: 2 if names[0] == "Chair" else 3])


def _quarter_turns(shapes: Sequence[LibraryShape], path: np.ndarray) -> np.ndarray:
    """A few of PartNet's shapes face sideways. Rotate each so that its parts lie where most shapes have them."""
    count = int(path.max()) + 1
    offsets = np.array(
        [
            [np.bincount(rows, shape.points[:, axis] - 0.5, count) / SAMPLES for axis in (0, 2)]
            for shape, rows in zip(shapes, path, strict=True)
        ]
    )
    shares = np.array([np.bincount(rows, minlength=count) for rows in path]) / SAMPLES
    usual = offsets[:, 1].sum(axis=0) / shares.sum(axis=0).clip(1e-9)  # how far to the front each part lies
    across, ahead = (offsets @ usual).T
    return np.argmax([ahead + _CLEARLY, -across, -ahead, across], axis=0)


def _misfit(points: np.ndarray, normals: np.ndarray, size: np.ndarray) -> np.ndarray:
    centres = (np.indices((CELLS,) * 3).reshape(3, -1).T + 0.5) / CELLS * size
    queries = OrientedPoints(centres.repeat(len(_DIRECTIONS), axis=0), np.tile(_DIRECTIONS, (len(centres), 1)))
    index = PointIndex(OrientedPoints(points * size, normals.astype(float)))
    distances = index.nearest(queries, _NORMAL_WEIGHT, 3 * _CLOSE)[1].clip(max=3 * _CLOSE)
    return (255 * (1 - 1 / (1 + (distances / _CLOSE) ** 2))).astype(np.uint8)


@kernel
def _sum_rows(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    totals = np.zeros(table.shape[1], np.uint16)
    for at in rows:
        values = table[at]
        for column in range(len(totals)):
            totals[column] += values[column]
    return totals
