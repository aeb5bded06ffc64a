"""Tiny sources in their native formats, made of boxes and written without any of the product's code.

Every room has a floor, a wall, a chair and a table. The scan's frame, Scan2CAD's world, ShapeNet's frame and
PartNet's frame all differ, and the chair has no symmetry, so a slip in any transform shows.
"""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build

_QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
_BOX_FACES = np.array([triangle for a, b, c, d in _QUADS for triangle in ((a, b, c), (a, c, d))])
Z_UP_FROM_Y_UP = Rotation.from_euler("x", 90, degrees=True)


@dataclass(frozen=True)
class Shape:
    anno_id: str
    category: str
    synset: str
    model_id: str
    nyu40: int
    boxes: list  # (path below the root, low corner, high corner), in metres with +Y up

    def meshes(self):
        return [box(low, high) for _, low, high in self.boxes]


def _legs(path, x, z, height):
    return [
        (path, (i * x - 0.03, 0, j * z - 0.03), (i * x + 0.03, height, j * z + 0.03)) for i in (-1, 1) for j in (-1, 1)
    ]


CHAIR = Shape(
    *("101", "Chair", "03001627", "c0ffee", 5),
    [
        ("chair_seat/seat_surface", (-0.25, 0.42, -0.25), (0.25, 0.48, 0.25)),
        ("chair_back/back_surface", (-0.25, 0.48, -0.25), (0.25, 0.9, -0.2)),
        ("chair_back/back_frame", (-0.25, 0.9, -0.26), (0.25, 1.0, -0.19)),
        ("chair_arm", (0.25, 0.48, -0.2), (0.31, 0.7, 0.2)),
        *_legs("chair_base/leg", 0.2, 0.2, 0.42),
    ],
)
TABLE = Shape(
    *("202", "Table", "04379243", "7ab1e", 7),
    [("tabletop/board", (-0.5, 0.7, -0.3), (0.5, 0.75, 0.3)), *_legs("table_base/leg", 0.44, 0.24, 0.7)],
)
SOURCES = ("scan2cad", "scannet", "partnet", "shapenet")
UNANNOTATED = "50fa"
SCENES = ("scene0000_00", "scene0000_01", "scene0001_00", "scene0002_00", "scene0003_00")


def box(low, high):
    """Vertices and outward faces."""
    return np.array(list(itertools.product(*zip(low, high, strict=True))), float), _BOX_FACES


def joined(meshes):
    firsts = np.cumsum([0] + [len(vertices) for vertices, _ in meshes])
    return np.vstack([v for v, _ in meshes]), np.vstack(
        [f + first for (_, f), first in zip(meshes, firsts, strict=False)]
    )


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def obj_text(vertices, faces):
    lines = [f"v {x:.7f} {y:.7f} {z:.7f}" for x, y, z in vertices] + [f"f {a} {b} {c}" for a, b, c in faces + 1]
    return "\n".join(lines) + "\n"


def ply_bytes(vertices, faces, rgb, labels=None):
    """As ScanNet writes them."""
    fields = [("xyz", "<f4", 3), ("rgba", "u1", 4)] + [("label", "<u2")] * (labels is not None)
    rows, triangles = np.zeros(len(vertices), fields), np.zeros(len(faces), [("n", "u1"), ("corners", "<i4", 3)])
    rows["xyz"], rows["rgba"][:, :3], triangles["n"], triangles["corners"] = vertices, rgb, 3, faces
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property float {axis}" for axis in "xyz"]
    header += [f"property uchar {channel}" for channel in ("red", "green", "blue", "alpha")]
    if labels is not None:
        rows["label"] = labels
        header.append("property ushort label")
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header\n"]
    return "\n".join(header).encode() + rows.tobytes() + triangles.tobytes()


def write_shape(root, shape):
    """ShapeNet's model is in metres; PartNet's is half turned, twice as large and shifted."""
    write(model_file(root, shape), obj_text(*joined(shape.meshes())))
    folder, tree = root / "partnet/data_v0" / shape.anno_id, {"name": shape.category.lower(), "objs": []}
    for number, ((path, _, _), (vertices, faces)) in enumerate(zip(shape.boxes, shape.meshes(), strict=True)):
        write(folder / f"objs/new-{number}.obj", obj_text(vertices * [-2, 2, -2] + [0.1, -0.8, 0.3], faces))
        node, names = tree, path.split("/")
        node["objs"].append(f"new-{number}")
        for depth, name in enumerate(names, 1):
            children = node.setdefault("children", [])
            if depth == len(names) or not any(child["name"] == name for child in children):
                children.append({"name": name, "objs": []})
            node = [child for child in children if child["name"] == name][-1]
            node["objs"].append(f"new-{number}")
    write(folder / "result_after_merging.json", json.dumps([tree]))
    meta = {"anno_id": shape.anno_id, "model_id": shape.model_id, "model_cat": shape.category}
    write(folder / "meta.json", json.dumps(meta))


