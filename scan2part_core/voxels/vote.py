"""The majority vote: the part with the most surface area in each voxel, by clipping triangles to voxels."""

from math import floor

import numpy as np

from scan2part_core.geometry.triangles import Vector, area, box, corners, cross, dot, inlined, kernel, minus
from scan2part_core.voxels.tiles import CELLS, SIDE, cell_at, over_tiles, voxel_of

_TIE = 1e-9  # areas that differ by less, in squared voxels, are equal


def vote(points: np.ndarray, faces: np.ndarray, face_part: np.ndarray) -> list[np.ndarray]:
    """Sorted keys and their parts. `points` are in voxels, and `face_part` must ascend."""
    return over_tiles(_fill, points, faces, 0.0, face_part, outputs=[np.int64, np.int32])


@kernel
def _fill(
    tiles: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    face_part: np.ndarray,
    keys: np.ndarray,
    parts: np.ndarray,
) -> int:
    # Parts arrive one after another, so a cell needs only the present part's area and the best so far.
    present, leader = np.empty(CELLS, np.int32), np.empty(CELLS, np.int32)
    present_area, leader_area = np.empty(CELLS), np.empty(CELLS)
    polygons = np.empty((10, 32, 3))  # the triangle, then three for each axis: a layer, and the rest in turns

    def credit(cell: int, part: int, piece: float) -> None:
        total = piece + (present_area[cell] if present[cell] == part else 0.0)
        present[cell], present_area[cell] = part, total
        if total > leader_area[cell] + _TIE:
            leader[cell], leader_area[cell] = part, total

    def span(polygon: int, count: int, axis: int) -> tuple[int, int]:
        """The first and last layer of voxels, from the one before the tile, that a polygon touches."""
        low = high = polygons[polygon, 0, axis]
        for corner in range(1, count):
            low, high = min(low, polygons[polygon, corner, axis]), max(high, polygons[polygon, corner, axis])
        return max(floor(low), -1), max(floor(high), -1)

    def peel(rest: int, count: int, axis: int, layer: int, last: int) -> tuple[int, int, int, int]:
        """Cut one layer off polygon `rest`. Returns the layer's polygon and what is left, each with its count."""
        if layer == last:
            return rest, count, rest, 0
        below, above = 3 * axis + 1, 3 * axis + 2 + (rest == 3 * axis + 2)
        in_below, in_above = _cut(polygons, rest, count, axis, layer + 1.0, below, above)
        return below, in_below, above, in_above

    rows = 0
    for tile in range(len(tiles)):
        for cell in range(CELLS):
            present[cell], leader[cell], leader_area[cell] = -1, -1, 0.0
        i, j, k = voxel_of(tiles[tile])
        origin = float(i), float(j), float(k)
        for face in members[starts[tile] : starts[tile + 1]]:
            a, b, c = corners(points, faces, face)
            a, b, c = minus(a, origin), minus(b, origin), minus(c, origin)
            (low, high), part = box(a, b, c), face_part[face]
            x, y, z = floor(low[0]), floor(low[1]), floor(low[2])
            if high[0] < x + 1 and high[1] < y + 1 and high[2] < z + 1:
                if min(x, y, z) >= 0 and max(x, y, z) < SIDE:
                    credit(cell_at(x, y, z), part, area(a, b, c))
                continue
            for axis in range(3):
                polygons[0, 0, axis], polygons[0, 1, axis], polygons[0, 2, axis] = a[axis], b[axis], c[axis]
            whole, in_whole = 0, 3
            first_x, last_x = span(whole, in_whole, 0)
            for x in range(first_x, min(last_x + 1, SIDE)):
                slab, in_slab, whole, in_whole = peel(whole, in_whole, 0, x, last_x)
                if x < 0 or in_slab < 3:
                    continue
                first_y, last_y = span(slab, in_slab, 1)
                for y in range(first_y, min(last_y + 1, SIDE)):
                    strip, in_strip, slab, in_slab = peel(slab, in_slab, 1, y, last_y)
                    if y < 0 or in_strip < 3:
                        continue
                    first_z, last_z = span(strip, in_strip, 2)
                    for z in range(first_z, min(last_z + 1, SIDE)):
                        piece, in_piece, strip, in_strip = peel(strip, in_strip, 2, z, last_z)
                        if z >= 0 and in_piece >= 3:
                            credit(cell_at(x, y, z), part, _area(polygons, piece, in_piece))
        for cell in range(CELLS):
            if leader[cell] >= 0:
                keys[rows], parts[rows] = tiles[tile] | cell, leader[cell]
                rows += 1
    return rows


@kernel
def _corner(polygons: np.ndarray, polygon: int, corner: int) -> Vector:
    at = np.uint64(polygon), np.uint64(corner)
    return polygons[at[0], at[1], 0], polygons[at[0], at[1], 1], polygons[at[0], at[1], 2]


@inlined
def _cut(
    polygons: np.ndarray, whole: int, count: int, axis: int, plane: float, below: int, above: int
) -> tuple[int, int]:
    """Split a convex polygon at a plane; what lies in the plane belongs above it. Returns both corner counts."""

    def put(polygon: int, corner: int, point: Vector) -> None:
        at = np.uint64(polygon), np.uint64(corner)
        polygons[at[0], at[1], 0], polygons[at[0], at[1], 1], polygons[at[0], at[1], 2] = point

    in_below = in_above = 0
    p, p_over = _corner(polygons, whole, count - 1), polygons[whole, count - 1, axis] - plane
    for corner in range(min(count, 16)):  # nine at most, unless rounding has made the polygon concave
        q, q_over = _corner(polygons, whole, corner), polygons[whole, corner, axis] - plane
        if (p_over < 0) != (q_over < 0):
            t = p_over / (p_over - q_over)
            crossing = p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1]), p[2] + t * (q[2] - p[2])
            put(below, in_below, crossing)
            put(above, in_above, crossing)
            in_below, in_above = in_below + 1, in_above + 1
        put(below if q_over < 0 else above, in_below if q_over < 0 else in_above, q)
        in_below, in_above = in_below + (q_over < 0), in_above + (q_over >= 0)
        p, p_over = q, q_over
    return in_below, in_above


@inlined
def _area(polygons: np.ndarray, polygon: int, count: int) -> float:
    first, total = _corner(polygons, polygon, 0), (0.0, 0.0, 0.0)
    previous = minus(_corner(polygons, polygon, 1), first)
    for corner in range(2, count):
        edge = minus(_corner(polygons, polygon, corner), first)
        total, previous = minus(total, cross(previous, edge)), edge
    return 0.5 * np.sqrt(dot(total, total))
