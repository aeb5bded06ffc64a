"""Each format is read back as its users read it, and compared with the boxes that the tiny rooms are made of."""

import json
import runpy

import numpy as np
import pytest
import trimesh

from scan2part_core.base.errors import InputErrors
from scan2part_core.export.folder import export
from tests import tiny

SCENE = tiny.SCENES[2]


def legend(folder):
    return {entry["name"]: entry for entry in json.loads((folder / "classes.json").read_text())}


def inside(points, number, shape, path, margin=0.0):
    """Which points lie in a box of this part, of the scan's object `number`."""
    turn, shift = tiny.pose(SCENE, number)
    local = turn.inv().apply(np.asarray(points, float) - shift)
    boxes = [(np.array(low), np.array(high)) for name, low, high in shape.boxes if name == path]
    return np.any([((local >= low - margin) & (local <= high + margin)).all(axis=1) for low, high in boxes], axis=0)


def test_ply_is_coloured_as_its_legend_says(built, tmp_path):
    home, dataset = built
    export(home, dataset, "ply", tmp_path, level=2, scans=[SCENE])

    cloud, top = trimesh.load(tmp_path / f"{SCENE}.ply"), legend(tmp_path)["Table/tabletop/board"]
    columns, voxels = cloud.metadata["_ply_raw"]["vertex"]["data"], dataset.voxels(SCENE, 2).view("scene")
    assert np.allclose(cloud.vertices, voxels.centres_m)
    for level in 1, 2, 3:
        assert np.array_equal(columns[f"label_{level}"], voxels.labels(level))
    assert np.array_equal(columns["instance"], voxels.instances(2))
    on_top = inside(cloud.vertices, 1, tiny.TABLE, "tabletop/board") & (cloud.vertices[:, 2] > 0.74)
    assert set(columns["label_2"][on_top]) == {top["id"]}
    assert {f"#{bytes(colour[:3]).hex()}" for colour in cloud.colors[on_top]} == {top["colour"]}
    assert (np.ptp(cloud.colors[:, :3], axis=1) == 0).tolist() == (columns["label_2"] < 0).tolist()


@pytest.mark.parametrize("view", ["objects", "scene"])
def test_pointcept_has_a_folder_of_arrays_for_each_scan_of_each_set(built, tmp_path, view):
    home, dataset = built
    export(home, dataset, "pointcept", tmp_path, level=1, size_cm=5, view=view)

    folders = {folder.name: folder for folder in tmp_path.glob("*/*")}
    assert {name: folder.parent.name for name, folder in folders.items()} == dict(
        dataset.scenes[["scene", "split"]].to_numpy()
    )
    arrays = {file.stem: np.load(file) for file in folders[SCENE].iterdir()}
    count, classes = len(dataset.voxels(SCENE, 5).view(view)), legend(tmp_path)
    assert {name: (array.shape, array.dtype.name) for name, array in arrays.items()} == {
        "coord": ((count, 3), "float32"),
        "color": ((count, 3), "uint8"),
        "normal": ((count, 3), "float32"),
        "segment": ((count,), "int32"),
        "instance": ((count,), "int32"),
    }
    seat = inside(arrays["coord"], 0, tiny.CHAIR, "chair_seat/seat_surface")
    assert set(arrays["segment"][seat]) == {classes["Chair"]["id"]}
    assert set(arrays["instance"][seat]) == {0}
    bare_floor = (arrays["coord"][:, 1] < -0.75) & (arrays["coord"][:, 2] < 0.1)
    if view == "objects":
        assert list(classes) == ["Chair", "Table"]
        assert not bare_floor.any()
    else:
        assert set(arrays["segment"][bare_floor]) == {classes["background"]["id"]} == {2}
        assert set(arrays["instance"][bare_floor]) == {-1}
        assert np.median(arrays["normal"][bare_floor], axis=0) == pytest.approx([0, 0, 1], abs=1e-3)


