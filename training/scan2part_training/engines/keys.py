"""Voxels as sortable 64-bit keys, in which a voxel's parent is `key >> 3`.

From the top, a key holds the scan's number, the cell of the coarsest level as (z, y, x), and three bits for each
finer level. x takes the lowest bit, which makes kernel offsets run in MinkowskiEngine's order.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from scan2part_core.base.errors import Scan2PartError

Sizes = tuple[int, ...]
"""Rows at each level, finest first."""

AXIS_BITS = 16
SCAN_SHIFT = 3 * AXIS_BITS
REACH = 32_000
_ORIGIN = 1 << AXIS_BITS - 1


@cache
def _key_bits(depth: int, device: torch.device) -> Tensor:
    """Each axis value's share of a key, int64 (65536, 3)."""
    value, axis = torch.arange(1 << AXIS_BITS, device=device)[:, None], torch.arange(3, device=device)
    fine = depth - 1
    coarsest = value >> fine << 3 * fine + (AXIS_BITS - fine) * axis
    return coarsest + sum((value >> bit & 1) << 3 * bit + axis for bit in range(fine))


def sort_voxels(coords: Tensor, depth: int) -> tuple[Tensor, Tensor, Sizes]:
    """Sort integer rows (N, 4) of (scan, x, y, z): their keys, their input rows, and each level's voxel count.

    This is a training step's only wait for the GPU.
    """
    if not len(coords):
        raise Scan2PartError("A batch needs at least one voxel.")
    coords = coords.long()
    bits = _key_bits(depth, coords.device).gather(0, (coords[:, 1:] + _ORIGIN) & (2 * _ORIGIN - 1))
    keys, order = (bits.sum(1) + (coords[:, 0] << SCAN_SHIFT)).sort()
    shifts = torch.arange(0, 3 * depth, 3, device=keys.device)[:, None]
    changes = ((keys[1:] ^ keys[:-1]) >> shifts).count_nonzero(1)
    *counts, reach, lowest = torch.cat([changes + 1, coords.abs().max()[None], keys[:1]]).tolist()
    if reach > REACH or lowest < 0:
        raise Scan2PartError(f"Voxels must lie within {REACH:,} of the origin, in scans numbered 0 to {REACH:,}.")
    if counts[0] != len(keys):
        raise Scan2PartError(f"{len(keys) - counts[0]:,} voxels of the batch repeat another of their scan.")
    return keys, order, tuple(counts)


def key_coords(keys: Tensor, depth: int) -> Tensor:
    """The int64 rows (N, 4) of (scan, x, y, z) that keys stand for."""
    column, axis, fine = keys[:, None], torch.arange(3, device=keys.device), depth - 1
    coarsest = column >> 3 * fine + (AXIS_BITS - fine) * axis & (1 << AXIS_BITS - fine) - 1
    within = sum((column >> 3 * bit + axis & 1) << bit for bit in range(fine))
    return torch.cat([column >> SCAN_SHIFT, (coarsest << fine) + within - _ORIGIN], 1)


def pad_rows(x: Tensor, rows: int, value: int = 0) -> Tensor:
    return x if len(x) == rows else F.pad(x, (0, 0) * (x.ndim - 1) + (0, rows - len(x)), value=value)
