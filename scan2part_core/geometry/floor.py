"""The planes of a scan that could be its floor, from the shape of its surface alone, in any unit."""

from dataclasses import dataclass, replace

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.neighbours import nearest_rows, plane_normals, thin

_DRAWN, _SAMPLES = 60_000, 8_000
_PARALLEL = np.cos(np.radians(12))
_SMALLEST_PLANE = 0.02  # of the surface


@dataclass(frozen=True)
class Samples:
    """Points spread evenly over a scan, however uneven its own vertices are."""

    points: np.ndarray  # [N, 3]
    normals: np.ndarray  # [N, 3], of either sign
    spacing: float
    axes: np.ndarray  # [A, 3]: the commonest normals

    @classmethod
    def of(cls, mesh: Mesh) -> "Samples":
        rng = np.random.default_rng(0)
        if len(mesh.faces):
            drawn = mesh.scatter(_DRAWN, rng)[0]
        else:
            drawn = mesh.vertices[rng.integers(len(mesh.vertices), size=min(4 * len(mesh.vertices), 2 * _DRAWN))]
        spacing = diagonal(drawn) / 50
        spacing *= np.sqrt(len(thin(drawn, spacing)[0]) / min(_SAMPLES, len(drawn) / 8))
        points = thin(drawn, spacing)[0]
        normals = plane_normals(points, nearest_rows(points, points, 10), 0.0)
        return cls(points, normals, spacing, _main_directions(normals))

    def level(self, up: np.ndarray) -> np.ndarray:
        return np.abs(self.normals @ up) > _PARALLEL


@dataclass(frozen=True)
class Floor:
    """The plane of the points p with `p @ up == height`."""

    up: np.ndarray
    height: float
    storey: Samples  # all, unless another floor lies above


def diagonal(points: np.ndarray) -> float:
    """Of the box round nearly all the points."""
    return float(np.linalg.norm(np.ptp(np.quantile(points, [0.01, 0.99], axis=0), axis=0)))


def possible_floors(samples: Samples) -> list[Floor]:
    """The outermost large plane on either side of each main direction of the surface."""
    floors = (_lowest_plane(samples, sign * axis) for axis in samples.axes for sign in (1, -1))
    return [floor for floor in floors if floor]


def _main_directions(normals: np.ndarray) -> np.ndarray:
    directions, least = list[np.ndarray](), _SMALLEST_PLANE * len(normals)
    while len(directions) < 5 and len(normals) > least:
        tried = normals[:: len(normals) // 150 + 1]
        direction = tried[(np.abs(tried @ normals.T) > _PARALLEL).sum(axis=1).argmax()]
        for _ in range(3):
            cosines = normals @ direction
            direction = (cosines * (np.abs(cosines) > _PARALLEL)) @ normals
            direction /= np.linalg.norm(direction)
        directions.append(direction)
        normals = normals[np.abs(normals @ direction) < np.cos(np.radians(30))]
    return np.array(directions)


def _lowest_plane(samples: Samples, up: np.ndarray) -> Floor | None:
    level = samples.points[samples.level(up)]
    heights = np.sort(level @ up)
    counts = np.searchsorted(heights, heights + samples.spacing) - np.arange(len(heights))
    if (most := counts.max(initial=0)) < max(_SMALLEST_PLANE * len(samples.points), 10):
        return None
    first = (counts >= 0.25 * most).argmax()
    first += counts[first : first + counts[first]].argmax()
    height = np.median(heights[first : first + counts[first]])
    for _ in range(5):
        on_plane = level[np.abs(level @ up - height) <= 0.7 * samples.spacing]
        if len(on_plane) < 3:
            return None
        normal = np.linalg.eigh(np.cov(on_plane.T))[1][:, 0]
        if abs(normal @ up) > _PARALLEL:
            up = normal * np.sign(normal @ up)
        height = np.median(on_plane @ up)

    all_heights = samples.points @ up
    fraction = (heights - height) / max(np.quantile(all_heights, 0.99) - height, samples.spacing)
    next_floor = heights[(counts > 0.6 * len(on_plane)) & (np.abs(fraction - 0.5) < 0.15)].min(initial=np.inf)
    below = all_heights < max(next_floor - samples.spacing, height + 3 * samples.spacing)
    return Floor(up, float(height), replace(samples, points=samples.points[below], normals=samples.normals[below]))
