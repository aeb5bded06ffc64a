"""Giving a training sample the faults of real scans and sparse clouds, so that a model does not lean on clean ones."""

import numpy as np

from scan2part_training.data.sample import Sample

TILT_RAD = 0.05
"""The standard deviation of the tilt that a warp then adds: parts of real scans are that far from level."""
_BENT_FLOOR_SHARE = 0.3
_FLIPPED_SHARE = 0.3
"""Of samples: those with a patch whose normals point inward, as a cloud's estimated ones sometimes do."""
_HOLE_RADIUS_M, _BACKGROUND_HOLE_RADIUS_M, _PATCH_RADIUS_M = (0.05, 0.25), (0.3, 1.1), (0.1, 0.5)


def degrade(sample: Sample, size_cm: int, has_height: bool, rng: np.random.Generator) -> Sample:
    """The sample with holes, inexact distances and, if that is its last feature, inexact heights."""
    if not len(sample):
        return sample
    points_m, features = sample.coords * np.float32(size_cm / 100), sample.features.copy()

    def balls(count: int, radius_m: tuple[float, float]) -> np.ndarray:
        inside = np.zeros(len(sample), bool)
        for centre in points_m[rng.integers(len(sample), size=count)]:
            inside |= np.einsum("ij,ij->i", steps := points_m - centre, steps) < rng.uniform(*radius_m) ** 2
        return inside

    distance = features[:, 0]
    distance += rng.normal(0, rng.uniform(0, 0.5) * distance.std(), len(sample))
    distance *= rng.uniform(0.8, 1.2)
    distance[balls(int(rng.random() < _FLIPPED_SHARE), _PATCH_RADIUS_M)] *= -1
    if has_height:
        features[:, -1] = features[:, -1] * rng.uniform(0.88, 1.12) + rng.normal(0, 0.04)
        features[:, -1] += rng.uniform(-0.15, 0.3) if rng.random() < _BENT_FLOOR_SHARE else 0

    lost = balls(int(rng.integers(4)), _HOLE_RADIUS_M) | (rng.random(len(sample)) < rng.uniform(0, 0.08))
    lost |= balls(int(rng.integers(3)), _BACKGROUND_HOLE_RADIUS_M) & (sample.instances[:, 0] < 0)
    degraded = Sample(sample.coords, features, sample.labels, sample.instances)
    return degraded if lost.all() else degraded.rows(~lost)
