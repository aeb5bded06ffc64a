"""A scan's voxels at one size, as an artifact that can be read whole or through a window."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.store.arrays import chunk_rows, put_arrays, read_array, read_attributes
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.voxels.columns import COLUMNS, PlacedPart, Voxels

Box = tuple[ArrayLike, ArrayLike]
"""The low and the high corner, in metres."""


def put_voxels(
    store: Store, name: str, voxels: Voxels, scene: str, size_cm: int, parts: Sequence[PlacedPart]
) -> Record:
    firsts = np.arange(0, len(voxels), chunk_rows(len(voxels)))
    axes = np.ascontiguousarray(voxels.coords.T)
    attributes = {
        "scene": scene,
        "frame": "raw scan",
        "size_cm": size_cm,
        "chunk_low": np.minimum.reduceat(axes, firsts, axis=1).T.tolist(),
        "chunk_high": np.maximum.reduceat(axes, firsts, axis=1).T.tolist(),
        "parts": [part._asdict() for part in parts],
    }
    masks = {"observed": voxels.observed, "voted": voxels.cad_part >= 0, "labelled": voxels.part >= 0}
    counts = {"rows": len(voxels)} | {key: int(np.count_nonzero(mask)) for key, mask in masks.items()}
    return put_arrays(store, name, voxels.columns(), attributes, counts, row="voxel")


def read_voxels(store: Store, record: Record, box: Box | None = None) -> tuple[Voxels, list[PlacedPart]]:
    """The voxels centred in `box`, its faces included, and the scan's parts. Chunks outside it are not read."""
    attributes = read_attributes(store, record)
    parts = list(map(PlacedPart.from_json, attributes["parts"]))
    if box is None:
        return Voxels(*(read_array(store, record, column) for column in COLUMNS)), parts

    low, high = _in_voxels(box, attributes)
    chunk_low, chunk_high = (np.reshape(attributes[key], (-1, 3)) for key in ("chunk_low", "chunk_high"))
    chunks = np.flatnonzero(((chunk_high >= low) & (chunk_low <= high)).all(axis=1)).tolist()
    columns = {column: read_array(store, record, column, chunks) for column in COLUMNS}
    rows = np.arange(len(columns["coords"]))
    for axis in range(3):
        along = columns["coords"][:, axis].take(rows)
        rows = rows[(along >= low[axis]) & (along <= high[axis])]
    return Voxels(**{name: column.take(rows, axis=0) for name, column in columns.items()}), parts


def _in_voxels(box: Box, attributes: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The bounds on a voxel's index, with room for the rounding of a centre that lies on the box's face."""
    try:
        low, high = (np.broadcast_to(corner, 3) * (100 / attributes["size_cm"]) - 0.5 for corner in box)
    except (TypeError, ValueError):
        raise Scan2PartError(f"box must be (low_m, high_m), each of three numbers, not {box!r}") from None
    return low - 1e-9, high + 1e-9
