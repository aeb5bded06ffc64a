"""A surface for a bare cloud, so that it is voxelized like a mesh."""

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan

_CORNERS = 6
_FAN = np.array([(0, 1, 2), (2, 3, 4), (4, 5, 0), (0, 2, 4)], np.int32)


def surface_of(scan: Scan) -> tuple[Mesh, np.ndarray]:
    """A mesh with faces, and for each of its vertices the vertex of the scan that it stands for.

    A cloud gets a hexagon round each point, in its tangent plane, that reaches halfway to its neighbours. The
    hexagons close the gaps of a sparse cloud.
    """
    if not scan.is_cloud:
        return scan.mesh, np.arange(len(scan.mesh.vertices))
    found = scan.surfels
    corners = found.hexagons_m
    faces = _FAN + _CORNERS * np.arange(len(corners), dtype=np.int32)[:, None, None]
    source = np.repeat(np.unique(found.rows, return_index=True)[1], _CORNERS)
    return Mesh(corners.reshape(-1, 3), faces.reshape(-1, 3)), source
