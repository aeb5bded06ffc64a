"""A parsed PartNet shape as an artifact, so that its OBJ text is read once however many scans it stands in."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from scan2part_core.geometry.mesh import Mesh, concatenate
from scan2part_core.store.arrays import put_arrays, read_array
from scan2part_core.store.artifacts import Record, Store

if TYPE_CHECKING:
    from scan2part_core.labels.part_samples import PartSamples

_NORMAL_STEPS = 127


def put_shape(store: Store, name: str, mesh: Mesh, meta: dict) -> Record:
    """`mesh` is in PartNet's frame, with the faces of each of `meta["parts"]` in turn. Its samples are stored too."""
    from scan2part_core.labels.part_samples import PartSamples  # loads Numba, which reading a dataset must not

    samples = PartSamples.of(mesh, [part["faces"] for part in meta["parts"]])
    arrays = {
        "vertices": mesh.vertices,
        "faces": mesh.faces,
        "sample_points": samples.oriented.points.astype(np.float32),
        "sample_normals": (samples.oriented.normals * _NORMAL_STEPS).round().astype(np.int8),
        "sample_parts": samples.part,
    }
    meta = meta | {"exposed_area": samples.area}
    return put_arrays(store, name, arrays, meta, meta)


def read_samples(store: Store, record: Record) -> "PartSamples":
    from scan2part_core.geometry.oriented import OrientedPoints
    from scan2part_core.labels.part_samples import PartSamples

    points, normals, part = (read_array(store, record, f"sample_{key}") for key in ("points", "normals", "parts"))
    oriented = OrientedPoints(points, normals / np.float32(_NORMAL_STEPS))
    return PartSamples(oriented, part, len(record.meta["parts"]), record.meta["exposed_area"])


def place_shapes(store: Store, placed: Iterable[tuple[Record, np.ndarray]]) -> tuple[Mesh, np.ndarray]:
    """One mesh of some shapes, each with its `scan_from_partnet`, and each face's part, counted through them all."""
    shapes: dict[str, Mesh] = {}
    meshes, face_counts = [], []
    for record, scan_from_partnet in placed:
        if record.name not in shapes:
            shapes[record.name] = Mesh(read_array(store, record, "vertices"), read_array(store, record, "faces"))
        meshes.append(shapes[record.name].moved(scan_from_partnet))
        face_counts += [part["faces"] for part in record.meta["parts"]]
    return concatenate(meshes), np.repeat(np.arange(len(face_counts), dtype=np.int32), np.array(face_counts, int))
