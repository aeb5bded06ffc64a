import numpy as np
import pytest

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.errors import InputError
from scan2part_core.base.ids import room_of
from scan2part_core.io.files import Pinned, find_file
from scan2part_core.sources.scannet.layout import LABELS, MESH
from scan2part_core.sources.scannet.scans import read_scan
from tests import tiny

FLOOR, CHAIR = tiny.box((0, 0, 0), (3, 3, 0.01)), tiny.box((1, 1, 0.4), (1.5, 1.5, 0.9))
VERTICES, FACES = tiny.joined([FLOOR, CHAIR])


def pinned(path):
    return Pinned(find_file(path), digest_bytes(path.read_bytes()))


@pytest.fixture
def read(tmp_path):
    def read(labels):
        mesh = pinned(tiny.write(tmp_path / "mesh.ply", tiny.ply_bytes(VERTICES, FACES, 7)))
        if labels is None:
            return read_scan("scene", {MESH: mesh})
        data = tiny.ply_bytes(VERTICES[: len(labels)], FACES[:12], 0, labels)
        return read_scan("scene", {MESH: mesh, LABELS: pinned(tiny.write(tmp_path / "labels.ply", data))})

    return read


def test_colours_come_from_the_mesh_and_labels_from_the_label_file(read):
    scan = read([2] * 8 + [5] * 8)
    assert scan.nyu40.tolist() == [2] * 8 + [5] * 8 and (scan.rgb == 7).all()


def test_a_scan_without_labels_loads(read):
    assert read(None).nyu40.tolist() == [0] * 16


@pytest.mark.parametrize("label", [0, 5, 200])
def test_a_label_file_that_tells_nothing_apart_is_refused(read, label):
    with pytest.raises(InputError, match="all its vertices have the label"):
        read([label] * 16)


def test_a_label_file_that_ends_in_zeros_is_refused(tmp_path):
    whole = tiny.ply_bytes(VERTICES, FACES, 0, [5] * 4 + [7] * 4 + [2] * 8)
    kept = whole.index(b"end_header\n") + 11 + 8 * 18
    labels = pinned(tiny.write(tmp_path / "labels.ply", whole[:kept].ljust(len(whole), b"\0")))
    mesh = pinned(tiny.write(tmp_path / "mesh.ply", tiny.ply_bytes(VERTICES, FACES, 7)))
    with pytest.raises(InputError, match=r"labels\.ply"):
        read_scan("scene", {MESH: mesh, LABELS: labels})


@pytest.mark.parametrize("floor", [2, 0])
def test_a_stray_id_is_no_class_and_no_reason_to_refuse(read, floor):
    assert read([floor] * 8 + [5] * 6 + [50, 261]).nyu40.tolist() == [floor] * 8 + [5] * 6 + [0, 0]


@pytest.mark.parametrize("labels", [[3] * 8 + [2] * 8, [0] * 8 + [2] * 5 + [56, 130, 230]])
def test_raw_ids_are_refused(read, labels):
    with pytest.raises(InputError, match="raw ids"):
        read(labels)


def test_a_length_mismatch_names_both_files(read):
    with pytest.raises(InputError, match=r"labels\.ply\n.*8 vertices, but .*mesh\.ply has 16"):
        read([2] * 8)


def test_a_file_that_changes_during_a_build_is_not_used(tmp_path):
    mesh = pinned(tiny.write(tmp_path / "mesh.ply", tiny.ply_bytes(VERTICES, FACES, 7)))
    tiny.write(tmp_path / "mesh.ply", tiny.ply_bytes(VERTICES, FACES, 8))
    with pytest.raises(InputError, match="changed during the build"):
        read_scan("scene", {MESH: mesh})


def test_rescans_share_a_room():
    assert [room_of(scene) for scene in ("scene0470_00", "scene0470_01", "my_lab")] == ["scene0470"] * 2 + ["my_lab"]


def test_the_real_older_release_is_refused(samples):
    labels = pinned(samples / "scans/scene0000_00/scene0000_00_vh_clean_2.labels.ply")
    with pytest.raises(InputError, match="raw ids"):
        read_scan("scene0000_00", {MESH: labels, LABELS: labels})


def test_the_real_v2_labels_put_the_floor_below_the_chairs(samples):
    stem = samples / "room/scannet/scans/scene0470_00/scene0470_00_vh_clean_2.ply"
    scan = read_scan("scene0470_00", {MESH: pinned(stem), LABELS: pinned(stem.with_suffix(".labels.ply"))})
    floor_m, chair_m = (np.median(scan.mesh.vertices[scan.nyu40 == label, 2]) for label in (2, 5))
    assert floor_m < 0.2 and 0.3 < chair_m < 1


def test_the_real_label_file_is_refused_as_the_mesh(samples):
    labels = pinned(samples / "room/scannet/scans/scene0470_00/scene0470_00_vh_clean_2.labels.ply")
    with pytest.raises(InputError, match="copy of the label file"):
        read_scan("scene0470_00", {MESH: labels, LABELS: labels})


def test_one_file_with_true_colours_and_labels_serves_as_both(tmp_path):
    rgb, labels = np.arange(48).reshape(16, 3), [2] * 8 + [5] * 4 + [7] * 4
    both = pinned(tiny.write(tmp_path / "both.ply", tiny.ply_bytes(VERTICES, FACES, rgb, labels)))
    assert read_scan("scene", {MESH: both, LABELS: both}).nyu40.tolist() == labels
