"""Objects from instances: nesting, boxes, storeys and the confidence cut. No network runs here."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_training.data.boxes import BoxFitter
from scan2part_training.data.objects import clear_doubtful, list_objects, nest_instances
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.storeys import storeys
from scan2part_training.metrics.instance import InstanceEvaluator
from tests.scans import files
from tests.scans.conftest import real_room, room, simulated_room  # noqa: F401

UP = np.array([0.0, 0, 1])


def prediction(labels, instances, confidence):
    instances = {level: np.array(ids) for level, ids in instances.items()}
    return Prediction(
        {level: np.array(values) for level, values in labels.items()},
        instances,
        {level: np.append(confidence[level], 0).astype(np.float32)[ids] for level, ids in instances.items()},
        {"1": ["Chair", "Bin"], "2": ["Chair/seat", "Chair/back", "Bin"]},
    )


def test_a_part_that_spans_two_objects_is_cut_and_a_doubtful_object_is_dropped():
    points = np.arange(14)[:, None] * [1.0, 0, 0]
    found = prediction(
        labels={"1": [0] * 10 + [1] * 4, "2": [1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2]},
        instances={"1": [0] * 5 + [1] * 5 + [2, 2, 3, 3], "2": [0, -1, 1, 1, 1, 1, 2, 2, 2, 0, 3, 3, 3, 3]},
        confidence={"1": [0.6, 0.9, 0.5, 0.2], "2": [1, 1, 1, 1]},
    )
    nested = nest_instances(found, points, min_confidence=0.5)
    objects = list_objects(nested, points, UP)
    assert nested.instances["1"].tolist() == [1] * 5 + [0] * 5 + [2, 2, -1, -1]
    assert [(one.class_name, round(one.confidence, 2)) for one in objects] == [
        ("Chair", 0.9),
        ("Chair", 0.6),
        ("Bin", 0.5),
    ]
    assert [{part.class_name: part.vertices.tolist() for part in one.parts} for one in objects] == [
        {"Chair/seat": [5, 6, 7, 8], "Chair/back": [9]},
        {"Chair/seat": [2, 3, 4], "Chair/back": [0, 1]},
        {},
    ]


def test_only_what_is_far_under_the_cut_becomes_background():
    found = prediction(
        labels={"1": [0, 0, 1, 1], "2": [0, 1, 2, 2]},
        instances={"1": [0, 1, 2, -1], "2": [0, 1, 2, 2]},
        confidence={"1": [0.2, 0.4, 0.9], "2": [1, 1, 1]},
    )
    cleared = clear_doubtful(found, min_confidence=0.6)
    assert [labels.tolist() for labels in cleared.labels.values()] == [[-1, 0, 1, -1], [-1, 1, 2, -1]]
    assert [
        one.vertices.tolist() for one in list_objects(nest_instances(cleared, np.eye(4, 3), 0.6), np.eye(4, 3), UP)
    ] == [[2]]
    assert clear_doubtful(found, min_confidence=0).labels["1"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_any_instances_become_parts_of_exactly_one_object(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((400, 3))
    found = prediction(
        labels={"1": rng.integers(2, size=400), "2": rng.integers(-1, 3, size=400)},
        instances={"1": (points[:, 0] * 6).astype(int) - 1, "2": (points[:, :2].sum(1) * 5).astype(int) - 1},
        confidence={"1": rng.random(5), "2": rng.random(9)},
    )
    objects, parts = nest_instances(found, points, 0.1).instances.values()
    pairs = {(part, owner) for part, owner in zip(parts, objects, strict=True) if part >= 0}
    assert sorted(part for part, _ in pairs) == list(range(parts.max() + 1)) != []
    assert min(owner for _, owner in pairs) >= 0


def test_a_scan_with_no_instance_has_no_object():
    found = prediction({"1": [-1], "2": [-1]}, {"1": [-1], "2": [-1]}, {"1": [], "2": []})
    assert list_objects(nest_instances(found, np.zeros((1, 3)), 0), np.zeros((1, 3)), UP) == []


@pytest.mark.parametrize("up", [*np.eye(3), *-np.eye(3)], ids=str)
@pytest.mark.parametrize("tilt_deg", [0, 20])
def test_a_box_is_found_again_in_any_frame(up, tilt_deg):
    size, center = np.array([0.5, 1.1, 2.0]), np.array([4e5, -7.0, 3.0])
    tilt = Rotation.from_rotvec(tilt_deg * np.roll(up, 1), degrees=True)
    rotation = tilt * Rotation.from_rotvec(-25 * up, degrees=True)
    points = rotation.apply((np.indices((9, 9, 9)).reshape(3, -1).T / 8 - 0.5) * size) + center
    fitter = BoxFitter(tilt.apply(up))
    box = fitter.box(points, fitter.best_heading(points))
    assert box.heading_deg == -25
    assert np.allclose([box.center, box.size], [center, size], rtol=0)
    assert Rotation.from_quat(box.rotation_xyzw).approx_equal(rotation)


@pytest.mark.parametrize("is_cloud", [False, True])
def test_each_storey_stands_on_its_own_floor(room, is_cloud):  # noqa: F811
    floor_m, count = np.median(room.vertices[room.label == 2, 2]), len(room.vertices)

    def split(saved):
        faces = files.NO_FACES if is_cloud else saved.faces
        return list(storeys(Scan(Mesh(saved.vertices, faces), saved.rgb, saved.label), floor_m))

    assert len(split(room)) == 1
    assert len(split(room.moved(np.diag([1, 1, 2])))) == 1  # a tall hall
    for shift_m in 3, 3.7:
        (lower, _), (upper, scan) = split(room.twice([0, 0, shift_m]))
        assert len(np.setxor1d(lower, np.arange(count))) < 0.01 * count
        assert np.median(scan.mesh.vertices[: len(upper)][scan.nyu40[: len(upper)] == 2, 2]) == pytest.approx(
            0, abs=0.02
        )


def test_the_cut_lies_where_f1_is_best():
    evaluator = InstanceEvaluator(1)
    assert evaluator.best_confidence() == 0
    true = np.array([0, -1, 1, -1, -1, -1, 2])  # F1 is 2/4, 2/5, 4/6, 4/7, 4/8, 4/9 and 6/10
    evaluator.add(true, np.where(true >= 0, 0, 1), np.arange(7), np.zeros(7, int), np.linspace(0.9, 0.3, 7))
    assert evaluator.best_confidence() == pytest.approx(0.65)