def test_pointcept_skips_and_names_a_scan_without_parts(tmp_path):
    bare, furnished = tiny.SCENES[:2]
    home = tiny.make_home(tmp_path, [bare, furnished])
    tiny.edit_annotations(tmp_path / "sources", lambda scans: scans[0].update(aligned_models=[], n_aligned_models=0))
    summary = export(home, tiny.build(home)[1], "pointcept", tmp_path / "out", size_cm=5)
    assert (summary["scans"], summary["skipped_as_empty"]) == (1, [bare])
    assert [folder.name for folder in tmp_path.glob("out/*/*")] == [furnished]


def test_scannet_labels_each_vertex_of_the_source_mesh(built, tmp_path):
    home, dataset = built
    export(home, dataset, "scannet", tmp_path, level=2, scans=[SCENE])

    vertices = trimesh.load(tiny.mesh_file(home.path / "sources", SCENE), process=False).vertices
    semantic, instance = (
        np.array([int(line) for line in (tmp_path / kind / f"{SCENE}.txt").read_text().splitlines()])
        for kind in ("semantic", "instance")
    )
    classes = legend(tmp_path)
    assert [entry["id"] for entry in classes.values()] == list(range(1, len(classes) + 1))
    assert len(semantic) == len(instance) == len(vertices)
    assert np.array_equal(instance // 1000, semantic)
    assert np.array_equal(instance % 1000 > 0, semantic > 0)
    assert np.array_equal(semantic - 1, dataset.vertices(SCENE).labels(2))
    assert not semantic[:8].any()  # the floor and the wall
    corners = inside(vertices, 1, tiny.TABLE, "tabletop/board", 1e-4) & (vertices[:, 2] > 0.75)
    assert instance[corners].tolist() == [classes["Table/tabletop/board"]["id"] * 1000 + 1] * 4


def test_scannet_numbers_the_instances_of_a_class(tmp_path):
    home = tiny.make_home(tmp_path, [SCENE], [tiny.CHAIR, tiny.TABLE, tiny.CHAIR])
    export(home, tiny.build(home)[1], "scannet", tmp_path / "out", level=1)

    vertices = trimesh.load(tiny.mesh_file(tmp_path / "sources", SCENE), process=False).vertices[8:]
    instance = np.loadtxt(tmp_path / f"out/instance/{SCENE}.txt", int)[8:]
    raised = vertices[:, 2] > 0.3
    assert np.array_equal(instance[raised], np.array([1001, 2001, 1002])[np.digitize(vertices[raised, 0], [-0.1, 1.5])])


def test_without_stored_vertices_scannet_refuses_other_scans_and_exports_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr("scan2part_core.dataset.version.Dataset.has_vertices", False)  # as in format 1
    changed, missing, sound = tiny.SCENES[:3]
    home, sources = tiny.make_home(tmp_path, tiny.SCENES[:3]), tmp_path / "sources"
    dataset = tiny.build(home)[1]
    tiny.mesh_file(sources, changed).write_bytes(tiny.mesh_file(sources, missing).read_bytes())  # as many vertices
    tiny.mesh_file(sources, missing).unlink()
    tiny.annotations_file(sources).unlink()  # only ScanNet is needed

    with pytest.raises(InputErrors) as raised:
        export(home, dataset, "scannet", tmp_path / "out")
    assert [(fault.file, fault.cause) for fault in raised.value.faults] == [
        (str(tiny.mesh_file(sources, changed)), "it, or a file of its labels, is not what this version was built from"),
        (str(tiny.mesh_file(sources, missing)), "it is missing"),
    ]
    assert {file.stem for file in tmp_path.glob("out/*/*")} == {sound}


@pytest.mark.parametrize(("view", "ignored"), [("objects", (-1,)), ("scene", (-1, 2))])
def test_pointcepts_config_names_the_classes_and_ignores_no_part(built, tmp_path, view, ignored):
    export(*built, "pointcept", tmp_path, level=1, size_cm=5, view=view, scans=[SCENE])
    config = runpy.run_path(tmp_path / "pointcept_config.py")
    assert config["class_names"] == list(legend(tmp_path)) and config["class_names"][:2] == ["Chair", "Table"]
    assert (config["num_classes"], config["segment_ignore_index"]) == (len(config["class_names"]), ignored)
