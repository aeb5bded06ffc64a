"""Samples of the surface of a shape that a camera could see.

PartNet's faces are wound either way, and many lie inside the shape. Looking at it from all round settles both.
"""

import itertools

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.oriented import OrientedPoints, search_order, unit
from scan2part_core.geometry.surface import Surface
from scan2part_core.geometry.triangles import areas, kernel

_BINS = 96  # along each side of a view
_CLEARANCE = 2e-4  # of the shape's diagonal: a face must be this far in front of a point to hide it
_GRAZING = 0.15  # the least cosine between a normal and a view that sees it


def _views() -> np.ndarray:
    """Rotations [7, 3, 3] whose last rows point at a cube's faces and corners, tilted so that no edge lines up."""
    axes = np.vstack([np.eye(3), [(x, 1, z) for x, z in itertools.product((-1, 1), repeat=2)]])
    forward = unit(axes + np.array([0.07, 0.11, 0.05]))
    right = unit(np.cross(forward, [0.6, 0.1, 0.8]))
    return np.stack([right, np.cross(forward, right), forward], axis=1)


def exposed_samples(mesh: Mesh, count: int) -> tuple[OrientedPoints, np.ndarray]:
    """Of `count` points spread evenly over a mesh, those that show from outside, and the face of each.

    Normals point outwards, so a sheet that shows on both sides gives each point twice. They come in `search_order`.
    """
    surface = Surface(mesh)
    points, faces = surface.sample(count)
    normals, (low, high) = surface.normals(faces), surface.box()
    diagonal = np.linalg.norm(high - low)
    front, back = np.zeros((2, count), bool)
    for view in _views():
        ahead, behind = _unhidden(surface.vertices @ view.T, surface.faces, points @ view.T, _CLEARANCE * diagonal)
        facing = normals @ view[2]
        towards, away = facing > _GRAZING, facing < -_GRAZING
        front |= ahead & towards | behind & away
        back |= ahead & away | behind & towards
    rows = np.concatenate([np.flatnonzero(front), np.flatnonzero(back)])
    samples = OrientedPoints(points[rows], np.vstack([normals[front], -normals[back]]))
    order = search_order(samples, 0.05 * diagonal)
    return samples.take(order), np.flatnonzero(areas(surface.vertices, mesh.faces) > 0)[faces[rows[order]]]


@kernel
def _unhidden(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray, clearance: float) -> np.ndarray:
    """bool [2, N]: does no face lie over each point along +z, and along -z?"""
    x0, y0 = points[:, 0].min(), points[:, 1].min()
    per_x = (_BINS - 1) / (points[:, 0].max() - x0 + clearance)
    per_y = (_BINS - 1) / (points[:, 1].max() - y0 + clearance)
    bins = ((points[:, 0] - x0) * per_x).astype(np.int64) * _BINS + ((points[:, 1] - y0) * per_y).astype(np.int64)
    ends = np.bincount(bins + 1, None, _BINS**2 + 1).cumsum()
    starts, place, xyz = ends.copy(), np.empty(len(points), np.int64), np.empty((3, len(points)))
    for at in range(len(points)):
        place[at] = ends[bins[at]]
        ends[bins[at]] += 1
        xyz[0, place[at]], xyz[1, place[at]], xyz[2, place[at]] = points[at, 0], points[at, 1], points[at, 2]

    clear = np.ones((2, len(points)), np.bool_)
    for face in range(len(faces)):
        a, b, c = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
        ax, ay, az = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        bx, by, bz = vertices[b, 0] - ax, vertices[b, 1] - ay, vertices[b, 2] - az
        cx, cy, cz = vertices[c, 0] - ax, vertices[c, 1] - ay, vertices[c, 2] - az
        twice_area = bx * cy - by * cx
        if twice_area == 0:
            continue
        first_x, last_x = _bins_of(ax - x0, bx, cx, per_x)
        first_y, last_y = _bins_of(ay - y0, by, cy, per_y)
        inverse = 1 / twice_area
        for column in range(first_x * _BINS, last_x * _BINS + 1, _BINS):
            for at in range(np.uint64(starts[column + first_y]), np.uint64(starts[column + last_y + 1])):
                x, y = xyz[0, at] - ax, xyz[1, at] - ay
                v, w = (x * cy - y * cx) * inverse, (bx * y - by * x) * inverse
                inside, over = min(v, w, 1 - v - w) >= 0, az + v * bz + w * cz - xyz[2, at]
                clear[0, at] &= not (inside & (over > clearance))
                clear[1, at] &= not (inside & (over < -clearance))
    return clear[:, place]


@kernel
def _bins_of(a: float, ab: float, ac: float, per_unit: float) -> tuple[int, int]:
    """The first and last bin that a triangle covers along one axis."""
    low, high = (a + min(ab, ac, 0.0)) * per_unit, (a + max(ab, ac, 0.0)) * per_unit
    return int(min(max(low, 0.0), _BINS - 1.0)), int(min(max(high, 0.0), _BINS - 1.0))
