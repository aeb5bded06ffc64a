"""Builds that nobody starts: on a change, and on a schedule. Neither trains, downloads or makes a first version."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field

import dagster as dg

from scan2part_assets.events import read_shown
from scan2part_assets.points import points_stage
from scan2part_assets.resources import HOME_TAG, INPUTS_TAG
from scan2part_assets.runs import fail_killed_runs
from scan2part_assets.stages import RELOAD, SETTINGS_VALID
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.stages.build import Build
from scan2part_core.stages.settings import SETTINGS_STAGES
from scan2part_core.store.lock import being_written
from scan2part_core.store.versions import Versions
from scan2part_pipelines.graph import Graph
from scan2part_pipelines.outline import Outline
from scan2part_pipelines.sync import Sync

SETTLE_S = 1.0
"""A file that was written more recently than this may be half saved, and a cut-off file can still parse."""

_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]


@dataclass
class _Cursor:
    probes: dict[str, str] = field(default_factory=dict)  # how the sources looked at the last poll
    polled_at: float = 0
    polled_after: str = ""  # stands for the settings and the last build at that time
    errors: dict[str, str] = field(default_factory=dict)  # what was last reported as wrong with the settings

    @classmethod
    def read(cls, text: str | None) -> "_Cursor":
        with suppress(TypeError):  # another release wrote it
            return cls(**json.loads(text or "{}"))
        return cls()


def rebuild_on_change(graph: Graph) -> dg.SensorDefinition:
    name, running = graph.workspace.names.name("rebuild_on_change"), dg.DefaultSensorStatus.RUNNING

    @dg.sensor(name=name, job=graph.build_job, minimum_interval_seconds=5, default_status=running)
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Rebuilds every asset that does not show what the saved settings and the sources give."""
        cursor, requests, skip_reason = _Cursor.read(context.cursor), [], None
        try:
            _wait_until_saved(graph)
            _check_settings(graph, context.instance, cursor)
            requests.append(_request(graph, context.instance, cursor))
        except Scan2PartError as reason:
            skip_reason = str(reason)
        return dg.SensorResult(requests, skip_reason, json.dumps(asdict(cursor)))

    return sensor


def scheduled_build(graph: Graph) -> dg.ScheduleDefinition:
    name, running = graph.workspace.names.name("scheduled_build"), dg.DefaultScheduleStatus.RUNNING

    @dg.schedule(graph.outline.cron, name=name, job=graph.build_job, default_status=running, execution_timezone="UTC")
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """A whole build at the times in `[schedule] cron`. It also repairs a store that has lost a file."""
        fail_killed_runs(context.instance)
        with suppress(Scan2PartError):  # the run fails on the same error, where it is seen
            if not Versions(graph.workspace.home.store()).latest(own=True):
                return dg.SkipReason("Nothing is built yet. Start the first build yourself.")
        try:
            _wait_until_saved(graph)
        except Scan2PartError:
            time.sleep(SETTLE_S)
        return dg.RunRequest()

    return schedule


def _wait_until_saved(graph: Graph) -> None:
    home = graph.workspace.home
    before = home.settings_bytes()
    if 0 <= (age_s := time.time() - home.settings_file.stat().st_mtime) < SETTLE_S:
        time.sleep(SETTLE_S - age_s)
    if not before.strip() or home.settings_bytes() != before:
        raise Scan2PartError(f"{home.settings_file} is empty or is still being saved.")


def _check_settings(graph: Graph, instance: dg.DagsterInstance, cursor: _Cursor) -> None:
    """A skipped tick is easy to miss, so an invalid section also turns a check red on its asset."""
    reported, cursor.errors = cursor.errors, graph.workspace.find_errors({})
    for asset in reported | cursor.errors:
        if (error := cursor.errors.get(asset)) != reported.get(asset):
            key = graph.workspace.names.key(asset)
            instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(key, SETTINGS_VALID, not error, description=error)
            )
    if cursor.errors:
        raise Scan2PartError("\n".join(cursor.errors.values()))


def _request(graph: Graph, instance: dg.DagsterInstance, cursor: _Cursor) -> dg.RunRequest:
    """The run that brings the graph up to date; or, once the graph shows the truth, why none is to start."""
    workspace, home = graph.workspace, graph.workspace.home
    fail_killed_runs(instance)
    point_stages = [points_stage(home, asset, users) for asset, users in graph.point_users.items()]
    build = Build(home, more_stages=point_stages)
    loaded, saved = graph.outline, Outline.of(home, build.settings)
    if (loaded.key_prefix, loaded.stage_assets) != (saved.key_prefix, saved.stage_assets):
        raise Scan2PartError(RELOAD)
    last_run = next(iter(instance.get_runs(dg.RunsFilter(tags={HOME_TAG: workspace.home_id}), limit=1)), None)
    active = dg.RunsFilter(job_name=graph.build_job.name, statuses=_ACTIVE, tags={HOME_TAG: workspace.home_id})
    if instance.get_runs(active, limit=1) or being_written(home.path, build.store):
        raise Scan2PartError("A build is under way.")

    _reuse_probes(build, cursor, last_run)
    sync, latest = (
        Sync(graph, instance, build, read_shown(instance, workspace.names, graph.parents)),
        build.versions.latest(own=True),
    )
    reason = "Nothing is built yet. Start the first build yourself; changes are then rebuilt."
    if latest:
        reason, tags = f"Version {latest.version} is up to date.", workspace.run_tags(build)
        if assets := sync.to_rebuild(latest.version):
            stopped = last_run and last_run.is_failure_or_canceled and last_run.tags.get(INPUTS_TAG) == tags[INPUTS_TAG]
            if not stopped:
                return dg.RunRequest(asset_selection=list(map(workspace.names.key, assets)), tags=tags)
            reason = "The build for this change did not publish. See its run; the next change starts another."
    sync.correct()
    raise Scan2PartError(reason)


def _reuse_probes(build: Build, cursor: _Cursor, last_run: dg.DagsterRun | None) -> None:
    """Looking at the sources asks after every file. It is done after a save or a build, and else only now and then."""
    settings = build.fingerprints(stage.name for stage in SETTINGS_STAGES.values())
    state = digest_values(settings, build.settings.experiments, last_run and [last_run.run_id, last_run.is_finished])
    if state != cursor.polled_after or 0 < build.settings.schedule.poll_sources_s <= time.time() - cursor.polled_at:
        cursor.probes, cursor.polled_after, cursor.polled_at = {}, state, time.time()
    build.probes = cursor.probes
