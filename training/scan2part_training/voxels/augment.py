"""Changes to one training sample, made by the loading threads: crops, warps and mixing."""

from dataclasses import replace

import numba
import numpy as np

from scan2part_training.data.sample import Sample

STRETCH = 0.2
"""A warp scales each axis by up to this share, either way."""


def _labelled_voxel(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """The place of a random voxel, each level-1 class being as likely."""
    coarse = sample.labels[:, 0]
    classes = np.flatnonzero(np.bincount(coarse[coarse >= 0]))
    return sample.coords[rng.choice(np.flatnonzero(coarse == rng.choice(classes)) if len(classes) else len(sample))]


def crop(sample: Sample, voxels: int, rng: np.random.Generator) -> Sample:
    """The `voxels` nearest to an upright line through a labelled voxel."""
    if len(sample) <= voxels:
        return sample
    dx, dy, _ = (sample.coords - _labelled_voxel(sample, rng)).T
    return sample.rows(np.argpartition(dx * dx + dy * dy, voxels)[:voxels])


def crop_cube(sample: Sample, side: int, rng: np.random.Generator) -> Sample:
    """The voxels in a cube that holds a labelled voxel."""
    within = sample.coords - _labelled_voxel(sample, rng) + rng.integers(side // 4, side - side // 4, 3)
    return sample.rows(np.flatnonzero(((within >= 0) & (within < side)).all(1)))


def warp(sample: Sample, rng: np.random.Generator) -> Sample:
    """The sample stretched along random level axes and upwards, rotated by any angle, and laid on a new grid."""

    def rotation() -> np.ndarray:
        cos, sin = np.cos(angle := rng.uniform(0, 2 * np.pi)), np.sin(angle)
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    return resample(sample, rotation() @ np.diag(rng.uniform(1 - STRETCH, 1 + STRETCH, 3)) @ rotation(), rng.random(3))


def resample(sample: Sample, new_from_old: np.ndarray, shift: np.ndarray) -> Sample:
    """Move the voxels by a linear map (3, 3) and a shift. Features are interpolated; labels are the nearest voxel's."""
    coords, features, weights, nearest = _splat(sample.coords @ new_from_old.T + shift, sample.features)
    filled = np.flatnonzero(weights * abs(np.linalg.det(new_from_old)) >= 0.5)
    if not len(filled):
        return sample
    return replace(
        sample.rows(nearest[filled]), coords=coords[filled], features=features[filled] / weights[filled, None]
    )


@numba.njit(cache=True, nogil=True)
def _splat(points: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Spread each point over the eight voxels round it: their coords, summed features and weights, heaviest point."""
    most, count = 8 * len(points), 0
    mask = (1 << int(np.log2(most + 1)) + 1) - 1
    table = np.full(mask + 1, -1, np.int32)
    coords, sums = np.empty((most, 3), np.int32), np.zeros((most, features.shape[1]), np.float32)
    weights, heaviest, nearest = np.zeros(most, np.float32), np.zeros(most, np.float32), np.zeros(most, np.int32)
    for point in range(len(points)):
        px, py, pz = points[point, 0], points[point, 1], points[point, 2]
        low_x, low_y, low_z = int(np.floor(px)), int(np.floor(py)), int(np.floor(pz))
        for corner in range(8):
            x, y, z = low_x + (corner & 1), low_y + (corner >> 1 & 1), low_z + (corner >> 2)
            slot = (x * 73856093 + y * 19349663 + z * 83492791) & mask
            row = table[slot]
            while row >= 0 and (coords[row, 0] != x or coords[row, 1] != y or coords[row, 2] != z):
                slot = (slot + 1) & mask
                row = table[slot]
            if row < 0:
                row = table[slot] = count
                coords[row, 0], coords[row, 1], coords[row, 2] = x, y, z
                count += 1
            weight = (1 - abs(px - x)) * (1 - abs(py - y)) * (1 - abs(pz - z))
            weights[row] += weight
            for channel in range(features.shape[1]):
                sums[row, channel] += weight * features[point, channel]
            if weight > heaviest[row]:
                heaviest[row], nearest[row] = weight, point
    return coords[:count], sums[:count], weights[:count], nearest[:count]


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
