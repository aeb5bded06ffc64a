"""Oriented boxes that stand upright, in any frame and unit."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

_HEADINGS = np.radians(np.arange(-44, 46))
_MOST_POINTS = 1000


@dataclass(frozen=True)
class OrientedBox:
    """A box with `size` along x, y and z, rotated about its centre."""

    center: tuple[float, ...]
    size: tuple[float, ...]
    heading_deg: float
    """Its rotation about the up axis, from -44 to 45. It does not tell front from back."""
    rotation_xyzw: tuple[float, ...]
    """Its whole rotation: the heading, and the tilt of a scan that is not level."""


def best_heading(points: np.ndarray, up: np.ndarray) -> float:
    """The heading, in degrees, at which a box round nearly all the points (N, 3) covers the least ground."""
    axes = np.roll(_tilt(up).as_matrix().T, -1 - np.abs(up).argmax(), axis=0)
    x, y = np.stack([axes[0], np.cross(up, axes[0])]) @ points[:: len(points) // _MOST_POINTS + 1].T
    cos, sin = np.cos(_HEADINGS)[:, None], np.sin(_HEADINGS)[:, None]
    ordered, outliers = np.sort([cos * x + sin * y, cos * y - sin * x]), len(x) // 100
    areas = (ordered[..., -1 - outliers] - ordered[..., outliers]).prod(axis=0)
    return float(np.degrees(_HEADINGS[areas.argmin()]).round())


def box_round(points: np.ndarray, up: np.ndarray, heading_deg: float) -> OrientedBox:
    """The smallest box with that heading that holds the points (N, 3). `up` is a unit vector."""
    rotation = Rotation.from_rotvec(heading_deg * up, degrees=True) * _tilt(up)
    along_axes = rotation.as_matrix().T @ points.T
    low, high = along_axes.min(axis=1), along_axes.max(axis=1)
    center, size = rotation.apply((low + high) / 2), high - low
    return OrientedBox(tuple(center.tolist()), tuple(size.tolist()), heading_deg, tuple(rotation.as_quat().tolist()))


def _tilt(up: np.ndarray) -> Rotation:
    """The least rotation that takes the nearest axis to `up`."""
    nearest = np.sign(up) * (np.arange(3) == np.abs(up).argmax())
    return Rotation.from_quat([*np.cross(nearest, up), 1 + nearest @ up])
