"""`.sens` streams, written here from the format's description."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.errors import FormatError, InputError
from scan2part_core.io.files import Pinned, digest_file, find_file
from scan2part_core.io.sens import read_frames

LOST = np.full((4, 4), -np.inf)
DEPTH = np.arange(24, dtype="<u2").reshape(4, 6) * 100


def sens_file(codec, poses):
    """Colour has twice the pixels of depth each way. Its left half is red, and its right half blue."""
    rgb = np.zeros((8, 12, 3), np.uint8)
    rgb[:, :6, 0] = rgb[:, 6:, 2] = 255
    if codec == "raw":
        colour, depth = rgb.tobytes(), DEPTH.tobytes()
    else:
        Image.fromarray(rgb).save(packed := io.BytesIO(), codec)
        colour, depth = packed.getvalue(), zlib.compress(DEPTH.tobytes())
    intrinsics = [
        np.array([[5 * n, 0, 2.5 * n, 0], [0, 5 * n, 1.5 * n, 0], [0, 0, 1, 0], [0, 0, 0, 1]]) for n in (2, 1)
    ]
    data = (
        struct.pack("<IQ", 4, 3)
        + b"cam"
        + np.array([intrinsics[0], np.eye(4), intrinsics[1], np.eye(4)], "<f4").tobytes()
    )
    data += struct.pack("<ii", ["raw", "PNG", "JPEG"].index(codec), codec != "raw")
    data += struct.pack("<4IfQ", 12, 8, 6, 4, 1000, len(poses))
    for pose in poses:
        data += np.array(pose, "<f4").tobytes() + struct.pack("<4Q", 0, 0, len(colour), len(depth)) + colour + depth
    return data + bytes(8)


def frames_of(data):
    return list(read_frames(io.BytesIO(data).read))


@pytest.mark.parametrize("codec", ["raw", "PNG", "JPEG"])
def test_frames_are_read_and_a_lost_pose_spoils_no_other(codec):
    pose = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]])
    lost, frame = frames_of(sens_file(codec, [LOST, pose]))
    assert lost is None
    np.testing.assert_array_equal(frame.scan_from_camera, pose)
    np.testing.assert_allclose(frame.depth_m, DEPTH / 1000, rtol=1e-6)
    assert (frame.rgb.shape, frame.intrinsic[0, 0]) == ((4, 6, 3), 5)
    assert frame.rgb[0, [0, 1, 4, 5]].argmax(axis=1).tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (sens_file("PNG", [np.eye(4)])[:-20], "cut off"),
        (b"<html>Not found</html>", "not a .sens"),
        (struct.pack("<IQ", 4, 1 << 60), "limit"),
        (sens_file("PNG", [np.eye(4)]).replace(b"IHDR", b"XXXX"), "frame 0 is damaged"),
        (sens_file("JPEG", [np.eye(4)]).replace(b"\x08\0\x08\0\x0c", b"\x08\x30\0\x30\0"), "frame 0 is damaged"),
        (sens_file("raw", [np.zeros((4, 4))]), "pose of frame 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("error")
def test_a_bad_stream_names_its_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        frames_of(data)


def test_a_large_file_is_digested_and_checked_as_a_stream(tmp_path):
    (path := tmp_path / "large.sens").write_bytes(data := b"frames" * 12_000_000)
    pinned = Pinned(file := find_file(path), digest_file(file, ""))
    assert pinned.digest == digest_bytes(data)
    with pinned.stream("") as read:
        assert read(6) == b"frames"
    path.write_bytes(data + b"!")
    with pytest.raises(InputError, match="changed"), pinned.stream(""):
        pass
