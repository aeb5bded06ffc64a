"""The fitted transfer in a build: its tables, its vertices, their export and their scores."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.config.home import Home
from scan2part_core.export.folder import export
from scan2part_core.upkeep.diff import diff
from scan2part_training.scoring import score_folder
from tests import real, tiny

INSTANCES, CLASSES, _ = SCENES = tiny.SCENES[2:]
OFF_M = 0.025


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A home whose chairs are placed a little off, with its fitted and its nearest version."""
    home = tiny.make_home(tmp_path_factory.mktemp("home"), SCENES)
    sources = home.path / "sources"
    tiny.write_instances(sources, INSTANCES)

    def displace(records):
        for record in records:
            trs = record["aligned_models"][0]["trs"]
            trs["translation"] = np.add(trs["translation"], OFF_M).tolist()

    tiny.edit_annotations(sources, displace)
    return home, tiny.build(home)[1], tiny.build(home, {"voxels": {"transfer": "nearest"}})[1]


def chair_error_m(dataset, scene):
    rotation, shift = tiny.pose(scene, 0)
    true = rotation.apply(tiny.joined(tiny.CHAIR.meshes())[0]) + shift
    placed = dataset.cad_mesh(scene)[0].vertices[: len(true)]
    return np.linalg.norm(true[:, None] - placed, axis=2).min(axis=1).mean()


def test_the_tables_say_what_was_matched_and_how_well(built):
    _, fitted, nearest = built
    assert fitted.scenes.annotation.tolist() == ["instances", "classes", "classes"]
    assert fitted.objects.instance.tolist() == [2, 3, -1] + [-1] * 6
    labelled = fitted.objects[fitted.objects.status == "labelled"]
    assert (labelled.misfit_m < 0.005).all()
    assert labelled.confidence.between(0.6, 1).all()
    assert fitted.objects.drop(labelled.index)[["scan_from_partnet", "misfit_m", "confidence"]].isna().all(axis=None)
    np.testing.assert_allclose(fitted.objects.fit, nearest.objects.fit, atol=0.1)
    assert nearest.objects.misfit_m.isna().all()
    assert diff(nearest, fitted).settings == {"voxels.transfer": ("nearest", "fitted")}


@pytest.mark.parametrize("scene", [INSTANCES, CLASSES])
def test_models_stand_where_the_labels_put_them_and_parts_keep_the_given_pose(built, scene):
    _, fitted, nearest = built
    assert chair_error_m(fitted, scene) < 0.01 < 0.03 < chair_error_m(nearest, scene)
    traced, given = fitted.trace(scene, 0), nearest.trace(scene, 0)
    assert traced["scan_from_partnet"] == list(fitted.objects.query("scene == @scene").scan_from_partnet.iloc[0])
    assert traced["scan_from_partnet"] != traced["given_scan_from_partnet"] == given["scan_from_partnet"]
    np.testing.assert_array_equal(np.stack(fitted.parts.scan_from_partnet), np.stack(nearest.parts.scan_from_partnet))
    json.dumps(given, allow_nan=False)


@pytest.mark.parametrize("version", [1, 2])
def test_vertices_are_the_files_own_and_export_as_a_mesh(built, version, tmp_path):
    home, dataset = built[0], built[version]
    source = trimesh.load(tiny.mesh_file(home.path / "sources", CLASSES), process=False)
    vertices = dataset.vertices(CLASSES)
    np.testing.assert_array_equal(vertices.positions_m, source.vertices)
    true, raised = np.repeat([-1, 0, 1], [8, 64, 40]), source.vertices[:, 2] > 0.3
    np.testing.assert_array_equal(vertices.labels(1)[raised], true[raised])
    np.testing.assert_array_equal(vertices.instances(1)[raised], true[raised])

    export(home, dataset, "mesh", tmp_path, scans=[CLASSES])
    written = trimesh.load(tmp_path / f"{CLASSES}.ply", process=False)
    np.testing.assert_array_equal(written.vertices, source.vertices)
    np.testing.assert_array_equal(written.faces, source.faces)
    np.testing.assert_array_equal(written.metadata["_ply_raw"]["vertex"]["data"]["label_2"], vertices.labels(2))


def test_a_local_scans_vertices_keep_its_files_order_and_frame(tmp_path):
    home, sources = tiny.make_home(tmp_path, [CLASSES]), tmp_path / "sources"
    source = trimesh.load(tiny.mesh_file(sources, CLASSES), process=False)
    in_file = np.vstack([[np.nan] * 3, 1000 * tiny.Z_UP_FROM_Y_UP.inv().apply(np.array(source.vertices))])
    tiny.write(sources / "local/lab.ply", tiny.ply_bytes(in_file, source.faces + 1, 100))
    chair = tiny.build(home)[1].parts.scan_from_partnet.iloc[0].reshape(4, 4).copy()
    chair[:3] = 1000 * tiny.Z_UP_FROM_Y_UP.inv().as_matrix() @ chair[:3]
    placed = {"shape": tiny.CHAIR.anno_id, "scan_from_partnet": chair.ravel().tolist()}
    tiny.write(sources / "local/lab.json", json.dumps({"up": "+y", "unit_m": 0.001, "objects": [placed]}))
    dataset = tiny.build(home)[1]
    assert dataset.scenes.set_index("scene").annotation["lab"] == "geometry"
    labelled = np.flatnonzero(dataset.vertices("lab").part >= 0)
    assert (labelled.min(), labelled.max(), len(dataset.vertices("lab"))) == (9, 72, len(in_file))
    export(home, dataset, "mesh", tmp_path / "out", scans=["lab"])
    written = trimesh.load(tmp_path / "out/lab.ply", process=False)
    np.testing.assert_allclose(written.vertices, in_file, atol=0.01)
    np.testing.assert_array_equal(written.faces, source.faces + 1)


