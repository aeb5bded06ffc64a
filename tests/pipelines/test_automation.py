"""The graph, the sensor and the schedule, on a real instance."""

import json
import os
import socket
import subprocess
import threading
import time

import dagster as dg
import pytest

from scan2part_assets import runs
from scan2part_core import open_dataset
from scan2part_core.stages.build import Build
from scan2part_core.store.versions import Versions
from scan2part_pipelines import automation
from scan2part_pipelines.deployment import definitions_for
from scan2part_pipelines.launch import launch
from scan2part_pipelines.outline import Outline
from tests import tiny

VOXELS = {"voxels_5cm", "voxels_2cm", "occurrences", "taxonomy", "split", "dataset"}


def test_every_asset_has_a_description_a_data_version_and_metadata(home, dagster):
    graph = dagster.definitions.resolve_asset_graph()
    assert dagster.colours() == dict.fromkeys({*VOXELS, *dagster.graph.stage_of}, "FRESH")
    for key in graph.get_all_asset_keys():
        made = dagster.event(key.path[-1])
        assert graph.get(key).description
        assert made.tags["dagster/data_version_is_user_provided"] == "true"
        assert len(made.metadata) >= 2
    assert dagster.metadata("part_transforms")["dagster/row_count"] == 65
    assert len(dagster.metadata("part_transforms")["preview (50 of 65)"].records) == 50
    assert "data:image/png;base64" in dagster.metadata("taxonomy")["categories"]
    assert dagster.metadata("dataset")["version"] == open_dataset(home).version


@pytest.mark.parametrize(
    ("section", "change", "assets"),
    [
        ("taxonomy", {"threshold": 700}, {"taxonomy_settings", "taxonomy", "dataset"}),
        ("split", {"test": 0.5}, {"split_settings", "split", "dataset"}),
        ("voxels", {"reach_m": 0.07}, {"voxel_settings", *VOXELS}),
    ],
)
def test_a_saved_change_rebuilds_exactly_the_affected_assets_once(home, dagster, section, change, assets):
    first, before = open_dataset(home).version, home.settings_bytes()
    assert not dagster.tick()
    home.update(section, **change)
    assert dagster.tick() == assets
    assert change.items() <= open_dataset(home).manifest.settings[section].items()
    assert not dagster.tick()
    home.settings_file.write_bytes(before)
    assert dagster.tick() == assets
    assert open_dataset(home).version == first


def test_what_does_not_shape_the_data_starts_nothing(home, dagster):
    home.update("compute", workers=2)
    home.settings_file.write_text(home.settings_file.read_text().replace("0.10", "0.1  # as before"))
    assert not dagster.tick()


def test_a_change_that_the_command_line_built_is_not_built_again(home, dagster):
    home.update("taxonomy", threshold=700)
    launch(home, "build")
    assert not dagster.tick()


def test_sources_are_polled_on_their_own_interval(home, sources, dagster):
    assert not dagster.tick()
    tiny.write_scan(sources, tiny.SCENES[0], (tiny.CHAIR, tiny.TABLE, tiny.TABLE))
    assert not dagster.tick()
    home.update("schedule", poll_sources_s=0.001)
    assert dagster.tick() == {
        "scannet",
        "catalog",
        "shape_alignments",
        "library",
        "retrieval",
        "part_transforms",
        *VOXELS,
    }
    assert len(Versions(home.store()).ids()) == 2
    assert not dagster.tick()


def test_a_saved_change_also_takes_in_the_sources_that_changed_before_it(home, sources, dagster):
    tiny.write_scan(sources, tiny.SCENES[0], (tiny.CHAIR, tiny.TABLE, tiny.TABLE))
    home.update("taxonomy", threshold=700)
    assert dagster.tick() > {"taxonomy_settings", "scannet", *VOXELS}


def test_vanished_sources_fail_one_run_and_shrink_nothing(home, sources, dagster):
    home.update("sources", scenes="present")
    home.update("schedule", poll_sources_s=0.001)
    assert dagster.tick()
    assert not dagster.tick()
    tiny.mesh_file(sources, tiny.SCENES[0]).parent.rename(home.path / "away")
    assert dagster.tick()
    assert (len(open_dataset(home).scenes), dagster.instance.get_runs()[0].is_failure) == (5, True)
    assert not dagster.tick()
    assert "did not publish" in dagster.skipped


@pytest.mark.parametrize(
    ("text", "told"),
    [("[taxonomy]\nthreshold =", "line 2|end of document"), ("[taxonomy]\ntreshold = 1", "threshold"), ("", "empty")],
)
def test_an_invalid_file_starts_nothing_and_keeps_the_graph(home, dagster, text, told):
    home.update("voxels", sizes_cm=[4])
    Outline.last_valid(home)
    home.settings_file.write_text(text)
    assert not dagster.tick()
    assert any(words in dagster.skipped for words in told.split("|"))
    assert not text or Outline.last_valid(home).stage_assets["voxels"] == ["voxels_4cm"]


def test_a_file_that_is_still_being_saved_starts_nothing(home, dagster, monkeypatch):
    monkeypatch.setattr(automation, "SETTLE_S", 1)
    whole = home.settings_bytes()
    home.settings_file.write_bytes(whole[: whole.index(b"[taxonomy]")])
    monkeypatch.setattr(time, "sleep", lambda seconds: home.settings_file.write_bytes(whole))
    assert not dagster.tick()
    assert "still being saved" in dagster.skipped


def test_the_first_build_is_never_started_unasked(unbuilt):
    assert not unbuilt.tick()
    assert not unbuilt.nightly()


def test_builds_never_overlap(home, dagster):
    home.update("taxonomy", threshold=700)
    waiting = threading.Event()
    second = threading.Thread(target=tiny.build, args=[home], kwargs={"progress": lambda *_: waiting.set()})
    with Build(home):
        assert not dagster.tick()
        second.start()
        assert waiting.wait(30)
        assert open_dataset(home).settings.taxonomy.threshold == 50
    second.join()
    assert open_dataset(home).settings.taxonomy.threshold == 700


def test_the_schedule_follows_the_settings(home, dagster):
    home.update("schedule", cron="30 4 * * 1")
    dagster.reload()
    assert dagster.definitions.resolve_schedule_def("scheduled_build").cron_schedule == "30 4 * * 1"
    assert dagster.nightly().is_success
    home.update("schedule", cron="")
    assert not definitions_for(home).schedules


@pytest.mark.parametrize(
    ("host", "killed", "failed"), [(None, True, True), (None, False, False), ("another", True, False)]
)
def test_only_a_killed_run_of_this_host_is_declared_dead(dagster, host, killed, failed):
    run = dagster.instance.add_run(dg.DagsterRun("build", status=dg.DagsterRunStatus.STARTED))
    runs.claim(dagster.instance, run)
    [(tag, owner)] = dagster.instance.get_run_by_id(run.run_id).tags.items()
    (gone := subprocess.Popen("true")).wait()
    changes = {"host": host or socket.gethostname(), "pid": gone.pid if killed else os.getpid()}
    dagster.instance.add_run_tags(run.run_id, {tag: json.dumps(json.loads(owner) | changes)})
    dagster.tick()
    assert dagster.instance.get_run_by_id(run.run_id).is_failure == failed
