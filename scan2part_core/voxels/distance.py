"""What the scan says of each voxel whose centre is within one voxel of it: distance, colour and label."""

from math import ceil, floor

import numpy as np
from numba import njit

from scan2part_core.geometry.triangles import Vector, box, corners, cross, dot, kernel, minus, nearest
from scan2part_core.voxels.tiles import CELLS, SIDE, cell_at, over_tiles, voxel_of

_TIE = 1e-9  # squared distances that differ by less are equal
_LANES = 8


def observe(points: np.ndarray, faces: np.ndarray, rgb: np.ndarray, nyu40: np.ndarray) -> list[np.ndarray]:
    """Sorted keys, signed distances, colours, labels and nearest vertices. `points` and distances are in voxels."""
    # A centre lies half a voxel inside its voxel, so a margin of 0.5 reaches every centre within 1.
    outputs = [np.int64, np.float32, (np.uint8, 3), np.uint8, np.int32]
    return over_tiles(_fill, points, faces, 0.5 + _TIE, rgb, nyu40, outputs=outputs)


@kernel
def _fill(
    tiles: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    vertex_rgb: np.ndarray,
    vertex_nyu40: np.ndarray,
    keys: np.ndarray,
    sdf: np.ndarray,
    rgb: np.ndarray,
    nyu40: np.ndarray,
    vertex: np.ndarray,
) -> int:
    squared, height, winner = np.empty(CELLS), np.empty(CELLS), np.empty(CELLS, np.int32)
    rows = 0
    for tile in range(len(tiles)):
        x, y, z = voxel_of(tiles[tile])
        centre = x + 0.5, y + 0.5, z + 0.5  # of the tile's first voxel
        _find_nearest(members[starts[tile] : starts[tile + 1]], points, faces, centre, squared, height, winner)
        for cell in range(CELLS):
            face = winner[cell]
            if face < 0:
                continue
            a, b, c = corners(points, faces, face)
            p = centre[0] + (cell >> 8), centre[1] + (cell >> 4 & 15), centre[2] + (cell & 15)
            _, v, w = nearest(minus(p, a), minus(b, a), minus(c, a))
            u, i, j, k = 1 - v - w, faces[face, 0], faces[face, 1], faces[face, 2]
            distance = np.sqrt(min(max(squared[cell], 0.0), 1.0))
            keys[rows], sdf[rows] = tiles[tile] | cell, distance if height[cell] >= 0 else -distance
            for channel in range(3):
                mixed = u * vertex_rgb[i, channel] + v * vertex_rgb[j, channel] + w * vertex_rgb[k, channel]
                rgb[rows, channel] = mixed + 0.5
            heaviest = i if u >= max(v, w) else j if v >= w else k
            to_a, to_b, to_c = _squared(p, a), _squared(p, b), _squared(p, c)
            closest = i if to_a <= min(to_b, to_c) else j if to_b <= to_c else k
            nyu40[rows] = vertex_nyu40[heaviest]
            vertex[rows] = closest if vertex_nyu40[closest] == nyu40[rows] else heaviest  # never of another class
            rows += 1
    return rows


@kernel
def _find_nearest(
    members: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    centre: tuple[float, float, float],
    squared: np.ndarray,
    height: np.ndarray,
    winner: np.ndarray,
) -> None:
    """For each cell of a tile: its nearest face or -1, the squared distance to it, and the height over its plane.

    Which cells a face wins cannot be predicted, so the inner loops select rather than branch. That halves the time.
    Measuring has a loop of its own, over whole vectors of cells, so that it is vectorized.
    """
    hopeful, to_face, over_face = np.zeros(CELLS + _LANES, np.int32), np.empty(CELLS), np.empty(CELLS)
    for cell in range(CELLS):
        squared[cell], height[cell], winner[cell] = 1.0, 0.0, -1
    for face in members:
        a, b, c = corners(points, faces, face)
        a, b, c = minus(a, centre), minus(b, centre), minus(c, centre)
        ab, ac = minus(b, a), minus(c, a)
        normal = cross(ab, ac)
        unit = 1 / np.sqrt(dot(normal, normal))
        count = _list_hopeful(box(a, b, c), squared, hopeful)
        for number in range(np.uint64((count + _LANES - 1) & -_LANES)):
            cell = hopeful[number]
            ap = np.int32(cell >> 8) - a[0], np.int32(cell >> 4 & 15) - a[1], np.int32(cell & 15) - a[2]
            to_face[number], over_face[number] = nearest(ap, ab, ac)[0], dot(ap, normal) * unit
        for number in range(np.uint64(count)):
            at, found, over = np.uint64(hopeful[number]), to_face[number], over_face[number]
            best, best_over, best_face = squared[at], height[at], winner[at]
            # At an edge or a corner, only the face whose plane is farthest tells the side reliably.
            wins = (found <= best + _TIE) & ((found < best - _TIE) | (best_face < 0) | _clearer(over, best_over))
            squared[at] = found if wins else best
            height[at] = over if wins else best_over
            winner[at] = face if wins else best_face


@njit(inline="always")
def _list_hopeful(face_box: tuple[Vector, Vector], squared: np.ndarray, hopeful: np.ndarray) -> int:
    """List the cells that a face's box comes as near to as their nearest face so far. Returns how many."""
    (low, high), count = face_box, 0
    xs, ys, zs = _within_one(low[0], high[0]), _within_one(low[1], high[1]), _within_one(low[2], high[2])
    for x in range(xs[0], xs[1]):
        gap_x = max(low[0] - x, x - high[0], 0.0) ** 2
        for y in range(ys[0], ys[1]):
            gap_xy = gap_x + max(low[1] - y, y - high[1], 0.0) ** 2
            for z in range(zs[0], zs[1]):
                hopeful[np.uint64(count)] = cell = cell_at(x, y, z)
                count += gap_xy + max(low[2] - z, z - high[2], 0.0) ** 2 <= squared[np.uint64(cell)] + _TIE
    return count


@kernel
def _within_one(low: float, high: float) -> tuple[int, int]:
    return max(ceil(low - 1 - _TIE), 0), min(floor(high + 1 + _TIE) + 1, SIDE)


@kernel
def _clearer(height: float, than: float) -> bool:
    """Is this plane farther? Of two that are equally far, the one that faces the point wins."""
    return abs(height) + _TIE * (height > 0) > abs(than) + _TIE * (than > 0)


@kernel
def _squared(a: Vector, b: Vector) -> float:
    return dot(minus(a, b), minus(a, b))
