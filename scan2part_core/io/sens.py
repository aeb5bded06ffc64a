"""ScanNet's `.sens`: a stream of depth and colour frames with their poses. One frame is in memory at a time."""

import io
import struct
import warnings
import zlib
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.fusion import RgbdFrame

_VERSION = 4
_RAW, _PNG, _JPEG = 0, 1, 2
_RAW_DEPTH, _ZLIB_DEPTH = 0, 1
HEADER = struct.Struct("<64f2i4IfQ")
"""Intrinsic and extrinsic of colour, then of depth; two codecs; two image sizes; depth units a metre; frames."""
FRAME = struct.Struct("<16f4Q")
"""The pose; two time stamps; the bytes of colour and of depth."""


def read_frames(read: Callable[[int], bytes]) -> Iterator[RgbdFrame | None]:
    """Each frame of the stream that `read` yields; None for one whose tracking was lost."""

    def take(count: int) -> bytes:
        if count > limits.FRAME_BYTES:
            raise FormatError(f"it has a field of {count:,} bytes, past the limit of {limits.FRAME_BYTES:,}")
        if len(data := read(count)) < count:
            raise FormatError("it is cut off")
        return data

    version, name_length = struct.unpack("<IQ", take(12))
    if version != _VERSION:
        raise FormatError(f"it is not a .sens file of version {_VERSION}")
    take(name_length)
    *matrices, colour_codec, depth_codec, columns, rows, width, height, per_m, count = HEADER.unpack(take(HEADER.size))
    colour_intrinsic, _, intrinsic, _ = np.reshape(matrices, (4, 4, 4))[:, :3, :3]
    if colour_codec not in (_RAW, _PNG, _JPEG) or depth_codec not in (_RAW_DEPTH, _ZLIB_DEPTH):
        raise FormatError("its frames are compressed in a way other than JPEG, PNG or zlib")
    if not all(0 < side <= limits.FRAME_SIDE for side in (columns, rows, width, height)):
        raise FormatError(f"its frames are empty, or past the limit of {limits.FRAME_SIDE:,} pixels a side")
    focal_lengths = [*colour_intrinsic.diagonal()[:2], *intrinsic.diagonal()[:2]]
    if not np.isfinite([*matrices, per_m]).all() or min(*focal_lengths, per_m) < 1:
        raise FormatError("its camera has no focal length or no depth unit")

    def colour_pixels(axis: int, side: int, colour_side: int) -> np.ndarray:
        """ScanNet's calibration has given the two cameras one centre, so only their intrinsics differ."""
        rays = (np.arange(side) - intrinsic[axis, 2]) / intrinsic[axis, axis]
        return (
            (rays * colour_intrinsic[axis, axis] + colour_intrinsic[axis, 2])
            .round()
            .clip(0, colour_side - 1)
            .astype(int)
        )

    us, vs = colour_pixels(0, width, columns), colour_pixels(1, height, rows)
    for number in range(count):
        *numbers, _, _, colour_bytes, depth_bytes = FRAME.unpack(take(FRAME.size))
        pose, colour, depth = np.reshape(numbers, (4, 4)), take(colour_bytes), take(depth_bytes)
        if not np.isfinite(pose).all():
            yield None
            continue
        rigid = np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.05) and np.allclose(
            pose[3], [0, 0, 0, 1], atol=0.01
        )
        if not rigid or np.abs(pose).max() > limits.COORDINATE_M:
            raise FormatError(f"the pose of frame {number} is not a camera's, in metres")
        try:
            if depth_codec == _ZLIB_DEPTH:
                depth = zlib.decompressobj().decompress(depth, 2 * width * height + 1)
            depth_m = np.frombuffer(depth, "<u2").reshape(height, width) / np.float32(per_m)
            rgb = _decode(colour, colour_codec, columns, rows)
        except (ValueError, OSError, SyntaxError, zlib.error, Image.DecompressionBombError):
            raise FormatError(f"frame {number} is damaged") from None
        yield RgbdFrame(depth_m, rgb.take(vs, axis=0).take(us, axis=1), intrinsic, pose)


def _decode(data: bytes, codec: int, columns: int, rows: int) -> np.ndarray:
    if codec != _RAW:
        with warnings.catch_warnings(action="ignore"):  # of a huge size, which is refused before it is decoded
            image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
            data = image.convert("RGB").tobytes() if image.size == (columns, rows) else b""
    return np.frombuffer(data, np.uint8).reshape(rows, columns, 3)
