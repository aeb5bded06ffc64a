import shutil

import numpy as np
import pytest

from scan2part_core import open_dataset
from scan2part_core.config.home import Home
from scan2part_core.store.versions import Versions
from tests import tiny
from tests.pipelines.commands import answer, run


def test_a_packed_version_works_elsewhere_without_sources_and_holds_nothing_else(tmp_path):
    home = tiny.make_home(tmp_path / "builders-home", tiny.SCENES[2:])
    home.update("voxels", sizes_cm=[5])
    wanted, other = tiny.build(home, {"voxels": {"reach_m": 0.05}})[1], tiny.build(home)[1]
    run(home, "tag", "paper", wanted.version)
    run(home, "tag", "other", other.version)
    assert answer(home, "pack", "paper", str(tmp_path / "packed"))["version"] == wanted.version
    columns, artifacts = wanted.voxels(tiny.SCENES[2], 5).columns(), wanted.artifacts()
    assert other.artifacts() - artifacts

    packed = Home.at(shutil.copytree(tmp_path / "packed", tmp_path / "elsewhere"))
    shutil.rmtree(home.path)
    shutil.rmtree(tmp_path / "packed")
    np.testing.assert_equal(open_dataset(packed).voxels(tiny.SCENES[2], 5).columns(), columns)
    assert answer(packed, "verify")["faults"] == []
    assert [(entry["version"], entry["tags"]) for entry in answer(packed, "versions")] == [(wanted.version, ["paper"])]
    assert not Versions(packed.store()).latest(own=True)  # so nothing is rebuilt unasked
    assert wanted.version in (packed.path / f"reports/{wanted.version}.html").read_text()
    stored = {entry.relative_to(packed.path / "store").as_posix() for entry in packed.path.glob("store/*/*")}
    data = {name.removesuffix(".json") for name in stored if not name.startswith(("builds/", "tags/"))}
    assert data == artifacts | {f"versions/{wanted.version}"}
    assert not any(b"builders-home" in file.read_bytes() for file in packed.path.rglob("*") if file.is_file())


def test_pack_replaces_nothing_and_passes_on_no_damage(home, tmp_path):
    dataset = tiny.build(home)[1]
    mine = tiny.write(tmp_path / "full/notes.txt", "mine")
    assert "not empty" in run(home, "pack", "latest", str(mine.parent), status=1).stderr
    assert list(mine.parent.iterdir()) == [mine]
    tiny.write(home.path / dataset.zarr_url(tiny.SCENES[0], 2) / "sdf/c.0", "damaged")
    assert "sdf/c.0" in run(home, "pack", "latest", str(tmp_path / "out"), status=1).stderr
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.parametrize("command", [["report"], ["view", tiny.SCENES[0], "--size", "5", "--no-open"]])
@pytest.mark.parametrize("name", ["a.pdf", "a.jpg"])
def test_a_page_is_not_written_under_another_formats_name(built, tmp_path, command, name):
    assert ".html" in run(built[0], *command, "--out", str(tmp_path / name), status=1).stderr
    assert not any(tmp_path.iterdir())
