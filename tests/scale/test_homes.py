"""Several homes on one store: none changes another's latest version or removes what another needs."""

import json
import shutil
from pathlib import Path

import pytest

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build
from scan2part_core.store.lock import writing
from scan2part_core.store.versions import Versions
from scan2part_core.upkeep.gc import collect
from scan2part_core.upkeep.verify import verify
from tests import tiny
from tests.pipelines.commands import answer, run

SCENES = tiny.SCENES[2:]


def new_home(path, url=None):
    home = tiny.make_home(path, SCENES)
    home.update("voxels", sizes_cm=[5])
    if url:
        home.update("store", url=str(url))
    return home


def build(home, reach_m):
    home.update("voxels", reach_m=reach_m)
    return tiny.build(home)[1].version


def latest(home):
    return open_dataset(home).version


def stored(home):
    assert not verify(home, sources=False).faults
    return set(Versions(home.store()).ids())


@pytest.mark.parametrize("sharing", ["relative", "link", "outside", "s3"])
def test_each_home_has_its_own_latest_and_gc_spares_the_other(tmp_path, request, sharing):
    url = request.getfixturevalue("bucket") if sharing == "s3" else {"outside": "../store"}.get(sharing)
    a, b = new_home(tmp_path / "a", url), new_home(tmp_path / "b", "../a/store" if sharing == "relative" else url)
    both, of_a = build(a, 0.05), build(a, 0.06)
    if sharing == "link":
        (b.path / "store").symlink_to(a.path / "store")
    assert latest(b) == of_a and not Versions(b.store()).latest(own=True)
    assert build(b, 0.05) == both
    of_b = build(b, 0.07)
    assert [latest(a), latest(b), latest(new_home(tmp_path / "reader", a.store().url))] == [of_a, of_b, of_a]
    assert collect(b).kept[both] == [f"home {a.path}"]
    assert stored(a) == {both, of_a, of_b}
    assert collect(a).versions == [both]
    assert stored(a) == stored(b) == {of_a, of_b}


def test_a_home_that_builds_first_in_another_homes_store_is_not_taken_for_its_owner(tmp_path):
    a, b = new_home(tmp_path / "a"), new_home(tmp_path / "b", "../a/store")
    of_b, of_a = build(b, 0.05), build(a, 0.06)
    assert not collect(a).versions
    assert (latest(a), latest(b)) == (of_a, of_b)


def test_what_a_reader_trains_on_or_names_is_kept_until_it_lets_go(tmp_path):
    a, reader = new_home(tmp_path / "a"), new_home(tmp_path / "reader", "../a/store")
    named, trained_on = build(a, 0.04), build(a, 0.05)
    reader.update("experiments", "quick", network="small", epochs=1)
    assert answer(reader, "train", "quick")["dataset"] == trained_on
    reader.update("experiments", "other", dataset=named)
    build(reader, 0.06), build(a, 0.06)
    assert not collect(a).versions and not collect(reader).versions
    shutil.rmtree(reader.models)
    assert collect(reader).versions == [trained_on]


def test_another_homes_unfinished_build_is_kept(tmp_path):
    a, b = new_home(tmp_path / "a"), new_home(tmp_path / "b", "../a/store")
    build(a, 0.05)
    with Build(b) as unfinished:
        assert unfinished.result("voxels").counts.built == 3
    assert not collect(a).artifacts


@pytest.mark.parametrize("url", ["store", "../store"])
def test_a_moved_home_stays_itself_and_a_copy_is_another_home(tmp_path, url):
    old, kept = build(first := new_home(tmp_path / "first", url), 0.05), build(first, 0.06)
    moved = Home.at(first.path.rename(tmp_path / "moved"))
    copy = Home.at(shutil.copytree(moved.path, tmp_path / "copy"))
    assert latest(moved) == latest(copy) == kept
    of_copy = build(copy, 0.07)
    assert set(collect(copy).versions) == ({old, kept} if url == "store" else set())
    assert collect(moved).versions == [old]
    assert (latest(moved), latest(copy)) == (kept, of_copy)
    assert kept in stored(moved) and of_copy in stored(copy)


@pytest.mark.parametrize("redirected", ["original", "copy"])
def test_a_home_and_its_copy_may_later_share_the_store_of_either(tmp_path, redirected):
    first = build(new_home(tmp_path / "original"), 0.05)
    shutil.copytree(tmp_path / "original", tmp_path / "copy")
    guest, owner = (Home.at(tmp_path / name) for name in (redirected, *{"original", "copy"} - {redirected}))
    guest.update("store", url=owner.store().url)
    of_guest = build(guest, 0.06)
    assert not collect(guest).versions and not collect(owner).versions
    assert (latest(owner), latest(guest)) == (first, of_guest)


def test_a_home_that_is_gone_can_be_forgotten(tmp_path):
    a, b = new_home(tmp_path / "a", "../store"), new_home(tmp_path / "b", "../store")
    of_a, of_b = build(a, 0.05), build(b, 0.06)
    shutil.rmtree(a.path)
    assert str(a.path) in run(b, "gc", "--forget", "mistyped", status=1).stderr
    assert answer(b, "gc", "--forget", str(a.path))["versions"] == [of_a] and of_a in stored(b)
    assert answer(b, "gc", "--remove", "--forget", str(a.path))["versions"] == [of_a]
    assert latest(new_home(tmp_path / "reader", "../store")) == of_b


def test_a_moved_home_of_format_1_can_be_shared_and_built_into(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", tmp_path / "a")
    a, b = Home.at(tmp_path / "a"), new_home(tmp_path / "b", "../a/store")
    old = json.loads((a.path / "expected.json").read_text())["version"]
    assert latest(a) == latest(b) == old
    of_b = build(b, 0.05)
    assert latest(a) == old and not collect(b).versions
    tiny.write_sources(a.path / "sources", SCENES)
    new = build(a, 0.06)
    assert latest(new_home(tmp_path / "reader", "../a/store")) == new
    assert stored(a) == {old, of_b, new}
    shutil.rmtree(a.models)
    run(a, "tag", "first", "--delete")
    assert collect(a).versions == [old]
    assert stored(a) == {of_b, new}


def test_on_s3_gc_and_another_homes_build_exclude_each_other(tmp_path, bucket):
    a, b = new_home(tmp_path / "a", bucket), new_home(tmp_path / "b", bucket)
    build(a, 0.05)
    with Build(b), pytest.raises(Scan2PartError, match=f"{b.path} is writing"):
        collect(a)
    with writing(a.path, a.store(), print, removing=True), pytest.raises(Scan2PartError, match="is running gc"):
        build(b, 0.05)
    build(b, 0.05)
    assert not collect(a).artifacts
