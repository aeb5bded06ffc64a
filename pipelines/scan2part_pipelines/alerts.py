"""Posts each failed unattended build to `$SCAN2PART_WEBHOOK_URL`. That URL is a secret, so it is never logged."""

import json
import os
from itertools import dropwhile

import dagster as dg

from scan2part_assets.resources import HOME_TAG
from scan2part_assets.runs import is_automatic
from scan2part_core.base.digest import digest_values
from scan2part_pipelines.graph import Graph

WEBHOOK = "SCAN2PART_WEBHOOK_URL"
_RECENT_RUNS = 25
_MOST_CHARACTERS = 3000  # chat services refuse longer texts


def report_failures(graph: Graph) -> dg.SensorDefinition:
    workspace = graph.workspace

    @dg.sensor(
        name=workspace.names.name("report_failures"),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Posts failed unattended builds to SCAN2PART_WEBHOOK_URL: each cause once, until a build succeeds again."""
        if not (url := os.environ.get(WEBHOOK, "").strip()):
            return dg.SkipReason(f"{WEBHOOK} is not set.")
        cursor = json.loads(context.cursor or '{"runs": [], "causes": []}')
        builds = dg.RunsFilter(job_name=graph.build_job.name, tags={HOME_TAG: workspace.home_id})
        runs = [run for run in context.instance.get_runs(builds, limit=_RECENT_RUNS) if run.is_finished]
        if not context.cursor:  # what a later build has overcome is no news
            cursor["runs"] = [run.run_id for run in dropwhile(lambda run: not run.is_success, runs)]
        for run in reversed(runs):
            if run.run_id in cursor["runs"]:
                continue
            if run.is_success:
                cursor["causes"] = []
            elif run.is_failure and is_automatic(run):
                cause = "\n".join(failure_messages(context.instance, run.run_id))[:_MOST_CHARACTERS]
                if digest_values(cause) not in cursor["causes"]:
                    _post(url, f"scan2part: the build of {workspace.home.path} failed (run {run.run_id[:8]}).\n{cause}")
                    cursor["causes"].append(digest_values(cause))
            cursor["runs"] = [*cursor["runs"][-2 * _RECENT_RUNS :], run.run_id]
        context.update_cursor(json.dumps(cursor))
        return dg.SkipReason("Every failure is reported.")

    return sensor


def failure_messages(instance: dg.DagsterInstance, run_id: str) -> list[str]:
    """Why a run failed. An error that is not meant for the user is a bug, so it keeps its traceback."""
    messages = []
    for record in instance.get_records_for_run(run_id, of_type=dg.DagsterEventType.STEP_FAILURE).records:
        failure = record.event_log_entry.get_dagster_event().step_failure_data
        if failure.user_failure_data:
            messages.append(failure.user_failure_data.description or "")
        elif failure.error and failure.error.cls_name != "DagsterExecutionInterruptedError":
            messages.append(failure.error.to_string())
    return list(dict.fromkeys(messages)) or ["The run was stopped. Its finished work is kept."]


def _post(url: str, text: str) -> None:
    """A failure fails the tick, and the next one tries again."""
    import requests

    try:
        status = requests.post(url, json={"text": text}, timeout=15, allow_redirects=False).status_code
        problem = "" if status < 300 else f"it answered {status}"
    except (requests.RequestException, ValueError) as error:
        problem = type(error).__name__
    if problem:  # raised here, so that no error that quotes the URL is chained to it
        raise dg.Failure(f"The failure could not be posted to {WEBHOOK}: {problem}.")
