"""Points with normals, and a search for the nearest of them in position and normal together."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from scan2part_core.geometry.triangles import cross, dot, kernel, row

_LEAF = 64  # a power of two, so that a point's place in its leaf fits in the low bits of its distance
_FAR = 1e6  # pads the points and the boxes to whole vectors
_NEVER = np.int32(2**31 - 1)
_HEIGHT_WEIGHT = 2

# Sums may be reordered here, so that the loops over a leaf are vectorized.
_vectorized = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nnan", "nsz", "reassoc"})


@dataclass(frozen=True, eq=False)
class OrientedPoints:
    points: np.ndarray  # float [N, 3]
    normals: np.ndarray  # float [N, 3], of unit length

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: np.ndarray) -> "OrientedPoints":
        return OrientedPoints(self.points.take(rows, axis=0), self.normals.take(rows, axis=0))

    def moved(self, new_from_old: np.ndarray) -> "OrientedPoints":
        return OrientedPoints(*_move(self.points, self.normals, new_from_old))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors [N, 3] scaled to length 1. A zero vector stays zero."""
    return vectors / np.sqrt(np.einsum("na,na->n", vectors, vectors) + 1e-30)[:, None]


def search_order(samples: OrientedPoints, normal_weight: float) -> np.ndarray:
    """An order of the points in which `PointIndex` is fast: each run of 64 lies together and faces one way."""
    return _split(np.hstack([samples.points, normal_weight * samples.normals], dtype=float))


class PointIndex:
    """Finds the nearest sample of a surface. Distance is `sqrt(|Δ position|² + |normal_weight · Δ normal|²)`.

    In choosing, a query's height over a sample's plane counts extra, since a gap along the plane may be only the
    spacing of the samples.

    The result is right for points in any order, and fast for points in `search_order`. That order outlasts a change
    of pose, so a shape is sorted once and indexed in microseconds wherever it stands.
    """

    def __init__(self, samples: OrientedPoints) -> None:
        self.samples = samples
        self._leaves, self._boxes = _pack(samples.points, samples.normals)
        lows, highs = self._boxes[:, :3, : len(self._leaves)].astype(float)
        self.box = lows.min(axis=1), highs.max(axis=1)

    def nearest(self, queries: OrientedPoints, normal_weight: float, limit: float) -> tuple[np.ndarray, np.ndarray]:
        """Each query's nearest point and its distance; -1 and infinity if none is nearer than `limit`."""
        return _search(self._leaves, self._boxes, queries.points, queries.normals, float(normal_weight), float(limit))


@kernel
def _move(points: np.ndarray, normals: np.ndarray, new_from_old: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = row(new_from_old, 0), row(new_from_old, 1), row(new_from_old, 2)
    cofactors = cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1])
    sign = np.sign(dot(rows[0], cofactors[0]))
    new_points, new_normals = np.empty((len(points), 3)), np.empty((len(points), 3))
    for at in range(len(points)):
        point, normal = row(points, at), row(normals, at)
        normal = dot(cofactors[0], normal), dot(cofactors[1], normal), dot(cofactors[2], normal)
        scale = sign / np.sqrt(dot(normal, normal) + 1e-300)
        for axis in range(3):
            new_points[at, axis] = dot(rows[axis], point) + new_from_old[axis, 3]
            new_normals[at, axis] = scale * normal[axis]
    return new_points, new_normals


