"""Any file of a room gives that room, upright and in metres."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.transforms import apply
from scan2part_core.geometry.upright import UnknownPose
from scan2part_core.io.scan_reader import read_scan
from tests.scans import files
from tests.sources.meshes import ply_file


def assert_upright_in_metres(scan_from_clean, degrees):
    np.testing.assert_allclose(scan_from_clean[:3, :3] @ scan_from_clean[:3, :3].T, np.eye(3), atol=1e-9)
    assert np.linalg.det(scan_from_clean) > 0 and scan_from_clean[2, 2] > np.cos(np.radians(degrees))


@pytest.mark.parametrize("variant", files.VARIANTS)
def test_every_variant_gives_the_clean_room(room, variant):
    saved, name, data, sidecars = files.VARIANTS[variant](room)
    loaded, count = read_scan(data, name, sidecar=sidecars.get), len(room.vertices)
    scan, scan_from_clean = loaded.scan, loaded.scan_from_file @ saved.file_from_clean
    assert_upright_in_metres(scan_from_clean, 1.5)
    assert len(loaded.kept) == len(saved.vertices) and loaded.kept[:count].all()
    assert loaded.kept[count:].all() if len(saved.faces) > len(room.faces) else not loaded.kept[count:].any()
    np.testing.assert_allclose(scan.mesh.vertices[:count], apply(scan_from_clean, room.vertices), atol=1e-3)
    assert np.abs(scan.mesh.vertices).max() < 100
    assert np.mean(np.abs(scan.rgb[:count].astype(int) - room.rgb) <= 1) > 0.99
    assert abs(loaded.floor_m - np.median(scan.mesh.vertices[:count][room.label == 2, 2])) < 0.03
    if loaded.has_labels:
        assert np.array_equal(scan.nyu40[:count], room.label)
    if len(saved.faces):
        assert np.mean((scan.mesh.faces[: len(room.faces)] == room.faces).all(axis=1)) > 0.97


def test_a_clean_scan_is_left_exactly_as_it_is(simulated_room):
    loaded = read_scan(files.ply(room := simulated_room.moved(np.eye(3), [30, -4, -1.5])), "room.ply")
    assert np.array_equal(loaded.scan_from_file, np.eye(4)) and loaded.notes == ()
    assert np.array_equal(loaded.scan.mesh.vertices, room.vertices)
    assert np.array_equal(loaded.scan.mesh.faces, room.faces) and loaded.scan.instance is None


def test_what_was_assumed_is_said_and_results_go_back_in_order(room):
    vertices = room.moved(100 * files.Y_UP @ files.tilt(10)).vertices
    vertices[[5, 9]] = [np.nan, 0, 0], [0, -9000, 0]
    loaded = read_scan(files.ply(replace(room, vertices=vertices), label=room.label), "room.ply")
    for said in "not finite", "far from the rest", "+y as up", "tilt of 10°", "centimetres", "no colours":
        assert said in " ".join(loaded.notes)
    back = loaded.scan.in_file_order(apply(np.linalg.inv(loaded.scan_from_file), loaded.scan.mesh.vertices), np.nan)
    vertices[[5, 9]] = np.nan
    np.testing.assert_allclose(back, vertices, atol=1e-6)
    assert not loaded.has_colour and loaded.scan.mesh.faces.max() < len(vertices) - 2


@pytest.mark.parametrize(("names", "dtype"), [("Label INSTANCE", "f4"), ("scalar_label scalar_Instance", "i2")])
def test_labels_and_instances_in_any_case_and_type(room, names, dtype):
    instance = np.arange(len(room.label)) % 5 - 1
    columns = dict(zip(names.split(), (room.label.astype(dtype), instance.astype(dtype)), strict=True))
    scan = read_scan(files.ply(room.cloud(), **columns), "room.ply").scan
    assert np.array_equal(scan.nyu40, room.label) and scan.instance[:5].tolist() == [-1, -1, 1, 2, 3]


def test_a_text_ply_keeps_the_digits_of_map_coordinates(room):
    vertices = room.vertices[::10] + files.MAP_ORIGIN
    loaded = read_scan(ply_file(vertices, [], room.rgb[::10]), "room.ply")
    np.testing.assert_allclose(loaded.file_mesh.vertices, vertices, rtol=0, atol=1e-4)


def test_a_missing_texture_is_named(room):
    data, sidecars = files.textured_obj(room)
    loaded = read_scan(data, "room.obj", sidecar={"my room.mtl": sidecars["my room.mtl"]}.get)
    assert not loaded.has_colour and "'textures/skin.png' is missing" in loaded.notes[0]


def test_a_wall_of_two_triangles_is_no_stray(room):
    far, count = [[30, -9, 0], [30, 9, 0], [30, 9, 3], [30, -9, 3]], len(room.vertices)
    walled = replace(room.with_vertices(far), faces=np.vstack([room.faces, np.add([[0, 1, 2], [0, 2, 3]], count)]))
    assert read_scan(files.ply(walled), "room.ply", up="+z", unit_m=1).kept.all()


def test_what_the_scan_does_not_show_is_asked_for(room):
    ball = trimesh.creation.icosphere(3).export(file_type="ply")
    with pytest.raises(UnknownPose, match="no floor") as asked:
        read_scan(ball, "ball.ply")
    assert asked.value.setting == "up"
    stated = read_scan(ball, "ball.ply", up="-x", unit_m=0.5)
    assert stated.floor_m is None and apply(stated.scan_from_file, [-2, 0, 0]).tolist() == [0, 0, 1]

    tiny_room = files.ply(room.moved(0.01 * np.eye(3)))
    with pytest.raises(UnknownPose, match="no room in any usual unit") as asked:
        read_scan(tiny_room, "room.ply")
    assert asked.value.setting == "unit_m"
    assert_upright_in_metres(read_scan(tiny_room, "room.ply", unit_m=100).scan_from_file @ np.diag([0.01] * 3 + [1]), 1)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda room: files.ply(room.moved(np.eye(3), files.MAP_ORIGIN), "f4"), "too coarse: they lie 0.5 apart"),
        (lambda room: files.ply(room, label=room.label * 30), "not NYU40"),
        (lambda room: files.ply(room, instance=room.label / 2), "not a whole number"),
        (lambda room: files.ply(room.moved(np.full((3, 3), np.nan))), "0 usable vertices"),
        (lambda room: files.ply(replace(room, faces=room.faces[:, [0, 0, 1]])), "has any area"),
    ],
)
def test_a_scan_that_cannot_be_used_is_refused(room, write, cause):
    with pytest.raises(FormatError, match=cause):
        read_scan(write(room), "room.ply")


@pytest.mark.parametrize("variant", ["glb", "draco", "las", "laz on a map", "pcd"])
def test_no_cut_off_file_is_half_read(room, variant):
    _, name, data, _ = files.VARIANTS[variant](room)
    for length in 0, 10, 300, len(data) // 2, len(data) - 37:
        with pytest.raises(FormatError):
            read_scan(data[:length], name)


def test_a_draco_mesh_that_cannot_be_decoded_is_refused(room):
    with pytest.raises(FormatError, match="compressed mesh is damaged"):
        read_scan(files.glb(room, draco=True).replace(b"DRACO", b"DAMN!"), "room.glb")


@pytest.mark.parametrize(
    ("name", "up", "height_m"),
    [("3rscan.ply", 2, 2.5), ("laser.pcd", 2, 3.0), ("draco.glb", 1, 2.5), ("polycam.glb", 1, 2.5)],
)
def test_scans_from_other_devices(samples, name, up, height_m):
    loaded = read_scan((samples / "devices" / name).read_bytes(), name)
    assert loaded.scan_from_file[2, :3].tolist() == np.eye(3)[up].tolist()
    assert np.quantile(loaded.scan.mesh.vertices[:, 2], 0.99) - loaded.floor_m == pytest.approx(height_m, abs=0.2)
    assert loaded.has_colour == (name != "laser.pcd")


def test_real_rooms_in_any_axes_tilt_and_unit(samples):
    rng, axes, rooms = np.random.default_rng(0), Rotation.create_group("O").as_matrix(), samples / "rooms/local"
    paths = sorted(rooms.glob("*.ply"))
    assert len(paths) == 12
    for number, path in enumerate(paths):
        clean = read_scan(path.read_bytes(), path.name)
        assert np.array_equal(clean.scan_from_file, np.eye(4))
        linear = rng.choice(axes) @ files.tilt(rng.uniform(0, 20), rng.uniform(0, 7)) * [1, 100, 1000][number % 3]
        room = files.Room(clean.scan.mesh.vertices, files.NO_FACES, clean.scan.rgb, clean.scan.nyu40).moved(linear)
        assert_upright_in_metres(read_scan(files.ply(room), "room.ply").scan_from_file @ room.file_from_clean, 6)


def test_a_las_header_that_lists_billions_of_records_is_refused_at_once(room):
    data = files.las(room)
    with pytest.raises(FormatError, match="header is damaged"):
        read_scan(data[:100] + b"\xff" * 4 + data[104:], "room.las")
