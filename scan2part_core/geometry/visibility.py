"""Which side of a surface was scanned: the side that someone walking through the room can see."""

import numpy as np

from scan2part_core.geometry.neighbours import nearest_rows, thin
from scan2part_core.geometry.triangles import Vector, dot, kernel, minus, row

_CELL_M = 0.04
_MOST_CELLS = 1e8
_EYE_M = 1.2  # over any level surface
_STEP_M = 0.6  # between viewpoints
_VIEWS = 32  # that vote on each point
_LOOK_M = 6.0
_AROUND = np.array([(np.cos(a), np.sin(a), rise) for a in np.arange(12) * np.pi / 6 + 0.1 for rise in (0, 0.4)])


def seen_side(surface_m: np.ndarray, points_m: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """[N], from -1 to 1: positive where a point is seen from the side of its normal, and 0 where it is hidden.

    `surface_m` [S, 3] samples the whole upright scan, about every 4 cm; `points_m` [N, 3] lie on it.
    """
    low, high = surface_m.min(axis=0), surface_m.max(axis=0)
    cell_m = max(_CELL_M, np.cbrt(np.prod(high - low + 1) / _MOST_CELLS))
    cells = ((surface_m - low) / cell_m).astype(int)
    solid = np.zeros(cells.max(axis=0) + 1, bool)
    solid[tuple(cells.T)] = True

    level = points_m[np.abs(normals[:, 2]) > 0.95]
    if not len(level):
        return np.zeros(len(points_m))
    eyes = (thin(level, _STEP_M)[0] + [0, 0, _EYE_M] - low) / cell_m
    weights = (_enclosure(solid, eyes, _AROUND * _LOOK_M / cell_m) + 0.05) ** 2
    indoors = weights >= 0.3 * np.quantile(weights, 0.9)  # not on the roof, nor behind a wall
    eyes, weights, points = eyes[indoors], weights[indoors], (points_m - low) / cell_m
    places, place_of = thin(points, _STEP_M / 2 / cell_m)
    return _vote(solid, points, normals, eyes, weights / weights.max(), nearest_rows(eyes, places, _VIEWS)[place_of])


@kernel
def _enclosure(solid: np.ndarray, eyes: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """The share of the rays from each eye that meet the scan."""
    shares = np.zeros(len(eyes))
    for eye in range(len(eyes)):
        for ray in range(len(rays)):
            shares[eye] += _blocked(solid, row(eyes, eye), row(rays, ray)) / len(rays)
    return shares


@kernel
def _vote(
    solid: np.ndarray, points: np.ndarray, normals: np.ndarray, eyes: np.ndarray, weights: np.ndarray, near: np.ndarray
) -> np.ndarray:
    votes = np.zeros(len(points))
    for at in range(len(points)):
        point, normal = row(points, at), row(normals, at)
        for eye in near[at]:
            sight = minus(row(eyes, eye), point)
            cosine = dot(sight, normal) / (np.sqrt(dot(sight, sight)) + 1e-9)
            lift = 1.3 if cosine > 0 else -1.3  # in cells: clear of the point's own surface
            start = point[0] + lift * normal[0], point[1] + lift * normal[1], point[2] + lift * normal[2]
            if not _blocked(solid, start, minus(row(eyes, eye), start)):
                votes[at] += weights[eye] * cosine / near.shape[1]
    return votes


@kernel
def _blocked(solid: np.ndarray, start: Vector, ray: Vector) -> bool:
    steps = int(max(abs(ray[0]), abs(ray[1]), abs(ray[2]))) + 1
    dx, dy, dz = ray[0] / steps, ray[1] / steps, ray[2] / steps
    for step in range(steps):
        x, y, z = start[0] + step * dx, start[1] + step * dy, start[2] + step * dz
        inside = min(x, y, z) >= 0 and x < solid.shape[0] and y < solid.shape[1] and z < solid.shape[2]
        if inside and solid[np.uint64(x), np.uint64(y), np.uint64(z)]:
            return True
    return False
