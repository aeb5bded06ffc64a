"""The point operators in Numba. They compile when first used, and are kept."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from scan2part_training.engines.point_operators.plain import KernelOperators

_kernel = njit(cache=True, nogil=True)


class NumbaOperators(KernelOperators):
    name = "numba"

    def farthest(self, points: Tensor, count: int) -> Tensor:
        return torch.from_numpy(_farthest(_array(points.mT), count))

    def ball(self, points: Tensor, centres: Tensor, radius: float, count: int) -> Tensor:
        return torch.from_numpy(_ball(_array(points.mT), _array(centres), np.float32(radius**2), count))

    def nearest(self, points: Tensor, queries: Tensor) -> Tensor:
        return torch.from_numpy(_nearest(_array(points.mT), _array(queries)))

    def collect(self, features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        out = features.new_empty(*index.shape[:2], features.shape[2])
        _collect(_array(features), _array(index), _array(weights), out.numpy())
        return out

    def spread(self, gradient: Tensor, index: Tensor, weights: Tensor, rows: int) -> Tensor:
        out = gradient.new_zeros(len(gradient), rows, gradient.shape[2])
        _spread(_array(gradient), _array(index), _array(weights), out.numpy())
        return out


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


@_kernel
def _measure(axes: np.ndarray, x: float, y: float, z: float, squared: np.ndarray) -> None:
    """The squared distance of each point. Points are stored by axis, (3, N), so that this loop is vectorised."""
    for at in range(len(squared)):
        dx, dy, dz = axes[0, at] - x, axes[1, at] - y, axes[2, at] - z
        squared[at] = dx * dx + dy * dy + dz * dz


@_kernel
def _farthest(points: np.ndarray, count: int) -> np.ndarray:
    taken, squared = np.zeros((len(points), count), np.int64), np.empty(points.shape[2], np.float32)
    bits = squared.view(np.int32)  # they sort like the distances, and the maximum of integers is vectorised
    for block in range(len(points)):
        axes, gaps, last = points[block], np.full(len(bits), np.iinfo(np.int32).max, np.int32), 0
        for step in range(1, count):
            _measure(axes, axes[0, last], axes[1, last], axes[2, last], squared)
            widest = np.int32(np.iinfo(np.int32).min)
            for at in range(len(bits)):
                gaps[at] = min(gaps[at], bits[at])
                widest = max(widest, gaps[at])
            last = 0
            while gaps[last] != widest:
                last += 1
            taken[block, step] = last
    return taken


@_kernel
def _ball(points: np.ndarray, centres: np.ndarray, limit: np.float32, count: int) -> np.ndarray:
    index, squared = np.zeros((*centres.shape[:2], count), np.int64), np.empty(points.shape[2], np.float32)
    for block, centre in np.ndindex(centres.shape[:2]):
        x, y, z = centres[block, centre]
        _measure(points[block], x, y, z, squared)
        members, found = index[block, centre], 0
        for at in range(len(squared)):
            members[found] = at
            found += squared[at] < limit
            if found == count:
                break
        members[found:] = members[0]
    return index


@_kernel
def _nearest(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """All queries meet one point at a time, with no branch, so the loop over them is vectorised."""
    index, chunk = np.zeros((*queries.shape[:2], 3), np.int64), 512
    for block in range(len(points)):
        for first in range(0, queries.shape[1], chunk):
            axes = queries[block, first : first + chunk].T.copy()
            count = axes.shape[1]
            squared = np.empty(count, np.float32)
            gaps, best = np.full((3, count), np.inf, np.float32), np.zeros((3, count), np.int32)
            for at in range(points.shape[2]):
                _measure(axes, points[block, 0, at], points[block, 1, at], points[block, 2, at], squared)
                _insert(squared, np.int32(at), gaps[0], gaps[1], gaps[2], best[0], best[1], best[2])
            index[block, first : first + count] = best.T
    return index


@_kernel
def _insert(
    squared: np.ndarray,
    point: np.int32,
    gap1: np.ndarray,
    gap2: np.ndarray,
    gap3: np.ndarray,
    best1: np.ndarray,
    best2: np.ndarray,
    best3: np.ndarray,
) -> None:
    for at in range(len(squared)):
        new, one, two, three = squared[at], gap1[at], gap2[at], gap3[at]
        first, second, third = best1[at], best2[at], best3[at]
        best3[at] = second if new < two else point if new < three else third
        best2[at] = first if new < one else point if new < two else second
        best1[at] = point if new < one else first
        gap1[at], gap2[at], gap3[at] = min(new, one), min(max(new, one), two), min(max(new, two), three)


@_kernel
def _collect(features: np.ndarray, index: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for block, query in np.ndindex(index.shape[:2]):
        a, b, c = index[block, query]
        u, v, w = weights[block, query]
        rows = features[block]
        for at in range(out.shape[2]):
            out[block, query, at] = u * rows[a, at] + v * rows[b, at] + w * rows[c, at]


@_kernel
def _spread(gradient: np.ndarray, index: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for block, query, corner in np.ndindex(index.shape):
        target, source = out[block, index[block, query, corner]], gradient[block, query]
        weight = weights[block, query, corner]
        for at in range(len(target)):
            target[at] += weight * source[at]
