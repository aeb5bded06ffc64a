"""Telling whether a new scan is in metres and upright, and holds what a model reads."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import InputError
from scan2part_core.geometry.mesh import Mesh
from scan2part_training.data.raw_scan import RawScan

TALLEST_M = 15.0
SMALLEST_M = 0.3
_LEVEL = np.cos(np.radians(20))
_FLOOR_DEPTH_M = 0.25
_OVERRIDE = "; if it is so already, pass --no-check"


@dataclass(frozen=True)
class Facets:
    """A mesh's triangles, or an even sample of them."""

    centres_m: np.ndarray
    normals: np.ndarray
    areas_m2: np.ndarray

    @classmethod
    def of(cls, scan: RawScan) -> "Facets":
        step = len(scan.faces) // 200_000 + 1
        mesh = Mesh(scan.vertices.astype(float), scan.faces[::step])
        lengths = np.linalg.norm(crossed := mesh.crosses(), axis=1)
        return cls(mesh.vertices[mesh.faces].mean(1), crossed / lengths.clip(1e-30)[:, None], lengths * step / 2)

    def level_surfaces(self, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The area of each facet that faces `up` (3,), and its height over the bottom of the scan."""
        heights_m, level = self.centres_m @ up, self.normals @ up > _LEVEL
        bottom_m = np.quantile(heights_m, 0.01, weights=self.areas_m2, method="inverted_cdf")
        return self.areas_m2[level], heights_m[level] - bottom_m

    def floor_m2(self, up: np.ndarray) -> float:
        areas_m2, heights_m = self.level_surfaces(up)
        return float(areas_m2[heights_m < _FLOOR_DEPTH_M].sum())


UP = np.array([0.0, 0.0, 1.0])


def check_pose(scan: RawScan) -> None:
    """Refuse a scan that is evidently in other units or not upright. A point cloud shows only its size."""
    used = scan.vertices[scan.faces[:: len(scan.faces) // 200_000 + 1].ravel()] if len(scan.faces) else scan.vertices
    extent_m = np.ptp(np.quantile(used, [0.001, 0.999], axis=0), axis=0)
    size = " x ".join(f"{side:,.4g}" for side in extent_m)
    if extent_m.min() > TALLEST_M or not SMALLEST_M <= extent_m.max() <= limits.EXTENT_M:
        raise InputError(scan.file, f"it measures {size}, which is no room in metres", "scale it to metres" + _OVERRIDE)
    if not (facets := Facets.of(scan)).areas_m2.any():
        return
    if cause := _why_not_upright(facets, extent_m):
        raise InputError(scan.file, cause, "rotate it so that +z is up and its faces look into the room" + _OVERRIDE)
    areas_m2, heights_m = facets.level_surfaces(UP)
    in_metres, in_feet = (
        areas_m2[(heights_m > low) & (heights_m < high)].sum() for low, high in [(0.35, 1), (1.3, 2.7)]
    )
    if extent_m[2] > 3.5 and in_feet > 3 * in_metres:
        cause = f"it measures {size}, and its seats and tables lie too high for metres; it may be in feet"
        raise InputError(scan.file, cause, "scale it to metres" + _OVERRIDE)


def _why_not_upright(facets: Facets, extent_m: np.ndarray) -> str:
    total_m2, floor_m2 = facets.areas_m2.sum(), facets.floor_m2(UP)
    up_m2, down_m2 = (facets.level_surfaces(way)[0].sum() for way in (UP, -UP))
    for axis, name in enumerate("xyz"):
        for sign in "+-":
            other_m2 = facets.floor_m2(np.eye(3)[axis] * (1 if sign == "+" else -1))
            if other_m2 > max(1.5 * floor_m2, 0.1 * total_m2) and (
                floor_m2 < 0.03 * total_m2 or extent_m[axis] <= extent_m[2]
            ):
                return f"its floor seems to face {sign}{name}"
    if up_m2 < max(0.04 * total_m2, down_m2 / 2):
        return f"only {up_m2 / total_m2:.0%} of its surface faces +z, so it is not upright"
    return ""


def has_floor(scan: RawScan) -> bool:
    """A point cloud has one if a tenth of its points lie in its lowest 10 cm, over more than a square metre."""
    if not len(scan.faces):
        low = scan.vertices[scan.vertices[:, 2] < np.quantile(scan.vertices[:, 2], 0.01) + 0.1]
        return len(low) > 0.1 * len(scan.vertices) and len(np.unique(low[:, :2] // 0.1, axis=0)) > 100
    facets = Facets.of(scan)
    return bool(facets.areas_m2.any()) and facets.floor_m2(UP) > max(1.0, 0.05 * facets.areas_m2.sum())


def check_content(scan: RawScan, colour: bool, objects_only: bool) -> None:
    """The checks that hold for a point cloud too."""
    if colour and (scan.rgb is None or (scan.rgb == scan.rgb[0]).all()):
        cause = "its vertices have no colours, and this model reads them"
        raise InputError(scan.file, cause, "export it with vertex colours, or train a model with colour = false")
    if objects_only and has_floor(scan):
        cause = "it is a whole room, and a model of the `objects` view would call its floor and walls furniture"
        raise InputError(scan.file, cause, 'train a model with view = "scene", or cut the furniture out')
