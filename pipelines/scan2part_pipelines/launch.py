"""Runs a job in this process, recorded in the home's instance like a run from the UI."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from scan2part_assets.runs import fail_killed_runs
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_pipelines.graph import define
from scan2part_pipelines.instance import instance_folder, open_instance
from scan2part_pipelines.outline import Outline


@dataclass(frozen=True)
class Outcome:
    run_id: str
    assets: dict[str, dict[str, Any]]  # the metadata of each asset that was materialized
    warnings: list[str]
    errors: list[str]  # empty if the run succeeded


def launch(
    home: Home,
    job: str,
    *,
    assets: Sequence[str] = (),
    config: dict[str, Any] | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Run a job, or only some of its assets. `config` is as in the Launchpad."""
    settings = home.settings()
    definitions = define(home, Outline.of(home, settings), progress)
    with open_instance(instance_folder(home, settings)) as instance:
        fail_killed_runs(instance)
        result = definitions.resolve_job_def(job).execute_in_process(
            {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}} | (config or {}),
            instance=instance,
            asset_selection=[dg.AssetKey(name) for name in assets] or None,
            raise_on_error=False,
        )

    materialized = [
        event.step_materialization_data.materialization for event in result.get_asset_materialization_events()
    ]
    failed = [check for check in result.get_asset_check_evaluations() if not check.passed]
    summaries = {
        severity: [str(check.metadata["summary"].value) for check in failed if check.severity == severity]
        for severity in dg.AssetCheckSeverity
    }
    errors = []
    for failure in (event.step_failure_data for event in result.get_step_failure_events()):
        if failure.user_failure_data:
            errors.append(failure.user_failure_data.description or "")
        elif failure.error and failure.error.cls_name == "DagsterAssetCheckFailedError":
            errors += summaries[dg.AssetCheckSeverity.ERROR]
        elif failure.error and failure.error.cls_name != "DagsterExecutionInterruptedError":
            errors.append(failure.error.to_string())  # a fault of ours, so the traceback is wanted
    return Outcome(
        result.run_id,
        {made.asset_key.path[-1]: {key: entry.value for key, entry in made.metadata.items()} for made in materialized},
        summaries[dg.AssetCheckSeverity.WARN],
        list(dict.fromkeys(errors)) or ([] if result.success else ["The run was stopped. Its finished work is kept."]),
    )
