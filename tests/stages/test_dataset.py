"""What `open_dataset` gives, against the geometry that the tiny sources were written from."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import zarr

from scan2part_core import Scan2PartError, open_dataset
from tests import tiny

SCENE = tiny.SCENES[0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    home = tiny.make_home(tmp_path_factory.mktemp("home"))
    tiny.build(home)
    return home


@pytest.fixture
def dataset(built):
    return open_dataset(built.path)


def row_at(voxels, number, point_shapenet):
    turn, shift = tiny.pose(SCENE, number)
    [row] = np.flatnonzero(
        (voxels.coords == np.floor((turn.apply(point_shapenet) + shift) * 100 / voxels.size_cm)).all(axis=1)
    )
    return row


def test_scan_from_partnet_puts_each_part_where_the_scan_has_it(dataset):
    parts = dataset.parts[dataset.parts.scene == SCENE]
    assert parts.part.tolist() == list(range(13))
    assert parts.object.tolist() == [0] * 8 + [1] * 5
    assert parts.path.tolist() == [
        f"{shape.category}/{box[0]}" for shape in (tiny.CHAIR, tiny.TABLE) for box in shape.boxes
    ]
    point = np.array([0.3, 0.6, -0.1])
    for row in parts.itertuples():
        turn, shift = tiny.pose(SCENE, row.object)
        moved = row.scan_from_partnet.reshape(4, 4) @ [*(point * [-2, 2, -2] + [0.1, -0.8, 0.3]), 1]
        np.testing.assert_allclose(moved[:3], turn.apply(point) + shift, atol=1e-6)


@pytest.mark.parametrize("size_cm", [5, 2])
@pytest.mark.parametrize(
    ("number", "point", "names"),
    [
        (0, [0.31, 0.62, 0.05], ["Chair", "Chair/chair_arm", "Chair/chair_arm"]),
        (0, [0, 0.7, -0.25], ["Chair", "Chair/chair_back", "Chair/chair_back/back_surface"]),
        (1, [0, 0.75, 0], ["Table", "Table/tabletop/board", "Table/tabletop/board"]),
    ],
)
def test_a_voxel_has_the_classes_of_the_part_that_is_there(dataset, size_cm, number, point, names):
    voxels = dataset.voxels(SCENE, size_cm)
    row = row_at(voxels, number, point)
    assert [dataset.taxonomy.classes(level)[voxels.labels(level)[row]] for level in (1, 2, 3)] == names
    assert voxels.instances(1)[row] == number


def test_instances_are_subtrees(dataset):
    voxels = dataset.voxels(SCENE, 2)
    surface, frame, leg, other_leg = (
        row_at(voxels, 0, p) for p in ([0, 0.7, -0.25], [0, 1, -0.22], [0.23, 0.2, 0.2], [-0.23, 0.2, 0.2])
    )
    assert voxels.instances(2)[surface] == voxels.instances(2)[frame]
    assert len(set(voxels.instances(3)[[surface, frame, leg, other_leg]])) == 4
    for level in 1, 2, 3:
        np.testing.assert_array_equal(voxels.instances(level) < 0, voxels.labels(level) < 0)


def test_views(dataset):
    voxels = dataset.voxels(SCENE, 5)
    objects, scene = voxels.view("objects"), voxels.view("scene")
    assert len(objects) == dataset.scenes.voxels[0] == dataset.occurrences.query("scene == @SCENE").voxels.sum()
    assert len(scene) == (~np.isnan(voxels.sdf)).sum()
    np.testing.assert_array_equal(scene.background, np.isin(scene.nyu40, [1, 2]))


def test_other_tools_read_the_same(dataset):
    group, voxels = zarr.open(dataset.zarr_url(SCENE, 2), mode="r"), dataset.voxels(SCENE, 2)
    np.testing.assert_equal({name: group[name][:] for name in group}, voxels.columns())
    assert [voxels.coords.dtype, voxels.sdf.dtype, voxels.rgb.dtype, voxels.nyu40.dtype] == ["i4", "f4", "u1", "u1"]
    pd.testing.assert_frame_equal(pd.read_parquet(dataset.table("scenes").location), dataset.scenes)


def test_the_cad_mesh_lies_on_the_scan(dataset):
    mesh, face_part = dataset.cad_mesh(SCENE)
    turn, shift = tiny.pose(SCENE, 1)
    np.testing.assert_allclose(
        mesh.vertices[mesh.faces[face_part == 8]].mean(axis=(0, 1)), turn.apply([0, 0.725, 0]) + shift, atol=1e-6
    )


def test_a_part_can_be_traced(dataset):
    traced = dataset.trace(SCENE, 8)
    assert [traced[key] for key in ("object", "synset", "model_id", "anno_id")] == [1, "04379243", "7ab1e", "202"]
    chain = np.reshape(traced["scan_from_shapenet"], (4, 4)) @ np.reshape(traced["shapenet_from_partnet"], (4, 4))
    np.testing.assert_allclose(chain.ravel(), traced["scan_from_partnet"])
    assert set(traced["digests"]) == {"scannet", "scan2cad", "shapenet", "partnet"}


@pytest.mark.parametrize(
    ("scene", "size_cm", "hint"), [("scene0003_0", 5, "nearest is scene0003_00"), (SCENE, 0.05, r"\[5, 2\] cm")]
)
def test_a_wrong_scan_or_size_says_what_there_is(dataset, scene, size_cm, hint):
    with pytest.raises(Scan2PartError, match=hint):
        dataset.voxels(scene, size_cm)


def test_reading_imports_neither_dagster_nor_numba_and_writes_nothing(built):
    before = {file: file.stat().st_mtime_ns for file in built.path.rglob("*")}
    program = (
        "import sys, scan2part_core\n"
        f"scan2part_core.open_dataset(sys.argv[1]).voxels('{SCENE}', 5).labels(2)\n"
        "assert not {'dagster', 'numba', 'torch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, built.path], check=True)
    assert {file: file.stat().st_mtime_ns for file in built.path.rglob("*")} == before


def test_a_version_opens_while_another_setting_is_wrong(home):
    version = tiny.build(home)[1].version
    home.settings_file.write_text("[taxonomy]\ntreshold = 5")
    assert open_dataset(home).version == version


def test_doubled_triangles_count_once(home, sources):
    before = tiny.build(home)[1].voxels(SCENE, 5).cad_part
    arm = sources / "partnet/data_v0/101/objs/new-3.obj"
    vertices, faces = tiny.CHAIR.meshes()[3]
    vertices = vertices * [-2, 2, -2] + [0.1, -0.8, 0.3]
    arm.write_text(tiny.obj_text(*tiny.joined([(vertices, faces), (vertices, faces[:, ::-1])])))
    np.testing.assert_array_equal(tiny.build(home)[1].voxels(SCENE, 5).cad_part, before)


def test_the_papers_classes_use_the_names_before_merging(home, sources):
    merged = (sources / "partnet/data_v0/202/result_after_merging.json").read_text()
    [root] = json.loads(merged)
    original = [{"name": "table", "children": [{"name": "desk", "children": root["children"]}]}]
    tiny.write(sources / "partnet/data_v0/202/result.json", json.dumps(original))
    home.update("taxonomy", preset="paper")
    dataset = tiny.build(home)[1]
    voxels = dataset.voxels(SCENE, 2)
    assert [len(dataset.taxonomy.classes(level)) for level in (1, 2, 3)] == [13, 36, 79]
    top, leg = row_at(voxels, 1, [0, 0.75, 0]), row_at(voxels, 1, [0.47, 0.3, 0.24])
    assert [dataset.taxonomy.classes(level)[voxels.labels(level)[top]] for level in (2, 3)] == [
        "Table/desk",
        "Table/tabletop",
    ]
    assert voxels.instances(2)[top] == voxels.instances(2)[leg]
    assert voxels.instances(3)[top] != voxels.instances(3)[leg]


def test_a_model_that_is_another_shape_stays_unlabelled(home, sources):
    other = replace(tiny.CHAIR, boxes=[("", (0, 0, 0), (1, 1, 1))])
    tiny.write(tiny.model_file(sources, tiny.CHAIR), tiny.obj_text(*tiny.joined(other.meshes())))
    dataset = tiny.build(home)[1]
    assert dataset.objects.query("scene == @SCENE").status.tolist() == ["rejected", "labelled", "no annotation"]
    assert dataset.taxonomy.classes(1) == ["Table"]
    assert set(dataset.voxels(SCENE, 5).instances(1)) == {-1, 1}
