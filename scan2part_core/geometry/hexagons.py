"""The piece of surface that each point of a cloud stands for: nearly its Voronoi cell, in its tangent plane."""

import numpy as np

from scan2part_core.geometry.triangles import cross, dot, kernel, minus, row

_CORNERS = 6
_OVERLAP = 1.1
_LONGEST_M = 0.1


@kernel
def hexagons(points: np.ndarray, normals: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """[N, 6, 3]: corners round each point, anticlockwise about its normal, that lie halfway to its neighbours."""
    corners = np.empty((len(points), _CORNERS, 3))
    for at in range(len(points)):
        point, normal = row(points, at), row(normals, at)
        u = cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0))
        v, unit = cross(normal, u), 1 / np.sqrt(dot(u, u))
        farthest = minus(row(points, neighbours[at, -1]), point)
        limit = min(max(0.6 * np.sqrt(dot(farthest, farthest)), 0.005), _LONGEST_M)
        for corner in range(_CORNERS):
            a, b = unit * np.cos(corner * 2 * np.pi / _CORNERS), unit * np.sin(corner * 2 * np.pi / _CORNERS)
            spoke, length = (a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]), 2 * limit
            for other in neighbours[at, 1:]:
                step = minus(row(points, other), point)
                if dot(step, spoke) > 0:
                    length = min(length, dot(step, step) / (2 * dot(step, spoke)))
            length = min(length, limit) if length < 2 * limit else 0.3 * limit  # else the surface ends here
            for axis in range(3):
                corners[at, corner, axis] = point[axis] + _OVERLAP * length * spoke[axis]
    return corners
