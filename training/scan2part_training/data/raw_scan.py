"""A scan that belongs to no dataset: reading it, and making a sample of it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.files import find_file, parse_file
from scan2part_core.io.ply import parse_ply
from scan2part_core.labels.taxonomy import LEVELS
from scan2part_core.voxels.voxelize import NO_FURNITURE, check_limits, voxelize
from scan2part_training.data.sample import Sample, input_features


@dataclass(frozen=True, eq=False)
class RawScan:
    file: Path
    vertices: np.ndarray
    """float (V, 3), in metres, z up."""
    faces: np.ndarray
    """int32 (F, 3); empty for a point cloud."""
    rgb: np.ndarray | None
    """uint8 (V, 3), if the file has colours."""


def read_raw_scan(file: Path) -> RawScan:
    def parse(data: bytes) -> RawScan:
        ply = parse_ply(data)
        if not len(vertices := ply.positions()):
            raise FormatError("it has no vertices")
        return RawScan(file, vertices, ply.triangles(), ply.colours())

    if not file.is_file() or (found := find_file(file)) is None:
        raise InputError(file, "there is no such file", "name a PLY file")
    return parse_file(found, parse, "export the scan again, as a PLY file")


_ALIGNED = 64
"""Moving a scan by a multiple of this many voxels changes no sparse network's output."""


def as_sample(scan: RawScan, size_cm: int, colour: bool) -> tuple[Sample, np.ndarray]:
    """The scan's observed voxels, moved near the origin, and its vertices (V, 3) among them, in voxels."""
    stride_m = _ALIGNED * size_cm / 100
    vertices = scan.vertices - np.trunc(scan.vertices[scan.faces[0, 0]].astype(float) / (16 * stride_m)) * 16 * stride_m
    mesh, count = Mesh(vertices, scan.faces), len(vertices)
    with error_context(scan.file, "cut it into smaller scans"):
        check_limits(mesh)
    rgb = np.zeros((count, 3), np.uint8) if scan.rgb is None else scan.rgb
    voxels = voxelize(Scan(mesh, rgb, np.zeros(count, np.uint8)), NO_FURNITURE, size_cm, 0)
    if not len(voxels):
        raise InputError(scan.file, "none of its faces has any area", "export the scan again")
    unknown = np.full((len(voxels), len(LEVELS)), -1, np.int32)
    features = input_features(voxels.sdf, voxels.rgb if colour else None)
    return Sample(voxels.coords, features, unknown, unknown), vertices * (100 / size_cm)
