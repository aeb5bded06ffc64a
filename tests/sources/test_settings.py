"""scan2part.toml, and the list of scans that it may name."""

import pytest

from scan2part_core.base.errors import FormatError, InputError, InputErrors
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_core.io.text import parse_scan_list
from tests import tiny


@pytest.fixture
def read(tmp_path):
    def read(text):
        tiny.write(tmp_path / "scan2part.toml", text)
        return Home.at(tmp_path).settings()

    return read


def test_the_commented_file_shows_the_defaults(tmp_path, read):
    (home := Home.at(tmp_path)).create()
    assert home.settings() == Settings() == read("")


def test_a_file_as_people_type_it_is_read(read):
    text = (
        '\ufeff[sources]\r\nscenes = " Present"\r\nexclude = ["B", "a", "b"]\r\n[voxels]\r\nsizes_cm = [2.0, 5, 2]\r\n'
    )
    settings = read(text + 'reach_m = 0\r\n[download]\r\naccepted_terms = ["ScanNet"]')
    assert (settings.sources.scenes, settings.sources.exclude) == ("present", ["a", "b"])
    assert (settings.voxels.sizes_cm, settings.voxels.reach_m) == ([5, 2], 0)
    assert settings.download.accepted_terms == ["scannet"]


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("[taxonomy]\ntreshold = 1", "taxonomy.threshold"),
        ("[voxels]\nREACH_M = 0.1", "voxels.reach_m"),
        ("[split]\nthreshold = 1", "taxonomy.threshold"),
        ("workers = 2", "compute.workers"),
        ("[source]\nroot = 'a'", "sources"),
        ("[download]\naccept_terms = []", "download.accepted_terms"),
    ],
)
def test_an_unknown_key_suggests_the_nearest(read, text, nearest):
    with pytest.raises(InputErrors) as caught:
        read(text)
    assert [fault.fix for fault in caught.value.faults] == [f"did you mean {nearest}?"]


def test_every_wrong_value_is_listed_at_once(read):
    text = "[sources]\nscenes = 'scene0000_00'\n[voxels]\nreach_m = nan\nsizes_cm = [0.05]\n[taxonomy]\nthreshold = '9'"
    with pytest.raises(InputErrors) as caught:
        read(text + "\n[split]\ntest = 0.6\nval = 0.4\n[download]\naccepted_terms = true")
    keys = {fault.cause.split()[0].strip(":") for fault in caught.value.faults}
    assert keys == {
        *("sources.scenes", "voxels.reach_m", "voxels.sizes_cm", "taxonomy.threshold"),
        *("split", "download.accepted_terms"),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [('[sources]\nroot = "C:\\Users"', "line 2"), ("[split]".encode("utf-16"), "UTF-8"), ("a = " + "9" * 5000, "TOML")],
    ids=range(3),
)
def test_a_file_that_is_not_toml_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_scan_list_is_read_as_people_save_it():
    text = "\ufeff# test\r\nScene0001_00 \r\n\r\nscene0000_00\rscene0001_00"
    assert parse_scan_list(text.encode()) == ["scene0000_00", "scene0001_00"]
    with pytest.raises(FormatError, match="line 2"):
        parse_scan_list(b"scene0000_00\nscene0001_00,scene0002_00")


def test_an_edit_keeps_the_line_ends_and_the_mode_of_the_file(tmp_path):
    home = Home.at(tmp_path)
    home.settings_file.write_bytes(b"[taxonomy]\r\nthreshold = 5\r\n")
    home.settings_file.chmod(0o600)
    home.update("split", seed=3)
    assert home.settings_file.read_bytes() == b"[taxonomy]\r\nthreshold = 5\r\n\r\n[split]\r\nseed = 3\r\n"
    assert home.settings_file.stat().st_mode & 0o777 == 0o600
