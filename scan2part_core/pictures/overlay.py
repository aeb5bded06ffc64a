"""CAD models as the viewer and the card draw them: a mesh with its distance to the scan at each vertex."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from scan2part_core.geometry.mesh import Mesh, concatenate
from scan2part_core.pictures.colours import FAR_M
from scan2part_core.pictures.points import Points

_WELD_M = 0.005
_LONGEST_EDGE_M = 0.07
_MOST_FACES = 400_000


@dataclass(frozen=True)
class Overlay:
    mesh: Mesh  # metres
    part: np.ndarray  # int [V]
    distances_m: np.ndarray  # float [V], at most FAR_M

    @classmethod
    def of(cls, mesh: Mesh, face_part: np.ndarray, scan: Points) -> "Overlay":
        """CAD models have both millions of tiny faces and single faces a metre long, so both are evened out."""
        if not len(mesh.faces):
            return cls(concatenate([]), np.empty(0, int), np.empty(0))
        mesh, face_part = _welded(*_subdivided(*_welded(mesh, face_part)))
        part = np.empty(len(mesh.vertices), int)
        part[mesh.faces] = face_part[:, None]
        return cls(mesh, part, distances_to(scan, mesh.vertices))


def distances_to(scan: Points, positions_m: np.ndarray) -> np.ndarray:
    """From each position to the disc of the nearest scan point, up to FAR_M."""
    radius_m, distances_m = 0.75 * scan.spacing_m, np.full(len(positions_m), FAR_M)
    tree = KDTree(scan.positions_m, balanced_tree=False, compact_nodes=False)
    to_centre_m, rows = tree.query(positions_m, distance_upper_bound=FAR_M + radius_m)
    near = np.isfinite(to_centre_m)
    heights_m = np.einsum("na,na->n", positions_m[near] - scan.positions_m[rows[near]], scan.normals[rows[near]])
    aside_m = np.sqrt((to_centre_m[near] ** 2 - heights_m**2).clip(0))
    distances_m[near] = np.hypot(heights_m, (aside_m - radius_m).clip(0)).clip(0, FAR_M)
    return distances_m


def _welded(mesh: Mesh, face_part: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """Merge a part's vertices that share a small cell, and drop the faces that collapse. Parts share no vertex."""
    cells = np.rint(mesh.vertices / _WELD_M).astype(np.int64)
    cells -= cells.min(axis=0, initial=0)
    _, cell = np.unique(cells @ [1 << 42, 1 << 21, 1], return_inverse=True)
    corners = face_part[:, None].astype(np.int64) * len(cells) + cell[mesh.faces]
    kept = (corners != np.roll(corners, 1, axis=1)).all(axis=1)
    _, firsts, faces = np.unique(corners[kept], return_index=True, return_inverse=True)
    return Mesh(mesh.vertices[mesh.faces[kept].ravel()[firsts]], faces.reshape(-1, 3)), face_part[kept]


def _subdivided(mesh: Mesh, face_part: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """Halve each face's longest edge until none is long, or the mesh is too large to draw quickly."""
    corners, finished, finished_parts = mesh.vertices[mesh.faces], list[np.ndarray](), []
    while len(corners) and sum(map(len, finished)) + len(corners) < _MOST_FACES:
        lengths_m = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        long = lengths_m.max(axis=1) > _LONGEST_EDGE_M
        finished.append(corners[~long])
        finished_parts.append(face_part[~long])
        a, b, c = (corners[long, (lengths_m[long].argmax(axis=1) + step) % 3] for step in range(3))
        corners = np.concatenate([np.stack([a, (a + b) / 2, c], axis=1), np.stack([(a + b) / 2, b, c], axis=1)])
        face_part = np.tile(face_part[long], 2)
    vertices = np.concatenate([*finished, corners]).reshape(-1, 3)
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3)), np.concatenate([*finished_parts, face_part])
