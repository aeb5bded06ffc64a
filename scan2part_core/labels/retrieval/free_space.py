"""The space round an object that the scan shows to be empty.

A scan does not say where its camera went, so we look at the object from eye height over the floor that was scanned.
A place is empty if the scan shows something behind it from there. What no such view reaches, such as a cabinet's back
or a seat's underside, counts neither for a shape nor against it.
"""

from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.oriented import OrientedPoints, unit
from scan2part_core.geometry.triangles import dot, kernel, minus, row

_VIEWS = 10
_PIXELS = 72
_EYE_M, _DISTANCE_M = 1.5, 1.2
_MARGIN_M, _NEAREST_M = 0.06, 0.3
_SPLAT = 0.7  # a point covers a square this many spacings to each side


@dataclass(frozen=True, eq=False)
class FreeSpace:
    views: np.ndarray  # [K, 4, 3]: for each view, the rows that give x, y and depth, then its eye
    depth_m: np.ndarray  # float32 [K, _PIXELS, _PIXELS]; 0 where the scan shows nothing

    @classmethod
    def around(
        cls, centre: np.ndarray, radius_m: float, scan: np.ndarray, spacing_m: float, floor: np.ndarray
    ) -> "FreeSpace":
        """`scan` [N, 3] are the points near an object, and `floor` [M, 3] those of them that lie on its floor."""
        angles = np.arange(_VIEWS) * 2 * np.pi / _VIEWS
        ring = centre[:2] + (_DISTANCE_M + radius_m) * np.column_stack([np.cos(angles), np.sin(angles)])
        floor = floor[:: len(floor) // 400 + 1]
        floor = floor[np.linalg.norm(floor[:, :2] - centre[:2], axis=1) > 0.5 * radius_m + 0.3]
        if len(floor):
            floor = floor[np.unique(np.linalg.norm(floor[:, None, :2] - ring, axis=2).argmin(axis=0))]
        eyes = np.add(floor, [0, 0, _EYE_M])
        ahead = unit(centre - eyes)
        right = unit(np.cross(ahead, [0, 0, 1]))
        zoom = (np.linalg.norm(centre - eyes, axis=1, keepdims=True) / (radius_m + 0.3)).clip(0.7) * _PIXELS / 2
        views = np.stack([zoom * right, zoom * np.cross(ahead, right), ahead, eyes], axis=1)
        return cls(views, _render(views, scan, _SPLAT * spacing_m))

    def violation(self, samples: OrientedPoints) -> float:
        """The share of a shape's samples that stand in empty space, where the scan should have shown them."""
        return _violation(self.views, self.depth_m, samples.points, samples.normals)


@kernel
def _project(view: np.ndarray, point: tuple[float, float, float]) -> tuple[float, float, float]:
    ray = minus(point, row(view, 3))
    depth = max(dot(row(view, 2), ray), 1e-6)
    return dot(row(view, 0), ray) / depth + _PIXELS / 2, dot(row(view, 1), ray) / depth + _PIXELS / 2, depth


@kernel
def _render(views: np.ndarray, points: np.ndarray, radius_m: float) -> np.ndarray:
    depth_m = np.zeros((len(views), _PIXELS, _PIXELS), np.float32)
    for number in range(len(views)):
        view, image = views[number], depth_m[number]
        splat = radius_m * np.sqrt(dot(row(view, 0), row(view, 0)))
        for at in range(len(points)):
            x, y, depth = _project(view, row(points, at))
            if depth < _NEAREST_M or not (0 <= x < _PIXELS and 0 <= y < _PIXELS):
                continue
            radius = splat / depth
            for i in range(int(max(x - radius, 0)), int(min(x + radius + 1, _PIXELS))):
                for j in range(int(max(y - radius, 0)), int(min(y + radius + 1, _PIXELS))):
                    if image[i, j] == 0 or depth < image[i, j]:
                        image[i, j] = depth
    return depth_m


@kernel
def _violation(views: np.ndarray, depth_m: np.ndarray, points: np.ndarray, normals: np.ndarray) -> float:
    total = 0.0
    for at in range(len(points)):
        point, seen_through = row(points, at), 0
        for number in range(len(views)):
            if dot(minus(row(views[number], 3), point), row(normals, at)) > 0:
                x, y, depth = _project(views[number], point)
                if 0 <= x < _PIXELS and 0 <= y < _PIXELS:
                    seen_through += depth_m[number, int(x), int(y)] > depth + _MARGIN_M
        total += min(seen_through, 2) / 2
    return total / len(points)
