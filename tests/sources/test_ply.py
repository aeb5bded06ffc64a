import numpy as np
import pytest
import trimesh

from scan2part_core.base.errors import FormatError
from scan2part_core.io.ply import parse_ply
from tests.sources.meshes import ply_file

VERTICES = [[9, 9, 9], [0, 0, 0], [0, 0, 0], [1.5, 0, 0], [1.5, -0.25, 0], [0, 1, 2]]  # one unused, two coincident
FACES, RGB = [[2, 3, 4], [2, 4, 5]], [[10 * n, 13, 255] for n in range(6)]
ASCII, BINARY = ply_file(VERTICES, FACES, RGB), ply_file(VERTICES, FACES, RGB, "binary_little_endian")
HEADER, BODY = BINARY.split(b"end_header\n")
SPELLINGS = {
    "ascii": ASCII,
    "little-endian": BINARY,
    "big-endian": ply_file(VERTICES, FACES, RGB, "binary_big_endian"),
    "doubles": ply_file(VERTICES, FACES, RGB, "binary_little_endian", position="double"),
    "colours as fractions": ply_file(VERTICES, FACES, np.divide(RGB, 255), colour="float"),
    "colours in 16 bits": ply_file(VERTICES, FACES, np.multiply(RGB, 257), colour="ushort"),
    "a quad": ply_file(VERTICES, [[2, 3, 4, 5]], RGB),
    "Windows": b"\xef\xbb\xbf" + ASCII.replace(b"\n", b" \r\n") + b"\r\n",
    "old Mac": ASCII.replace(b"\n", b"\r"),
    "a binary body after Windows lines": HEADER.replace(b"\n", b"\r\n") + b"end_header\r\n" + BODY,
    "sized types": BINARY.replace(b"float", b"float32").replace(b"uchar", b"uint8").replace(b"indices", b"index"),
    "other elements": ASCII.replace(b"end_header", b"element edge 1\nproperty int a\nend_header") + b"7",
    "a comment with accents": ASCII.replace(b"by hand", "à la main…".encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_keeps_the_vertices_in_order(spelling):
    ply = parse_ply(SPELLINGS[spelling])
    assert (ply.positions().tolist(), ply.triangles().tolist(), ply.colours().tolist()) == (VERTICES, FACES, RGB)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_what_trimesh_writes_is_read(encoding):
    truth = trimesh.creation.icosphere(2)
    truth.visual.vertex_colors = np.random.default_rng(0).integers(0, 256, (len(truth.vertices), 4), np.uint8)
    ply = parse_ply(truth.export(file_type="ply", encoding=encoding, vertex_normal=True))
    np.testing.assert_allclose(ply.positions(), truth.vertices, atol=1e-6)
    np.testing.assert_array_equal(ply.triangles(), truth.faces)
    np.testing.assert_array_equal(ply.colours(), truth.visual.vertex_colors[:, :3])


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("order", [1, -1])
def test_mixed_polygons_become_fans_in_the_order_of_the_file(encoding, order):
    polygons = [[1, 3, 4], [2, 3, 4, 5], [5, 4, 3, 1, 0]][::order]
    fans = [[[1, 3, 4]], [[2, 3, 4], [2, 4, 5]], [[5, 4, 3], [5, 3, 1], [5, 1, 0]]][::order]
    data = ply_file(VERTICES, polygons, RGB, encoding).strip(b"\n")
    assert parse_ply(data).triangles().tolist() == [triangle for fan in fans for triangle in fan]
    for length in range(len(data)):
        with pytest.raises(FormatError):
            parse_ply(data[:length])


def test_a_point_cloud_has_no_triangles():
    assert parse_ply(ply_file(VERTICES, [], RGB)).triangles().shape == (0, 3)


@pytest.mark.parametrize("data", [BINARY, ASCII.strip()], ids=["binary", "ascii"])
def test_no_cut_off_file_is_half_read(data):
    for length in range(len(data)):
        with pytest.raises(FormatError, match=r"cut off|no whole PLY header|not a number"):
            parse_ply(data[:length])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<html>Not found</html>", "no whole PLY header"),
        (BINARY + b"\x01", "copied as text"),
        (ASCII.replace(b"1.5", b"1,5"), "not a number"),
        (ASCII.replace(b"1.5", b"nan"), "vertex 3 is not a finite point"),
        (ASCII.replace(b"255", b"300"), "`blue` that its type cannot hold"),
        (ASCII.replace(b"3 2 4 5", b"3 2 4 6"), "a vertex that the file does not have"),
        (ASCII.replace(b"3 2 4 5", b"2 2 4 5"), "rows are damaged"),
        (ASCII.replace(b"vertex_indices", b"corners"), "no `vertex_indices`"),
        (ASCII.replace(b"face 2", b"face 1"), "more than its header lists"),
        (ASCII.replace(b"face 2", b"face 99999999999"), "past the limit"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        ply = parse_ply(data)
        ply.positions(), ply.triangles()


def test_the_real_scan_is_what_trimesh_reads(samples):
    path = samples / "room/scannet/scans/scene0470_00/scene0470_00_vh_clean_2.ply"
    ply, truth = parse_ply(path.read_bytes()), trimesh.load(path, process=False)
    np.testing.assert_array_equal(ply.positions(), truth.vertices)
    np.testing.assert_array_equal(ply.triangles(), truth.faces)
    np.testing.assert_array_equal(ply.colours(), truth.visual.vertex_colors[:, :3])