@kernel
def _split(features: np.ndarray) -> np.ndarray:
    """Halve the points along their widest feature, at a multiple of the leaf size, until only leaves are left."""
    order, spans = np.arange(len(features)), [(0, len(features))]
    while spans:
        first, end = spans.pop()
        if end - first <= _LEAF:
            continue
        widest, most = 0, 0.0
        for axis in range(6):
            count = total = squares = 0.0
            for at in range(first, end, (end - first) // 48 + 1):
                value = features[order[at], axis]
                count, total, squares = count + 1, total + value, squares + value * value
            if squares - total * total / count > most:
                widest, most = axis, squares - total * total / count
        middle = first + (end - first + _LEAF) // (2 * _LEAF) * _LEAF
        _select(features[:, widest], order, first, end, middle)
        spans.append((first, middle))
        spans.append((middle, end))
    return order


@kernel
def _select(values: np.ndarray, order: np.ndarray, first: int, end: int, middle: int) -> None:
    """Quickselect: rearrange `order[first:end]` so that the lowest values stand before `middle`."""
    last = end - 1
    while first < last:
        pivot, low, high = values[order[middle]], first, last
        while low <= high:
            while values[order[low]] < pivot:
                low += 1
            while values[order[high]] > pivot:
                high -= 1
            if low <= high:
                order[low], order[high] = order[high], order[low]
                low, high = low + 1, high - 1
        first, last = low if high < middle else first, high if middle < low else last


@_vectorized
def _pack(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The six features by leaf, [leaves, 6, 64], and the leaves' lows and highs, [2, 6, leaves]."""
    count = -(-len(points) // _LEAF)
    leaves = np.full((count, 6, _LEAF), _FAR, np.float32)
    boxes = np.full((2, 6, -(-count // _LEAF) * _LEAF), _FAR, np.float32)
    for leaf in range(count):
        first = leaf * _LEAF
        for axis in range(6):
            low, high = _FAR, -_FAR
            for at in range(min(_LEAF, len(points) - first)):
                value = points[first + at, axis] if axis < 3 else normals[first + at, axis - 3]
                leaves[leaf, axis, at], low, high = value, min(low, value), max(high, value)
            boxes[0, axis, leaf], boxes[1, axis, leaf] = low, high
    return leaves, boxes


@_vectorized
def _search(
    leaves: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    normal_weight: float,
    limit: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Visit leaves, nearest box first, until no box is nearer than the best point.

    Positive floats sort as their bits do. With an index in the low bits, one integer minimum finds both the least
    distance and its owner, and so the loops are vectorized.
    """
    rows, distances = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
    zero, one, weight = np.float32(0), np.float32(1), np.float32(normal_weight**2)
    weights, count, size = (one, one, one, weight, weight, weight), boxes.shape[2], leaves.shape[2]
    gaps, leaf_bits = np.empty(count, np.int32), np.int32(2 ** int(np.ceil(np.log2(count + 1))) - 1)
    for at in range(len(points)):
        query = _single(points, at) + _single(normals, at)
        for leaf in range(count):
            gap = zero
            for axis in range(6):
                outside = max(boxes[0, axis, leaf] - query[axis], query[axis] - boxes[1, axis, leaf], zero)
                gap += weights[axis] * outside * outside
            gaps[leaf] = np.float32(gap).view(np.int32) & ~leaf_bits | leaf
        best, winner = np.float32((1 + _HEIGHT_WEIGHT) * limit**2).view(np.int32), -1
        while True:
            closest = _NEVER
            for leaf in range(count):
                closest = min(closest, gaps[leaf])
            visited, least = np.uint64(closest & leaf_bits), _NEVER
            if closest & ~leaf_bits >= best or visited >= len(leaves):
                break
            gaps[visited] = _NEVER
            for member in range(size):
                total = height = zero
                for axis in range(6):
                    step = leaves[visited, axis, member] - query[axis]
                    total += weights[axis] * step * step
                    if axis < 3:
                        height += step * leaves[visited, axis + 3, member]
                total += np.float32(_HEIGHT_WEIGHT) * height * height
                least = min(least, np.int32(np.float32(total).view(np.int32) & -_LEAF | member))
            if least < best:
                best, winner = least, int(np.int64(visited) * _LEAF + (least & (_LEAF - 1)))
        squared = zero if winner >= 0 else np.float32(np.inf)
        for axis in range(6 if winner >= 0 else 0):
            squared += weights[axis] * (leaves[winner // _LEAF, axis, winner % _LEAF] - query[axis]) ** 2
        rows[at], distances[at] = (winner, np.sqrt(squared)) if squared < limit**2 else (-1, np.float32(np.inf))
    return rows, distances


@kernel
def _single(vectors: np.ndarray, at: int) -> tuple[np.float32, np.float32, np.float32]:
    return np.float32(vectors[at, 0]), np.float32(vectors[at, 1]), np.float32(vectors[at, 2])
