import numpy as np
import pytest

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.pictures.overlay import Overlay
from scan2part_core.pictures.points import Points


@pytest.mark.parametrize("spacing_m", [0.02, 0.05])
def test_two_large_faces_on_a_slope_get_their_height_above_the_floor_throughout(spacing_m):
    floor_m = np.mgrid[-1:1:spacing_m, -1:1:spacing_m, 0:1].reshape(3, -1).T
    floor = Points(floor_m, np.tile([0, 0, 1.0], (len(floor_m), 1)), floor_m, floor_m[:, 0] > 0, spacing_m)
    corners_m = np.array([[-0.5, -0.5, -0.15], [0.5, -0.5, 0.15], [0.5, 0.5, 0.15], [-0.5, 0.5, -0.15]])
    slope = Mesh(corners_m, np.array([[0, 1, 2], [0, 2, 3]]))
    overlay = Overlay.of(slope, np.array([4, 7]), floor)

    vertices, faces = overlay.mesh.vertices, overlay.mesh.faces
    assert overlay.distances_m == pytest.approx(np.abs(vertices[:, 2]).clip(0, 0.1), abs=1e-6)
    assert np.linalg.norm(vertices[faces] - vertices[np.roll(faces, 1, axis=1)], axis=2).max() < 0.08
    assert overlay.mesh.crosses().sum(axis=0) == pytest.approx(slope.crosses().sum(axis=0))
    x, y, _ = vertices[faces].mean(axis=1).T
    assert (np.where(x > y, 4, 7) == overlay.part[faces].T).all()
