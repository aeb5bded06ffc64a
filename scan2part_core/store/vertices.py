"""A scan's own mesh or cloud with a part for each vertex, as an artifact."""

from collections.abc import Sequence

import numpy as np

from scan2part_core.geometry.scan import Scan
from scan2part_core.store.arrays import put_arrays, read_array, read_attributes
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.voxels.columns import PlacedPart

_ARRAYS = ("positions_m", "faces", "rgb", "nyu40", "part")


def put_vertices(
    store: Store, name: str, scan: Scan, part: np.ndarray, scene: str, parts: Sequence[PlacedPart]
) -> Record:
    """There is a row for each vertex of the scan's file. One that the reader left out has NaN and no label."""
    faces = scan.mesh.faces if scan.kept is None else np.flatnonzero(scan.kept)[scan.mesh.faces]
    arrays = {
        "positions_m": scan.in_file_order(scan.mesh.vertices.astype(np.float32, copy=False), np.nan),
        "faces": faces.astype(np.int32, copy=False),
        "rgb": scan.in_file_order(scan.rgb, 0),
        "nyu40": scan.in_file_order(scan.nyu40, 0),
        "part": scan.in_file_order(part, -1),
    }
    attributes = {
        "scene": scene,
        "scan_from_file": (np.eye(4) if scan.scan_from_file is None else scan.scan_from_file).ravel().tolist(),
        "parts": [each._asdict() for each in parts],
    }
    return put_arrays(store, name, arrays, attributes, {})


def read_vertices(store: Store, record: Record) -> tuple[dict[str, np.ndarray], list[PlacedPart]]:
    """The arrays by name, `scan_from_file` among them, and the scan's parts."""
    attributes = read_attributes(store, record)
    arrays = {key: read_array(store, record, key) for key in _ARRAYS}
    arrays["scan_from_file"] = np.reshape(attributes["scan_from_file"], (4, 4))
    return arrays, list(map(PlacedPart.from_json, attributes["parts"]))
