"""The commands, as a user meets them."""

import json
import os
import shutil
import subprocess
import sys

import dagster as dg
import pytest
from click.testing import CliRunner

from scan2part_core import open_dataset
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_pipelines.cli import main
from tests import tiny
from tests.pipelines.commands import answer, run
from tests.stages.test_checks import half_a_room_for_testing

SCENE = tiny.SCENES[2]


def test_init_writes_the_defaults_and_never_overwrites(tmp_path):
    home = Home.at(tmp_path / "new")
    run(home, "init")
    assert home.settings() == Settings()
    home.update("taxonomy", threshold=5)
    run(home, "init")
    assert home.settings().taxonomy.threshold == 5
    assert "# a class needs" in home.settings_file.read_text()


def test_build_makes_the_home_remembers_the_sources_and_prints_only_json(tmp_path):
    tiny.write_sources(tmp_path / "my söurces")
    program = (
        "import sys, scan2part_pipelines.cli as cli; cli.main(standalone_mode=False); assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", program, "build", "--sources", "my söurces", "--home", "home", "--json"]
    first = json.loads(subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout)
    assert (first["new"], first["scans"]["built"], first["objects_left_out"]) == (True, 5, {"no annotation": 5})
    second = answer(home := Home.at(tmp_path / "home"), "build")
    assert (second["version"], second["new"], second["scans"]["reused"]) == (open_dataset(home).version, False, 5)

    with dg.DagsterInstance.from_config(str(home.path / ".dagster")) as instance:
        assert [(r.run_id, r.is_success) for r in instance.get_runs()] == [
            (second["run_id"], True),
            (first["run_id"], True),
        ]
        assert not instance.telemetry_enabled
    [listed] = answer(home, "versions")
    assert [build["run_id"] for build in listed["builds"]] == [first["run_id"], second["run_id"]]


def test_the_home_defaults_to_the_environment_then_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "", "elsewhere":
        CliRunner().invoke(main, ["init"], env={"SCAN2PART_HOME": folder})
        assert (tmp_path / folder / "scan2part.toml").exists()


def cut_off_ply(home, sources):
    file = tiny.mesh_file(sources, SCENE)
    file.write_bytes(file.read_bytes()[:2000])
    return file, "cut off", "download it again"


def missing_scan(home, sources):
    shutil.rmtree(tiny.mesh_file(sources, SCENE).parent)
    return tiny.mesh_file(sources, SCENE), "missing", "exclude"


def missing_shape(home, sources):
    shutil.rmtree(sources / "partnet/data_v0/101")
    return sources / "partnet/data_v0/101", "missing", tiny.CHAIR.model_id


def mistyped_setting(home, sources):
    home.settings_file.write_text("[taxonomy]\ntreshold = 5\n")
    return home.settings_file, "treshold", "taxonomy.threshold"


def mistyped_schedule(home, sources):
    home.update("schedule", cron="nightly")
    return home.settings_file, "nightly", "five fields"


def missing_list(home, sources):
    home.update("split", preset="authors", test_list="absent.txt")
    return home.path / "absent.txt", "No such file", "test_list"


@pytest.mark.parametrize(
    "harm", [cut_off_ply, missing_scan, missing_shape, mistyped_setting, mistyped_schedule, missing_list]
)
def test_bad_input_gives_file_cause_and_fix_and_no_version(home, sources, harm):
    file, cause, fix = harm(home, sources)
    told = run(home, "build", status=1).stderr
    [(_, cause_line, mend_line)] = [part.splitlines()[:3] for part in told.split(str(file))[1:]]
    assert cause in cause_line
    assert fix in mend_line
    assert not home.store().names("versions")


def test_a_blocking_check_stops_the_version(home, sources):
    half_a_room_for_testing(home, sources)
    summary = answer(home, "build", status=1)
    assert summary["version"] is None
    assert ["rooms_in_one_set" in error and "scene0000" in error for error in summary["errors"]] == [True]


def test_a_build_without_label_files_says_what_that_costs(home, sources):
    for scene in tiny.SCENES:
        tiny.labels_file(sources, scene).unlink()
    assert "floors and walls within reach" in run(home, "build").stdout


def test_diff_names_what_changed(home, sources):
    old = tiny.build(home)[1]
    run(home, "tag", "old")
    tiny.write_sources(sources, [*tiny.SCENES[1:], "scene0007_00"])
    tiny.edit_annotations(sources, lambda records: records[1]["aligned_models"][0]["trs"].update(scale=[1, 1.1, 1]))
    home.update("taxonomy", threshold=700)
    home.update("split", test=0.6)
    new = tiny.build(home)[1]

    found = answer(home, "diff", "old", new.version)
    assert found["settings"] == {"taxonomy.threshold": [50, 700], "split.test": [0.2, 0.6]}
    assert (
        found["scans"]
        == found["sources"]["scan2cad"]
        == {"added": ["scene0007_00"], "removed": ["scene0000_00"], "changed": [SCENE]}
    )
    assert set(found["sources"]) == {"scan2cad", "scannet"}
    assert found["classes"]["3"]["removed"] == ["Chair/chair_back/back_frame"]
    both = old.scenes.merge(new.scenes, on="scene").query("split_x != split_y")
    assert found["moved"] == {row.scene: [row.split_x, row.split_y] for row in both.itertuples()} != {}
    assert "taxonomy.threshold: 50 -> 700" in run(home, "diff", "old").stdout
    assert "Nothing differs" in run(home, "diff", "latest", new.version).stdout


def test_trace_and_versions_print_tables(home):
    version = tiny.build(home)[1].version
    assert "Table/tabletop/board" in run(home, "trace", SCENE, "8").stdout
    assert run(home, "versions").stdout.splitlines()[1].split()[:3:2] == [version, "latest"]


