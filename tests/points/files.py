"""Tiny S3DIS, ScanNet and PartNet sources, written apart from the simulator."""

import io
import json

import h5py
import numpy as np

from scan2part_core.config.home import Home
from scan2part_core.io.ply_writer import ply_bytes

RELEASE = "Stanford3dDataset_v1.2_Aligned_Version"
TABLE = (
    "id\traw_category\tcategory\tnyu40id\tnyu40class\r\n3\tfloor\tfloor\t2\tfloor\r\n"
    "2\toffice chair\tchair\t5\tchair\r\n"
    "27\trefrigerator\trefrigerator\t24\trefridgerator\r\n13\tpillow\tpillow\t18\tpillow\r\n"
)
LEVELS = {
    1: "2 chair/back leaf\n7 chair/base subtypes\n",
    2: "2 chair/back leaf\n7 chair/base subtypes\n",
    3: "9 chair/base/leg leaf\n2 chair/back leaf\n",
}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def new_home(path, files):
    home = Home.at(path)
    home.create()
    home.update("compute", workers=1)
    write(path / "sources", files)
    return home


def pieces(seed):
    """The points of a floor and of two chairs."""
    rng = np.random.default_rng(seed)
    boxes = [((0, 0, 0), (1.4, 0.9, 0)), ((0.1, 0.2, 0.2), (0.5, 0.6, 0.9)), ((0.9, 0.2, 0.2), (1.3, 0.6, 0.9))]
    return [rng.uniform(low, high, (150, 3)).round(3) for low, high in boxes]


def s3dis(rooms=("Area_1/office_1", "Area_5/office_36"), under=f"s3dis/{RELEASE}/"):
    files = {}
    for seed, room in enumerate(rooms):
        for name, points in zip(("floor_1", "chair_1", "chair_2"), pieces(seed), strict=True):
            files[f"{under}{room}/Annotations/{name}.txt"] = "".join(f"{x} {y} {z} 10 20 30\n" for x, y, z in points)
    return files


def scan(scene, seed=0, under="scannet/scans"):
    """Segment ids are neither dense nor vertex numbers. Segment 41 is a pillow, and 5 is in no group."""
    xyz, stem = np.vstack([*pieces(seed), np.zeros((2, 3))]).astype(np.float32), f"{under}/{scene}/{scene}"
    segments = np.repeat([9000, 17, 230, 3, 41, 5], [150, 75, 75, 150, 1, 1])
    groups = [("floor", [9000]), ("office chair", [17, 230]), ("Office Chair", [3]), ("pillow", [41])]
    rgb = np.random.default_rng(seed).integers(0, 256, (len(xyz), 3), np.uint8)
    return {
        f"{stem}_vh_clean_2.ply": ply_bytes(xyz, np.array([[0, 1, 2]]), rgb=rgb),
        f"{stem}_vh_clean_2.0.010000.segs.json": json.dumps({"segIndices": segments.tolist()}),
        f"{stem}.aggregation.json": json.dumps(
            {"segGroups": [{"objectId": at, "label": name, "segments": ids} for at, (name, ids) in enumerate(groups)]}
        ),
    }


def scannet(train=("scene0000_00", "scene0000_01", "scene0001_00"), val=("scene0011_00",)):
    files = {"scannet/scannetv2-labels.combined.tsv": TABLE}
    files |= {"scannet/scannetv2_train.txt": "\n".join(train), "scannet/scannetv2_val.txt": "\n".join(val)}
    for seed, scene in enumerate([*train, *val]):
        files |= scan(scene, seed)
    return files


def hdf5(**arrays):
    with h5py.File(data := io.BytesIO(), "w") as file:
        file.update(arrays)
    return data.getvalue()


def partnet(stems=("train-00", "test-00")):
    """Two shapes a file. Leaf 4 is the back, 8 and 6 are legs, and 0 is in no class."""
    files = {f"partnet/stats/after_merging_label_ids/Chair-level-{level}.txt": text for level, text in LEVELS.items()}
    nodes = [("chair", [0, 4, 6, 8]), ("chair/back", [4]), ("chair/base", [6, 8])]
    nodes += [("chair/base/leg", [8]), ("chair/base/leg", [6])]
    tree = [{"part_name": path, "leaf_id_list": leaves} for path, leaves in nodes]
    for number, stem in enumerate(stems):
        points = np.array([np.vstack(pieces(2 * number + shape)) for shape in range(2)], np.float32)
        leaves = np.tile(np.repeat([0, 4, 8, 6], [10, 140, 150, 150]), (2, 1))
        path = f"partnet/ins_seg_h5/Chair/{stem}"
        files[f"{path}.h5"] = hdf5(pts=points, rgb=np.zeros(points.shape, np.uint8), label=leaves)
        files[f"{path}.json"] = json.dumps([{"anno_id": f"{number}{shape}", "ins_seg": tree} for shape in (1, 2)])
    return files
