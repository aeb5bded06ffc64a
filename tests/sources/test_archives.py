"""Sources that are read from their zips."""

import os
import pickle
import random
import re
import shutil
import struct
import subprocess
import zipfile

import pytest

from scan2part_core.base.errors import FormatError, InputError, InputErrors
from scan2part_core.io import zip_format
from scan2part_core.io.archive import Archive
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import LooseFile, find_file
from tests import tiny
from tests.sources import zips

EVERY = re.compile(r"(?P<owner>)(?P<role>.*[^/])\Z")
FILES = {f"dossier é/{n}.bin": random.Random(n).randbytes(n * 7000) + bytes(n * 999) for n in range(9)}


def members(path):
    cache = SourceCache(path.parent / "cache")
    return Archive.open(str(path), find_file, cache).members(EVERY, [""], cache)[""]


def unpacked(path):
    return {name: member.read() for name, member in members(path).items()}


def write_all(folder, files):
    for name, data in files.items():
        tiny.write(folder / name, data)


def pack(root, layout):
    """Replace the loose ShapeNet, PartNet and Scan2CAD by archives."""
    shapenet, partnet, scan2cad = (zips.tree(root / name) for name in ("shapenet", "partnet", "scan2cad"))
    index = partnet.pop("all_valid_anno_info.txt")
    for name in ("shapenet", "partnet", "scan2cad"):
        shutil.rmtree(root / name)
    if layout == "as published":
        for synset in {name[:8] for name in shapenet}:
            own = {name: data for name, data in shapenet.items() if name.startswith(synset)}
            tiny.write(root / f"shapenet/{synset}.zip", zips.whole(own))
        write_all(root / "partnet", zips.split(partnet, "data_v0_chunk"))
        write_all(root / "partnet", {"stats/all_valid_anno_info.txt": index, "ins_seg_h5.zip": "half a download"})
        tiny.write(root / "scan2cad/scan2cad_download_link", zips.whole(scan2cad))
    else:
        litter = {f"__MACOSX/{name}".replace("/new-", "/._new-"): b"\0\5" for name in partnet if "/new-" in name}
        nested = {f"ShapeNetCore.v2/{name}": data for name, data in shapenet.items()}
        tiny.write(root / "shapenet/ShapeNetCore.v2.zip", zips.whole(nested, zipfile.ZIP_STORED))
        tiny.write(root / "partnet/joined.zip", zips.whole(litter | dict(reversed(partnet.items()))))
        tiny.write(root / "scan2cad/Scan2CAD (1).ZIP", zips.whole({f"a\\{n}": d for n, d in scan2cad.items()}))


@pytest.fixture
def zipped(tmp_path):
    home = tiny.make_home(tmp_path / "mes données [v2]")
    pack(home.path / "sources", "as published")
    return home


@pytest.mark.parametrize("layout", ["as published", "joined, with no index"])
def test_archives_build_the_loose_version_and_are_then_left_unread(tmp_path, loose_version, layout, monkeypatch):
    home = tiny.make_home(tmp_path / "mes données [v2]")
    pack(root := home.path / "sources", layout)
    before = zips.tree(root)
    assert tiny.build(home)[1].version == loose_version
    assert zips.tree(root) == before
    monkeypatch.delattr(LooseFile, "read_range")
    monkeypatch.delattr(LooseFile, "read")
    assert tiny.build(home)[1].version == loose_version


def test_a_setting_may_name_the_archive_itself(zipped, loose_version):
    zipped.update("sources", partnet="sources/partnet/data_v0_chunk.zip")
    zipped.update("sources", scan2cad="sources/scan2cad/scan2cad_download_link")
    assert tiny.build(zipped)[1].version == loose_version


def test_more_models_are_listed_when_they_are_needed(zipped, loose_version):
    tiny.build(zipped, {"sources": {"exclude": [tiny.TABLE.model_id]}})
    assert tiny.build(zipped)[1].version == loose_version


