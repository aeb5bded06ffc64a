"""A cloud's local shape: even spacing, nearest neighbours, and the plane through them."""

import numpy as np
from scipy.spatial import KDTree

from scan2part_core.geometry.triangles import cross, dot, kernel, minus, row


def thin(points: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean [M, 3] of the points [N, 3] in each occupied cell of a grid, and each point's row [N] among them."""
    cells = ((points - points.min(axis=0)) / cell).astype(np.int64)
    rows = np.unique(cells @ [1 << 42, 1 << 21, 1], return_inverse=True)[1]
    sums = np.column_stack([np.bincount(rows, column) for column in points.T])
    return sums / np.bincount(rows)[:, None], rows


def nearest_rows(points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """[Q, count]: the rows of the points nearest to each query, nearest first. Fewer, if there are fewer points."""
    tree = KDTree(points, balanced_tree=False)
    return tree.query(queries, min(count, len(points)))[1].reshape(len(queries), -1)


@kernel
def plane_normals(points: np.ndarray, neighbours: np.ndarray, falloff: float) -> np.ndarray:
    """[N, 3]: the unit normal, of either sign, of the plane that fits each row of `neighbours` [N, K] best.

    The farthest neighbour weighs `exp(-falloff)` as much as the first, so a high falloff follows sharper bends.
    """
    normals = np.empty((len(neighbours), 3))
    for at in range(len(neighbours)):
        first, mean, moments = row(points, neighbours[at, 0]), np.zeros(3), np.zeros((3, 3))
        farthest, total = minus(row(points, neighbours[at, -1]), first), 0.0
        for other in neighbours[at]:
            offset = minus(row(points, other), first)
            weight = np.exp(-falloff * dot(offset, offset) / (dot(farthest, farthest) + 1e-300))
            total += weight
            for i in range(3):
                mean[i] += weight * offset[i]
                for j in range(3):
                    moments[i, j] += weight * offset[i] * offset[j]
        for i in range(3):
            for j in range(3):
                moments[i, j] -= mean[i] * mean[j] / total
        normals[at, 0], normals[at, 1], normals[at, 2] = _least_axis(moments)
    return normals


@kernel
def _least_axis(moments: np.ndarray) -> tuple[float, float, float]:
    """A symmetric matrix's least eigenvector is its adjugate's greatest, which power iteration finds."""
    a, b, c = row(moments, 0), row(moments, 1), row(moments, 2)
    x, y, z = cross(b, c), cross(c, a), cross(a, b)
    axis = x if x[0] > max(y[1], z[2]) else y if y[1] > z[2] else z
    for _ in range(8):
        length = np.sqrt(dot(axis, axis))
        if length < 1e-150:  # the points lie on a line
            return 0.0, 0.0, 1.0
        normal = axis[0] / length, axis[1] / length, axis[2] / length
        axis = dot(x, normal), dot(y, normal), dot(z, normal)
    return normal
