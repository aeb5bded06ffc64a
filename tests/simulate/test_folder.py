import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.simulate import simulate
from scan2part_core.simulate.folder import ANNOTATIONS, MARKER, claim, replacing


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def publish(folder, text, then=lambda: None):
    with claim(folder), replacing(folder) as staging:
        for name in (MARKER, ANNOTATIONS, f"scannet/{text}/mesh.ply"):
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text)
        then()


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.fixture
def copy(simulated, tmp_path):
    return shutil.copytree(simulated.folder, tmp_path / "copy")


def test_a_seed_gives_the_same_bytes_with_any_number_of_workers(simulated, tmp_path):
    simulate(tmp_path, scenes=3, seed=3, workers=2)
    assert contents(tmp_path) == contents(simulated.folder)


def test_the_same_run_again_does_nothing(simulated, copy):
    assert simulate(copy, scenes=3, seed=3, progress=interrupt).objects == simulated.objects


def test_a_lost_file_is_noticed(copy):
    next(copy.glob("shapenet/*/*/models/*.obj")).unlink()
    with pytest.raises(KeyboardInterrupt):
        simulate(copy, scenes=3, seed=3, progress=interrupt)


def test_another_seed_replaces_everything(copy):
    before = contents(copy)
    simulate(copy, scenes=1, seed=4)
    same = [name for name, _ in before.items() & contents(copy).items()]
    assert all("scannetv2_" in name or "-level-" in name for name in same)  # lists of names may recur
    assert [path.name for path in copy.glob("scannet/scans/*")] == ["scene1000_00"]


def test_real_sources_are_left_untouched(tmp_path):
    (tmp_path / "scan2cad").mkdir()
    (tmp_path / ANNOTATIONS).write_text("[]")
    (tmp_path / MARKER).write_text("{}")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="did not write"):
        simulate(tmp_path)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", ["notes.txt", "scannet/old/real.ply", ANNOTATIONS])
def test_a_file_added_to_or_changed_in_a_simulation_is_kept(tmp_path, name):
    publish(tmp_path, "old")
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        simulate(tmp_path)
    assert contents(tmp_path) == before


def test_a_link_to_other_sources_is_not_written_through(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources/scannet").symlink_to(tmp_path / "real")
    with pytest.raises(InputError, match="did not write"):
        simulate(tmp_path / "sources")


def test_a_file_that_arrives_during_a_run_is_kept(tmp_path):
    with pytest.raises(InputError, match="did not write"):
        publish(tmp_path, "new", then=lambda: (tmp_path / MARKER).write_text("mine"))
    assert contents(tmp_path) == {MARKER: b"mine"}


def test_an_interrupted_run_leaves_the_old_simulation(tmp_path):
    publish(tmp_path, "old")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, "new", then=interrupt)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("moves", range(4))
def test_an_interrupted_swap_is_not_complete_and_can_be_run_again(tmp_path, monkeypatch, moves):
    publish(tmp_path, "old")
    steps = iter([Path.replace] * moves + [interrupt])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", lambda *paths: next(steps)(*paths))
        publish(tmp_path, "new")
    assert not (tmp_path / MARKER).exists()
    assert not (tmp_path / ANNOTATIONS).exists() or (tmp_path / "scannet/new/mesh.ply").exists()
    publish(tmp_path, "third")
    with claim(tmp_path) as whole:
        assert whole


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path), pytest.raises(InputError, match="another simulation"):
        simulate(tmp_path)


@pytest.mark.parametrize("options", [{"scenes": 0}, {"scenes": 10**9}, {"seed": -1}, {"workers": -1}])
def test_senseless_numbers_are_refused(tmp_path, options):
    with pytest.raises(Scan2PartError):
        simulate(tmp_path, **options)


def test_without_open3d_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(Scan2PartError, match=r"pip install '\.\[rgbd\]'"):
        simulate(tmp_path)


def test_imports_are_lazy():
    code = """
import sys, scan2part_core
assert "scan2part_core.simulate" not in sys.modules
import scan2part_core.simulate
assert "open3d" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
