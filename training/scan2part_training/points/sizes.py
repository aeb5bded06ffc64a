"""The size of an instance, measured so that it does not depend on a scan's density."""

import numpy as np

_CELL_M = 0.05


def instance_sizes(xyz: np.ndarray, instance: np.ndarray) -> np.ndarray:
    """How many 5 cm cells each instance touches. Unlike its number of points, that does not depend on the scanner."""
    cells = np.floor(xyz.T / _CELL_M + 0.25).astype(np.int64)  # off the lattice that voxels' centres lie on
    cells -= cells.min(1, keepdims=True)
    extent = cells.max(1) + 1
    keys = np.sort(
        ((instance.astype(np.int64) + 1) * extent[0] + cells[0]) * extent[1:].prod() + cells[1] * extent[2] + cells[2]
    )
    return np.bincount(keys[np.diff(keys, prepend=-1) > 0] // extent.prod(), minlength=instance.max() + 2)[1:]
