"""A scan as discs on its surface: what the viewer and the thumbnails draw."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.labels.labelled import LabelledVoxels
from scan2part_core.voxels.grid import normals

_SHELL = 0.62  # in voxels from the surface: about one layer, with no holes


@dataclass(frozen=True)
class Points:
    positions_m: np.ndarray  # float [N, 3], +Z up
    normals: np.ndarray  # float [N, 3], of unit length
    rgb: np.ndarray  # uint8 [N, 3]
    solid: np.ndarray  # bool [N]; the others, such as walls, are see-through from behind
    spacing_m: float

    def take(self, rows: np.ndarray) -> "Points":
        return Points(self.positions_m[rows], self.normals[rows], self.rgb[rows], self.solid[rows], self.spacing_m)


def surface_points(voxels: LabelledVoxels) -> tuple[Points, np.ndarray]:
    """A point for each voxel in the layer nearest the scan, moved onto the scan, and each point's row in `voxels`."""
    size_m, observed = voxels.size_cm / 100, np.flatnonzero(voxels.observed)
    near = np.abs(voxels.sdf[observed]) <= _SHELL * size_m
    rows, facing = observed[near], normals(voxels.coords[observed], voxels.sdf[observed])[near]
    positions_m = voxels.centres_m[rows] - facing * voxels.sdf[rows, None]
    return Points(positions_m, facing, voxels.rgb[rows], voxels.part[rows] >= 0, size_m), rows


def best_azimuth(points: Points) -> float:
    """Degrees anticlockwise from +X: where a camera stands that faces the most wall, obliquely."""
    upright = points.normals[np.abs(points.normals[:, 2]) < 0.3]
    headings = upright[:, 0] + 1j * upright[:, 1]
    corners = np.angle((headings**4).sum()) / 4 + np.radians([30, 120, 210, 300])
    return float(np.degrees(max(corners, key=lambda corner: (headings.sum() * np.exp(-1j * corner)).real)))
