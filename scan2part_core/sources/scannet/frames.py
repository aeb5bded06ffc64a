"""`geometry = "frames"`: a scan's surface fused from its depth frames, in the place of ScanNet's mesh."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.fusion import RgbdFrame, fuse_frames
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.io.sens import read_frames

_LABEL_REACH_M = 0.1


@dataclass(frozen=True)
class SensFrames:
    scene: str
    file: Pinned

    def check(self) -> None:
        with self.file.stream(fetch_again(self.scene)) as read:
            for _ in read_frames(read):
                pass

    def fuse(self, labelled: Scan) -> tuple[Scan, int]:
        from scipy.spatial import cKDTree

        from scan2part_core.voxels.voxelize import check_limits  # loads Numba

        lost = 0

        def tracked(frames: Iterator[RgbdFrame | None]) -> Iterator[RgbdFrame]:
            nonlocal lost
            for frame in frames:
                lost += frame is None
                yield from [frame] if frame else []

        with self.file.stream(fetch_again(self.scene)) as read:
            mesh, rgb = fuse_frames(tracked(read_frames(read)))
            if not len(mesh.faces):
                raise FormatError("none of its frames has both a pose and depth")
            check_limits(mesh)
        _, nearest = cKDTree(labelled.mesh.vertices).query(mesh.vertices, distance_upper_bound=_LABEL_REACH_M)
        nyu40 = np.append(labelled.nyu40, np.uint8(0))[nearest]
        instance = None if labelled.instance is None else np.append(labelled.instance, np.int32(-1))[nearest]
        return Scan(mesh, rgb.round().astype(np.uint8), nyu40, instance), lost
