"""Dagster's history, while its databases are kept open."""

import dagster as dg

from scan2part_assets.history import kept_open
from scan2part_pipelines.instance import open_instance
from tests.pipelines.commands import eventually


@dg.job
def nothing():
    pass


def test_a_watcher_sees_each_event_at_once_and_the_log_is_merged_at_the_end(tmp_path):
    with open_instance(tmp_path) as instance, open_instance(tmp_path) as watcher:
        with kept_open():
            run, seen = instance.create_run_for_job(nothing), []
            instance.report_engine_event("before", run)
            watcher.watch_event_logs(run.run_id, None, lambda event, _: seen.append(event.message))
            for message in "first", "second":
                instance.report_engine_event(message, run)
                eventually(lambda message=message: message in seen, 20)
            assert any(tmp_path.rglob(f"{run.run_id}.db-wal"))
        eventually(lambda: not any(tmp_path.rglob("*.db-wal")), 20)
        assert [event.message for event in watcher.all_logs(run.run_id)] == ["before", "first", "second"]
