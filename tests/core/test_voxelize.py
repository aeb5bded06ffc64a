"""Each rule of the voxel columns, on cases worked by hand, and the kernels against the oracle on coarse meshes."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_core.voxels.voxelize import NO_FURNITURE, Furniture, check_limits, voxelize
from tests import oracle, tiny


def soup(triangles):
    vertices = np.array(triangles, float).reshape(-1, 3)
    return Mesh(vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3))


def scan_of(triangles, nyu40=5, rgb=0):
    mesh = soup(triangles)
    return Scan(mesh, np.full(mesh.vertices.shape, rgb, np.uint8), np.full(len(mesh.vertices), nyu40, np.uint8))


def furniture_of(*parts):
    counts = [len(part) for part in parts]
    return Furniture(soup(np.concatenate(parts)), np.repeat(np.arange(len(parts), dtype=np.int32), counts))


def level_square(x, y, z, side):
    """Two triangles that face up."""
    a, b, c, d = [x, y, z], [x + side, y, z], [x + side, y + side, z], [x, y + side, z]
    return [[a, b, c], [a, c, d]]


def column(voxels, name):
    return dict(zip(map(tuple, voxels.coords.tolist()), getattr(voxels, name).tolist(), strict=True))


def votes(voxels):
    return {voxel: part for voxel, part in column(voxels, "cad_part").items() if part >= 0}


GROUND = level_square(-1, -1, 0.01, 2)


def test_distance_is_signed_and_ends_at_one_voxel():
    sdf = column(voxelize(scan_of(GROUND), NO_FURNITURE, 5, 0.1), "sdf")
    assert {k: sdf[i, j, k] for i, j, k in sdf if (i, j) == (-3, 7)} == pytest.approx({-1: -0.035, 0: 0.015})


def test_a_centre_exactly_one_voxel_away_is_observed():
    sdf = column(voxelize(scan_of(level_square(-1, -1, 0.125, 2)), NO_FURNITURE, 25, 0.1), "sdf")
    assert {k: sdf[i, j, k] for i, j, k in sdf if (i, j) == (0, 0)} == {-1: -0.25, 0: 0, 1: 0.25}


def test_points_either_side_of_zero_fall_in_different_voxels():
    parts = level_square(-0.011, -0.011, -0.01, 0.002), level_square(0.009, 0.009, 0.01, 0.002)
    assert votes(voxelize(scan_of(GROUND), furniture_of(*parts), 5, 0.1)) == {(-1, -1, -1): 0, (0, 0, 0): 1}


def test_a_face_on_a_boundary_belongs_to_the_voxel_above_it():
    assert votes(voxelize(scan_of(GROUND), furniture_of(level_square(0, 0, 0.25, 0.25)), 25, 0)) == {(0, 0, 1): 0}


def test_area_decides_the_vote_not_the_number_of_vertices():
    many_small = [t for i in range(10) for t in level_square(0.004 * i, 0.01, 0.02, 0.003)]
    voxels = voxelize(scan_of(GROUND), furniture_of(many_small, level_square(-1, -1, 0.03, 2)), 5, 0.1)
    assert votes(voxels)[0, 0, 0] == 1


def test_a_tied_vote_goes_to_the_lower_part():
    first, second = level_square(-0.3, -0.3, 0.02, 0.6), level_square(-0.71, -0.52, 0.03, 1.7)
    for parts in (first, second), (second, first):
        found = votes(voxelize(scan_of(GROUND), furniture_of(*parts), 5, 0.1))
        assert {found[i, j, 0] for i in range(-6, 6) for j in range(-6, 6)} == {0}


@pytest.mark.parametrize(
    ("size_cm", "reach_m", "radius"), [(5, 0.1, 2), (2, 0.1, 5), (2, 0.07, 3.5), (1, 0.29, 29), (5, 0, 0)]
)
def test_reach_is_inclusive_and_counts_whole_voxels(size_cm, reach_m, radius):
    voxels = voxelize(scan_of(GROUND), furniture_of(level_square(0.001, 0.001, 0.005, 0.002)), size_cm, reach_m)
    np.testing.assert_array_equal(voxels.part == 0, (voxels.coords**2).sum(axis=1) <= radius**2)


def test_equally_near_votes_go_to_the_lower_part():
    left, right = level_square(-0.04, 0.01, 0.02, 0.01), level_square(0.06, 0.01, 0.02, 0.01)
    for parts, right_part in ((left, right), 1), ((right, left), 0):
        part = column(voxelize(scan_of(GROUND), furniture_of(*parts), 5, 0.1), "part")
        assert (part[0, 0, 0], part[2, 0, 0]) == (0, right_part)


@pytest.mark.parametrize(("nyu40", "labelled"), [(1, False), (2, False), (22, False), (0, True), (5, True)])
def test_walls_floors_and_ceilings_take_no_part(nyu40, labelled):
    voxels = voxelize(scan_of(GROUND, nyu40), furniture_of(level_square(0, 0, 0.02, 0.3)), 5, 0.1)
    assert (voxels.part >= 0).any() == labelled


def test_an_unobserved_row_has_only_its_vote():
    voxels = voxelize(scan_of(GROUND, rgb=200), furniture_of(level_square(0.01, 0.01, 0.52, 0.01)), 5, 0.1)
    [row] = np.flatnonzero(~voxels.observed)
    values = {name: values[row].tolist() for name, values in voxels.columns().items() if name != "sdf"}
    assert values == {"coords": [0, 0, 10], "rgb": [0, 0, 0], "nyu40": 0, "cad_part": 0, "part": -1}


def test_at_a_sharp_edge_the_farthest_plane_gives_the_sign():
    """Past the edge of a blade, a centre is behind one face's plane, yet outside."""
    tip_a, tip_b = [0, -1, 0.02], [0, 1, 0.02]
    top, bottom = [tip_a, tip_b, [-1, 0, 0.3]], [tip_b, tip_a, [-1, 0, -0.26]]
    for blade in [top, bottom], [bottom, top]:
        sdf = column(voxelize(scan_of(blade), NO_FURNITURE, 2, 0.1), "sdf")
        assert [sdf[0, 0, 0], sdf[0, 0, 1]] == pytest.approx([0.01 * 2**0.5] * 2)


