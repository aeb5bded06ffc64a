"""S3DIS as it is really published."""

import numpy as np
import pytest
import zarr

from scan2part_core.base.errors import FormatError, Scan2PartError
from scan2part_core.labels.benchmark_classes import S3DIS
from scan2part_core.sources.s3dis import rooms as s3dis
from scan2part_core.sources.s3dis.text import parse_rows
from scan2part_core.stages.point_sets import DatasetSpec, prepare
from tests.points import files
from tests.sources import zips

SOUND = b"1.5 -2.25 3 10 20 30\n-9.1 0.5 2 185 187 103\n"
OFFICE = f"s3dis/{files.RELEASE}/Area_5/office_36"


def prepared(path, sources):
    home = files.new_home(path, sources)
    points = prepare(home, DatasetSpec("s3dis"))
    return points, dict(points.clouds(home.store(), points.items("Area_1", "Area_5"), "1"))


@pytest.mark.parametrize(
    "data",
    [
        SOUND.replace(b"\n", b"\r\n"),
        SOUND.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + SOUND,
        SOUND.replace(b"\n", b" \n\n"),
        SOUND.replace(b" ", b"\t"),
        SOUND.rstrip(),
        SOUND.replace(b"185 187", b"185.000000 187.000000"),
    ],
)
def test_text_saved_in_other_ways(data):
    rows = parse_rows(data)
    assert np.array_equal(rows.values, parse_rows(SOUND).values) and rows[1:] == ([], [])


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        (b"-9.1 0.5 2 185\x00187 103", True),  # for a space
        (b"-9.1 0.5 2 185 187 103.0\x100000", True),  # for a digit that cannot matter
        (b"-9.1\x160 0.5 2 185 187 103", False),  # for a digit that is worth centimetres
        (b"-9.1 0.5 2 1\x1c5 187 103", False),
        (b"-9.1 0.5 2 185 187", False),
        (b"nan 0.5 2 185 187 103", False),
    ],
)
def test_a_damaged_line_is_repaired_only_if_one_point_can_be_meant(line, meant):
    rows, sound = parse_rows(SOUND + line + b"\n" + SOUND), parse_rows(SOUND).values
    assert (rows.repaired, rows.dropped) == (([3], []) if meant else ([], [3]))
    assert np.array_equal(rows.values, np.vstack([sound, sound[1 : 1 + meant], sound]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(SOUND + b"1.5 -2.", "cut off in line 3"), (SOUND.replace(b" ", b","), "line 1 is"), (b"\n", "no point")],
)
def test_text_that_is_refused(data, cause):
    with pytest.raises(FormatError, match=cause):
        parse_rows(data)


def test_a_room_with_all_the_oddities(tmp_path):
    sources = files.s3dis() | {
        f"{OFFICE}/Annotations/stairs_1.txt": b"1 2 3 4.0 5.6 7\n1 2 3 4\x005 6\n1\x160 2 3 4 5 6\n",
        f"{OFFICE}/Annotations/wall_3 (1).txt": SOUND,
        f"{OFFICE}/Annotations/.DS_Store": b"\0",
        f"{OFFICE}/Annotations/Icon": b"",
        f"{OFFICE}/office_36.txt": b"never read",
    }
    points, clouds = prepared(tmp_path, sources)
    room = clouds["Area_5_office_36"]
    assert [S3DIS[label] for label in room.label[[0, 150, 300, 450]]] == ["chair", "chair", "floor", "clutter"]
    assert np.bincount(room.instance).tolist() == [150, 150, 150, 2] and room.rgb[450].tolist() == [4, 6, 7]
    np.testing.assert_allclose(room.xyz[:150], files.pieces(1)[1], atol=1e-6)
    assert points.notes == [
        "Area_5_office_36: repaired line 2 of Annotations/stairs_1.txt",
        "Area_5_office_36: dropped line 3 of Annotations/stairs_1.txt",
    ]
    assert points.about == {"release": "aligned"} and not points.simulated
    assert zips.tree(tmp_path / "sources") == {k: v if isinstance(v, bytes) else v.encode() for k, v in sources.items()}
    assert np.array_equal(zarr.open(tmp_path / "store" / points.entries[1].artifact, mode="r")["xyz"][:], room.xyz)


def test_rooms_in_this_layout_keep_every_file_and_their_colours(tmp_path):
    room = f"s3dis/{files.RELEASE}/Area_5/lab_1/Annotations"
    own = {f"{room}/floor.txt": b"0 0 0 1 0.2 0\n", f"{room}/Wall 1.txt": b"0\t0\t1\t0.4\t0.6\t1.0\n"}
    cloud = prepared(tmp_path, files.s3dis() | own)[1]["Area_5_lab_1"]
    assert [S3DIS[label] for label in cloud.label] == ["floor", "wall"]
    assert cloud.rgb.tolist() == [[255, 51, 0], [102, 153, 255]]


def test_missing_rooms_are_named(tmp_path):
    assert len(s3dis.ROOMS) == 272 and sum(room.startswith("Area_5") for room in s3dis.ROOMS) == 68
    missing = prepared(tmp_path, files.s3dis())[0].missing
    assert len(missing) == 270 and "Area_5_office_35" in missing and "Area_5_office_36" not in missing


def test_the_zip_gives_the_same_set_and_the_unaligned_release_is_recorded(tmp_path):
    members = {name: text.encode() for name, text in files.s3dis(under=f"{files.RELEASE}/").items()}
    loose = prepared(tmp_path / "loose", files.s3dis())[0]
    assert prepared(tmp_path / "zip", {f"s3dis/{files.RELEASE}.zip": zips.whole(members)})[0] == loose
    assert prepared(tmp_path / "bare", files.s3dis(under="S3DIS/"))[0] == loose
    unaligned = files.s3dis(under="s3dis/Stanford3dDataset_v1.2/")
    assert prepared(tmp_path / "unaligned", unaligned)[0].about == {"release": "unaligned"}
    assert prepared(tmp_path / "both", unaligned | files.s3dis())[0] == loose


def test_every_bad_room_is_listed_and_can_be_excluded(tmp_path):
    bad = {f"{OFFICE}/Annotations/chair_1.txt": b"", f"s3dis/{files.RELEASE}/Area_2/WC_1/WC_1.txt": SOUND}
    home = files.new_home(tmp_path, files.s3dis() | bad)
    with pytest.raises(Scan2PartError, match=r"(?s)chair_1.txt.*is empty.*WC_1.*Annotations/ is missing"):
        prepare(home, DatasetSpec("s3dis"))
    assert len(home.store().names("points")) == 1 and not home.store().names("pointsets")
    home.update("sources", exclude=["Area_5_office_36", "Area_2_WC_1"])
    assert "Area_5_office_36" in prepare(home, DatasetSpec("s3dis")).missing


def test_without_s3dis_the_way_to_it_is_told(tmp_path):
    with pytest.raises(Scan2PartError, match="scan2part download s3dis --accept-terms"):
        prepared(tmp_path, {})
