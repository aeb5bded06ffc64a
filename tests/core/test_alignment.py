import itertools

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from scan2part_core.geometry.alignment.fit import align
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.surface import Surface
from scan2part_core.geometry.transforms import affine, apply, from_trs
from scan2part_core.stages.align_shape import REJECTED_RESIDUAL
from tests import oracle, real, tiny

USUAL = np.diag([-1.0, 1, -1])
TURNS = Rotation.create_group("O").as_matrix().round()


def mesh_of(vertices, faces):
    return Mesh(np.array(vertices), np.array(faces, np.int32))


def fit(partnet, shapenet):
    return align(Surface(partnet), Surface(shapenet))


def distances(points, mesh):
    """From each point to a mesh, by Open3D."""
    found = oracle.closest_points(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False))(points)
    return np.linalg.norm(found["points"] - points, axis=1)


def twin_of(kind, mesh, random):
    """A ShapeNet model made from a PartNet shape, and the transform that made it."""
    turn, free, scales = (
        TURNS[random.integers(24)],
        Rotation.random(rng=random).as_matrix(),
        random.uniform(0.35, 0.7, 3),
    )
    linear = {
        "usual turn": USUAL / 2,
        "axis turn": turn / 2,
        "free rotation": free / 2,
        "unequal scales": turn * scales,
        "free rotation and unequal scales": free * scales,
        "re-triangulated": USUAL / 2,
    }[kind]
    truth = affine(linear, random.normal(size=3) / 10)
    vertices, faces = apply(truth, mesh.vertices), mesh.faces
    if kind == "re-triangulated":
        vertices, faces = trimesh.remesh.subdivide(vertices, faces, np.arange(0, len(faces), 2))
        faces = random.permutation(faces)
    return mesh_of(vertices.round(6), faces), truth


@pytest.fixture(scope="module")
def shapes(samples):
    return real.shapes(samples)


@pytest.mark.parametrize(
    "kind",
    [
        "usual turn",
        "axis turn",
        "free rotation",
        "unequal scales",
        "free rotation and unequal scales",
        "re-triangulated",
    ],
)
def test_twins_of_real_shapes_are_recovered(shapes, kind):
    random, worst = np.random.default_rng(list(kind.encode())), 0
    for anno_id, (category, mesh) in shapes.items():
        twin, truth = twin_of(kind, mesh, random)
        found = fit(mesh, twin).shapenet_from_partnet
        used = mesh.vertices[np.unique(mesh.faces)]
        # Up to symmetry: a round bottle need only land on the twin's surface. All else must land on its own point.
        moved = apply(found, used)
        errors = distances(moved, twin) if category == "Bottle" else np.linalg.norm(moved - apply(truth, used), axis=1)
        error = errors.max() / np.linalg.norm(np.ptp(apply(truth, used), axis=0))
        assert error < 0.005, anno_id
        assert np.linalg.det(found) > 0
        worst = max(worst, error)
    print(kind, worst)


def test_a_different_chair_is_rejected(shapes):
    chairs = [shapes[anno_id][1] for anno_id in ("2323", "37574", "43872", "45075")]
    for chair, other in itertools.combinations(chairs, 2):
        assert fit(chair, other.moved(affine(USUAL / 2))).residual > REJECTED_RESIDUAL


def test_the_residual_is_the_mean_distance_both_ways_over_the_diagonal():
    chair, table = (mesh_of(*tiny.joined(shape.meshes())) for shape in (tiny.CHAIR, tiny.TABLE))
    found = fit(chair, table)
    pair = chair.moved(found.shapenet_from_partnet), table
    means = [
        distances(trimesh.sample.sample_surface(trimesh.Trimesh(a.vertices, a.faces), 50_000, seed=0)[0], b).mean()
        for a, b in (pair, pair[::-1])
    ]
    assert found.residual == pytest.approx(np.mean(means) / np.linalg.norm(np.ptp(table.vertices, axis=0)), rel=0.03)