def test_gc_removes_only_on_request_and_only_what_nothing_needs(home):
    made = {}
    for name, reach_m in {
        "tagged": 0.05,
        "unused": 0.06,
        "trained on": 0.07,
        "kept rooms": 0.08,
        "latest": 0.09,
    }.items():
        home.update("voxels", reach_m=reach_m)
        made[name] = tiny.build(home)[1]
    run(home, "tag", "v1", made["tagged"].version)
    tiny.write(home.models / "net/model.json", json.dumps({"dataset": made["trained on"].version}))
    home.update("split", keep=made["kept rooms"].version)
    foreign = tiny.write(home.path / "store/tables/my notes.json", "{}")

    files = set(home.path.rglob("*"))
    shown = answer(home, "gc")
    assert (shown["versions"], set(home.path.rglob("*"))) == ([made["unused"].version], files)
    unused = made.pop("unused").artifacts().difference(*(dataset.artifacts() for dataset in made.values()))
    assert set(answer(home, "gc", "--remove")["artifacts"]) == set(shown["artifacts"]) == unused
    assert {entry["version"] for entry in answer(home, "versions")} == {dataset.version for dataset in made.values()}
    assert not any((home.path / "store" / name).exists() for name in unused)
    assert foreign.exists()
    assert "nothing to remove" in run(home, "gc").stdout
    (home.models / "net/model.json").unlink()  # it is no whole record
    assert answer(home, "verify")["faults"] == []


def test_gc_stops_at_a_model_whose_version_cannot_be_told(home):
    tiny.build(home)
    tiny.write(home.models / "net/model.json", '{"data')
    assert "model.json" in run(home, "gc", "--remove", status=1).stderr


def test_verify_lists_every_fault_and_lets_the_next_build_repair_the_store(home, sources):
    dataset = tiny.build(home)[1]
    rotten, lost = (home.path / dataset.zarr_url(scene, 2) / "sdf/c.0" for scene in tiny.SCENES[:2])
    status = rotten.stat()
    rotten.write_bytes(bytes(status.st_size))
    os.utime(rotten, ns=(status.st_atime_ns, status.st_mtime_ns))  # as a failing disk would leave it
    lost.unlink()
    scan = cut_off_ply(home, sources)[0]
    piece = tiny.write(sources / "partnet/data_v0/202/objs/new-1.obj", "v 0 0")
    (model := tiny.model_file(sources, tiny.CHAIR)).unlink()
    faults = answer(home, "verify", status=1)["faults"]
    assert {fault["file"] for fault in faults} == set(map(str, [rotten, lost, scan, piece, model]))

    tiny.write_sources(sources)
    assert tiny.build(home)[0].result("voxels").counts.built == 2
    assert "No fault" in run(home, "verify").stdout


def test_a_file_that_is_restored_after_verify_is_good_again(home):
    dataset = tiny.build(home)[1]
    away = (chunk := home.path / dataset.zarr_url(SCENE, 2) / "sdf/c.0").rename(home.path / "away")
    run(home, "verify", status=1)
    away.rename(chunk)
    assert len(dataset.voxels(SCENE, 2))
    assert tiny.build(home)[0].result("voxels").counts.built == 0
    assert not list(home.path.rglob("*.doubt"))


@pytest.mark.parametrize("lost", ["builds/*", "builds/00000002*", "versions/*"])
def test_gc_removes_nothing_while_the_latest_cannot_be_told(home, lost):
    for threshold in 50, 700:
        home.update("taxonomy", threshold=threshold)
        latest = tiny.build(home)[1].version
    for file in (home.path / "store").glob(lost):
        file.write_text("{") if "0002" in lost else file.unlink()
    files = set(home.path.rglob("*"))
    assert "build again" in run(home, "verify", status=1).stdout
    assert "build again" in run(home, "gc", "--remove", status=1).stderr
    assert set(home.path.rglob("*")) == files
    tiny.build(home)
    assert latest in answer(home, "gc", "--remove")["kept"]
    run(home, "verify")


def test_gc_is_refused_in_a_home_that_only_reads_the_store(home, tmp_path):
    tiny.build(home)
    (reader := Home.at(tmp_path / "reader")).create()
    reader.update("store", url=str(home.path / "store"))
    assert str(home.path) in run(reader, "gc", "--remove", status=1).stderr


def test_a_corrupt_tag_or_old_version_can_be_fixed(home):
    old = tiny.build(home)[1].version
    run(home, "tag", "a")
    home.update("taxonomy", threshold=700)
    new = tiny.build(home)[1].version
    for name in "tags/a", f"versions/{old}":
        (home.path / f"store/{name}.json").write_text("")
    assert open_dataset(home, new).version == new
    assert "tag a VERSION --move" in run(home, "verify", status=1).stdout
    run(home, "tag", "a", new, "--move")
    assert answer(home, "gc", "--remove")["versions"] == [old]
    run(home, "verify")


def test_sources_one_level_off_do_not_replace_the_setting(home, sources):
    for folder in sources / "scannet", home.path:
        assert f"--sources {sources}" in run(home, "build", "--sources", str(folder), status=1).stderr
    assert home.settings().sources.root == "sources"


def test_a_history_that_cannot_be_opened_says_what_to_do(home):
    tiny.write(home.path / ".dagster/history/runs.db", b"no database" * 500)
    assert "delete this folder" in run(home, "build", status=1).stderr
    home.update("compute", instance="what?")
    assert "another folder" in run(home, "build", status=1).stderr


def test_a_tilde_that_the_shell_left_is_expanded(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home.path))
    (home.path / "sources").rename(home.path / "data")
    assert answer(home, "build", "--sources=~/data")["new"]
    assert home.settings().sources.root == "data"