def test_degenerate_triangles_are_ignored():
    line = [[[0, 0, 0.5], [0.5, 0.5, 0.5], [1, 1, 0.5]], [[0.2, 0.2, 0.2]] * 3]
    plain, voxels = (voxelize(scan_of(t), furniture_of(t), 5, 0.1) for t in (GROUND, GROUND + line))
    np.testing.assert_equal(voxels.columns(), plain.columns())
    assert not len(voxelize(scan_of(line), NO_FURNITURE, 5, 0.1))


@given(st.integers(0, 2**32))
def test_the_order_of_triangles_changes_nothing(seed):
    random = np.random.default_rng(seed)
    vertices, faces = tiny.joined(
        [tiny.box(low, low + random.uniform(0.02, 0.3, 3)) for low in random.uniform(-0.3, 0, (3, 3))]
    )
    parts = vertices[faces].reshape(3, 12, 3, 3)
    plain, shuffled = (
        voxelize(scan_of(np.concatenate(some)), furniture_of(*(some)), 5, 0.1)
        for some in (parts, parts[:, random.permutation(12)])
    )
    np.testing.assert_array_equal(shuffled.coords, plain.coords)
    np.testing.assert_allclose(shuffled.sdf, plain.sdf, atol=1e-7)
    np.testing.assert_array_equal([shuffled.cad_part, shuffled.part], [plain.cad_part, plain.part])


@pytest.mark.parametrize("size_cm", [7, 3])
def test_large_slanted_triangles_match_the_oracle(size_cm):
    random = np.random.default_rng(size_cm)
    triangles, rgb = random.uniform(-0.7, 0.7, (12, 3, 3)), random.integers(0, 256, (36, 3), np.uint8)
    labels, parts = random.integers(0, 8, 36, np.uint8), (triangles + 0.02).reshape(4, 3, 3, 3)
    mesh, furniture = soup(triangles), furniture_of(*parts)
    ours = voxelize(Scan(mesh, rgb, labels), furniture, size_cm, 0.1)
    scan = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=rgb, process=False), labels
    cad = trimesh.Trimesh(furniture.mesh.vertices, furniture.mesh.faces, process=False), furniture.face_part
    found = oracle.agreement(
        ours.columns(), oracle.voxelize(scan, cad, size_cm / 100, samples_per_face=400, coarse=True)
    )
    assert found.pop("worst_distance_m") < 1e-5
    assert found.pop("part") > 0.97
    assert min(found.values()) > 0.999


@pytest.mark.parametrize(
    ("triangles", "cause"),
    [
        (level_square(0, 0, 0, 4000), "not in metres"),
        ([*GROUND, [[0, 0, 0], [1, 0, 0], [0, 0, 1000]]], "stray vertex"),
        (level_square(1e6, 0, 0, 1), "from the origin"),
        (level_square(0, 0, 0, 100), "surface"),
    ],
)
def test_what_is_no_room_is_refused(triangles, cause):
    with pytest.raises(FormatError, match=cause):
        check_limits(soup(triangles))


def test_slivers_that_span_everything_are_refused():
    slivers = scan_of([[[0, 0, 0], [190, 190, 190], [190, 190, 190.001]]])
    check_limits(slivers.mesh)
    with pytest.raises(FormatError, match="tile visits"):
        voxelize(slivers, NO_FURNITURE, 2, 0.1)
