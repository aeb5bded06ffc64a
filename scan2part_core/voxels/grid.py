"""From voxels back to a surface: which voxel holds a point, and which way the surface faces there."""

import numpy as np

_STRIDES = np.array([1 << 42, 1 << 21, 1])
_LIMIT = (1 << 20) - 1  # on an index, so that three fit in one key


def rows_at(coords: np.ndarray, size_cm: int, points_m: np.ndarray) -> np.ndarray:
    """For each point [V, 3], the row of `coords` [N, 3] whose voxel holds it, or -1.

    Every vertex of a scan's surface lies in an observed voxel, so this carries labels from voxels to a mesh.
    """
    points_m = np.nan_to_num(np.asarray(points_m, float), nan=_LIMIT)
    cells = np.floor(points_m * (100 / size_cm)).clip(-_LIMIT, _LIMIT).astype(np.int64)
    return _find(coords @ _STRIDES, cells @ _STRIDES)


def at_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, with -1 where the row is -1."""
    return np.append(values, np.array(-1, values.dtype))[rows]


def normals(coords: np.ndarray, sdf: np.ndarray) -> np.ndarray:
    """float32 [N, 3]: for observed voxels, the unit direction in which `sdf` grows; straight up where it has none."""
    keys = coords @ _STRIDES
    gradient = np.zeros((len(keys), 3), np.float32)
    for axis, following in enumerate(_find(keys, keys + _STRIDES[:, None])):
        before = np.flatnonzero(following >= 0)
        after = following[before]
        ends, steps = np.concatenate([before, after]), np.tile(sdf[after] - sdf[before], 2)
        gradient[:, axis] = np.bincount(ends, steps, len(keys)) / np.bincount(ends, minlength=len(keys)).clip(1)
    gradient[np.abs(gradient).max(axis=1) < 1e-9] = 0, 0, 1
    return gradient / np.linalg.norm(gradient, axis=1, keepdims=True)


def _find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if not len(keys):
        return np.full(wanted.shape, -1)
    order = np.argsort(keys)
    rows = order.take(np.searchsorted(keys[order], wanted), mode="clip")
    return np.where(keys[rows] == wanted, rows, -1)
