"""Rooms stay in their splits."""

import shutil
from pathlib import Path

import pytest

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.config.home import Home
from scan2part_core.upkeep.gc import collect
from tests import tiny

SCENES = [f"scene{room:04}_00" for room in range(14)]


@pytest.fixture
def home(tmp_path):
    home = tiny.make_home(tmp_path, SCENES)
    home.update("voxels", sizes_cm=[5])
    return home


def splits(home, overrides=None):
    return tiny.build(home, overrides)[1].scenes.set_index("scene").split.to_dict()


@pytest.mark.parametrize("listed", [False, True])
def test_no_change_to_the_data_moves_a_room(home, sources, listed):
    if listed:
        home.update("split", preset="scannet", test_list=str(tiny.write(home.path / "list.txt", SCENES[5])), val=0.3)
    first = splits(home)
    away = [next(scene for scene in SCENES if first[scene] == split) for split in ("val", "test")]
    home.update("sources", exclude=away)
    assert splits(home).items() < first.items()
    home.update("voxels", reach_m=0.04)
    tiny.write_sources(sources, [*SCENES, "scene0003_01", "scene0020_00", "scene0021_00"])
    grown = splits(home)
    assert grown["scene0003_01"] == first["scene0003_00"]
    collect(home)
    home.update("sources", exclude=[])
    assert splits(home) == first | grown


def test_an_override_of_a_few_scans_places_no_room_for_good(home, tmp_path):
    splits(home, {"sources": {"scenes": SCENES[:3]}})
    fresh = tiny.make_home(tmp_path / "fresh", SCENES)
    assert splits(home) == splits(fresh)


def test_the_rooms_of_a_version_of_format_1_stay(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", tmp_path / "old")
    before = open_dataset(old := Home.at(tmp_path / "old")).scenes.set_index("scene").split.to_dict()
    tiny.write_sources(old.path / "sources", sorted({*before, *SCENES}))
    assert before.items() < splits(old).items()


def test_keeping_the_same_rooms_gives_the_same_version(home):
    first = tiny.build(home)[1].version
    home.update("split", keep=first)
    assert tiny.build(home)[1].version == first


def test_keep_with_a_share_that_it_cannot_give_is_refused(home, sources):
    home.update("split", keep=tiny.build(home)[1].version, test=0.4)
    with pytest.raises(Scan2PartError, match=r"split\.test is 0\.4, but split\.keep"):
        tiny.build(home)
    tiny.write_sources(sources, [f"scene{room:04}_00" for room in range(20)])
    assert list(splits(home).values()).count("test") == 8


@pytest.mark.parametrize("seed", range(3))
def test_scans_without_labels_make_up_no_split(home, sources, seed):
    tiny.edit_annotations(sources, lambda records: [record["aligned_models"].clear() for record in records[3:]])
    found = splits(home, {"split": {"seed": seed}})
    assert {found[scene] for scene in SCENES[:3]} == {"train", "val", "test"}
