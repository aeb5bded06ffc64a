"""`geometry = "frames"`: a scan's surface fused from its depth frames, in the place of ScanNet's mesh."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.fusion import RgbdFrame, fuse_frames
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.io.sens import read_frames
from scan2part_core.voxels.voxelize import check_limits

_LABEL_REACH_M = 0.1


def fuse_scan(scene: str, frames_file: Pinned, labelled: Scan) -> tuple[Scan, int]:
    """The fused scan, with the labels of the nearest vertices of `labelled`, and how many frames had no pose."""
    lost = 0

    def tracked(frames: Iterator[RgbdFrame | None]) -> Iterator[RgbdFrame]:
        nonlocal lost
        for frame in frames:
            lost += frame is None
            yield from [frame] if frame else []

    with frames_file.stream(fetch_again(scene)) as read:
        mesh, rgb = fuse_frames(tracked(read_frames(read)))
        if not len(mesh.faces):
            raise FormatError("none of its frames has both a pose and depth")
        check_limits(mesh)
    _, nearest = cKDTree(labelled.mesh.vertices).query(mesh.vertices, distance_upper_bound=_LABEL_REACH_M)
    return Scan(mesh, rgb.round().astype(np.uint8), np.append(labelled.nyu40, np.uint8(0))[nearest]), lost
