"""A mesh prepared for two questions: points spread evenly over it, and its nearest point to any other."""

from functools import cached_property

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.triangles import Vector, areas, around, bounds, box, corners, kernel, minus, nearest, row

_LEAF = 16
_PLASTIC = 1.324717957244746  # its inverse powers step through the unit square more evenly than random numbers


class Surface:
    """Degenerate triangles, and vertices that no triangle uses, are no part of it."""

    def __init__(self, mesh: Mesh) -> None:
        self.vertices = np.ascontiguousarray(mesh.vertices, float)
        face_areas = areas(self.vertices, mesh.faces)
        self.faces, self.areas = mesh.faces.compress(face_areas > 0, axis=0), face_areas[face_areas > 0]

    def box(self, rotation: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The low and high corner, after `rotation` [3, 3]."""
        return bounds(self.vertices if rotation is None else self.vertices @ rotation.T, self.faces)

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`count` points [count, 3], uniform by area and the same every time, and the face of each."""
        steps, cumulative = np.arange(count)[:, None] + 0.5, self.areas.cumsum()
        faces = cumulative.searchsorted(steps[:, 0] * (cumulative[-1] / count))
        weights = steps / [_PLASTIC, _PLASTIC**2] % 1
        v, w = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights).T[:, :, None]
        a, b, c = self.vertices[self.faces[faces].T]
        return a + v * (b - a) + w * (c - a), faces

    def normals(self, faces: np.ndarray) -> np.ndarray:
        a, b, c = self.vertices[self.faces[faces].T]
        return np.cross(b - a, c - a) / (2 * self.areas[faces, None])

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The surface's nearest point to each of `points` [N, 3], and its face."""
        return _search(np.ascontiguousarray(points), self.vertices, self.faces, *self._tree)

    @cached_property
    def _tree(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _grow(self.vertices, self.faces)


@kernel
def _grow(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tree of boxes, halved at the middle of the faces' centres.

    Node n holds `order[first:end]`, for `first, end, child = nodes[n]`; its children are `child` and `child + 1`,
    or `child` is 0. Its box runs from `boxes[2 * n]` to `boxes[2 * n + 1]`.
    """
    count = len(faces)
    order, centres = np.empty(count, np.int32), np.empty((count, 3), np.float32)
    for face in range(count):
        a, b, c = corners(vertices, faces, face)
        low, high = box(a, b, c)
        order[face] = face
        for axis in range(3):
            centres[face, axis] = low[axis] + high[axis]

    nodes, total = np.empty((2 * count, 3), np.int32), 1
    nodes[0, 0], nodes[0, 1] = 0, count
    for node in range(2 * count):
        if node == total:
            break
        first, end, nodes[node, 2] = nodes[node, 0], nodes[node, 1], 0
        if end - first > _LEAF:
            middle = _halve(centres, order, first, end)
            nodes[total, 0], nodes[total, 1], nodes[total + 1, 0], nodes[total + 1, 1] = first, middle, middle, end
            nodes[node, 2], total = total, total + 2
    return order, nodes[:total], _boxes(vertices, faces, order, nodes[:total])


@kernel
def _boxes(vertices: np.ndarray, faces: np.ndarray, order: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    boxes = np.empty((2 * len(nodes), 3))
    for node in range(len(nodes) - 1, -1, -1):
        first, end, child = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        if child:
            whole = around(_box_of(boxes, child), _box_of(boxes, child + 1))
        else:
            whole = box(*corners(vertices, faces, order[first]))
            for at in range(first + 1, end):
                whole = around(whole, box(*corners(vertices, faces, order[at])))
        for axis in range(3):
            boxes[2 * node, axis], boxes[2 * node + 1, axis] = whole[0][axis], whole[1][axis]
    return boxes


@kernel
def _box_of(boxes: np.ndarray, node: int) -> tuple[Vector, Vector]:
    return row(boxes, 2 * node), row(boxes, 2 * node + 1)


@kernel
def _halve(centres: np.ndarray, order: np.ndarray, first: int, end: int) -> int:
    """Put the faces on the low side of the longest axis first. Returns where the others begin."""
    low = high = row(centres, order[first])
    for at in range(first, end, (end - first) // 16 + 1):  # a few faces tell the extent well enough
        low, high = box(low, high, row(centres, order[at]))
    extent = minus(high, low)
    axis = 0 if extent[0] >= max(extent[1], extent[2]) else 1 if extent[1] >= extent[2] else 2
    plane, middle = (low[axis] + high[axis]) / 2, first
    for at in range(first, end):
        face = order[at]
        order[at], order[middle] = order[middle], face
        middle += centres[face, axis] < plane
    return middle if first < middle < end else (first + end) // 2


@kernel
def _gap(point: Vector, boxes: np.ndarray, node: int) -> float:
    """The squared distance to a node's box."""
    low, high = _box_of(boxes, node)
    under, over = minus(low, point), minus(point, high)
    return max(under[0], over[0], 0.0) ** 2 + max(under[1], over[1], 0.0) ** 2 + max(under[2], over[2], 0.0) ** 2


@kernel
def _search(
    points: np.ndarray, vertices: np.ndarray, faces: np.ndarray, order: np.ndarray, nodes: np.ndarray, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    found, found_faces = np.empty((len(points), 3)), np.empty(len(points), np.int64)
    stack = np.empty(len(nodes) + 1, np.int32)
    for at in range(len(points)):
        point, best, best_face, best_v, best_w = row(points, at), 1e300, 0, 0.0, 0.0
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if _gap(point, boxes, node) >= best:
                continue
            child = nodes[node, 2]
            if child:
                second_nearer = _gap(point, boxes, child + 1) < _gap(point, boxes, child)
                stack[depth], stack[depth + 1], depth = child + 1 - second_nearer, child + second_nearer, depth + 2
                continue
            for member in range(nodes[node, 0], nodes[node, 1]):
                a, b, c = corners(vertices, faces, order[member])
                squared, v, w = nearest(minus(point, a), minus(b, a), minus(c, a))
                if squared < best:
                    best, best_face, best_v, best_w = squared, order[member], v, w
        a, b, c = corners(vertices, faces, best_face)
        found_faces[at] = best_face
        for axis in range(3):
            found[at, axis] = a[axis] + best_v * (b[axis] - a[axis]) + best_w * (c[axis] - a[axis])
    return found, found_faces
