"""A prediction as a GLB file, with a named node for each object and part."""

from typing import TYPE_CHECKING

import numpy as np

from scan2part_core.geometry.transforms import affine
from scan2part_training.data.grouping import members
from scan2part_training.data.scan_prediction import ScanPrediction

if TYPE_CHECKING:
    from scan2part_training.data.objects import PredictedObject


def labelled_glb(prediction: ScanPrediction, mark: str) -> bytes:
    """In the file's frame and the scan's colours. Each face, or a cloud's point, lies in its finest node."""
    import trimesh

    source = prediction.source
    vertices, faces = source.file_mesh.vertices.astype(float), source.file_mesh.faces
    rgb, owner = source.scan.in_file_order(source.scan.rgb, 0), np.where(source.kept, 0, -1)
    origin = np.trunc(vertices[source.kept.argmax()] / 1000) * 1000  # glTF's float32 is too coarse for map coordinates
    scene = trimesh.Scene(metadata={"generator": mark, "run": prediction.run})
    scene.graph.update("scan", matrix=affine(np.eye(3), origin))
    nodes: list[tuple[str, str, dict[str, object]]] = [("background", "scan", {})]

    def add(found: "PredictedObject", parent: str, prefix: str) -> None:
        name = f"{prefix}{found.class_name.rpartition('/')[2]}_{found.id}"
        owner[found.vertices] = len(nodes)
        nodes.append((name, parent, {key: value for key, value in found.to_json().items() if key != "parts"}))
        for part in found.parts:
            add(part, name, f"{name}-")

    for found in prediction.objects:
        add(found, "scan", "")
    rows = dict(enumerate(members(_face_owners(owner[faces]) if len(faces) else owner)))
    for number, (name, parent, extras) in enumerate(nodes):
        if not len(own := rows.get(number, ())):
            scene.graph.update(name, parent, metadata=extras)
            continue
        geometry: trimesh.Geometry
        if len(faces):
            used, corners = np.unique(faces[own], return_inverse=True)
            geometry = trimesh.Trimesh(vertices[used] - origin, corners, vertex_colors=rgb[used], process=False)
        else:
            geometry = trimesh.PointCloud(vertices[own] - origin, rgb[own])
        scene.add_geometry(geometry, name, name, parent, metadata=extras)
    return trimesh.exchange.gltf.export_glb(scene, include_normals=False)


def _face_owners(corners: np.ndarray) -> np.ndarray:
    """That of most of each face's corners (F, 3); -1 if a corner was left out."""
    first, second, third = corners.T
    return np.where(corners.min(axis=1) < 0, -1, np.where(second == third, second, first))
