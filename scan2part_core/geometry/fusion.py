"""Depth frames to a surface, through Open3D's truncated signed distance volume."""

from collections.abc import Iterable
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from scan2part_core.base.errors import missing_extra
from scan2part_core.geometry.mesh import Mesh

_VOXEL_M, _TRUNCATION_M = 0.02, 0.06
_FARTHEST_M = 4.0  # beyond this, the sensor's noise is larger than a voxel


@dataclass(frozen=True)
class RgbdFrame:
    depth_m: np.ndarray  # float32 [height, width]; 0 is no reading
    rgb: np.ndarray  # uint8 [height, width, 3], pixel for pixel with the depth
    intrinsic: np.ndarray  # [3, 3]
    scan_from_camera: np.ndarray


def open3d() -> ModuleType:
    try:
        import open3d
    except ImportError as error:
        raise missing_extra(
            f"Simulating and fusing frames need Open3D, which could not be loaded ({error})", "rgbd"
        ) from None
    return open3d


def fuse_frames(frames: Iterable[RgbdFrame]) -> tuple[Mesh, np.ndarray]:
    """The mesh in the scan frame, and its colours as floats [V, 3] up to 255.

    Open3D's legacy volume is used because it gives the same mesh every time.
    """
    o3d = open3d()
    integration, image = o3d.pipelines.integration, o3d.geometry.Image
    volume = integration.ScalableTSDFVolume(_VOXEL_M, _TRUNCATION_M, integration.TSDFVolumeColorType.RGB8, 8)
    for frame in frames:
        rgbd = o3d.geometry.RGBDImage.create_from_color_and_depth(
            image(frame.rgb), image(frame.depth_m), 1, _FARTHEST_M, convert_rgb_to_intensity=False
        )
        camera = o3d.camera.PinholeCameraIntrinsic(*frame.depth_m.shape[::-1], frame.intrinsic)
        volume.integrate(rgbd, camera, np.linalg.inv(frame.scan_from_camera))
    mesh = volume.extract_triangle_mesh()
    return Mesh(np.array(mesh.vertices), np.array(mesh.triangles, np.int32)), np.asarray(mesh.vertex_colors) * 255