@pytest.mark.parametrize("volume", ["z01", "z04", "z10", "zip"])
@pytest.mark.parametrize("kept", [None, 0, 0.3, 0.97])
def test_a_missing_or_cut_off_volume_is_named(zipped, volume, kept):
    path = zipped.path / f"sources/partnet/data_v0_chunk.{volume}"
    path.unlink() if kept is None else os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(InputErrors) as caught:
        tiny.build(zipped)
    assert all(path.name in str(fault) for fault in caught.value.faults)
    assert len(caught.value.faults) == 1


def test_a_bad_synset_zip_is_one_fault_and_hides_no_other(zipped):
    os.truncate(zipped.path / f"sources/shapenet/{tiny.CHAIR.synset}.zip", 300)
    (zipped.path / f"sources/shapenet/{tiny.TABLE.synset}.zip").unlink()
    with pytest.raises(InputErrors) as caught:
        tiny.build(zipped)
    assert sorted(fault.cause[:13] for fault in caught.value.faults) == ["it is cut off", "it is missing"]


@pytest.mark.parametrize(
    "options",
    [{}, {"method": zipfile.ZIP_STORED}, {"comment": b"c" * 60_000}, {"extra": b"\x99\x99\x00\x10" + bytes(4096)}],
)
def test_what_zipfile_writes_is_read(tmp_path, options, monkeypatch):
    monkeypatch.setattr(zip_format, "_BLOCK_BYTES", 37)  # so that entries straddle blocks
    assert unpacked(tiny.write(tmp_path / "a.zip", zips.whole(FILES, **options))) == FILES


def test_zip64_sizes_and_offsets_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    data = zips.whole(FILES)
    assert b"PK\x06\x06" in data
    assert unpacked(tiny.write(tmp_path / "a.zip", data)) == FILES


@pytest.mark.parametrize("volumes", [1, 2, 11, 120])
def test_split_archives_are_read_and_members_travel_to_workers(tmp_path, volumes):
    write_all(tmp_path, zips.split(FILES, "a", volumes))
    assert {
        name: file.read() for name, file in pickle.loads(pickle.dumps(members(tmp_path / "a.zip"))).items()
    } == FILES


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP's zip")
@pytest.mark.parametrize("options", [[], ["-fz"]])
def test_what_info_zip_splits_is_read(tmp_path, options):
    write_all(tmp_path, FILES)
    subprocess.run(["zip", "-qr", "-s", "64k", *options, "a.zip", "dossier é"], cwd=tmp_path, check=True)
    assert (tmp_path / "a.z03").exists()
    assert unpacked(tmp_path / "a.zip") == FILES


def test_volumes_that_cat_joined_are_refused(tmp_path):
    with pytest.raises(InputError, match="do not join them with cat"):
        unpacked(tiny.write(tmp_path / "a.zip", b"".join(zips.split(FILES, "a").values())))


@pytest.mark.parametrize(
    ("at", "field", "cause"),
    [
        (16, b"\1\2\3\4", "CRC"),
        (24, struct.pack("<I", 10), "length"),  # so a bomb is not inflated
        (24, struct.pack("<I", 3 << 30), "past the limit"),
        (10, b"\x0c\0", "another method"),
        (8, b"\1\0", "encrypted"),
        (42, b"\1\0\0\0", "not where"),
    ],
)
def test_a_bad_member_is_refused(tmp_path, at, field, cause):
    data = bytearray(zips.whole({"a": bytes(100_000)}))
    at += data.rindex(b"PK\x01\x02")
    data[at : at + len(field)] = field
    with pytest.raises(FormatError, match=cause):
        unpacked(tiny.write(tmp_path / "a.zip", bytes(data)))


def test_a_directory_past_the_limit_is_refused_unread(tmp_path):
    data = bytearray(zips.split(FILES, "a", 1)["a.zip"])
    struct.pack_into("<Q", data, data.rindex(b"PK\x06\x06") + 40, 5 << 30)
    with pytest.raises(InputError, match="past the limit of 4,294,967,296"):
        unpacked(tiny.write(tmp_path / "a.zip", bytes(data)))
