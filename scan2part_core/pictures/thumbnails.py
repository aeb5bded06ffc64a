"""Small pictures of points, drawn with a depth buffer in NumPy."""

import base64
import io

import numpy as np
from PIL import Image

from scan2part_core.pictures.points import Points, best_azimuth

_ELEVATION = np.radians(42)
_BACKGROUND = (52, 61, 75)
_OVERSAMPLING = 2
_LARGEST_DISC = 0.025  # of the picture's height


class Thumbnail:
    """The viewer's first view of some points, without perspective. It is laid out once and can be coloured often."""

    def __init__(
        self,
        points: Points,
        width_px: int = 400,
        height_px: int = 300,
        azimuth_deg: float | None = None,
        on_top: np.ndarray | None = None,
    ) -> None:
        """The points marked in `on_top`, bool [N], hide all others."""
        azimuth = np.radians(best_azimuth(points) if azimuth_deg is None else azimuth_deg)
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        to_camera = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(_ELEVATION)]) * np.cos(_ELEVATION)
        facing = points.normals @ to_camera
        to_light = to_camera + np.array([0.35, 0.2, 0.9])
        lit = np.sign(facing) * (points.normals @ to_light) / np.linalg.norm(to_light)
        self._brightness = 0.52 + 0.52 * lit.clip(0)

        shown = np.flatnonzero(points.solid | (facing > 0))
        self._far_to_near = shown[np.argsort(points.positions_m[shown] @ to_camera)]
        if on_top is not None:
            self._far_to_near = self._far_to_near[np.argsort(on_top[self._far_to_near], kind="stable")]
        flat_m = points.positions_m @ np.array([np.cross(right, to_camera), right]).T
        shape = np.array([height_px, width_px]) * _OVERSAMPLING
        self._nearest = _draw_discs(flat_m, self._far_to_near, 0.75 * points.spacing_m, shape)

    @property
    def visible(self) -> np.ndarray:
        """The rows of the points that show."""
        return self._far_to_near[np.flatnonzero(np.bincount(self._nearest[self._nearest >= 0]))]

    def image(self, rgb: np.ndarray, background: tuple[int, int, int] = _BACKGROUND) -> Image.Image:
        """The picture with these uint8 colours [N, 3]."""
        shaded = (rgb * self._brightness[:, None]).clip(0, 255)[self._far_to_near]
        pixels = np.vstack([shaded, background]).astype(np.uint8).take(self._nearest, axis=0)
        return Image.fromarray(pixels).reduce(_OVERSAMPLING)

    def data_url(self, rgb: np.ndarray) -> str:
        """The same, for an `img` element."""
        self.image(rgb).save(sink := io.BytesIO(), "JPEG", quality=85, subsampling=0)
        return "data:image/jpeg;base64," + base64.b64encode(sink.getvalue()).decode()


def _draw_discs(centres_m: np.ndarray, drawn: np.ndarray, radius_m: float, shape: np.ndarray) -> np.ndarray:
    """For each pixel, the last place in `drawn` whose disc covers it, or -1. All `centres_m` [N, 2] fit the picture."""
    last = np.full(shape.prod(), -1)
    if len(drawn):
        low_m, high_m = centres_m.min(axis=0), centres_m.max(axis=0)
        px_per_m = min(*(0.94 * shape / (high_m - low_m + 2 * radius_m)), _LARGEST_DISC * shape[0] / radius_m)
        pixels = ((centres_m[drawn] - (low_m + high_m) / 2) * px_per_m + shape / 2).astype(int) @ [shape[1], 1]
        np.maximum.at(last, pixels, np.arange(len(pixels)))
        pixels, radius_px = np.flatnonzero(last >= 0), max(radius_m * px_per_m, 1)
        numbers, offsets = last[pixels], np.indices([2 * int(radius_px) + 1] * 2).reshape(2, -1).T - int(radius_px)
        for step in offsets[np.hypot(*offsets.T) <= radius_px] @ [shape[1], 1]:
            np.maximum.at(last, pixels + step, numbers)
    return last.reshape(shape)
