"""The floors of an upright scan in metres. A model sees one storey at a time, with its floor at z = 0."""

from collections.abc import Iterator

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan

_CELL_M = 0.1
_LOWEST_STOREY_M = 2.0
_THICKEST_SLAB_M = 0.6
_LEAST_ABOVE_M = 0.7
"""How far a scan must rise above a plane for that to be a floor, and not the last ceiling."""


def storeys(scan: Scan, floor_m: float | None) -> Iterator[tuple[np.ndarray, Scan]]:
    """For each storey, from the lowest, which vertices are its own, and a scan whose first vertices they are.

    `floor_m` is the lowest floor's height. A scan without one stands on its lowest point. Each storey is centred on
    the origin, so that the voxel grid, and so the labels, do not depend on where the file puts it.
    """
    vertices, faces = scan.mesh.vertices, scan.mesh.faces
    floors_m = [vertices[:, 2].min()] if floor_m is None else _floors(scan.mesh, floor_m)
    cuts_m = np.array(floors_m[1:]) - _CELL_M
    of_vertex, of_face = np.digitize(vertices[:, 2], cuts_m), np.digitize(vertices[:, 2][faces].mean(axis=1), cuts_m)
    for storey, height_m in enumerate(floors_m):
        own, own_faces = np.flatnonzero(of_vertex == storey), faces[of_face == storey]
        rows = np.append(own, np.unique(own_faces[of_vertex[own_faces] != storey]))
        new_rows = np.empty(len(vertices), np.int32)
        new_rows[rows] = np.arange(len(rows))
        mesh = Mesh(vertices[rows] - [*np.median(vertices[own, :2], axis=0), height_m], new_rows[own_faces])
        yield own, Scan(mesh, scan.rgb[rows], scan.nyu40[rows])


def shows_floor(scan: Scan) -> bool:
    """Whether its lowest 20 cm cover over 2 m² and most of the ground that the whole scan covers, or over 15 m²."""
    points = _even_points(scan.mesh)
    low = points[points[:, 2] < np.quantile(points[:, 2], 0.01) + 2 * _CELL_M]
    return _ground_m2(low) > np.clip(_ground_m2(points) / 2, 2, 15)


def _floors(mesh: Mesh, lowest_m: float) -> list[float]:
    """An upper floor covers at least a third as much ground as the lowest, and is the top of its slab."""
    floors_m = [lowest_m]
    if np.quantile(mesh.vertices[:, 2], 0.99) < lowest_m + _LOWEST_STOREY_M + _LEAST_ABOVE_M:
        return floors_m
    points = _even_points(mesh)
    heights_m = np.arange(lowest_m, np.quantile(points[:, 2], 0.99) - _LEAST_ABOVE_M, _CELL_M / 2)
    areas_m2 = np.array([_ground_m2(points[np.abs(points[:, 2] - height_m) < _CELL_M]) for height_m in heights_m])
    if len(areas_m2):
        areas_m2 -= np.quantile(areas_m2, 0.25)  # walls cross every layer
    large = areas_m2 > np.maximum(areas_m2[:1] / 3, 2)
    while (higher := large & (heights_m > floors_m[-1] + _LOWEST_STOREY_M)).any():
        slab = np.flatnonzero(higher & (heights_m < heights_m[higher][0] + _THICKEST_SLAB_M))
        top = slab[areas_m2[slab] > 0.6 * areas_m2[slab].max()][-1]
        height_m = heights_m[top]
        for _ in range(4):  # the layer may hold only the upper side of the floor
            height_m = np.median(points[np.abs(points[:, 2] - height_m) < _CELL_M, 2])
        floors_m.append(float(height_m))
    return floors_m


def _even_points(mesh: Mesh) -> np.ndarray:
    if len(mesh.faces):
        return mesh.scatter(200_000, np.random.default_rng(0))[0]
    return mesh.vertices[:: len(mesh.vertices) // 200_000 + 1]


def _ground_m2(points: np.ndarray) -> float:
    cells = np.floor(points[:, :2] / _CELL_M).astype(np.int64)
    return len(np.unique(cells[:, 0] << 32 ^ cells[:, 1] & 0xFFFFFFFF)) * _CELL_M**2
