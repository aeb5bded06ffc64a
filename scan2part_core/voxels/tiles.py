"""Tiles of 16³ voxels. A kernel works on one tile at a time, in buffers that stay in the processor's cache.

Kernels measure in voxels. They name a voxel by an int64 key: its tile's x, y and z, then its cell in the
tile. Sorting by key therefore keeps neighbours together, and is the order of a store's rows.
"""

from collections.abc import Callable
from math import floor

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.triangles import area, box, corners, kernel

SIDE = 16
CELLS = SIDE**3
_BIAS = 1 << 15  # makes a tile's coordinates positive
_FACE_BITS = 27
_TILES_AT_ONCE = 64

Index = tuple[int, int, int]


@kernel
def cell_at(x: int, y: int, z: int) -> int:
    return (x * SIDE + y) * SIDE + z


@kernel
def key_of(x: int, y: int, z: int) -> int:
    tile = ((x >> 4) + _BIAS) << 32 | ((y >> 4) + _BIAS) << 16 | ((z >> 4) + _BIAS)
    return tile << 12 | cell_at(x & 15, y & 15, z & 15)


@kernel
def voxel_of(key: int) -> Index:
    x, y, z = (key >> 44) - _BIAS, (key >> 28 & 0xFFFF) - _BIAS, (key >> 12 & 0xFFFF) - _BIAS
    return x * SIDE + (key >> 8 & 15), y * SIDE + (key >> 4 & 15), z * SIDE + (key & 15)


@kernel
def coords_of(keys: np.ndarray) -> np.ndarray:
    coords = np.empty((len(keys), 3), np.int32)
    for at in range(len(keys)):
        coords[at, 0], coords[at, 1], coords[at, 2] = voxel_of(keys[at])
    return coords


def over_tiles(
    fill: Callable[..., int], points: np.ndarray, faces: np.ndarray, margin: float, *inputs: np.ndarray, outputs: list
) -> list[np.ndarray]:
    """Run `fill` on the tiles that lie within `margin` of each triangle's box, and join the rows that it writes.

    `fill(tiles, starts, members, points, faces, *inputs, *columns)` gets the key of each tile's first voxel, and
    tile t's faces, ascending, in `members[starts[t]:starts[t + 1]]`. It returns how many rows it wrote into
    `columns`, whose dtypes are `outputs`.
    """
    ranges, visits = _tile_ranges(points, faces, margin)
    if visits > limits.TILE_VISITS:
        raise FormatError(f"its triangles are too long and many: past the limit of {limits.TILE_VISITS:,} tile visits")
    pairs, corner = _pairs(ranges, visits)
    pairs.sort()
    tiles, starts, members = _grouped(pairs, corner)
    columns = [np.empty(min(len(tiles), _TILES_AT_ONCE) * CELLS, dtype) for dtype in outputs]
    pieces = [[column[:0] for column in columns]]
    for first in range(0, len(tiles), _TILES_AT_ONCE):
        rows = fill(tiles[first : first + _TILES_AT_ONCE], starts[first:], members, points, faces, *inputs, *columns)
        pieces.append([column[:rows].copy() for column in columns])
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


@kernel
def _tile_ranges(points: np.ndarray, faces: np.ndarray, margin: float) -> tuple[np.ndarray, int]:
    """Each face's first tile and number of tiles per axis, int16 [F, 2, 3]. A degenerate face has none."""
    ranges, visits = np.zeros((len(faces), 2, 3), np.int16), 0
    for face in range(len(faces)):
        a, b, c = corners(points, faces, face)
        low, high = box(a, b, c)
        solid, tiles = area(a, b, c) > 0, 1
        for axis in range(3):
            first = floor(low[axis] - margin) >> 4
            count = ((floor(high[axis] + margin) >> 4) - first + 1) * solid
            ranges[face, 0, axis], ranges[face, 1, axis] = first, count
            tiles *= count
        visits += tiles
    return ranges, visits


@kernel
def _pairs(ranges: np.ndarray, visits: int) -> tuple[np.ndarray, Index]:
    """One number for each (tile, face), with 12 bits an axis for the tile's place from the lowest corner."""
    x0 = y0 = z0 = _BIAS
    for face in range(len(ranges)):
        if ranges[face, 1, 0]:
            x0, y0, z0 = min(x0, ranges[face, 0, 0]), min(y0, ranges[face, 0, 1]), min(z0, ranges[face, 0, 2])
    pairs, at = np.empty(visits, np.int64), 0
    for face in range(len(ranges)):
        x, y, z = ranges[face, 0, 0] - x0, ranges[face, 0, 1] - y0, ranges[face, 0, 2] - z0
        for i in range(x, x + ranges[face, 1, 0]):
            for j in range(y, y + ranges[face, 1, 1]):
                for k in range(z, z + ranges[face, 1, 2]):
                    pairs[at] = (i << 24 | j << 12 | k) << _FACE_BITS | face
                    at += 1
    return pairs, (x0, y0, z0)


@kernel
def _grouped(pairs: np.ndarray, corner: Index) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    tiles, starts = np.empty(len(pairs), np.int64), np.empty(len(pairs) + 1, np.int64)
    members, count, previous = np.empty(len(pairs), np.int32), 0, -1
    for at in range(len(pairs)):
        tile, members[at] = pairs[at] >> _FACE_BITS, pairs[at] & ((1 << _FACE_BITS) - 1)
        if tile != previous:
            x, y, z = corner[0] + (tile >> 24), corner[1] + (tile >> 12 & 0xFFF), corner[2] + (tile & 0xFFF)
            tiles[count], starts[count] = key_of(x * SIDE, y * SIDE, z * SIDE), at
            count, previous = count + 1, tile
    starts[count] = len(pairs)
    return tiles[:count], starts[: count + 1], members
