"""Small local scans whose furniture resembles tiny's shapes, but is not one of them."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh.remesh import subdivide_to_size

from scan2part_core.config.home import Home
from scan2part_core.io.ply_writer import ply_bytes
from tests import tiny

FLOOR_M = 0.4
CABINET = tiny.Shape(
    *("303", "StorageFurniture", "02933112", "cab1", 3),
    [
        ("cabinet/cabinet_frame", (-0.25, 0, -0.25), (0.25, 1, 0.23)),
        ("cabinet/cabinet_door", (-0.25, 0, 0.23), (0.25, 1, 0.25)),
    ],
)
BED = tiny.Shape("404", "Bed", "02818832", "bed1", 4, [("bed_unit", (-0.5, 0, -0.7), (0.5, 0.4, 0.7))])
CROSS = tiny.Shape(  # labelled as a table, and like none
    *("505", "Table", "04379243", "c055", 7),
    [("panel", (-0.4, 0, -0.01), (0.4, 1, 0.01)), ("panel", (-0.01, 0, -0.4), (0.01, 1, 0.4))],
)


def variant(shape, anno_id, scale):
    boxes = [(path, np.multiply(low, scale), np.multiply(high, scale)) for path, low, high in shape.boxes]
    return replace(shape, anno_id=anno_id, model_id=f"{shape.model_id}{anno_id}", boxes=boxes)


def add_shapes(root, *shapes):
    """To PartNet alone, with the front at +z."""
    for shape in shapes:
        turned = replace(shape, boxes=variant(shape, "", [-1, 1, -1]).boxes)
        tiny.write_shape(root / ".unused", turned)
        (root / "partnet/data_v0").mkdir(parents=True, exist_ok=True)
        (root / ".unused/partnet/data_v0" / shape.anno_id).rename(root / "partnet/data_v0" / shape.anno_id)
        with (root / "partnet/all_valid_anno_info.txt").open("a") as index:
            index.write(f"{shape.anno_id} 2 {shape.category} {shape.model_id} annotator\n")


def make_room(furniture=((tiny.CHAIR, -1, 0, 200), (tiny.TABLE, 0.6, 0, 20)), wall_y=1.5):
    """Each piece is a shape, its x and y, and the way that it faces. The instances count from 1, in that order."""
    quad = np.array([[0, 1, 2], [0, 2, 3]])
    floor = np.array([[-2, -1.5, 0], [2, -1.5, 0], [2, wall_y, 0], [-2, wall_y, 0]])
    wall = np.array([floor[3], floor[2], floor[2] + [0, 0, 1.6], floor[3] + [0, 0, 1.6]])
    pieces = [(*subdivide_to_size(plane, quad, 0.11), "", label, 0) for plane, label in [(floor, 2), (wall, 1)]]
    for instance, (shape, x, y, front_deg) in enumerate(furniture, 1):
        rotation = Rotation.from_euler("z", front_deg + 90, degrees=True) * tiny.Z_UP_FROM_Y_UP
        for path, low, high in variant(shape, "", [1.1, 0.92, 1.05]).boxes:
            vertices, faces = subdivide_to_size(*tiny.box(low, high), 0.09)
            pieces.append((np.add(rotation.apply(vertices), [x, y, 0]), faces, path, shape.nyu40, instance))
    vertices, faces = tiny.joined([piece[:2] for piece in pieces])
    path, label, instance = (
        np.repeat([one[at] for one in pieces], [len(one[0]) for one in pieces]) for at in (2, 3, 4)
    )
    return SimpleNamespace(
        vertices=np.add(vertices, [0, 0, FLOOR_M]), faces=faces, path=path, label=label, instance=instance
    )


def write_room(root, scene, room, annotated=True, **description):
    properties = {"label": room.label.astype("u2"), "instance": room.instance.astype("i4")} if annotated else {}
    rgb = np.full((len(room.vertices), 3), 128, np.uint8)
    tiny.write(root / f"local/{scene}.ply", ply_bytes(room.vertices, room.faces, rgb=rgb, properties=properties))
    tiny.write(root / f"local/{scene}.json", json.dumps({"up": "+z", "unit_m": 1} | description))


def make_home(path):
    """With a library of a chair and a table, and no scan yet."""
    (home := Home.at(path)).create()
    home.update("taxonomy", threshold=20)
    home.update("voxels", sizes_cm=[5])
    home.update("compute", workers=1)
    add_shapes(home.path / "sources", tiny.CHAIR, tiny.TABLE)
    return home


def main_part_accuracy(dataset, scene, room, instance):
    """The share of an object's vertices whose path starts as the true one does."""
    vertices = dataset.vertices(scene)
    found = np.array([part.path.split("/")[1] for part in vertices.parts] + [""])[vertices.part]
    return (found == np.char.partition(room.path, "/")[:, 0])[room.instance == instance].mean()


def degrees_off(scan_from_partnet, front_deg):
    x, y, _, _ = np.reshape(scan_from_partnet, (4, 4))[:, 2]
    return abs((np.degrees(np.arctan2(y, x)) - front_deg + 180) % 360 - 180)
