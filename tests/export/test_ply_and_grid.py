import io

import numpy as np
import pytest
import trimesh

from scan2part_core.io.ply_writer import ply_bytes
from scan2part_core.voxels.grid import at_rows, normals, rows_at
from tests import tiny


def test_trimesh_reads_a_mesh_with_colours_and_properties():
    vertices, faces = tiny.box((0, 0, 0), (1, 2, 3))
    rgb = np.arange(24, dtype=np.uint8).reshape(8, 3)
    properties = {"label_1": np.arange(-1, 7, dtype=">i2"), "score": np.linspace(0, 1, 8, dtype=np.float32)}
    data = ply_bytes(vertices, faces, rgb=rgb, properties=properties, comments=["stôol\nelement face 9"])

    mesh = trimesh.load(io.BytesIO(data), "ply", process=False)
    assert np.array_equal(mesh.vertices, vertices)
    assert np.array_equal(mesh.faces, faces)
    assert np.array_equal(mesh.visual.vertex_colors[:, :3], rgb)
    for name, column in properties.items():
        assert np.array_equal(mesh.metadata["_ply_raw"]["vertex"]["data"][name], column)


def test_points_find_their_voxel_on_both_sides_of_zero():
    coords = np.array([[0, 0, 0], [-1, 0, 0], [3, -2, 7]], np.int32)
    points_m = [[0.16, -0.06, 0.39], [-0.001, 0.04, 0], [0, 0, 0], [0.05, 0, 0], [1e30, 0, 0]]
    rows = rows_at(coords, 5, points_m)
    assert rows.tolist() == [2, 1, 0, -1, -1]
    assert at_rows(np.array([10, 11, 12]), rows).tolist() == [12, 11, 10, -1, -1]
    assert at_rows(np.empty(0, int), rows_at(coords[:0], 5, points_m)).tolist() == [-1] * 5


def test_normals_point_out_of_a_sphere():
    coords = np.mgrid[-12:12, -12:12, -12:12].reshape(3, -1).T.astype(np.int32)
    radii = np.linalg.norm(coords + 0.5, axis=1)
    band = np.abs(radii - 10) <= 1
    found = normals(coords[band], (radii[band] - 10) * 0.02)
    assert np.linalg.norm(found, axis=1) == pytest.approx(1, abs=1e-5)
    assert (found * (coords[band] + 0.5) / radii[band, None]).sum(axis=1).min() > np.cos(np.radians(6))
