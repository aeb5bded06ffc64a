"""The written files, read with trimesh and plain JSON as any other program would read them."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from scan2part_core.base.errors import InputError
from scan2part_core.geometry.alignment.fit import align
from scan2part_core.geometry.mesh import concatenate
from scan2part_core.geometry.surface import Surface
from scan2part_core.io.obj import parse_obj
from scan2part_core.simulate import read_truth


def matrix(trs):
    result = np.eye(4)
    result[:3, :3] = Rotation.from_quat(trs["rotation"], scalar_first=True).as_matrix() @ np.diag(trs["scale"])
    result[:3, 3] = trs["translation"]
    return result


def scan_file(simulated, record, suffix):
    return simulated.folder / "scannet/scans" / record["id_scan"] / (record["id_scan"] + suffix)


def load_scan(simulated, record):
    return trimesh.load(scan_file(simulated, record, "_vh_clean_2.ply"), process=False)


def load_cad(simulated, model):
    folder = simulated.folder / "shapenet" / model["catid_cad"] / model["id_cad"]
    return trimesh.load(folder / "models/model_normalized.obj", process=False, maintain_order=True)


def test_the_summary_and_marker_describe_the_files(simulated, records):
    assert [record["id_scan"] for record in records] == ["scene1000_00", "scene1001_00", "scene1001_01"]
    assert all(record["simulated"] is True for record in records)
    assert json.loads((simulated.folder / "SIMULATED").read_text()).items() >= {"seed": 3, "scenes": 3}.items()
    assert (simulated.scenes, simulated.rooms) == (3, 2)
    assert simulated.objects == sum(len(record["aligned_models"]) for record in records)
    assert simulated.models == len(list(simulated.folder.glob("shapenet/*/*")))
    assert simulated.annotated == len(list(simulated.folder.glob("partnet/data_v0/*")))


def test_cad_models_lie_a_little_off_the_true_furniture_whose_hidden_sides_are_missing(simulated, records):
    misfits_m, seen = [], []
    for record in records:
        points = trimesh.transform_points(load_scan(simulated, record).vertices, matrix(record["trs"]))
        owner = read_truth(simulated.folder, record["id_scan"]).object
        for number, model in enumerate(record["aligned_models"]):
            cad = load_cad(simulated, model).apply_transform(matrix(model["trs"]))
            surface = trimesh.sample.sample_surface(cad, 30_000, seed=0)[0]
            misfits_m.append(np.median(KDTree(surface).query(points[owner == number])[0]))
            seen.append((KDTree(points[owner == number]).query(surface[:1000])[0] < 0.05).mean())
    assert 0.01 < np.median(misfits_m) < 0.04
    assert max(misfits_m) < 0.08
    assert 0.3 < np.mean(seen) < 0.85


def test_records_follow_scan2cads_and_shapenets_conventions(simulated, records):
    for model in (model for record in records for model in record["aligned_models"]):
        cad = load_cad(simulated, model)
        low, high = cad.bounds
        np.testing.assert_allclose([model["bbox"], model["center"]], [(high - low) / 2, (high + low) / 2], atol=1e-5)
        assert np.linalg.norm(high - low) == pytest.approx(1, abs=1e-5)
        assert Rotation.from_quat(model["trs"]["rotation"], scalar_first=True).apply([0, 1, 0])[1] > 0.99
        on_cad, on_scan = (np.reshape(model[f"keypoints_{side}"]["position"], (6, 3)) for side in ("cad", "scan"))
        assert KDTree(trimesh.transform_points(cad.vertices, matrix(model["trs"]))).query(on_cad)[0].max() < 1e-4
        assert np.median(np.linalg.norm(on_cad - on_scan, axis=1)) < 0.15


def test_partnet_and_shapenet_hold_the_same_surface(simulated):
    lines = (simulated.folder / "partnet/all_valid_anno_info.txt").read_text().splitlines()
    assert len(lines) == simulated.annotated
    for anno_id, _, _, model_id, _ in map(str.split, lines):
        pieces = [parse_obj(file.read_bytes()) for file in simulated.folder.glob(f"partnet/data_v0/{anno_id}/objs/*")]
        [twin] = simulated.folder.glob(f"shapenet/*/{model_id}/models/model_normalized.obj")
        assert align(Surface(concatenate(pieces)), Surface(parse_obj(twin.read_bytes()))).residual < 1e-4


def test_label_files_agree_with_each_other_and_nearly_with_the_truth(simulated, records, samples):
    rows = (line.split("\t") for line in (samples / "tables/scannetv2-labels.combined.tsv").read_text().splitlines())
    nyu40_of = {row[1]: row[4] for row in rows if len(row) > 4}
    for record in records:
        labelled = trimesh.load(scan_file(simulated, record, "_vh_clean_2.labels.ply"), process=False)
        labels = labelled.metadata["_ply_raw"]["vertex"]["data"]["label"]
        segments = json.loads(scan_file(simulated, record, "_vh_clean_2.0.010000.segs.json").read_text())["segIndices"]
        expected = np.zeros_like(labels)
        for group in json.loads(scan_file(simulated, record, ".aggregation.json").read_text())["segGroups"]:
            expected[np.isin(segments, group["segments"])] = int(nyu40_of[group["label"]])
        np.testing.assert_array_equal(labels, expected)
        assert 0.85 < (labels == read_truth(simulated.folder, record["id_scan"]).nyu40).mean() < 0.999


def test_the_floor_is_at_the_bottom_and_faces_up(simulated, records):
    scan = load_scan(simulated, records[0])
    floor = read_truth(simulated.folder, records[0]["id_scan"]).nyu40 == 2
    assert np.abs(scan.vertices[floor, 2] - 0.05).max() < 0.12
    faces = floor[scan.faces].all(axis=1)
    assert np.average(scan.face_normals[faces, 2] > 0.7, weights=scan.area_faces[faces]) > 0.97


def test_a_rescan_shows_the_same_models_afresh(simulated, records):
    first, second = ({model["id_cad"] for model in record["aligned_models"]} for record in records[1:])
    assert first == second
    assert len(load_scan(simulated, records[1]).vertices) != len(load_scan(simulated, records[2]).vertices)


def test_a_scan_without_truth_says_so(tmp_path):
    with pytest.raises(InputError, match="only simulated scans"):
        read_truth(tmp_path, "scene0000_00")
