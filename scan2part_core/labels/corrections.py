"""What a user's correction does to an object's pose."""

import numpy as np
from numpy.typing import ArrayLike

from scan2part_core.geometry.transforms import affine, apply, from_trs


def box_of(vertices: np.ndarray) -> np.ndarray:
    """[2, 3]: the low and the high corner."""
    return np.array([vertices.min(axis=0), vertices.max(axis=0)], float)


def old_from_new(new_box: np.ndarray, old_box: np.ndarray) -> np.ndarray:
    """Stretches one shape's box onto another's. PartNet's shapes all stand and face the same way."""
    scale = np.ptp(old_box, axis=0) / np.maximum(np.ptp(new_box, axis=0), 1e-9)
    return affine(np.diag(scale), old_box.mean(axis=0) - scale * new_box.mean(axis=0))


def corrected_from_given(
    scan_from_shape: np.ndarray, box: np.ndarray, shift_m: ArrayLike, rotate_deg: float, scale: ArrayLike
) -> np.ndarray:
    """Scales an object along its own axes and rotates it about the vertical, both about its centre; then shifts it."""
    centre, half_angle = apply(scan_from_shape, box.mean(axis=0)), np.radians(rotate_deg) / 2
    axes = scan_from_shape[:3, :3]
    scaled = affine(axes * np.broadcast_to(scale, 3) @ np.linalg.inv(axes))
    rotated = from_trs(centre + shift_m, [np.cos(half_angle), 0, 0, np.sin(half_angle)], 1)
    return rotated @ scaled @ affine(np.eye(3), -centre)
