import json
import resource

import pytest
from click.testing import CliRunner

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.export.folder import export
from scan2part_pipelines.cli import view as showing
from tests import tiny

FIRST, SECOND = tiny.SCENES[:2]


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_command_exports_a_set_and_a_second_run_adds_only_the_rest(built, tmp_path):
    home, dataset = built

    def run(*options):
        arguments = ["PLY", str(tmp_path), "--size", "5", "--home", str(home.path), "--json", *options]
        return json.loads(CliRunner().invoke(showing.export, arguments, catch_exceptions=False).stdout)

    train = set(dataset.scenes.scene[dataset.scenes.split == "train"])
    assert run("--set", "train")["scans"] == len(train) < len(tiny.SCENES)
    assert {file.stem for file in tmp_path.glob("*.ply")} == train
    assert run()["files_written"] == len(tiny.SCENES) - len(train)
    assert run()["files_written"] == 0


def test_a_folder_takes_one_version_and_one_recipe(tmp_path):
    home, out = tiny.make_home(tmp_path, [FIRST, SECOND]), tmp_path / "out"
    old = tiny.build(home)[1]
    new = tiny.build(home, {"taxonomy": {"threshold": 51}})[1]
    export(home, old, "ply", out, scans=[FIRST])
    before = contents(out)

    for dataset, format, options in (new, "ply", {}), (old, "scannet", {}), (old, "ply", {"size_cm": 5}):
        with pytest.raises(Scan2PartError, match="holds an export of another"):
            export(home, dataset, format, out, scans=[SECOND], **options)
    assert contents(out) == before


@pytest.mark.parametrize("name", ["classes.json", f"{FIRST}.ply"])
def test_a_users_file_is_never_replaced(built, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(Scan2PartError, match="is not what this export writes"):
        export(*built, "ply", tmp_path, size_cm=5)
    assert (tmp_path / name).read_text() == "mine"


def test_a_full_disk_leaves_no_partial_file(built, tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, before[1]))  # a real write that fails part of the way
    try:
        with pytest.raises(Scan2PartError, match="make room"):
            export(*built, "ply", tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert set(contents(tmp_path)) == {"classes.json", "scan2part-export.json"}


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("ply", {"scans": ["scene0001_0"]}, "the nearest is scene0001_00"),
        ("ply", {"size_cm": 3}, "not of 3"),
        ("ply", {"level": 0}, "Levels count from 1"),
        ("ply", {"sets": ["tset"]}, "None of the chosen scans"),
        ("scannet", {"view": "objects"}, "no view 'objects'"),
        ("obj", {}, "no format 'obj'"),
    ],
)
def test_a_wrong_choice_is_refused_before_anything_is_written(built, tmp_path, format, options, message):
    with pytest.raises(Scan2PartError, match=message):
        export(*built, format, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_workers_write_the_same_bytes(tmp_path):
    home = tiny.make_home(tmp_path, [f"scene{number:04}_00" for number in range(17)])
    home.update("voxels", sizes_cm=[5])
    dataset = tiny.build(home)[1]
    export(home, dataset, "scannet", tmp_path / "one")
    home.update("compute", workers=2)
    export(home, dataset, "scannet", tmp_path / "two")
    assert len(contents(tmp_path / "two")) == 2 * 17 + 2
    assert contents(tmp_path / "two") == contents(tmp_path / "one")
