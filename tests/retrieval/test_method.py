"""The search, as pure functions."""

import numpy as np
import pytest

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.oriented import OrientedPoints
from scan2part_core.geometry.scan import Box, MarkedObject, Scan
from scan2part_core.geometry.scan_points import ScanPoints
from scan2part_core.geometry.transforms import apply
from scan2part_core.labels.retrieval.categories import Kind, kind_of
from scan2part_core.labels.retrieval.library import Library, LibraryShape
from scan2part_core.labels.retrieval.marked import marked_rows
from scan2part_core.labels.retrieval.search import retrieve
from scan2part_core.labels.retrieval.target import Target
from tests import tiny
from tests.retrieval import rooms


def library_of(*shapes, quarters=()):
    indexed = []
    for at, shape in enumerate(shapes):
        vertices, faces = tiny.joined(shape.meshes())
        for _ in range(quarters[at] if quarters else 0):
            vertices = vertices[:, ::-1] * [1, 1, -1]
        paths = [f"{shape.category}/{path}" for path, _, _ in shape.boxes]
        indexed.append(LibraryShape.of(Mesh(vertices, faces.astype(np.int32)), [12] * len(paths), paths))
    return Library.of(indexed)


def scan_of(room):
    mesh, rgb = Mesh(room.vertices, room.faces.astype(np.int32)), np.zeros((len(room.vertices), 3), np.uint8)
    return Scan(mesh, rgb, room.label.astype(np.uint8), room.instance.astype(np.int32))


def target_of(room, seen=lambda points, normals: True):
    points = ScanPoints.of(scan_of(room))
    own = (room.instance[points.vertex] == 1) & seen(points.oriented.points, points.oriented.normals)
    return Target.of(points, np.flatnonzero(own))


@pytest.mark.parametrize(
    ("name", "nyu40", "category"),
    [
        ("Office_Chairs", 0, "Chair"),
        ("StorageFurniture", 0, "StorageFurniture"),
        ("TrashCan", 0, "TrashCan"),
        ("table lamp", 7, "Lamp"),
        ("tv stand", 0, "StorageFurniture"),
        ("", 14, "Table"),
        ("stack of chairs", 5, None),
        ("wall", 1, None),
    ],
)
def test_names_and_classes_map_to_categories(name, nyu40, category):
    kind = kind_of(name, nyu40)
    assert (kind and kind.category) == category


@pytest.mark.parametrize("front_deg", [0, 37, 142, 263])
def test_a_chair_whose_legs_were_missed_stands_on_the_floor_and_faces_its_way(front_deg):
    room = rooms.make_room([(tiny.CHAIR, 0.2, 0.1, front_deg)])
    target = target_of(room, lambda points, normals: points[:, 2] > rooms.FLOOR_M + 0.35)
    found = retrieve(target, Kind("Chair"), library_of(tiny.TABLE, tiny.CHAIR))
    assert found.shape == 1
    assert rooms.degrees_off(found.scan_from_partnet, front_deg) < 3
    assert apply(found.scan_from_partnet, np.zeros(3)) == pytest.approx([0.2, 0.1, rooms.FLOOR_M], abs=0.04)


def test_a_chair_that_was_cut_out_of_its_room_needs_no_floor():
    room = rooms.make_room([(tiny.CHAIR, 0, 0, 70)])
    scan = scan_of(room)
    alone = Mesh(scan.mesh.vertices, scan.mesh.faces[room.instance[room.faces[:, 0]] == 1])
    target = Target.of(ScanPoints.of(Scan(alone, scan.rgb, scan.nyu40)), np.flatnonzero(room.instance == 1))
    assert target.floor_m is None
    assert rooms.degrees_off(retrieve(target, Kind("Chair"), library_of(tiny.CHAIR)).scan_from_partnet, 70) < 3


def test_a_cabinet_of_which_only_the_front_shows_reaches_back_to_the_wall():
    room = rooms.make_room([(rooms.CABINET, 0, 1.22, 270)])
    target = target_of(room, lambda points, normals: (normals[:, 1] < -0.5) & (points[:, 1] < 0.97))
    found = retrieve(target, Kind("StorageFurniture"), library_of(rooms.CABINET))
    assert rooms.degrees_off(found.scan_from_partnet, 270) < 3
    assert apply(found.scan_from_partnet, np.array([0, 0.5, -0.25]))[1] == pytest.approx(1.5, abs=0.06)


def test_free_space_is_what_a_camera_could_see_through():
    free_space = target_of(rooms.make_room([(rooms.CABINET, 0, 1.22, 270)])).free_space

    def violation(x, y):
        points = np.column_stack([np.full(9, x), np.full(9, y), rooms.FLOOR_M + np.linspace(0.2, 0.6, 9)])
        return free_space.violation(OrientedPoints(points, np.tile([0.0, -1, 0], (9, 1))))

    assert violation(0, 0.7) == 1  # before the cabinet
    assert violation(0, 1.2) == violation(0.6, 1.6) == 0  # inside it, and behind the wall


def test_a_shape_that_faces_sideways_is_rotated_like_the_others():
    library = library_of(*[tiny.CHAIR] * 7, quarters=(0, 0, 0, 0, 1, 2, 3))
    back = np.char.startswith(np.array(library.paths), "Chair/chair_back")[library.path]
    assert all(points[rows, 2].mean() < 0.15 for points, rows in zip(library.points, back, strict=True))


def test_a_stool_among_chairs_with_backs_is_doubted():
    target, library = target_of(rooms.make_room([(tiny.CHAIR, 0, 0, 0)])), library_of(tiny.CHAIR)
    assert (
        retrieve(target, kind_of("stool"), library).confidence
        <= 0.5
        < retrieve(target, kind_of("chair"), library).confidence
    )


def test_boxes_share_a_chair_that_is_pushed_under_a_table():
    room = rooms.make_room([(tiny.CHAIR, 0, -0.3, 90), (tiny.TABLE, 0, 0, 90)])
    scan = scan_of(room)
    scan = Scan(scan.mesh, scan.rgb, 0 * scan.nyu40)
    marked = []
    for number in 1, 2:
        low, high = np.quantile(room.vertices[room.instance == number], [0, 1], axis=0)
        marked.append(MarkedObject(number, box=Box(tuple((low + high) / 2), tuple(high - low), 0)))
    rows = marked_rows(scan, ScanPoints.of(scan), marked)
    for number in 1, 2:
        assert (room.instance[rows[number]] == number).mean() > 0.9
        assert len(rows[number]) > 0.8 * (room.instance == number).sum()
