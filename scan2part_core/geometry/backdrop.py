"""The planes that an object stands on or against: the floor, a wall, the table under a monitor."""

import numpy as np

from scan2part_core.geometry.oriented import OrientedPoints, PointIndex, unit

_TRIES = 24
_MOST_PLANES = 4
_FEWEST_POINTS, _LEAST_SHARE = 8, 0.08
_BESIDE_M = 0.08
_ROUGH_M, _FINE_M, _FLAT = 0.03, 0.012, 0.95
_INTRUSION_M = 0.06  # how far a shape that is not yet fitted may reach through its backdrop
_ON_M, _FACING = 0.008, 0.45


def backdrop_planes(shape: PointIndex, around: OrientedPoints) -> np.ndarray:
    """[P, 4]: the large planes among some points that have the shape in front. Each is a normal and an offset.

    A plane within the shape's outline may be the object's own, so only what reaches out beside its box counts.
    """
    low, high = shape.box
    beside_m = np.maximum(low - around.points, around.points - high) * (np.abs(around.normals) < 0.7)
    planes = _planes(around.take(np.flatnonzero(beside_m.max(axis=1, initial=0) > _BESIDE_M)))
    return planes[(planes[:, :3] @ shape.samples.points[::32].T - planes[:, 3:]).min(axis=1) > -_INTRUSION_M]


def on_planes(points: OrientedPoints, planes: np.ndarray) -> np.ndarray:
    """bool [N]: the points that lie on or behind a plane, and face its way."""
    behind = planes[:, :3] @ points.points.T < planes[:, 3:] + _ON_M
    return (behind & (planes[:, :3] @ points.normals.T > _FACING)).any(axis=0)


def _planes(found: OrientedPoints) -> np.ndarray:
    """RANSAC, with the tangent planes of a few points as the hypotheses."""

    def inliers(seeds: OrientedPoints, thickness_m: float) -> np.ndarray:
        heights = seeds.normals @ found.points.T - (seeds.normals * seeds.points).sum(axis=1, keepdims=True)
        return (np.abs(heights) < thickness_m) & (seeds.normals @ found.normals.T > _FLAT)

    def means(members: np.ndarray) -> OrientedPoints:
        shares = members / members.sum(axis=1, keepdims=True).clip(1)
        return OrientedPoints(shares @ found.points, unit(shares @ found.normals))

    members = inliers(found.take(np.arange(0, len(found), len(found) // _TRIES + 1)), _ROUGH_M)
    members = inliers(means(inliers(means(members), _ROUGH_M)), _FINE_M)
    chosen, left = list[int](), np.ones(len(found))
    while len(found) and len(chosen) < _MOST_PLANES:
        support = members @ left
        if support.max() < max(_FEWEST_POINTS, _LEAST_SHARE * len(found)):
            break
        chosen.append(int(support.argmax()))
        left[members[chosen[-1]]] = 0
    planes = means(members[chosen])
    return np.column_stack([planes.normals, (planes.normals * planes.points).sum(axis=1)])
