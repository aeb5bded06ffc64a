"""Oriented boxes that stand upright, in any frame and unit."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

_HEADINGS_DEG = np.arange(-44, 46)
_MOST_POINTS = 500


@dataclass(frozen=True)
class OrientedBox:
    """A box with `size` along x, y and z, rotated about its centre."""

    center: tuple[float, ...]
    size: tuple[float, ...]
    heading_deg: float
    """Its rotation about the up axis, from -44 to 45. It does not tell front from back."""
    rotation_xyzw: tuple[float, ...]
    """Its whole rotation: the heading, and the tilt of a scan that is not level."""


class BoxFitter:
    """Fits boxes in a frame in which the unit vector `up` is up."""

    def __init__(self, up: np.ndarray) -> None:
        axis = np.abs(up).argmax()
        nearest = np.sign(up) * (np.arange(3) == axis)
        tilt = Rotation.from_quat([*np.cross(nearest, up), 1 + nearest @ up])  # the least that takes `nearest` to `up`
        rotations = Rotation.from_rotvec(_HEADINGS_DEG[:, None] * up, degrees=True) * tilt
        self._quaternions = rotations.as_quat()
        self._axes = rotations.inv().as_matrix()  # (headings, 3, 3), with a box's axes as rows
        self._level_axes = np.delete(self._axes, axis, axis=1)

    def best_heading(self, points: np.ndarray) -> int:
        """In degrees: that at which a box round nearly all the points (N, 3) covers the least ground."""
        some = points[:: len(points) // _MOST_POINTS + 1]
        ordered, outliers = np.sort(self._level_axes @ (some - some[0]).T), len(some) // 100
        return int(_HEADINGS_DEG[(ordered[..., -1 - outliers] - ordered[..., outliers]).prod(axis=1).argmin()])

    def box(self, points: np.ndarray, heading_deg: int) -> OrientedBox:
        """The smallest with that heading that holds the points (N, 3)."""
        at = heading_deg - _HEADINGS_DEG[0]
        along_axes = self._axes[at] @ points.T
        low, high = along_axes.min(axis=1), along_axes.max(axis=1)
        center, size, rotation = (low + high) / 2 @ self._axes[at], high - low, self._quaternions[at]
        return OrientedBox(tuple(center.tolist()), tuple(size.tolist()), heading_deg, tuple(rotation.tolist()))
