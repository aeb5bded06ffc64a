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
from scan2part_pipelines.graph import define
from scan2part_pipelines.instance import open_instance
from scan2part_pipelines.launch import launch
from scan2part_pipelines.outline import Outline
from tests import tiny

VOXELS = {"voxels_5cm", "voxels_2cm", "occurrences", "taxonomy", "split", "dataset"}


class Daemon:
    """Ticks the sensor, and runs what it asks for."""

    def __init__(self, home, instance):
        self.home, self.instance, self.cursor, self.skipped = home, instance, None, None
        self.definitions = define(home, Outline.last_valid(home))

    def tick(self):
        """The assets that were asked for."""
        context = dg.build_sensor_context(instance=self.instance, cursor=self.cursor, definitions=self.definitions)
        tick = self.definitions.resolve_sensor_def("rebuild_on_change").evaluate_tick(context)
        self.cursor, self.skipped = tick.cursor, tick.skip_message
        for request in tick.run_requests:
            self.definitions.resolve_job_def("build").execute_in_process(
                instance=self.instance,
                asset_selection=request.asset_selection,
                tags={"dagster/sensor_name": "rebuild_on_change"},
                raise_on_error=False,
            )
        return {key.path[-1] for request in tick.run_requests for key in request.asset_selection}


@pytest.fixture
def daemon(home, monkeypatch):
    monkeypatch.setattr(automation, "SETTLE_S", 0)
    tiny.build(home)
    with open_instance(home.path / ".dagster") as instance:
        yield Daemon(home, instance)


def test_every_asset_has_a_description_a_data_version_and_metadata(home, daemon):
    outcome, graph = launch(home, "build"), daemon.definitions.resolve_asset_graph()
    assert {key.path[-1] for key in graph.get_all_asset_keys()} == outcome.assets.keys() > VOXELS
    for key in graph.get_all_asset_keys():
        made = daemon.instance.get_latest_materialization_event(key).asset_materialization
        assert graph.get(key).description
        assert made.tags["dagster/data_version_is_user_provided"] == "true"
        assert len(made.metadata) >= 3
    assert outcome.assets["part_transforms"]["dagster/row_count"] == 65
    assert "data:image/png;base64" in outcome.assets["taxonomy"]["categories"]
    assert outcome.assets["dataset"]["version"] == open_dataset(home).version


@pytest.mark.parametrize(
    ("section", "change", "assets"),
    [
        ("taxonomy", {"threshold": 700}, {"taxonomy_settings", "taxonomy", "dataset"}),
        ("split", {"test": 0.5}, {"split_settings", "split", "dataset"}),
        ("voxels", {"reach_m": 0.07}, {"voxel_settings", *VOXELS}),
    ],
)
def test_a_saved_change_rebuilds_exactly_the_affected_assets_once(home, daemon, section, change, assets):
    first, before = open_dataset(home).version, home.settings_bytes()
    assert not daemon.tick()
    home.update(section, **change)
    assert daemon.tick() == assets
    assert change.items() <= open_dataset(home).manifest.settings[section].items()
    assert not daemon.tick()
    home.settings_file.write_bytes(before)
    assert daemon.tick() == assets
    assert open_dataset(home).version == first


def test_what_does_not_shape_the_data_starts_nothing(home, daemon):
    home.update("compute", workers=2)
    home.settings_file.write_text(home.settings_file.read_text().replace("0.10", "0.1  # as before"))
    assert not daemon.tick()


def test_a_change_that_the_command_line_built_is_not_built_again(home, daemon):
    home.update("taxonomy", threshold=700)
    launch(home, "build")
    assert not daemon.tick()


def test_sources_are_polled_on_their_own_interval(home, sources, daemon):
    assert not daemon.tick()
    tiny.write_scan(sources, tiny.SCENES[0], (tiny.CHAIR, tiny.TABLE, tiny.TABLE))
    assert not daemon.tick()
    home.update("schedule", poll_sources_s=0.001)
    assert daemon.tick() == {"scannet", "catalog", "shape_alignments", "part_transforms", *VOXELS}
    assert len(Versions(home.store()).ids()) == 2
    assert not daemon.tick()


def test_a_saved_change_also_takes_in_the_sources_that_changed_before_it(home, sources, daemon):
    tiny.write_scan(sources, tiny.SCENES[0], (tiny.CHAIR, tiny.TABLE, tiny.TABLE))
    home.update("taxonomy", threshold=700)
    assert daemon.tick() > {"taxonomy_settings", "scannet", *VOXELS}


