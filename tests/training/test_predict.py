"""Labelling a scan that belongs to no dataset, and looking at a model's answers."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from scan2part_core import open_dataset
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.io.ply_writer import ply_bytes
from scan2part_core.pictures.layers import Predictions, prediction_layers
from scan2part_training.data.new_scan import as_sample, read_new_scan
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.scans import ScanSet
from scan2part_training.runs import Predictor, find_run, predict, train
from scan2part_training.voxels import tiles
from tests import tiny
from tests.pipelines.commands import answer, run
from tests.scans import files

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


@pytest.fixture(scope="module")
def room(scan):
    fine = trimesh.Trimesh(scan.vertices, scan.faces, process=False).subdivide_to_size(0.06)
    fine.merge_vertices()
    rgb = np.random.default_rng(0).integers(256, size=fine.vertices.shape, dtype=np.uint8)
    return files.Room(np.array(fine.vertices), np.array(fine.faces), rgb, np.zeros(len(rgb), np.uint8))


@pytest.fixture(scope="module")
def predictor(modelled):
    return Predictor(modelled, "room")


def as_variant(room, variant, folder):
    changed, name, data, sidecars = files.VARIANTS[variant](room)
    for sidecar, content in sidecars.items():
        tiny.write(folder / sidecar, content)
    return changed, tiny.write(folder / name, data)


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("cloud with y up", {"up": "y"}),
        ("obj with a texture", {"up": "+Y"}),
        ("laz on a map", {"up": "+z"}),
        ("millimetres with y up", {"up": "+y", "unit_m": 0.001}),
        ("tilted by 20°", {"up": "+z"}),
        ("half the faces flipped", {"check": False}),
        ("unused NaN vertices", {"check": False}),
        ("two storeys", {"check": False}),
    ],
)
def test_a_room_gives_the_same_objects_however_it_is_saved(predictor, room, tmp_path, variant, options):
    changed, file = as_variant(room, variant, tmp_path)
    clean = predictor(as_variant(room, "float32" if len(changed.faces) else "cloud", tmp_path / "clean")[1], up="+z")
    found = predictor(file, **options)
    copies = 2 if variant == "two storeys" else 1
    labels, expected = found.labels["1"], np.tile(clean.labels["1"], copies)
    assert len(labels) == len(changed.vertices)
    assert (labels[: len(expected)] == expected).mean() > 0.9
    assert (labels[len(expected) :] == -1).all()
    assert not [note for note in found.notes if "missing" in note]
    assert {one.class_name for one in found.objects} == {"Chair", "Table"}
    for one in found.objects:
        rotation, points = Rotation.from_quat(one.box.rotation_xyzw), changed.vertices[one.vertices]
        assert np.allclose(2 * np.abs(rotation.inv().apply(points - one.box.center)).max(0), one.box.size, atol=1e-3)
        assert np.array_equal(one.vertices, np.flatnonzero(found.instances["1"] == one.id))


@pytest.mark.parametrize("variant", ["obj on a map", "cloud"])
def test_the_glb_has_a_node_for_each_object_and_part(modelled, room, tmp_path, variant):
    changed, file = as_variant(room, variant, tmp_path)
    for _ in range(2):  # an earlier prediction is replaced
        told = answer(modelled, "predict", "room", str(file), "--out", str(out := tmp_path / "a.glb"), "--no-check")
    scene = trimesh.load(out, process=False)

    def points(node):
        meshes = [scene.graph[name] for name in scene.graph.transforms.successors(node)]
        return np.vstack([trimesh.transform_points(scene.geometry[name].vertices, to) for to, name in meshes if name])

    children = scene.graph.transforms.children
    assert set(children["scan"]) == {"background", *(f"{one['class']}_{one['id']}" for one in told["objects"])}
    for one in told["objects"]:
        node = f"{one['class']}_{one['id']}"
        assert len(children[node]) == len(one["parts"]) > 0
        assert np.allclose(np.median(points(node), axis=0), one["box"]["center"], rtol=0, atol=0.5)
    if len(changed.faces):
        assert sum(len(mesh.faces) for mesh in scene.geometry.values()) == len(changed.faces)
    else:
        assert len(points("scan")) == len(changed.vertices)


def test_several_scans_go_into_a_folder_and_a_bad_one_stops_no_other(modelled, room, tmp_path):
    scans = [str(tiny.write(tmp_path / name, files.ply(room))) for name in ("a.ply", "Küche 2.v1.ply", "more/A.ply")]
    broken, out = str(tiny.write(tmp_path / "broken.glb", b"glTF")), tmp_path / "out"
    command = ["predict", "room", "--no-check", "--format", "json", "--out", str(out)]
    assert "same name" in run(modelled, *command, *scans, status=1).stderr
    assert not out.exists()
    assert "broken.glb" in run(modelled, *command, scans[0], broken, scans[1], status=1).stderr
    assert sorted(file.name for file in out.iterdir()) == ["Küche 2.v1.json", "a.json"]
    [told] = answer(modelled, *command, scans[0])
    assert json.loads((out / "a.json").read_text())["objects"] == told["objects"] != []
    assert "names a folder" in run(modelled, "predict", "room", *scans[:2], "--out", "b.ply", status=2).stderr


def test_the_runs_own_cut_applies_unless_another_is_given(modelled, predictor, room, tmp_path):
    file, folder = as_variant(room, "cloud", tmp_path)[1], shutil.copytree(predictor.run.path, tmp_path / "model")
    confidences = [one.confidence for one in predictor(file, check=False, min_confidence=0).objects]
    assert 0 < predictor.run.record.min_confidence < confidences[0]
    record = json.loads((folder / "model.json").read_text()) | {"min_confidence": np.mean(confidences[:2])}
    (folder / "model.json").write_text(json.dumps(record))
    assert len(predict(None, folder, file, check=False).objects) == 1


def test_a_copied_run_needs_no_home_and_no_dagster(modelled, scan, tmp_path):
    shutil.copytree(find_run(modelled, "room").path, tmp_path / "copied")
    program = "import sys; sys.modules['dagster'] = None; from scan2part_pipelines.cli import main; main()"
    command = [sys.executable, "-c", program, "predict", "copied", scan.file, "--no-check", "--json"]
    told = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert told["vertices"] == len(scan.vertices)
    assert [file.name for file in tmp_path.iterdir()] == ["copied"]


def test_what_was_assumed_is_shown_and_what_cannot_be_is_asked_for(modelled, room, tmp_path):
    file = str(as_variant(room, "millimetres with y up", tmp_path)[1])
    assert "took the unit as millimetres" in run(modelled, "predict", "room", file, "--up", "+y").stderr
    assert "one of +x" in run(modelled, "predict", "room", file, "--up", "north", status=1).stderr
    assert "above 0" in run(modelled, "predict", "room", file, "--unit-m", "nan", status=1).stderr
    ball = saved(tmp_path, trimesh.creation.icosphere().vertices, None)
    assert "pass --up" in run(modelled, "predict", "room", str(ball), status=1).stderr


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
    with pytest.raises(Scan2PartError, match="pass --unit-m"):
        predict(home, "room", saved(tmp_path, 100 * scan.vertices, scan.faces[4:]))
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
    predicted, errors = prediction_layers(voxels, rows[::-1], Predictions("", "scene", given[:, None], {}))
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
    run(modelled, "view", SCENE, "--model", "room", "--out", str(picture := tmp_path / "room.png"))
    assert Image.open(picture).width // 720 == 3


@pytest.mark.parametrize("name", ["a.png", "a"])
def test_an_output_of_another_format_is_refused(modelled, scan, tmp_path, name):
    assert ".ply" in run(modelled, "predict", "room", str(scan.file), "--out", str(tmp_path / name), status=1).stderr
    assert not (tmp_path / name).exists()


def test_the_view_command_shows_the_prediction_for_a_file(modelled, predictor, room, tmp_path):
    file = as_variant(room, "cloud with y up", tmp_path)[1]
    command, [first, *_] = ["view", str(file), "--up", "+y", "--no-open"], predictor(file, up="+y").objects
    assert "--model NAME" in run(modelled, *command, status=2).stderr
    run(modelled, *command, "--model", "room", "--out", str(page := tmp_path / "page.html"))
    assert json.dumps(f"{first.class_name} · 0 · {first.confidence:.0%}") in page.read_text("utf-8")
    run(modelled, *command, "--model", "room", "--object", "0", "--level", "1", "--out", str(png := tmp_path / "a.png"))
    assert Image.open(png).width > 2 * 720
