"""A small, smooth warp that takes up what a pose cannot: a seat a little higher, a shelf a little lower."""

import numpy as np
from numba import njit

from scan2part_core.geometry.oriented import OrientedPoints, PointIndex
from scan2part_core.geometry.registration import match_weight
from scan2part_core.geometry.triangles import Vector, dot, kernel, minus, row

_ALONG, _ACROSS = 5, 3  # nodes for the displacement on each axis: along that axis, and along the other two
_ROUNDS = 2
_NORMAL_WEIGHT_M, _REACH_M, _SCALE_M = 0.08, 0.12, 0.02
_PRIOR = 0.001


def warp_onto(index: PointIndex, probes: OrientedPoints, points: OrientedPoints) -> OrientedPoints:
    """Move `points` by a trilinear field over the index's box that brings `probes` nearer to its surface."""
    low, high = index.box
    size, samples = np.maximum(high - low, 0.05), index.samples
    field, places = np.zeros((3, _ALONG, _ACROSS, _ACROSS)), (probes.points - low) / size
    for _ in range(_ROUNDS):
        moved = OrientedPoints(probes.points + _displacements(field, places), probes.normals)
        rows, _ = index.nearest(moved, _NORMAL_WEIGHT_M, _REACH_M)
        pull, mass = _forces(places, moved.points, moved.normals, samples.points, samples.normals, rows)
        field += (pull - _PRIOR * field) / (mass + _PRIOR)
    return OrientedPoints(points.points + _displacements(field, (points.points - low) / size), points.normals)


@njit(inline="always")
def _node(place: Vector, axis: int, corner: int) -> tuple[tuple, float]:
    """One of the eight nodes round a place in the unit cube, and its share of the displacement there."""
    i, u = _side(place[axis], _ALONG, corner >> 2)
    j, v = _side(place[(axis + 1) % 3], _ACROSS, corner >> 1 & 1)
    k, w = _side(place[(axis + 2) % 3], _ACROSS, corner & 1)
    return (axis, i, j, k), u * v * w


@kernel
def _side(position: float, nodes: int, upper: int) -> tuple[np.uint64, float]:
    position = min(max(position, 0.0), 0.999999) * (nodes - 1)
    below = np.floor(position)
    return np.uint64(np.int64(below) + upper), position - below if upper else below + 1 - position


@kernel
def _displacements(field: np.ndarray, places: np.ndarray) -> np.ndarray:
    result = np.empty((len(places), 3))
    for at in range(len(places)):
        place = row(places, at)
        for axis in range(3):
            total = 0.0
            for corner in range(8):
                node, share = _node(place, axis, corner)
                total += share * field[node]
            result[at, axis] = total
    return result


@kernel
def _forces(
    places: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    samples: np.ndarray,
    sample_normals: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the pull of the point-to-plane gaps, and the row sum of their Hessian: a step that is stable."""
    pull, mass = np.zeros((3, _ALONG, _ACROSS, _ACROSS)), np.zeros((3, _ALONG, _ACROSS, _ACROSS))
    for at in range(len(rows)):
        if rows[at] < 0:
            continue
        normal = row(sample_normals, rows[at])
        gap = dot(minus(row(samples, rows[at]), row(points, at)), normal)
        weight = match_weight(dot(row(normals, at), normal), gap, _SCALE_M) / len(rows)
        spread = abs(normal[0]) + abs(normal[1]) + abs(normal[2])
        for axis in range(3):
            for corner in range(8):
                node, share = _node(row(places, at), axis, corner)
                pull[node] += weight * share * gap * normal[axis]
                mass[node] += weight * share * abs(normal[axis]) * spread
    return pull, mass
