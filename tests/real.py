"""The real samples, and copies of their room, moved rigidly."""

import json
import shutil

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from scan2part_core.geometry.mesh import Mesh
from tests import oracle, tiny

ROOM = "scene0470_00"
CHAIR_TABLE_BIN = (5, 7, 39)  # NYU40: what the room holds; the bin is otherfurniture


def copy_shapes(samples, root):
    for source in "shapenet", "partnet":
        shutil.copytree(samples / "room" / source, root / source, copy_function=shutil.copyfile)


def shapes(samples):
    """The category and whole mesh of each sample shape, by annotation id."""
    loaded = {}
    for folder in sorted((samples / "shapes").iterdir()):
        whole = trimesh.util.concatenate([oracle.load_obj(file) for file in sorted(folder.glob("objs/*.obj"))])
        mesh = Mesh(np.array(whole.vertices), np.array(whole.faces, np.int32))
        loaded[folder.name] = json.loads((folder / "meta.json").read_text())["model_cat"], mesh
    return loaded


def room_record(samples):
    return json.loads(tiny.annotations_file(samples / "room").read_text())[0]


def write_moved(root, scene, scan, record, degrees, shift):
    """Write `scan` turned about the vertical and shifted. Returns the record that keeps its furniture in place."""
    (mesh, labels), turn = scan, Rotation.from_euler("z", degrees, degrees=True)
    vertices, rgb = turn.apply(np.array(mesh.vertices)) + shift, mesh.visual.vertex_colors[:, :3]
    tiny.write(tiny.mesh_file(root, scene), tiny.ply_bytes(vertices, mesh.faces, rgb))
    tiny.write(tiny.labels_file(root, scene), tiny.ply_bytes(vertices, mesh.faces, rgb, labels))
    moved_from_scan = np.eye(4)
    moved_from_scan[:3, :3], moved_from_scan[:3, 3] = turn.as_matrix(), shift
    world_from_moved = oracle.matrix(record["trs"]) @ np.linalg.inv(moved_from_scan)
    rotation = Rotation.from_matrix(world_from_moved[:3, :3]).as_quat(scalar_first=True)
    trs = {"translation": list(world_from_moved[:3, 3]), "rotation": list(rotation), "scale": [1, 1, 1]}
    return record | {"id_scan": scene, "trs": trs}


def subdivided(mesh, triangles):
    """The same surface in at least this many triangles."""
    while (lacking := triangles - len(mesh.faces)) > 0:
        mesh = mesh.subdivide(np.argsort(-mesh.area_faces)[: lacking // 3 + 1])
    return mesh