def pose(scene, number):
    """The rotation and translation from ShapeNet's frame into the scan's, for one object."""
    random = np.random.default_rng([*scene.encode(), number])
    turn = Rotation.from_euler("z", random.uniform(0, 360), degrees=True) * Z_UP_FROM_Y_UP
    return turn, np.add([-0.8 + 1.5 * number, 0, 0], [*random.uniform(-0.1, 0.1, 2), 0.013])


def write_scan(root, scene, shapes=(CHAIR, TABLE)):
    """Writes ScanNet's two files and returns Scan2CAD's record."""
    right = 1.5 * len(shapes) - 1.49
    floor = np.array([[-1.51, -0.91, 0.013], [right, -0.91, 0.013], [right, 0.91, 0.013], [-1.51, 0.91, 0.013]])
    wall = np.array([floor[3], floor[2], floor[2] + [0, 0, 1], floor[3] + [0, 0, 1]])
    quad = np.array([[0, 1, 2], [0, 2, 3]])
    meshes, labels, models = [(floor, quad), (wall, quad)], [2] * 4 + [1] * 4, []
    world_turn, world_shift = Z_UP_FROM_Y_UP.inv(), np.array([-1.7, -0.6, 1.4])

    def trs(turn, shift):
        return {"translation": list(shift), "rotation": list(turn.as_quat(scalar_first=True)), "scale": [1.0, 1.0, 1.0]}

    for number, shape in enumerate(shapes):
        (turn, shift), (vertices, faces) = pose(scene, number), joined(shape.meshes())
        meshes.append((turn.apply(vertices) + shift, faces))
        labels += [shape.nyu40] * len(vertices)
        placed = trs(world_turn * turn, world_turn.apply(shift) + world_shift)
        models.append({"catid_cad": shape.synset, "id_cad": shape.model_id, "trs": placed})
    models.append({"catid_cad": "04256520", "id_cad": UNANNOTATED, "trs": trs(world_turn, world_shift)})

    vertices, faces = joined(meshes)
    rgb = np.random.default_rng(list(scene.encode())).integers(0, 256, (len(vertices), 3))
    write(mesh_file(root, scene), ply_bytes(vertices, faces, rgb))
    write(labels_file(root, scene), ply_bytes(vertices, faces, 0, labels))
    return {
        "id_scan": scene,
        "trs": trs(world_turn, world_shift),
        "n_aligned_models": len(models),
        "aligned_models": models,
    }


def write_instances(root, scene, shapes=(CHAIR, TABLE)):
    """ScanNet's segment and aggregation files: a segment and an object for the floor, the wall and each shape."""
    sizes, names = [4, 4, *(8 * len(shape.boxes) for shape in shapes)], ["floor", "wall", *(s.category for s in shapes)]
    stem = str(mesh_file(root, scene)).removesuffix("_vh_clean_2.ply")
    segments = np.repeat(np.arange(len(sizes)) * 10, sizes).tolist()
    groups = [{"objectId": at, "label": name.lower(), "segments": [at * 10]} for at, name in enumerate(names)]
    write(Path(f"{stem}_vh_clean_2.0.010000.segs.json"), json.dumps({"segIndices": segments}))
    write(Path(f"{stem}.aggregation.json"), json.dumps({"segGroups": groups}))


def write_sources(root, scenes=SCENES, shapes=(CHAIR, TABLE)):
    root = Path(root)
    for shape in shapes:
        write_shape(root, shape)
    index = dict.fromkeys(f"{shape.anno_id} 2 {shape.category} {shape.model_id} annotator\n" for shape in shapes)
    write(root / "partnet/all_valid_anno_info.txt", "".join(index))
    write(annotations_file(root), json.dumps([write_scan(root, scene, shapes) for scene in scenes]))
    return root


def mesh_file(root, scene):
    return root / f"scannet/scans/{scene}/{scene}_vh_clean_2.ply"


def labels_file(root, scene):
    return root / f"scannet/scans/{scene}/{scene}_vh_clean_2.labels.ply"


def model_file(root, shape):
    return root / f"shapenet/{shape.synset}/{shape.model_id}/models/model_normalized.obj"


def annotations_file(root):
    return root / "scan2cad/full_annotations.json"


def edit_annotations(root, change):
    """Call `change` on the list of records, and save it."""
    records = json.loads(annotations_file(root).read_text())
    change(records)
    write(annotations_file(root), json.dumps(records))


def make_home(path, scenes=SCENES, shapes=(CHAIR, TABLE)):
    """A home with tiny sources in its `sources` folder, and a threshold that keeps every class."""
    home = Home.at(path)
    home.create()
    home.update("taxonomy", threshold=50)
    home.update("compute", workers=1)
    write_sources(home.path / "sources", scenes, shapes)
    return home


def build(home, overrides=None, **options):
    """Build without Dagster. Returns the finished `Build` and its dataset."""
    with Build(home, overrides, **options) as building:
        return building, building.publish().dataset
