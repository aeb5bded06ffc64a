"""Vertices that are no part of a scan: not finite, or far from all the rest."""

import numpy as np

from scan2part_core.geometry.floor import diagonal
from scan2part_core.geometry.mesh import Mesh

_TAIL = 0.005  # the most that may be stray on one side
_GAP = 0.1  # of the scan's diagonal


def find_strays(mesh: Mesh) -> np.ndarray:
    """bool [V]. The mesh's vertices are finite."""
    strays = np.count_nonzero(mesh.vertices, axis=1) == 0
    if len(mesh.faces) or not 3 < strays.sum() < len(strays):  # else they are a scanner's missed returns
        strays[:] = False
    points = mesh.vertices[~strays]
    gap = _GAP * diagonal(points[:: len(points) // 20_000 + 1])
    tail = int(_TAIL * len(points)) + 1
    if len(points) < 50 or not gap:
        return strays
    for column, values in zip(mesh.vertices.T, np.sort(points.T, axis=1), strict=True):
        low = np.flatnonzero(np.diff(values[: tail + 1]) > gap)
        high = np.flatnonzero(np.diff(values[-tail - 1 :]) > gap)
        if len(low):
            strays |= column <= values[low[-1]]
        if len(high):
            strays |= column > values[high[0] - tail - 1]
    if len(mesh.faces) and strays.any():
        strays[_corners_of_large_faces(mesh, strays)] = False
    return strays


def _corners_of_large_faces(mesh: Mesh, strays: np.ndarray) -> np.ndarray:
    """A simplified mesh may draw a wall with four far corners. A stray's faces are tiny, or long and thin."""
    touched = strays[mesh.faces].any(axis=1)
    doubled_areas = np.linalg.norm(mesh.crosses(), axis=1)
    corners = mesh.vertices[mesh.faces[touched]]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1, initial=0)
    large = doubled_areas[touched] > np.maximum(0.05 * longest**2, 0.001 * doubled_areas[~touched].sum())
    return mesh.faces[touched][large]
