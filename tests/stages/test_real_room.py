"""The real sample room and the two full indexes, against the oracle and the published figures."""

import json
import shutil

import numpy as np
import pytest

from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build
from tests import oracle, real, tiny


@pytest.fixture(scope="module", params=["as scanned", "at negative coordinates"])
def room(request, samples, tmp_path_factory):
    home, sources, record = Home.at(tmp_path_factory.mktemp("room")), samples / "room", real.room_record(samples)
    if request.param != "as scanned":
        scan, sources = oracle.read_scan(sources, real.ROOM), home.path / "sources"
        record = real.write_moved(sources, real.ROOM, scan, record, 37, [-11.31, -7.77, -3.13])
        tiny.write(tiny.annotations_file(sources), json.dumps([record]))
        real.copy_shapes(samples, sources)
    home.create()
    home.update("sources", root=str(sources))
    home.update("voxels", transfer="nearest")
    furniture = oracle.place_parts(record, oracle.room_shapes(samples))
    return tiny.build(home)[1], oracle.read_scan(sources, real.ROOM), furniture


@pytest.mark.parametrize(("size_cm", "samples_per_face"), [(5, 1500), (2, 300)])
def test_voxels_match_the_oracle(room, size_cm, samples_per_face):
    dataset, scan, furniture = room
    truth = oracle.voxelize(scan, furniture, size_cm / 100, samples_per_face=samples_per_face)
    found = oracle.agreement(dataset.voxels(real.ROOM, size_cm).columns(), truth)
    print(size_cm, found)
    assert found["observed_iou"] >= 0.995
    assert found["worst_distance_m"] < 0.001
    assert found["signs"] >= 0.98
    assert found["part"] >= 0.98
    assert min(found["colours"], found["nyu40"]) >= 0.995


@pytest.mark.parametrize("size_cm", [5, 2])
def test_parts_cover_scannets_own_furniture(room, size_cm):
    voxels = room[0].voxels(real.ROOM, size_cm)
    ours, theirs = voxels.part >= 0, np.isin(voxels.nyu40, real.CHAIR_TABLE_BIN)
    print(size_cm, (ours & theirs).sum() / (ours | theirs).sum())
    assert (ours & theirs).sum() / (ours | theirs).sum() >= 0.90


def test_alignment_recovers_the_true_transforms(room, samples):
    truth = json.loads((samples / "tables/room_true_transforms.json").read_text())
    alignments = room[0].alignments
    assert sorted(alignments.anno_id) == sorted(truth)
    for row in alignments.itertuples():
        np.testing.assert_allclose(row.shapenet_from_partnet.reshape(4, 4), truth[row.anno_id], atol=1e-5)
    assert len(room[0].parts) == 66


def test_the_full_indexes_join_to_the_papers_figures(samples, tmp_path):
    trs = {"translation": [0, 0, 0], "rotation": [1, 0, 0, 0], "scale": [1, 1, 1]}
    records = [
        {
            "id_scan": scene,
            "trs": trs,
            "aligned_models": [
                dict(zip(["catid_cad", "id_cad"], model.split("_"), strict=True), trs=trs)
                for model, count in models.items()
                for _ in range(count)
            ],
        }
        for scene, models in json.loads((samples / "tables/cad_appearances.json").read_text()).items()
    ]
    home = tiny.make_home(tmp_path, tiny.SCENES[:1])
    tiny.write(tiny.annotations_file(tmp_path / "sources"), json.dumps(records))
    shutil.copyfile(samples / "tables/all_valid_anno_info.txt", tmp_path / "sources/partnet/all_valid_anno_info.txt")
    with Build(home) as build:
        scans = build.result("catalog").objects
    labelled = [placed for objects in scans.values() for placed in objects if placed.anno_id]
    assert (len(scans), len({placed.model_id for placed in labelled}), len(labelled)) == (1506, 2477, 12246)
    assert len({placed.category for placed in labelled}) == 18
