"""The pieces of the fit: the search, the exposed samples, the pose and the warp."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from scan2part_core.geometry.exposure import exposed_samples
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.oriented import OrientedPoints, PointIndex, search_order, unit
from scan2part_core.geometry.registration import Bounds, PosedShape, fit_pose
from scan2part_core.geometry.transforms import affine, apply
from scan2part_core.geometry.warp import warp_onto
from scan2part_core.labels.part_samples import PartSamples
from tests import tiny

CHAIR = Mesh(*tiny.joined(tiny.CHAIR.meshes()))
TRUE = affine(Rotation.from_euler("xz", [90, 40], degrees=True).as_matrix(), [3, -2, 0.1])


def random_points(rng, count):
    return OrientedPoints(rng.random((count, 3)), unit(rng.normal(size=(count, 3))))


@pytest.mark.parametrize(("count", "sort"), [(1, False), (63, True), (1000, False), (1000, True)])
def test_the_index_finds_what_trying_every_point_finds(count, sort):
    rng = np.random.default_rng(count)
    samples, queries = random_points(rng, count), random_points(rng, 300)
    if sort:
        order = search_order(samples, 0.1)
        assert sorted(order) == list(range(count))
        samples = samples.take(order)
    gaps = queries.points[:, None] - samples.points
    squared = (gaps**2).sum(axis=2) + 0.01 * ((queries.normals[:, None] - samples.normals) ** 2).sum(axis=2)
    best = (squared + 2 * (gaps * samples.normals).sum(axis=2) ** 2).argmin(axis=1)
    distances = np.sqrt(squared[np.arange(300), best])
    limit = np.median(distances)
    rows, found = PointIndex(samples).nearest(queries, 0.1, limit)
    np.testing.assert_array_equal(rows, np.where(distances < limit, best, -1))
    np.testing.assert_allclose(found, np.where(distances < limit, distances, np.inf), rtol=1e-4)


def test_samples_lie_outside_and_face_out_however_the_faces_are_wound():
    vertices, faces = tiny.joined([tiny.box((-1, -1, -1), (1, 1, 1)), tiny.box((-0.5, -0.5, -0.5), (0.9, 0.9, 0.99))])
    faces[::3] = faces[::3, ::-1]
    samples, on_faces = exposed_samples(Mesh(vertices, faces), 3000)
    assert set(on_faces) == set(range(12))
    assert len(samples) == pytest.approx(3000 * 24 / (24 + 12.264), rel=0.01)
    assert np.isclose((samples.points * samples.normals).sum(axis=1), 1).mean() > 0.995  # the rest lie on an edge


def test_a_sheet_is_sampled_on_both_sides():
    samples, _ = exposed_samples(Mesh(np.eye(3), np.array([[0, 1, 2]])), 100)
    assert sorted(np.sign(samples.normals[:, 0])) == [-1] * 100 + [1] * 100


def posed(scan_from_shape):
    samples = PartSamples.of(CHAIR, [len(CHAIR.faces)])
    return PosedShape.at(samples.oriented, samples.area, scan_from_shape)


def seen_chair():
    """What a camera above would see of it."""
    points, normals, _ = CHAIR.moved(TRUE).scatter(600, np.random.default_rng(0))
    return OrientedPoints(points, normals).take(np.flatnonzero(normals[:, 2] > -0.5))


@pytest.mark.parametrize("seed", range(4))
def test_a_pose_is_recovered_and_has_no_shear(seed):
    rng = np.random.default_rng(seed)
    linear = Rotation.from_rotvec(rng.normal(0, 0.04, 3)).as_matrix() * rng.uniform(0.92, 1.08, 3)
    given = TRUE @ affine(linear, 0.04 * unit(rng.normal(size=(1, 3)))[0])
    fit = fit_pose(posed(given), seen_chair())
    before, after = (
        np.linalg.norm(apply(pose, CHAIR.vertices) - apply(TRUE, CHAIR.vertices), axis=1).mean()
        for pose in (given, fit.shape.scan_from_shape)
    )
    assert fit.refined
    assert after < min(0.01, before / 4)
    assert fit.misfit_m < 0.003 < 0.8 < fit.confidence
    gram = fit.shape.scan_from_shape[:3, :3].T @ fit.shape.scan_from_shape[:3, :3]
    np.testing.assert_allclose(gram, np.diag(np.diag(gram)), atol=1e-9)


def test_a_pose_that_is_right_or_that_few_points_speak_against_is_kept():
    right, shifted = posed(TRUE), posed(affine(np.eye(3), [0.03, 0, 0]) @ TRUE)
    assert fit_pose(right, seen_chair()).shape is right
    assert fit_pose(shifted, seen_chair().take(np.arange(10))).shape is shifted
    nothing = fit_pose(right, seen_chair().take(np.arange(0)))
    assert np.isnan(nothing.misfit_m)
    assert nothing.confidence == 0


def test_a_fit_stays_within_its_bounds():
    given = TRUE @ affine(Rotation.from_euler("y", 12, degrees=True).as_matrix() * 1.1)
    fit = fit_pose(posed(given), seen_chair(), Bounds(rotation_deg=5, scale=1.03))
    change = np.linalg.solve(given, fit.shape.scan_from_shape)[:3, :3]
    scales = np.linalg.norm(change, axis=0)
    assert np.degrees(Rotation.from_matrix(change / scales).magnitude()) == pytest.approx(4.9, abs=0.1)
    assert scales.min() == pytest.approx(1 / 1.03)


def test_the_warp_takes_up_a_seat_that_is_too_high():
    points, normals, faces = CHAIR.scatter(3000, np.random.default_rng(0))
    seat_top = (faces < 12) & (normals[:, 1] > 0.9)
    points[faces < 12, 1] += 0.02
    seen, index = OrientedPoints(points, normals), PointIndex(exposed_samples(CHAIR, 8000)[0])
    assert np.abs(warp_onto(index, seen, seen).points[seat_top, 1] - 0.48).mean() < 0.01
