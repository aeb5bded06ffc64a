"""Height above the floor, as an input. Tracking drift bends a real scan's floor, so the floor is found locally."""

from dataclasses import replace

import numpy as np

from scan2part_training.data.sample import Sample

_CELL_CM, _WINDOW_CELLS = 25, 11
_MOST_RISE_CM = 40


def with_height(sample: Sample, size_cm: int) -> Sample:
    """With one more feature: each voxel's height above the floor, in metres."""
    z = sample.coords[:, 2]
    height_m = (z - _floor(sample.coords, size_cm) if len(z) else z) * (size_cm / 100)
    return replace(sample, features=np.column_stack([sample.features, height_m]).astype(np.float32))


def _floor(coords: np.ndarray, size_cm: int) -> np.ndarray:
    """Under each voxel: the lowest z nearby, held near the level that 1% of all voxels lie below."""
    from scipy import ndimage  # a training step needs only torch, Triton and Numba

    level = np.quantile(coords[:, 2], 0.01, method="lower")
    cells = tuple(((coords[:, :2] - coords[:, :2].min(axis=0)) * size_cm // _CELL_CM).T)
    lowest = np.full([axis.max() + 1 for axis in cells], level + _MOST_RISE_CM / size_cm)
    np.minimum.at(lowest, cells, coords[:, 2].clip(min=level).astype(float))
    return ndimage.uniform_filter(ndimage.minimum_filter(lowest, _WINDOW_CELLS), 3)[cells]
