"""The real samples, and copies of their room, moved rigidly."""

import json
import shutil

import numpy as np
import pandas as pd
import trimesh
from scipy.spatial.transform import Rotation

from scan2part_core.geometry.mesh import Mesh
from tests import oracle, tiny

ROOM = "scene0470_00"
CHAIR_TABLE_BIN = (5, 7, 39)  # NYU40: what the room holds; the bin is otherfurniture
DOOR = 8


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


def fit_report(given, fitted):
    """For each object of the room, in two versions: the median distance to its model, and how far that was rotated.

    An object's surface is what has its class and lies nearest to its given model. Open3D measures the distances.
    """
    vertices, objects = given.vertices(ROOM), given.objects
    points, _, faces = Mesh(vertices.positions_m, vertices.faces).scatter(100_000, np.random.default_rng(0))
    classes = objects.category.map(dict(zip(("Chair", "Table", "TrashCan"), CHAIR_TABLE_BIN, strict=True)))
    nyu40 = vertices.nyu40[vertices.faces[faces, 0]]
    points, nyu40 = points[np.isin(nyu40, classes)], nyu40[np.isin(nyu40, classes)]

    def distances(dataset):
        mesh, face_part = dataset.cad_mesh(ROOM)
        for number in objects.object:
            model = Mesh(mesh.vertices, mesh.faces[dataset.parts.object.to_numpy()[face_part] == number])
            yield np.linalg.norm(oracle.closest_points(model)(points)["points"] - points, axis=1)

    def rotations(dataset):
        left, _, right = np.linalg.svd(np.stack(dataset.objects.scan_from_partnet).reshape(-1, 4, 4)[:, :3, :3])
        return Rotation.from_matrix(left @ right)

    before, after = (np.array(list(distances(dataset))) for dataset in (given, fitted))
    candidates = np.where(classes.to_numpy()[:, None] == nyu40, before, np.inf)
    own = (candidates == candidates.min(axis=0)) & (candidates < 0.2)
    report = {
        name: [np.median(row[mine]) for row, mine in zip(rows, own, strict=True)]
        for name, rows in (("before_m", before), ("after_m", after))
    }
    report["rotated_deg"] = np.degrees((rotations(fitted) * rotations(given).inv()).magnitude())
    return pd.concat([fitted.objects[["category", "misfit_m", "confidence"]], pd.DataFrame(report)], axis=1)
