"""Part labels on a scan's points, and how voxels take them."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.voxels.grid import at_rows
from scan2part_core.voxels.tiles import coords_of

_SAME_SURFACE_M = 0.1


@dataclass(frozen=True, eq=False)
class PointLabels:
    """A scan's vertices in their order, then any samples of its large triangles, as in `ScanPoints`."""

    points_m: np.ndarray  # [N, 3]
    part: np.ndarray  # int32 [N]; -1 for none
    coarse: np.ndarray  # bool [N]: a sample, or a corner of a sampled triangle

    def at_voxels(self, keys: np.ndarray, vertex: np.ndarray, size_cm: int) -> np.ndarray:
        """Each voxel takes the part of its nearest `vertex`; on a large triangle, that of the nearest sample."""
        part, far = self.part[vertex], np.flatnonzero(self.coarse[vertex])
        if len(far):
            centres_m = (coords_of(keys[far]) + 0.5) * (size_cm / 100)
            part[far] = _nearest_part(self.points_m[self.coarse], self.part[self.coarse], centres_m, np.inf)
        return part

    def on(self, vertices_m: np.ndarray) -> "PointLabels":
        """The labels for another mesh of the same surface, such as one fused from frames."""
        part = _nearest_part(self.points_m, self.part, vertices_m, _SAME_SURFACE_M)
        return PointLabels(vertices_m, part, np.zeros(len(part), bool))


def _nearest_part(points_m: np.ndarray, part: np.ndarray, queries_m: np.ndarray, limit_m: float) -> np.ndarray:
    from scipy.spatial import KDTree  # slow to load, and most scans never come here

    return at_rows(part, KDTree(points_m, balanced_tree=False).query(queries_m, distance_upper_bound=limit_m)[1])
