"""`[[corrections]]`: each changes one object of one scan, and leaves a record."""

import numpy as np
import pytest
import tomlkit

from scan2part_core import Scan2PartError
from tests import tiny
from tests.pipelines.commands import answer, run

SCENE = tiny.SCENES[2]
STOOL = tiny.Shape(
    *("303", "Chair", "03001627", "57001", 5),
    [("chair_seat/seat_surface", (-1, 2, -1), (1, 2.2, 1)), ("chair_base/leg", (-0.2, 0, -0.2), (0.2, 2, 0.2))],
)


@pytest.fixture
def first(home):
    return tiny.build(home)[1]


def correct(home, *corrections):
    tables = [{"scene": SCENE, "object": 0, "reason": "seen in the viewer"} | keys for keys in corrections]
    saved = home.settings_file.read_text().partition("\n[[corrections]]")[0]
    home.settings_file.write_text(f"{saved}\n{tomlkit.dumps({'corrections': tables})}")


def chair_corners(dataset):
    """The chair's vertices at its pose as given, before any fitting."""
    in_partnet = tiny.joined(tiny.CHAIR.meshes())[0] * [-2, 2, -2] + [0.1, -0.8, 0.3]
    return placed(dataset, in_partnet)


def placed(dataset, in_partnet):
    pose = dataset.parts.query("scene == @SCENE and object == 0").scan_from_partnet.iloc[0].reshape(4, 4)
    return in_partnet @ pose[:3, :3].T + pose[:3, 3]


def test_a_drop_rebuilds_only_its_scan_and_renumbers_nothing(home, first):
    correct(home, {"drop": True, "scene": SCENE.upper()})
    build, dataset = tiny.build(home)
    assert (build.result("voxels").counts.built, build.result("shape_alignments").counts.built) == (1, 0)
    assert dataset.objects.query("scene == @SCENE").status.tolist() == ["dropped", "labelled", "no annotation"]
    assert set(dataset.voxels(SCENE, 5).instances(1)) == {-1, 1}
    assert dataset.scenes.split.equals(first.scenes.split)


def test_a_new_reason_makes_a_version_and_rebuilds_no_scan(home, first):
    correct(home, {"shift_m": [0, 0.02, 0]})
    before = tiny.build(home)[1]
    correct(home, {"shift_m": [0, 0.02, 0], "reason": "measured"})
    build, after = tiny.build(home)
    assert (build.result("voxels").counts.built, after.corrections.reason.tolist()) == (0, ["measured"])
    assert after.version != before.version


def test_shift_rotation_and_scale_act_about_the_objects_centre(home, first):
    before = chair_corners(first)
    rotation, shift = tiny.pose(SCENE, 0)
    centre = rotation.apply([0.03, 0.5, -0.005]) + shift  # of the chair's box
    correct(home, {"shift_m": [0.01, -0.02, 0], "rotate_deg": 90, "scale": 1.1})
    x, y, z = ((before - centre) * 1.1).T
    np.testing.assert_allclose(
        chair_corners(tiny.build(home)[1]), np.c_[-y, x, z] + centre + [0.01, -0.02, 0], atol=1e-4
    )

    correct(home, {"scale": [1, 0.5, 1]})
    lowered = chair_corners(tiny.build(home)[1])
    np.testing.assert_allclose(lowered, (before - centre) * [1, 1, 0.5] + centre, atol=1e-4)


def test_another_shape_fills_the_old_ones_box(home, sources, first):
    tiny.write_shape(sources, STOOL)
    with (sources / "partnet/all_valid_anno_info.txt").open("a") as index:
        index.write("303 2 Chair 57001 annotator\n")
    correct(home, {"shape": 303})
    dataset = tiny.build(home)[1]
    assert dataset.parts.query("scene == @SCENE and object == 0").anno_id.tolist() == ["303", "303"]
    rotation, _ = tiny.pose(SCENE, 0)
    stool = placed(dataset, tiny.joined(STOOL.meshes())[0] * [-2, 2, -2] + [0.1, -0.8, 0.3])
    new, old = (rotation.inv().apply(points) for points in (stool, chair_corners(first)))
    np.testing.assert_allclose([new.min(0), new.max(0)], [old.min(0), old.max(0)], atol=1e-4)
    assert len(dataset.cad_mesh(SCENE)[1]) == 12 * (2 + 5)


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"drop": True, "scene": "scene9999_00"}, "no source has"),
        ({"drop": True, "object": 7}, r"objects \[0, 1, 2\]"),
        ({"rotate_deg": 5, "object": 2}, "has no shape"),
        ({"shape": "999"}, "shape 999"),
        ({}, "changes nothing"),
        ({"drop": True, "scale": 2}, "cannot also have scale"),
        ({"drop": True, "reason": " "}, "corrections.reason"),
        ({"shift": [0, 0, 1]}, "did you mean corrections.shift_m"),
    ],
)
def test_a_correction_that_does_nothing_is_an_error(home, keys, told):
    correct(home, keys)
    with pytest.raises(Scan2PartError, match=told):
        tiny.build(home)


def test_a_correction_waits_while_its_scan_is_excluded(home):
    correct(home, {"drop": True})
    assert tiny.build(home, {"sources": {"exclude": [SCENE]}})[1].corrections.empty


def test_diff_names_it_with_its_reason(home, first):
    correct(home, {"drop": True}, {"object": 1, "rotate_deg": 3, "reason": "askew"})
    tiny.build(home)
    lines = [f"{SCENE} object 0: drop = true (seen in the viewer)", f"{SCENE} object 1: rotate_deg = 3.0 (askew)"]
    assert answer(home, "diff", first.version)["corrections"]["added"] == lines
    assert lines[1] in run(home, "diff", first.version).stdout


def test_trace_takes_an_object_and_gives_its_corrections(home):
    correct(home, {"drop": True}, {"object": 1, "rotate_deg": 3, "reason": "askew"})
    tiny.build(home)
    dropped, table, unannotated = (answer(home, "trace", SCENE, "--object", str(number)) for number in range(3))
    assert (dropped["status"], dropped["corrections"]) == ("dropped", [{"reason": "seen in the viewer", "drop": True}])
    assert (table["anno_id"], table["parts"]["0"], len(table["parts"])) == ("202", "Table/tabletop/board", 5)
    assert (unannotated["model_id"], unannotated["parts"], unannotated["residual"]) == (tiny.UNANNOTATED, {}, None)
    assert "reason = askew, rotate_deg = 3.0" in run(home, "trace", SCENE, "0").stdout
    assert "no object 3" in run(home, "trace", SCENE, "--object", "3", status=1).stderr
