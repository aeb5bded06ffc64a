import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from scan2part_core.base.errors import FormatError
from scan2part_core.io.obj import parse_obj

CLEAN = "v 0 0 0\nv 1.5 0 0\nv 1.5 -0.25 0\nv 0 1 2\nf 1 2 3\nf 1 3 4\n"
VERTICES, FACES = [[0, 0, 0], [1.5, 0, 0], [1.5, -0.25, 0], [0, 1, 2]], [[0, 1, 2], [0, 2, 3]]
POINTS = CLEAN[: CLEAN.index("f")]
SPELLINGS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs and blanks": CLEAN.replace(" ", " \t ").replace("\n", "  \n\n  "),
    "capitals": CLEAN.upper(),
    "comments": "# v 9 9 9, modèle\n" + CLEAN.replace("\n", " # f 1 1 1\n"),
    "exponents": CLEAN.replace("1.5", "+15.0E-001").replace("-0.25", "-.025e+1").replace("1 2\n", "1. 2e0\n"),
    "many digits": CLEAN.replace("1.5", "1.5" + "0" * 40),
    "vertex colours": POINTS.replace("\n", " 0.5 0.5 1.0\n") + "f 1 2 3\nf 1 3 4\n",
    "a quad": POINTS + "f 1 2 3 4\n",
    "relative numbers": "v 0 0 0\nv 1.5 0 0\nv 1.5 -0.25 0\nf -3 -2 -1\nv 0 1 2\nf -4 -2 -1\n",
    "textures and normals": POINTS + "vt 0 1\nvn 0 0 1\nvp 1\nf 1/1/1 2/1/1 3/1/1\nf 1//1 3//1 4/-1\n",
    "a continued line": POINTS + "f 1 2 \\\r\n 3\nf 1 3 4\n",
    "materials that are absent": f"mtllib no.mtl\no a\n{POINTS}g a\nusemtl x\ns 1\nf 1 2 3\nl 1 4\nusemtl y\nf 1 3 4\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_one_mesh_with_each_face_once(spelling):
    mesh = parse_obj(SPELLINGS[spelling].encode())
    assert (mesh.vertices.tolist(), mesh.faces.tolist()) == (VERTICES, FACES)


def test_unused_and_coincident_vertices_keep_their_places():
    mesh = parse_obj(b"v 9 9 9\nv 0 0 0\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 3 4 5\n")
    assert (mesh.vertices[:, 0].tolist(), mesh.faces.tolist()) == ([9, 0, 0, 1, 0], [[2, 3, 4]])


@given(st.floats(-(2.0**90), 2.0**90, width=32), st.sampled_from(["{!r}", "{:.9e}", "{:.60f}", "{:+.9G}"]))
def test_numbers_are_read_exactly(value, form):
    assert parse_obj(f"v {form.format(value)} 0 0".encode()).vertices[0, 0] == np.float32(value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"v 0 0 0\r\nv 1,5 0 0\r\n", "line 2: a vertex needs"),
        (b"v 0 0 0\nv 1 0", "line 2: a vertex needs"),
        (b"v 0 nan 0\n", "line 1: a vertex needs"),
        (b"v 0 1e99 0\n", "line 1: a vertex needs"),
        (CLEAN.encode() + b"f 1 2", "line 7: a face needs"),
        (CLEAN.encode() + b"f 0 1 2", "line 7: a face needs"),
        (CLEAN.encode() + b"f -5 1 2", "line 7: a face needs"),
        (CLEAN.encode() + b"f 1 2 5", "vertex 5, but there are only 4"),
        (CLEAN.encode() + bytes(99), "a zero byte"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(data, cause):
    with pytest.raises(FormatError, match=cause):
        parse_obj(data)


def test_real_models_have_the_triangles_that_trimesh_reads(samples):
    paths = sorted(samples.glob("room/shapenet/*/*/models/*.obj"))
    assert len(paths) == 6
    for path in paths:
        mesh, truth = parse_obj(path.read_bytes()), trimesh.load(path, force="mesh", process=False)
        ours, theirs = mesh.vertices[mesh.faces].reshape(-1, 9), truth.triangles.astype(np.float32).reshape(-1, 9)
        assert sorted(ours.tolist()) == sorted(theirs.tolist())
