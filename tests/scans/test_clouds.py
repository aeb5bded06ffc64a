"""A cloud drawn from a mesh has the mesh's normals and voxels."""

import numpy as np
import pytest

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.normals import surfels
from scan2part_core.geometry.scan import Scan
from scan2part_core.voxels.grid import rows_at
from scan2part_core.voxels.voxelize import NO_FURNITURE, voxelize
from tests.scans import files


@pytest.fixture(scope="module")
def scans(room):
    """The mesh, 50,000 points on it, and their true normals."""
    mesh = Scan(Mesh(room.vertices, room.faces.astype(np.int32)), room.rgb, room.label.astype(np.uint8))
    points, normals, faces = mesh.mesh.scatter(50_000, np.random.default_rng(0))
    corner = room.faces[faces, 0]
    return mesh, Scan(Mesh(points, files.NO_FACES), mesh.rgb[corner], mesh.nyu40[corner]), normals


def test_normals_point_to_the_side_that_was_scanned(scans):
    _, cloud, truth = scans
    cosines = np.sum(surfels(cloud.mesh.vertices).point_normals * truth, axis=1)
    assert np.mean(cosines > 0) > 0.95 and np.median(cosines) > 0.97


def test_a_dense_noisy_cloud_has_the_normals_of_its_surface():
    rng = np.random.default_rng(0)
    floor = rng.uniform(0, 1, (40_000, 3)) * [1, 1, 0] + rng.normal(0, 0.01, (40_000, 3))
    assert np.median(surfels(floor).point_normals[:, 2]) > 0.95


@pytest.mark.parametrize("size_cm", [2, 5])
def test_a_cloud_has_the_voxels_of_its_mesh(scans, size_cm):
    truth, voxels = (voxelize(scan, NO_FURNITURE, size_cm, 0) for scan in scans[:2])
    rows = rows_at(voxels.coords, size_cm, (truth.coords + 0.5) * size_cm / 100)
    shared, rows = rows >= 0, rows[rows >= 0]
    assert len(rows) > 0.94 * len(truth) and len(rows) > 0.85 * len(voxels)
    assert np.quantile(np.abs(voxels.sdf[rows] - truth.sdf[shared]), 0.75) < 0.005
    assert np.abs(voxels.rgb[rows].astype(int) - truth.rgb[shared]).mean() < 10
    assert np.mean(voxels.nyu40[rows] == truth.nyu40[shared]) > 0.96
    assert np.mean(rows_at(voxels.coords, size_cm, scans[1].mesh.vertices) >= 0) > 0.999
