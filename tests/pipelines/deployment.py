"""A home in a real Dagster instance, driven as the UI and the daemon would, in this process."""

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver  # what the UI's server asks
from dagster._core.loader import LoadingContextForTest

from scan2part_pipelines.deployment import define, load_graph
from scan2part_pipelines.outline import Outline

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Deployment:
    def __init__(self, home, instance):
        self.home, self.instance, self.cursors, self.skipped, self.outline = home, instance, {}, None, None
        self.cancel_at = None
        self.reload()

    def reload(self):
        if (outline := Outline.last_valid(self.home)) != self.outline:
            self.outline, self.graph = outline, load_graph(self.home, outline, show_progress=self._progress)
            self.names, self.definitions = self.graph.workspace.names, define(self.graph)

    def materialize(self, *assets, overrides=None, config=None, tags=None, job=None):
        """Those assets, or the job `build`. Returns the run."""
        if job or not assets:
            job = self.definitions.resolve_job_def(self.names.name(job or "build"))
        else:
            job = self.definitions.resolve_implicit_global_asset_job_def()
        run_config = QUIET | {"ops": {name: {"config": values} for name, values in (config or {}).items()}}
        if overrides:
            run_config["resources"] = {self.graph.workspace.resource_key: {"config": overrides}}
        selection = list(map(self.names.key, assets)) or None
        result = job.execute_in_process(
            run_config, self.instance, asset_selection=selection, tags=tags, raise_on_error=False
        )
        self.cancel_at = None
        return self.instance.get_run_by_id(result.run_id)

    def evaluate(self, sensor):
        context = dg.build_sensor_context(
            instance=self.instance, cursor=self.cursors.get(sensor), definitions=self.definitions
        )
        tick = self.definitions.resolve_sensor_def(self.names.name(sensor)).evaluate_tick(context)
        self.cursors[sensor], self.skipped = tick.cursor, tick.skip_message
        return tick.run_requests

    def tick(self):
        """Evaluates the sensor, runs what it asks for, and returns those assets."""
        self.reload()
        asked = set()
        for request in self.evaluate("rebuild_on_change"):
            asked = {key.path[-1] for key in request.asset_selection}
            self.materialize(*asked, job="build", tags={**request.tags, "dagster/sensor_name": "rebuild_on_change"})
        return asked

    def nightly(self):
        """The run that the schedule starts, if any."""
        context = dg.build_schedule_context(self.instance, repository_def=self.definitions.get_repository_def())
        schedule = self.definitions.resolve_schedule_def(self.names.name("scheduled_build"))
        for _ in schedule.evaluate_tick(context).run_requests:
            return self.materialize(tags={"dagster/schedule_name": schedule.name})
        return None

    def settle(self):
        """The sensor must come to rest: no more runs, and then no more events."""
        assert any(not self.tick() for _ in range(3))
        events = self.instance.event_log_storage.get_maximum_record_id()
        assert not self.tick()
        assert self.instance.event_log_storage.get_maximum_record_id() == events

    def event(self, asset):
        entry = self.instance.get_latest_materialization_event(self.names.key(asset))
        return entry and entry.asset_materialization

    def metadata(self, asset):
        return {key: entry.value for key, entry in self.event(asset).metadata.items()}

    def version(self, asset):
        return self.event(asset).tags["dagster/data_version"]

    def input_version(self, asset, parent):
        return self.event(asset).tags[f"dagster/input_data_version/{self.names.key(parent).to_user_string()}"]

    def check(self, asset, name):
        record = self.instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(self.names.key(asset), name))
        return record and record.event and record.event.dagster_event.event_specific_data

    def colours(self):
        """Each asset as the UI shows it: FRESH, STALE, MISSING, or FAILED."""
        graph, loader = self.definitions.resolve_asset_graph(), LoadingContextForTest(self.instance)
        resolver = CachingStaleStatusResolver(self.instance, graph, loader)
        return {
            key.path[-1]: "FAILED" if self._failed(key) else resolver.get_status(key).name
            for key in graph.get_all_asset_keys()
        }

    def _failed(self, key):
        planned = self.instance.get_latest_planned_materialization_info(key)
        if not planned or not (run := self.instance.get_run_record_by_id(planned.run_id)).dagster_run.is_failure:
            return False
        made = self.instance.get_latest_materialization_event(key)
        return not made or (made.run_id != planned.run_id and made.timestamp < run.end_time)

    def _progress(self, label, done, total):
        """Cancel the run, as the UI's button does, when work with the label `cancel_at` begins."""
        if self.cancel_at and self.cancel_at.lower() in label.lower():
            [run] = self.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
            self.instance.report_run_canceling(run)
            raise dg.DagsterExecutionInterruptedError
