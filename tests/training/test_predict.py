"""Labelling a scan that belongs to no dataset, and looking at a model's answers."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from scan2part_core import open_dataset
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.io.ply_writer import ply_bytes
from scan2part_core.pictures.scan_view import Answers, answer_layers
from scan2part_training.data.new_scan import as_sample, read_new_scan
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.scans import ScanSet
from scan2part_training.runs import predict, train
from scan2part_training.voxels import tiles
from tests import tiny
from tests.pipelines.commands import answer, run

SCENE = tiny.SCENES[0]


@pytest.fixture(scope="module")
def scan(modelled):
    file = tiny.mesh_file(modelled.path / "sources", SCENE)
    read = read_new_scan(file, "room", "+z", 1).scan
    return SimpleNamespace(file=file, read=read, vertices=read.mesh.vertices, faces=read.mesh.faces, rgb=read.rgb)


def saved(folder, vertices, faces, rgb=None):
    return tiny.write(folder / "scan.ply", ply_bytes(vertices, faces, rgb=rgb))


def test_features_are_the_datasets_own(modelled, scan):
    stored = ScanSet(open_dataset(modelled), size_cm=10, view="scene", colour=True).read(SCENE)
    fresh, _ = as_sample(scan.read, 10, colour=True)
    ours, theirs = (np.lexsort(one.coords.T) for one in (fresh, stored))
    assert np.array_equal(fresh.coords[ours], stored.coords[theirs])
    assert np.array_equal(fresh.features[ours], stored.features[theirs])


def test_the_command_keeps_every_vertex_in_order_and_labels_the_furniture(modelled, scan, tmp_path):
    fine = trimesh.Trimesh(scan.vertices, scan.faces, process=False).subdivide_to_size(0.15)
    vertices = np.vstack([fine.vertices, [[0, 0, 3]], fine.vertices[:1]]).astype(np.float32)  # unused, and coincident
    file, out = saved(tmp_path, vertices, fine.faces), tmp_path / "out.ply"
    told = answer(modelled, "predict", "room", str(file), "--out", str(out))
    written = trimesh.load(out, process=False)
    columns = written.metadata["_ply_raw"]["vertex"]["data"]
    assert np.array_equal(written.vertices, vertices)
    assert np.array_equal(written.faces, fine.faces)
    assert told["classes"]["1"] == ["Chair", "Table"]
    assert b"comment label_1 1 #f28e2b Table\n" in out.read_bytes()

    x, y, z = vertices.T
    furniture, labels = (np.abs(y) < 0.75) & (z > 0.3) & (z < 2), columns["label_1"]
    assert (labels[furniture] == (x[furniture] > 0)).mean() > 0.9
    assert (labels[(z < 0.02) | (y > 0.9)] == -1).mean() > 0.9
    assert (labels[-2], labels[-1]) == (-1, labels[0])
    assert (columns["instance"][labels < 0] == -1).all()
    chair, table = (np.bincount(columns["instance"][labels == label] + 1).argmax() - 1 for label in (0, 1))
    assert 0 <= chair != table >= 0
    assert [row["vertices"] for row in told["legend"]["3"]] == np.bincount(columns["label_3"] + 1)[1:].tolist()
    assert "Chair/chair_seat" in run(modelled, "predict", "room", str(file), "--out", str(out)).stdout


def test_a_scan_far_from_the_origin_gets_the_same_labels(modelled, scan, tmp_path):
    far = saved(tmp_path, scan.vertices + np.array([5000, 40_000, 3]) * 102.4, scan.faces)
    near, moved = (predict(modelled, "room", file).labels["3"] for file in (scan.file, far))
    assert (near == moved).mean() > 0.97


def test_tiles_cover_every_voxel_and_cut_no_instance(scan, monkeypatch):
    sample, _ = as_sample(scan.read, 10, colour=False)
    sizes = []

    def stripes(tile):
        sizes.append(len(tile))
        patch = (tile.coords[:, 0] + 20) // 4 * 100 + (tile.coords[:, 1] + 20) // 4
        return Prediction({"1": tile.coords[:, 0] + 20}, {"1": np.unique(patch, return_inverse=True)[1]}, {"1": patch})

    whole = stripes(sample)
    monkeypatch.setattr(tiles, "TILE_VOXELS", len(sample) // 6)
    tiled = tiles.label_in_tiles(sample, stripes, margin=4)
    assert len(sizes) > 6
    assert max(sizes[1:]) < len(sample) * 0.7
    assert np.array_equal(tiled.labels["1"], whole.labels["1"])
    assert np.array_equal(tiled.confidence["1"], whole.confidence["1"])
    pairs = set(zip(tiled.instances["1"], whole.instances["1"], strict=True))
    assert len(pairs) == len(set(whole.instances["1"])) == len(set(tiled.instances["1"]) - {-1})


def turned(axis, degrees):
    return Rotation.from_euler(axis, degrees, degrees=True).as_matrix()


def test_what_a_model_cannot_label_gets_a_message(modelled, scan, tmp_path):
    with pytest.raises(Scan2PartError, match="no such file"):
        predict(modelled, "room", tmp_path / "absent.ply")
    upside_down = saved(tmp_path, scan.vertices @ turned("x", 180), scan.faces)
    assert len(predict(modelled, "room", upside_down, check=False).labels["1"]) == len(scan.vertices)

    home = Home.at(shutil.copytree(modelled.path, tmp_path / "home"))
    home.update("experiments", "room", view="objects", colour=True, epochs=1)
    train(home, "room")
    with pytest.raises(Scan2PartError, match="whole room"):
        predict(home, "room", scan.file)
    furniture = predict(home, "room", saved(tmp_path, scan.vertices, scan.faces[4:], scan.rgb))
    assert (furniture.labels["1"][8:] >= 0).all()


def test_a_scan_is_never_replaced(modelled, scan):
    before = scan.file.read_bytes()
    assert (
        "not a prediction" in run(modelled, "predict", "room", str(scan.file), "--out", str(scan.file), status=1).stderr
    )
    assert scan.file.read_bytes() == before


def test_the_viewer_marks_each_kind_of_error(modelled):
    voxels = open_dataset(modelled).voxels(SCENE, 10)
    rows = voxels.rows_in("scene")
    true, background = voxels.labels(1)[rows], voxels.background[rows]
    given, slips = true.copy(), [np.flatnonzero(true == 0)[0], np.flatnonzero(true == 1)[0], background.argmax()]
    given[slips] = [1, -1, 0]
    predicted, errors = answer_layers(voxels, rows[::-1], Answers("", "scene", given[:, None], {}))
    assert np.array_equal(predicted.values[::-1], given)
    assert (errors.values >= 0).sum() == 3
    assert [errors.names[value] for value in errors.values[::-1][slips]] == [
        "wrong class",
        "missed",
        "background taken for furniture",
    ]


def test_the_view_command_adds_a_models_layers(modelled, tmp_path):
    run(modelled, "view", SCENE, "--model", "room", "--no-open", "--out", str(page := tmp_path / "page.html"))
    assert all(f'"group": "{group}"' in page.read_text("utf-8") for group in ("Class", "Predicted", "Errors", "Found"))


@pytest.mark.parametrize("name", ["a.png", "a"])
def test_an_output_of_another_format_is_refused(modelled, scan, tmp_path, name):
    assert ".ply" in run(modelled, "predict", "room", str(scan.file), "--out", str(tmp_path / name), status=1).stderr
    assert not (tmp_path / name).exists()