def test_vanished_sources_fail_one_run_and_shrink_nothing(home, sources, daemon):
    home.update("sources", scenes="present")
    home.update("schedule", poll_sources_s=0.001)
    assert daemon.tick()
    assert not daemon.tick()
    tiny.mesh_file(sources, tiny.SCENES[0]).parent.rename(home.path / "away")
    assert daemon.tick()
    assert (len(open_dataset(home).scenes), daemon.instance.get_runs()[0].is_failure) == (5, True)
    assert not daemon.tick()
    assert "did not publish" in daemon.skipped


@pytest.mark.parametrize(
    ("text", "told"),
    [("[taxonomy]\nthreshold =", "line 2|end of document"), ("[taxonomy]\ntreshold = 1", "threshold"), ("", "empty")],
)
def test_an_invalid_file_starts_nothing_and_keeps_the_graph(home, daemon, text, told):
    home.update("voxels", sizes_cm=[4])
    Outline.last_valid(home)
    home.settings_file.write_text(text)
    assert not daemon.tick()
    assert any(words in daemon.skipped for words in told.split("|"))
    assert not text or Outline.last_valid(home).sizes_cm == [4]


def test_a_file_that_is_still_being_saved_starts_nothing(home, daemon, monkeypatch):
    monkeypatch.setattr(automation, "SETTLE_S", 1)
    whole = home.settings_bytes()
    home.settings_file.write_bytes(whole[: whole.index(b"[taxonomy]")])
    monkeypatch.setattr(time, "sleep", lambda seconds: home.settings_file.write_bytes(whole))
    assert not daemon.tick()
    assert "still being saved" in daemon.skipped


def test_the_first_build_is_never_started_unasked(home):
    with open_instance(home.path / ".dagster") as instance:
        assert not Daemon(home, instance).tick()


def test_builds_never_overlap(home, daemon):
    home.update("taxonomy", threshold=700)
    waiting = threading.Event()
    second = threading.Thread(target=tiny.build, args=[home], kwargs={"progress": lambda *_: waiting.set()})
    with Build(home):
        assert not daemon.tick()
        second.start()
        assert waiting.wait(30)
        assert open_dataset(home).settings.taxonomy.threshold == 50
    second.join()
    assert open_dataset(home).settings.taxonomy.threshold == 700


def test_a_launchpad_override_is_recorded_and_starts_no_rebuild(home, daemon):
    latest = open_dataset(home).version
    outcome = launch(home, "build", config={"resources": {"this_run": {"config": {"threshold": 700}}}})
    assert open_dataset(home, outcome.assets["dataset"]["version"]).settings.taxonomy.threshold == 700
    assert outcome.assets["dataset"]["overrides"] == {"taxonomy.threshold": 700}
    assert open_dataset(home).version == latest
    assert not daemon.tick()


def test_the_schedule_follows_the_settings(home, daemon):
    home.update("schedule", cron="30 4 * * 1")
    definitions = define(home, Outline.last_valid(home))
    schedule = definitions.resolve_schedule_def("scheduled_build")
    context = dg.build_schedule_context(daemon.instance, repository_def=definitions.get_repository_def())
    assert (schedule.cron_schedule, len(schedule.evaluate_tick(context).run_requests)) == ("30 4 * * 1", 1)
    home.update("schedule", cron="")
    assert not define(home, Outline.last_valid(home)).schedules


@pytest.mark.parametrize(
    ("host", "killed", "failed"), [(None, True, True), (None, False, False), ("another", True, False)]
)
def test_only_a_killed_run_of_this_host_is_declared_dead(daemon, host, killed, failed):
    run = daemon.instance.add_run(dg.DagsterRun("build", status=dg.DagsterRunStatus.STARTED))
    runs.claim(daemon.instance, run)
    [(tag, owner)] = daemon.instance.get_run_by_id(run.run_id).tags.items()
    (gone := subprocess.Popen("true")).wait()
    changes = {"host": host or socket.gethostname(), "pid": gone.pid if killed else os.getpid()}
    daemon.instance.add_run_tags(run.run_id, {tag: json.dumps(json.loads(owner) | changes)})
    daemon.tick()
    assert daemon.instance.get_run_by_id(run.run_id).is_failure == failed
