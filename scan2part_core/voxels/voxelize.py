"""From a scan and the parts placed in it to the columns of a store."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.triangles import areas, bounds, kernel
from scan2part_core.voxels.cloud import surface_of
from scan2part_core.voxels.columns import NYU40_STRUCTURE, Voxels, among
from scan2part_core.voxels.distance import observe
from scan2part_core.voxels.point_labels import PointLabels
from scan2part_core.voxels.reach import reach
from scan2part_core.voxels.tiles import coords_of
from scan2part_core.voxels.vote import vote


@dataclass(frozen=True)
class Furniture:
    """Every part placed in one scan."""

    mesh: Mesh  # metres, in the scan's frame
    face_part: np.ndarray  # int32 [F], ascending


NO_FURNITURE = Furniture(Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32)), np.empty(0, np.int32))


def check_limits(mesh: Mesh) -> None:
    """Refuse what is no room in metres. Only a mesh that passes may be voxelized."""
    if not len(mesh.faces):
        return
    low, high = bounds(mesh.vertices, mesh.faces)
    if len(mesh.faces) > limits.TRIANGLES:
        raise FormatError(f"{len(mesh.faces):,} triangles are past the limit of {limits.TRIANGLES:,}")
    if not (extent_m := (high - low).max()) <= limits.EXTENT_M:
        raise FormatError(
            f"it spans {extent_m:,.0f} m, past the limit of {limits.EXTENT_M:.0f} m: not in metres, or a stray vertex"
        )
    if not (far_m := np.abs([low, high]).max()) <= limits.COORDINATE_M:
        raise FormatError(f"it lies {far_m:,.0f} m from the origin, past the limit of {limits.COORDINATE_M:,.0f} m")
    if (area_m2 := areas(mesh.vertices, mesh.faces).sum()) > limits.AREA_M2:
        raise FormatError(f"its surface of {area_m2:,.0f} m² is past the limit of {limits.AREA_M2:,.0f} m²")


def voxelize(
    scan: Scan,
    furniture: Furniture,
    size_cm: int,
    reach_m: float,
    mask_structure: bool = True,
    labels: PointLabels | None = None,
) -> Voxels:
    """Both meshes must have passed `check_limits`. With `mask_structure`, walls, floors and ceilings take no part.

    A voxel's `part` comes from the scan's own `labels` if there are any, and else from the nearest vote.
    """
    per_m = 100 / size_cm
    surface, source = surface_of(scan)
    scan_points, cad_points = (np.multiply(mesh.vertices, per_m, dtype=float) for mesh in (surface, furniture.mesh))
    seen, sdf, rgb, nyu40, vertex = observe(
        scan_points, surface.faces, scan.rgb.take(source, axis=0), scan.nyu40[source]
    )
    voted, cad_part = vote(cad_points, furniture.mesh.faces, furniture.face_part)

    part, open_to_parts = np.full(len(seen), -1, np.int32), ~among(nyu40, NYU40_STRUCTURE if mask_structure else {})
    if labels is None:
        part[open_to_parts] = reach(seen[open_to_parts], voted, cad_part, reach_m * per_m)
    else:
        part[open_to_parts] = labels.at_voxels(seen[open_to_parts], source[vertex[open_to_parts]], size_cm)

    keys, in_seen, in_voted = _union(seen, voted)

    def spread(column: np.ndarray, rows: np.ndarray, absent: float) -> np.ndarray:
        return np.concatenate([column, np.full((1, *column.shape[1:]), absent, column.dtype)]).take(rows, axis=0)

    return Voxels(
        coords=coords_of(keys),
        sdf=spread(sdf * np.float32(size_cm / 100), in_seen, np.nan),
        rgb=spread(rgb, in_seen, 0),
        nyu40=spread(nyu40, in_seen, 0),
        cad_part=spread(cad_part, in_voted, -1),
        part=spread(part, in_seen, -1),
    )


@kernel
def _union(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The union of two sorted sets, and where each of its keys stands in either, or -1."""
    most, end = len(a) + len(b), np.iinfo(np.int64).max
    keys, in_a, in_b = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    i = j = count = 0
    while i < len(a) or j < len(b):
        next_a, next_b = a[i] if i < len(a) else end, b[j] if j < len(b) else end
        keys[count] = min(next_a, next_b)
        in_a[count], in_b[count] = i if next_a <= next_b else -1, j if next_b <= next_a else -1
        i, j, count = i + (next_a <= next_b), j + (next_b <= next_a), count + 1
    return keys[:count], in_a[:count], in_b[:count]
