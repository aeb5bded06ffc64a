"""ScanNet's `.sens`, with JPEG colour and zlib depth."""

import io
import struct
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from scan2part_core.geometry.transforms import affine
from scan2part_core.io.sens import FRAME, HEADER
from scan2part_core.simulate.frames import Camera, Frame

_SENSOR = b"simulated by scan2part"
_LOST_POSE = np.full((4, 4), -np.inf)


def sens_bytes(frames: Sequence[Frame], camera: Camera) -> bytes:
    """As in many real scans, tracking is lost for a moment: one more frame stands in the middle, with no pose."""
    middle, size = len(frames) // 2, (camera.width, camera.height)
    frames = [*frames[:middle], Frame(frames[middle].depth_mm, frames[middle].rgb, _LOST_POSE), *frames[middle:]]
    matrices = np.ravel([affine(camera.intrinsic), np.eye(4)] * 2)
    pieces = [
        struct.pack("<IQ", 4, len(_SENSOR)),
        _SENSOR,
        HEADER.pack(*matrices, 2, 1, *size, *size, 1000, len(frames)),
    ]
    for number, frame in enumerate(frames):
        Image.fromarray(frame.rgb).save(colour := io.BytesIO(), "JPEG", quality=90)
        depth, time_us = zlib.compress(frame.depth_mm.astype("<u2").tobytes(), 1), number * 500_000
        pieces += [FRAME.pack(*frame.scan_from_camera.ravel(), time_us, time_us, colour.tell(), len(depth))]
        pieces += [colour.getvalue(), depth]
    return b"".join([*pieces, struct.pack("<Q", 0)])  # no readings of the inertial sensor
