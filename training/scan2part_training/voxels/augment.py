"""Changes to one training sample, made by the loading threads: warps and mixing."""

import math

import numba
import numpy as np

from scan2part_training.data.sample import Sample

STRETCH = 0.2
"""A warp scales each axis by up to this share, either way."""


def warp(sample: Sample, rng: np.random.Generator, tilt_rad: float = 0) -> Sample:
    """The sample stretched along random level axes and upwards, rotated by any angle, and laid on a new grid.

    `tilt_rad` is the standard deviation of a rotation about a level axis.
    """

    def rotation() -> np.ndarray:
        cos, sin = np.cos(angle := rng.uniform(0, 2 * np.pi)), np.sin(angle)
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    new_from_old = rotation() @ np.diag(rng.uniform(1 - STRETCH, 1 + STRETCH, 3)) @ rotation()
    if tilt_rad:
        cos, sin = np.cos(angle := rng.normal(0, tilt_rad)), np.sin(angle)
        new_from_old = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ new_from_old
    return resample(sample, new_from_old, rng.random(3))


def resample(sample: Sample, new_from_old: np.ndarray, shift: np.ndarray) -> Sample:
    """Move the voxels by a linear map (3, 3) and a shift. Features are interpolated; labels are the nearest voxel's."""
    if not len(sample):
        return sample
    cells, fractions = _move(sample.coords, new_from_old, shift)
    coords, targets, shares = _splat(cells, fractions, 0.5 / abs(np.linalg.det(new_from_old)))
    if not len(coords):
        return sample
    features, nearest = _blend(sample.features, targets, shares, len(coords))
    return Sample(coords, features, _take(sample.labels, nearest), _take(sample.instances, nearest))


@numba.njit(cache=True, nogil=True)
def _move(coords: np.ndarray, new_from_old: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each voxel lands: the whole and the fractional part, each (3, N)."""
    cells, fractions = np.empty((3, len(coords)), np.int32), np.empty((3, len(coords)), np.float32)
    for axis in range(3):
        (a, b, c), d = new_from_old[axis], shift[axis]
        for row in range(len(coords)):
            place = a * coords[row, 0] + b * coords[row, 1] + c * coords[row, 2] + d
            cells[axis, row] = cell = math.floor(place)
            fractions[axis, row] = place - cell
    return cells, fractions


@numba.njit(cache=True, nogil=True)
def _ragged_grid(cells: np.ndarray) -> tuple[int, int, np.ndarray, np.ndarray, np.ndarray]:
    """Slots for the eight voxels round each point, in which each column spans only the heights that it needs.

    Gives the least x and y; and for each column (X, Y) its least z, its height, and the slot that z = 0 would have.
    """
    x0, y0 = cells[0].min(), cells[1].min()
    shape = cells[0].max() - x0 + 2, cells[1].max() - y0 + 2
    low, high = np.full(shape, 1 << 29, np.int32), np.full(shape, -(1 << 29), np.int32)
    for point in range(cells.shape[1]):
        x, y, z = cells[0, point] - x0, cells[1, point] - y0, cells[2, point]
        low[x, y], high[x, y] = min(low[x, y], z), max(high[x, y], z + 2)
    for x in range(shape[0] - 1, -1, -1):  # a point also reaches the next column along each axis
        for y in range(shape[1] - 1, -1, -1):
            u, v = max(x - 1, 0), max(y - 1, 0)
            low[x, y] = min(low[x, y], low[u, y], low[x, v], low[u, v])
            high[x, y] = max(high[x, y], high[u, y], high[x, v], high[u, v])
    height = np.maximum(high - low, 0)
    return x0, y0, low, height, height.cumsum().reshape(shape) - height - low


@numba.njit(cache=True, nogil=True)
def _splat(cells: np.ndarray, fractions: np.ndarray, least_weight: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spread each point over the eight voxels round it, and keep the M voxels that get enough weight.

    Gives their coords, and (N, 8) each point's voxels and its shares in them. A voxel that is not kept is M.
    """
    x0, y0, low, height, origin = _ragged_grid(cells)
    points, one = cells.shape[1], np.float32(1)
    targets, shares = np.empty((points, 8), np.uint32), np.empty((points, 8), np.float32)
    weights = np.zeros(height.sum(), np.float32)
    for point in range(points):
        x, y, z = cells[0, point] - x0, cells[1, point] - y0, cells[2, point]
        fx, fy, fz = fractions[0, point], fractions[1, point], fractions[2, point]
        for corner in range(8):
            dx, dy, dz = corner >> 2, corner >> 1 & 1, corner & 1
            share = (fx if dx else one - fx) * (fy if dy else one - fy) * (fz if dz else one - fz)
            slot = np.uint32(origin[x + dx, y + dy] + z + dz)
            targets[point, corner], shares[point, corner] = slot, share
            weights[slot] += share

    count = (weights >= least_weight).sum()
    coords, rows, row = np.empty((count, 3), np.int32), np.full(len(weights), count, np.uint32), 0
    for x in range(low.shape[0]):
        for y in range(low.shape[1]):
            first, bottom = origin[x, y], low[x, y]
            for z in range(bottom, bottom + height[x, y]):
                if weights[np.uint32(first + z)] >= least_weight:
                    coords[row, 0], coords[row, 1], coords[row, 2], rows[first + z] = x + x0, y + y0, z, row
                    row += 1
    for point in range(points):
        for corner in range(8):
            targets[point, corner] = rows[targets[point, corner]]
    return coords, targets, shares


@numba.njit(cache=True, nogil=True)
def _blend(features: np.ndarray, targets: np.ndarray, shares: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each voxel that `_splat` kept, the weighted mean of its points' features, and its heaviest point."""
    channels, bits = features.shape[1], shares.view(np.int32)  # they sort like the shares
    sums, weights = np.zeros((count + 1, channels), np.float32), np.zeros(count + 1, np.float32)
    heaviest = np.zeros(count + 1, np.int64)
    for point in range(len(features)):
        for corner in range(8):
            target = targets[point, corner]
            weights[target] += shares[point, corner]
            heaviest[target] = max(heaviest[target], np.int64(bits[point, corner]) << 32 | point)
        for channel in range(channels):
            value = features[point, channel]
            for corner in range(8):
                sums[targets[point, corner], channel] += shares[point, corner] * value
    for row in range(count):
        for channel in range(channels):
            sums[row, channel] /= weights[row]
    return sums[:count], heaviest[:count] & 0xFFFFFFFF


@numba.njit(cache=True, nogil=True)
def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = np.empty((len(rows), values.shape[1]), values.dtype)
    for column in range(values.shape[1]):
        for at in range(len(rows)):
            taken[at, column] = values[rows[at], column]
    return taken


def mix(first: Sample, second: Sample) -> Sample:
    """Two samples in one place, with their middles together. Where both have a voxel, the first keeps it."""
    shift = (first.coords.mean(0) - second.coords.mean(0)).round().astype(np.int32)
    shift[2] = first.coords[:, 2].min() - second.coords[:, 2].min()
    instances = np.where(second.instances >= 0, second.instances + first.instances.max(0) + 1, -1)
    both = Sample(
        np.concatenate([first.coords, second.coords + shift]),
        np.concatenate([first.features, second.features]),
        np.concatenate([first.labels, second.labels]),
        np.concatenate([first.instances, instances]),
    )
    return both.rows(np.unique(both.coords @ np.array([1, 1 << 20, 1 << 40]), return_index=True)[1])
