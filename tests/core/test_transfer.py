"""The fitted transfer, on rooms of boxes whose every vertex has a known part."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import trimesh

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.transforms import affine
from scan2part_core.labels.matching import annotation_of
from scan2part_core.labels.part_samples import PartSamples
from scan2part_core.labels.transfer import PlacedModel, transfer_parts
from scan2part_core.voxels.grid import rows_at
from scan2part_core.voxels.voxelize import NO_FURNITURE, voxelize
from tests import tiny

LEVELS = ("instances", "classes", "geometry")
OFF = (0.025, -0.02, 0.015)  # about as far off as Scan2CAD's models are
FLOOR, WALL = (2, (-1.2, -1.2, -0.1), (1.6, 0.4, 0)), (1, (-1.2, 0.4, 0), (1.6, 0.5, 1.3))
CABINET = tiny.Shape(
    *("303", "StorageFurniture", "", "", 3),
    [("body", (-0.25, 0, -0.2), (0.25, 0.8, 0.2)), ("top", (-0.25, 0.8, -0.2), (0.25, 0.85, 0.23))],
)


def pose(x, y, off=(0, 0, 0)):
    """Standing on the floor, with its back to +y."""
    return affine(tiny.Z_UP_FROM_Y_UP.as_matrix(), np.add([x, y, 0], off))


@cache
def _samples(category):
    shape = next(shape for shape in (tiny.CHAIR, tiny.TABLE, CABINET) if shape.category == category)
    return PartSamples.of(Mesh(*tiny.joined(shape.meshes())), [12] * len(shape.boxes))


def model(shape, x, y, off=OFF):
    return PlacedModel(_samples(shape.category), shape.category, pose(x, y, off))


@dataclass
class Room:
    scan: Scan
    part: np.ndarray  # of each vertex, counted through the furniture

    def at(self, level):
        scan = self.scan if level == "instances" else replace(self.scan, instance=None)
        return replace(scan, nyu40=0 * scan.nyu40) if level == "geometry" else scan


def room(furniture, others=(FLOOR, WALL), edge_m=0.04):
    """`furniture` is (shape, x, y) and `others` (class, low, high). Instances count through both, from 10."""
    boxes = [
        (Mesh(*mesh).moved(pose(x, y)), shape.nyu40, number)
        for number, (shape, x, y) in enumerate(furniture, 10)
        for mesh in shape.meshes()
    ]
    parts = [*range(len(boxes)), *[-1] * len(others)]
    boxes += [(Mesh(*tiny.box(*ends)), nyu40, n) for n, (nyu40, *ends) in enumerate(others, 10 + len(furniture))]
    meshes = [trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, edge_m) for mesh, *_ in boxes]
    (vertices, faces), counts = tiny.joined(meshes), [len(vertices) for vertices, _ in meshes]
    nyu40, instance = (np.repeat([box[column] for box in boxes], counts) for column in (1, 2))
    rgb = np.zeros((len(vertices), 3), np.uint8)
    scan = Scan(Mesh(vertices, faces.astype(np.int32)), rgb, nyu40.astype(np.uint8), instance.astype(np.int32))
    return Room(scan, np.repeat(parts, counts))


def transfer(scan, models, **options):
    fits, labels = transfer_parts(scan, models, **options)
    return fits, labels.part[: len(scan.rgb)]


@pytest.mark.parametrize("level", LEVELS)
def test_a_chair_under_a_table_keeps_its_own_parts(level):
    furniture = [(tiny.CHAIR, 0, -0.1), (tiny.TABLE, 0, -0.55)]
    made = room(furniture)
    fits, part = transfer(made.at(level), [model(*each) for each in furniture])
    assert annotation_of(made.at(level)) == level
    assert [fit.instance for fit in fits] == ([10, 11] if level == "instances" else [-1, -1])
    assert (part == made.part)[made.part >= 0].mean() > 0.88  # the rest lie where two boxes touch
    assert (part[made.part < 0] >= 0).mean() < 0.002
    assert (part[made.scan.instance == 10] >= len(tiny.CHAIR.boxes)).mean() < 0.01
    for fit, (_, x, y) in zip(fits, furniture, strict=True):
        np.testing.assert_allclose(fit.scan_from_partnet, pose(x, y), atol=0.015)


@pytest.mark.parametrize("level", LEVELS[:2])
def test_a_book_door_or_wall_beside_a_chair_takes_no_part(level):
    book, door = (23, (-0.1, 0, 0.48), (0.1, 0.2, 0.5)), (8, (-0.31, -0.3, 0), (-0.27, 0.4, 1.2))
    made = room([(tiny.CHAIR, 0, 0.12)], [FLOOR, WALL, book, door])
    _, part = transfer(made.at(level), [model(tiny.CHAIR, 0, 0.12)])
    assert (part[made.part < 0] == -1).all()
    assert (part[made.part >= 0] >= 0).mean() > 0.97


def test_what_the_annotator_overlooked_is_labelled_only_on_the_model():
    made = room([(tiny.CHAIR, 0, 0)], [FLOOR, (40, (-0.45, -0.1, 0.4), (-0.35, 0.1, 0.5))])
    overlooked = (made.part == 3) | (made.scan.nyu40 == 40)
    scan = replace(
        made.scan, nyu40=made.scan.nyu40 * ~overlooked, instance=made.scan.instance | -overlooked.astype("i4")
    )
    _, part = transfer(scan, [model(tiny.CHAIR, 0, 0)])
    assert (part[made.part == 3] == 3).mean() > 0.85
    assert (part[made.scan.nyu40 == 40] == -1).all()


@pytest.mark.parametrize("level", LEVELS[:2])
@pytest.mark.parametrize("stray_x", [0.04, 0.2])
def test_a_misplaced_model_leaves_its_neighbour_alone(level, stray_x):
    made = room([(tiny.CHAIR, 0.9, 0), (tiny.CHAIR, 0, 0)])
    fits, part = transfer(made.at(level), [model(tiny.CHAIR, stray_x, 0.03), model(tiny.CHAIR, 0, 0)])
    assert (part[made.scan.instance == 11] >= len(tiny.CHAIR.boxes)).mean() > 0.97
    assert not np.isin(part, range(len(tiny.CHAIR.boxes))).any()
    assert (fits[0].instance, fits[0].confidence) == (-1, 0)
    np.testing.assert_array_equal(fits[0].scan_from_partnet, pose(stray_x, 0.03, OFF))


def test_a_chair_that_is_misplaced_into_a_table_does_not_take_it():
    made = room([(tiny.TABLE, 0, -0.3)])
    [fit], part = transfer(made.scan, [model(tiny.CHAIR, 0.2, -0.3, (0, 0, 0.25))])
    assert (fit.instance, part.max()) == (-1, -1)


def test_a_row_of_cabinets_shares_one_instance():
    furniture = [(CABINET, x, 0) for x in (-0.5, 0, 0.5)]
    made = room(furniture)
    scan = replace(made.scan, instance=np.where(made.part >= 0, 7, made.scan.instance).astype(np.int32))
    fits, part = transfer(scan, [model(*each) for each in furniture])
    front = (made.part >= 0) & (scan.mesh.vertices[:, 1] < -0.199)
    assert [fit.instance for fit in fits] == [7, 7, 7]
    assert (part == made.part)[front].mean() > 0.8


def test_a_known_instance_is_not_matched_again():
    made = room([(tiny.TABLE, 0, -0.3)])
    [fit], part = transfer(made.scan, [replace(model(tiny.CHAIR, 0.2, -0.3, (0, 0, 0.25)), instance=10)])
    assert fit.instance == 10
    assert (part >= 0).any()


@pytest.mark.parametrize("level", LEVELS)
def test_the_voxels_of_large_triangles_are_labelled_like_those_of_small_ones(level):
    furniture, parts = [(tiny.CHAIR, 0, 0), (tiny.TABLE, 1, -0.3)], []
    for edge_m in 0.03, 9:
        made = room(furniture, edge_m=edge_m)
        labels = transfer_parts(made.at(level), [model(*each) for each in furniture])[1]
        parts.append(voxelize(made.at(level), NO_FURNITURE, 2, 0.1, labels=labels).part)
    fine, coarse = parts
    assert (fine == coarse)[(fine >= 0) | (coarse >= 0)].mean() > 0.9
    assert set(coarse) == set(range(-1, len(tiny.CHAIR.boxes) + len(tiny.TABLE.boxes)))


def test_a_scan_with_no_model_and_a_model_far_from_the_scan():
    made = room([(tiny.CHAIR, 0, 0)], edge_m=9)
    assert transfer(made.scan, [])[1].max() == -1
    [fit], part = transfer(made.scan, [model(tiny.CHAIR, 50, 0)])
    assert (fit.instance, fit.confidence, part.max()) == (-1, 0, -1)
    assert np.isnan(fit.misfit_m)


@pytest.mark.parametrize("level", LEVELS)
def test_a_bare_cloud_is_labelled_and_so_are_its_voxels(level):
    furniture = [(tiny.CHAIR, 0, 0), (tiny.TABLE, 1, -0.3)]
    made = room(furniture, edge_m=9)
    points, normals, faces = made.scan.mesh.scatter(60_000, np.random.default_rng(0))
    seen = (normals[:, 2] > -0.5) & (points[:, 2] > -0.001) & (points[:, 1] < 0.401)
    vertex, scan = made.scan.mesh.faces[faces[seen], 0], made.at(level)
    instance = scan.instance[vertex] if level == "instances" else None
    cloud = Scan(Mesh(points[seen], np.empty((0, 3), np.int32)), scan.rgb[vertex], scan.nyu40[vertex], instance)
    _, labels = transfer_parts(cloud, [model(*each) for each in furniture])
    true = made.part[vertex]
    assert (labels.part == true)[(true >= 0) | (labels.part >= 0)].mean() > 0.88
    voxels = voxelize(cloud, NO_FURNITURE, 2, 0.1, labels=labels)
    held = voxels.part[rows_at(voxels.coords, 2, cloud.mesh.vertices)]
    assert (held == true)[true >= 0].mean() > 0.85
