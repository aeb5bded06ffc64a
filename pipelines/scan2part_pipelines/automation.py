"""Builds that nobody starts: on a change, and on a schedule. Neither trains, downloads or makes a first version."""

import json
import time
from dataclasses import asdict, dataclass, field

import dagster as dg

from scan2part_assets.inputs import SETTINGS_ASSETS
from scan2part_assets.runs import fail_killed_runs
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.config.settings import SOURCES
from scan2part_core.stages.build import SECTIONS, Build
from scan2part_core.store.lock import being_written
from scan2part_core.store.versions import Publication
from scan2part_pipelines.jobs import BUILD, BUILD_TAG
from scan2part_pipelines.outline import Outline

SETTLE_S = 1.0
"""A file that was written more recently than this may be half saved, and a cut-off file can still parse."""

_CHECK = dg.AssetCheckKey(dg.AssetKey(SETTINGS_ASSETS["sources"]), "settings_valid")
_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]


@dataclass
class _Cursor:
    requested: dict[str, str] = field(default_factory=dict)  # the state last asked for: a failure is not retried
    sources: dict[str, str] = field(default_factory=dict)  # as last polled
    polled_at: float = 0
    polled_after: str = ""  # the publication that was the latest then
    complaint: str = ""  # what was last reported as wrong with the settings


def settings_check(home: Home) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=_CHECK.asset_key, name=_CHECK.name)
    def settings_valid() -> dg.AssetCheckResult:
        """The saved scan2part.toml can be built from. The sensor asks this again whenever the file changes."""
        complaint = _complaint(home)
        return dg.AssetCheckResult(passed=not complaint, description=complaint, metadata={"summary": complaint})

    return settings_valid


def rebuild_on_change(home: Home, loaded: Outline) -> dg.SensorDefinition:
    @dg.sensor(job=BUILD, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def rebuild_on_change(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Rebuilds whatever differs, in the settings or the sources, from what the latest version was built from."""
        assert context.repository_def
        cursor, requests, skip_reason = _Cursor(**json.loads(context.cursor or "{}")), [], None
        try:
            changed = _changes(*_ready(home, loaded, context.instance), cursor)
            roots = dg.AssetSelection.assets(*(SETTINGS_ASSETS.get(name, name) for name in changed))
            affected = (roots.downstream() & BUILD.selection).resolve(context.repository_def.asset_graph)
            requests.append(
                dg.RunRequest(asset_selection=sorted(affected), tags={"scan2part/changed": "-".join(changed)})
            )
        except Scan2PartError as reason:
            skip_reason = str(reason)

        # A skipped tick is easy to miss, so an invalid file also turns a check red in the graph.
        reported, cursor.complaint = cursor.complaint, _complaint(home)
        if cursor.complaint != reported:
            found = dg.AssetCheckEvaluation(*_CHECK, passed=not cursor.complaint, description=cursor.complaint)
            context.instance.report_runless_asset_event(found)
        return dg.SensorResult(requests, skip_reason, json.dumps(asdict(cursor)))

    return rebuild_on_change


def scheduled_build(home: Home, loaded: Outline) -> dg.ScheduleDefinition:
    @dg.schedule(loaded.cron, job=BUILD, default_status=dg.DefaultScheduleStatus.RUNNING, execution_timezone="UTC")
    def scheduled_build(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """A whole build at the times in `[schedule] cron`. It also repairs any store that has lost a file."""
        try:
            _ready(home, loaded, context.instance)
        except Scan2PartError as error:
            return dg.SkipReason(str(error))
        return dg.RunRequest()

    return scheduled_build


def _validated(home: Home) -> Build:
    build = Build(home)
    Outline.of(home, build.settings)
    build.recorded("split")
    return build


def _complaint(home: Home) -> str:
    try:
        _validated(home)
    except Scan2PartError as error:
        return str(error)
    return ""


def _ready(home: Home, loaded: Outline, instance: dg.DagsterInstance) -> tuple[Build, Publication]:
    """A build of the saved settings, not yet begun, and the latest publication; or why none may start now."""
    fail_killed_runs(instance)
    before = home.settings_bytes()
    if 0 <= (age_s := time.time() - home.settings_file.stat().st_mtime) < SETTLE_S:
        time.sleep(SETTLE_S - age_s)
    build = _validated(home)
    if not before.strip() or home.settings_bytes() != before:
        raise Scan2PartError(f"{home.settings_file} is empty or is still being saved.")
    if build.settings.voxels.sizes_cm != loaded.sizes_cm:
        raise Scan2PartError("New sizes are new assets, so the definitions must be reloaded. `scan2part ui` does that.")
    waiting = instance.get_runs(dg.RunsFilter(statuses=_ACTIVE, tags={BUILD_TAG: "true"}), limit=1)
    if waiting or being_written(home.path, build.store):
        raise Scan2PartError("A build is under way.")
    if not (latest := build.versions.latest(own=True)):
        raise Scan2PartError("Nothing is built yet. Start the first build yourself; changes are then rebuilt.")
    return build, latest


def _changes(build: Build, latest: Publication, cursor: _Cursor) -> list[str]:
    """The sections and sources that differ from the latest version's; or why there is nothing to start."""
    wanted = {section: build.fingerprint(section) for section in SECTIONS}
    just_saved = not wanted.items() <= latest.fingerprints.items() and not wanted.items() <= cursor.requested.items()
    wanted |= _poll_sources(build, latest, cursor, now=just_saved)  # that run will see the sources as they are now
    changed = [name for name in wanted if wanted[name] != latest.fingerprints.get(name)]
    repeated, cursor.requested = wanted == cursor.requested, wanted if changed else {}
    if not changed:
        raise Scan2PartError(f"Version {latest.version} is up to date.")
    if repeated:
        raise Scan2PartError("The build for this change did not publish. See its run; the next change starts another.")
    return changed


def _poll_sources(build: Build, latest: Publication, cursor: _Cursor, *, now: bool) -> dict[str, str]:
    """The sources' fingerprints. Taking them asks after every file, so it is done only now and then."""
    if cursor.polled_after != f"{latest.time} {latest.run_id}":  # that build has looked since
        cursor.sources = {source: latest.fingerprints[source] for source in SOURCES}
        cursor.polled_after, cursor.polled_at = f"{latest.time} {latest.run_id}", time.time()
    if now or 0 < build.settings.schedule.poll_sources_s <= time.time() - cursor.polled_at:
        for source in SOURCES:
            try:
                cursor.sources[source] = build.fingerprint(source)
            except Scan2PartError as error:  # a change like any other: the run that it starts shows the error
                cursor.sources[source] = digest_values(str(error))
        cursor.polled_at = time.time()
    return cursor.sources