def write_predictions(folder, dataset, rows_of, change=lambda labels: labels):
    for scene in dataset.scenes.scene:
        rows = rows_of(scene)
        arrays = {f"label_{level}": change(rows.labels(level)) for level in (1, 2, 3)}
        coords = {"coords": rows.coords} if hasattr(rows, "coords") else {}
        np.savez(folder / f"{scene}.npz", instance_1=rows.instances(1), **arrays, **coords)


def test_predictions_are_scored_by_vertex(built, tmp_path):
    home, dataset, _ = built
    options = {"split": "train", "vertices": True, "notify": lambda _: None}
    write_predictions(tmp_path, dataset, dataset.vertices)
    scores = score_folder(tmp_path, home, **options)
    assert (scores.vertices, scores.mean_miou, scores.ap50) == (True, 1, {"1": 1})
    with pytest.raises(Scan2PartError, match="add --vertices"):
        score_folder(tmp_path, home, **options | {"vertices": False})

    write_predictions(tmp_path, dataset, dataset.vertices, np.zeros_like)
    true = np.concatenate([dataset.vertices(one).labels(1) for one in dataset.scenes.query("split == 'train'").scene])
    assert score_folder(tmp_path, home, **options).miou["1"] == pytest.approx((true == 0).sum() / (true >= 0).sum() / 2)
    write_predictions(tmp_path, dataset, dataset.vertices, lambda labels: labels[1:])
    with pytest.raises(Scan2PartError, match="111 rows and no coords, but the scan has 112 vertices"):
        score_folder(tmp_path, home, **options)

    write_predictions(tmp_path, dataset, lambda scene: dataset.voxels(scene, 2))
    assert score_folder(tmp_path, home, size_cm=2, **options).miou["1"] > 0.7  # the feet lie in voxels of the floor
    with pytest.raises(Scan2PartError, match="as voxels of 7 cm"):
        score_folder(tmp_path, home, size_cm=7, **options)


@pytest.mark.parametrize("scale", [1e-5, 1e4, 1e25])
def test_an_absurd_pose_labels_nothing_or_is_refused(tmp_path, scale):
    home = tiny.make_home(tmp_path, [CLASSES])
    tiny.edit_annotations(
        tmp_path / "sources", lambda rows: rows[0]["aligned_models"][0]["trs"].update(scale=[scale] * 3)
    )
    if scale < 1:
        assert tiny.build(home)[1].objects.voxels.iloc[0] < 20
    else:
        with pytest.raises(Scan2PartError, match=r"limit|scale"):
            tiny.build(home)


def test_format_1_reads_as_nearest_which_still_gives_its_voxels(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", tmp_path)
    dataset = open_dataset(tmp_path)
    assert dataset.settings.voxels.transfer == dataset.manifest.settings["voxels"]["transfer"] == "nearest"
    first = dataset.objects.iloc[0]
    assert (first.placed_by, first.instance, np.isnan(first.misfit_m)) == ("scan2cad", -1, True)
    np.testing.assert_array_equal(first.scan_from_partnet, dataset.parts.scan_from_partnet.iloc[0])
    with pytest.raises(Scan2PartError, match="stored no vertices"):
        dataset.vertices(first.scene)

    home = tiny.make_home(tmp_path / "again", ["scene0001_00"])
    again = tiny.build(home, {"voxels": {"transfer": "nearest"}})[1]
    for name, column in dataset.voxels("scene0001_00", 5).columns().items():
        assert again.voxels("scene0001_00", 5).columns()[name].tobytes() == column.tobytes()


def test_the_real_rooms_models_come_nearer_and_the_door_is_left_alone(samples, tmp_path):
    (home := Home.at(tmp_path)).create()
    home.update("sources", root=str(samples / "room"))
    home.update("compute", workers=1)
    nearest, fitted = (tiny.build(home, {"voxels": {"transfer": transfer}})[1] for transfer in ("nearest", "fitted"))
    report = real.fit_report(nearest, fitted)
    assert (report.after_m < report.before_m).all()
    assert report.after_m.mean() < 2 / 3 * report.before_m.mean()
    assert report.rotated_deg.max() < 15
    before, after = (dataset.voxels(real.ROOM, 2) for dataset in (nearest, fitted))
    assert (before.part[before.nyu40 == real.DOOR] >= 0).sum() > 100
    assert (after.part[after.nyu40 == real.DOOR] == -1).all()