@pytest.mark.parametrize("turn", [USUAL, np.eye(3)])
def test_a_symmetric_table_keeps_the_usual_turn(turn):
    table = mesh_of(*tiny.joined(tiny.TABLE.meshes()))
    np.testing.assert_allclose(
        fit(table, table.moved(affine(turn / 2))).shapenet_from_partnet, affine(USUAL / 2), atol=1e-9
    )


def test_a_quarter_turned_table_stays_upright_and_unstretched():
    table = mesh_of(*tiny.joined(tiny.TABLE.meshes()))
    found = fit(
        table, table.moved(affine(Rotation.from_euler("y", 90, degrees=True).as_matrix()))
    ).shapenet_from_partnet
    np.testing.assert_allclose(np.abs(found[:3, :3]), [[0, 0, 1], [0, 1, 0], [1, 0, 0]], atol=1e-9)


def test_a_mirror_image_is_not_matched():
    chair = mesh_of(*tiny.joined(tiny.CHAIR.meshes()))
    found = fit(chair, chair.moved(affine(np.diag([1, 1, -1]))))
    assert np.linalg.det(found.shapenet_from_partnet) > 0
    assert found.residual > 0.002


def test_unequal_scales_along_shapenets_axes_are_recovered():
    chair = mesh_of(*tiny.joined(tiny.CHAIR.meshes()))
    truth = affine(np.diag([0.5, 0.6, 0.7]) @ Rotation.from_rotvec([0.3, 1, -0.4]).as_matrix(), [0.1, 0, 0.2])
    np.testing.assert_allclose(fit(chair, chair.moved(truth)).shapenet_from_partnet, truth, atol=1e-4)


def test_an_axis_with_no_extent_takes_the_mean_scale():
    flat = mesh_of([[0, 0, 0], [1, 0, 0], [0, 0, 2]], [[0, 1, 2]])
    found = fit(flat, flat.moved(affine(USUAL * [2, 9, 4]))).shapenet_from_partnet
    np.testing.assert_allclose(found, affine(USUAL * [2, 3, 4]), atol=1e-9)


def test_unused_vertices_do_not_widen_the_box():
    vertices, faces = tiny.joined(tiny.CHAIR.meshes())
    assert fit(mesh_of(vertices, faces), mesh_of(np.vstack([vertices @ USUAL, [9, 9, 9]]), faces)).residual < 1e-9


@given(st.integers(0, 2**32))
def test_nearest_points_match_open3d(seed):
    random = np.random.default_rng(seed)
    mesh = mesh_of(random.normal(size=(60, 3)), [random.permutation(60)[:3] for _ in range(random.integers(1, 80))])
    points = random.normal(size=(50, 3)) * 2
    ours = np.linalg.norm(Surface(mesh).nearest(points)[0] - points, axis=1)
    np.testing.assert_allclose(ours, distances(points, mesh), atol=1e-4)


def test_a_quaternion_has_w_first_and_scale_comes_before_rotation():
    quarter_about_z = from_trs([10, 0, 0], [1, 0, 0, 1], [2, 3, 4])
    np.testing.assert_allclose(apply(quarter_about_z, np.eye(3)), [[10, 2, 0], [7, 0, 0], [10, 0, 4]], atol=1e-12)


@given(st.integers(0, 2**32), st.sampled_from([1, 1e-9]))
def test_transform_laws(seed, size):
    random = np.random.default_rng(seed)
    parts = [
        (random.normal(size=3) * size, np.eye(4)[0] + random.normal(size=4) * size, 2 ** random.normal(size=3))
        for _ in "ab"
    ]
    (c_from_b, b_from_a), points = (from_trs(*trs) for trs in parts), random.normal(size=(5, 3))
    translation, wxyz, scale = parts[1]
    by_scipy = Rotation.from_quat(wxyz, scalar_first=True).apply(points * scale) + translation
    np.testing.assert_allclose(apply(b_from_a, points), by_scipy, atol=1e-9)
    np.testing.assert_allclose(apply(c_from_b @ b_from_a, points), apply(c_from_b, by_scipy), atol=1e-9)
    np.testing.assert_allclose(apply(np.linalg.inv(b_from_a), by_scipy), points, atol=1e-9)
