"""However the real room is saved, its vertices get the labels of the clean file."""

import json
from dataclasses import replace

import numpy as np
import pytest

from scan2part_core.config.home import Home
from tests import oracle, real, tiny
from tests.scans import files


@pytest.fixture(scope="module")
def dataset(samples, real_room, tmp_path_factory):
    """Every variant is a scan, with the shapes where Scan2CAD has their models."""
    home, record = Home.at(tmp_path_factory.mktemp("variants")), real.room_record(samples)
    home.create()
    home.update("sources", partnet=str(samples / "room/partnet"))
    home.update("voxels", sizes_cm=[5])
    home.update("compute", workers=1)
    metas = [json.loads(file.read_text()) for file in samples.glob("room/partnet/data_v0/*/meta.json")]
    shapes = {meta["model_id"]: meta["anno_id"] for meta in metas}
    shapenet_from_partnet = json.loads((samples / "tables/room_true_transforms.json").read_text())
    scan_from_world = np.linalg.inv(oracle.matrix(record["trs"]))
    poses = [
        (shape, scan_from_world @ oracle.matrix(model["trs"]) @ shapenet_from_partnet[shape])
        for model in record["aligned_models"]
        for shape in [shapes[model["id_cad"]]]
    ]
    variants = {variant: save(real_room) for variant, save in files.VARIANTS.items()}
    variants["clean"] = real_room, "room.ply", files.ply(real_room), {}
    unlabelled = replace(real_room, label=0 * real_room.label)
    variants["clean without labels"] = unlabelled, "room.ply", files.ply(unlabelled), {}
    for variant, (saved, name, data, sidecars) in variants.items():
        objects = [{"shape": one, "scan_from_partnet": (saved.file_from_clean @ pose).tolist()} for one, pose in poses]
        written = {name.replace("room", variant): data, f"{variant}.json": json.dumps({"objects": objects})}
        for file, content in (written | sidecars).items():
            tiny.write(home.path / "sources/local" / file, content)
    return tiny.build(home)[1]


@pytest.mark.parametrize("variant", files.VARIANTS)
def test_every_variant_gets_the_labels_of_the_clean_file(dataset, real_room, variant):
    furniture = np.flatnonzero(np.isin(real_room.label, real.CHAIR_TABLE_BIN))
    ours = dataset.vertices(variant)
    clean = dataset.vertices("clean" if ours.nyu40.any() else "clean without labels")  # OBJ and GLB hold none
    assert np.mean(clean.part[furniture] >= 0) > 0.8
    assert np.mean(ours.labels(3)[furniture] == clean.labels(3)[furniture]) >= 0.95
