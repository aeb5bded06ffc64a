"""Runs a job in this process, recorded in the home's instance like a run from the UI."""

from dataclasses import dataclass
from typing import Any

from scan2part_assets.runs import fail_killed_runs
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build
from scan2part_pipelines.alerts import failure_messages
from scan2part_pipelines.deployment import define, load_graph
from scan2part_pipelines.instance import instance_folder, open_instance
from scan2part_pipelines.outline import Outline


@dataclass(frozen=True)
class Outcome:
    run_id: str
    build: Build | None  # with the results of the stages that ran
    errors: list[str]  # empty if the run succeeded


def launch(
    home: Home,
    job: str,
    *,
    asset: str = "",
    config: dict[str, Any] | None = None,
    overrides: dict[str, Any] | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Run a job; or one of its assets, with the settings assets that it reads. `config` is that asset's."""
    settings, builds = home.settings(), list[Build]()
    graph = load_graph(home, Outline.of(home, settings), show_progress=progress, on_build=builds.append)
    names = graph.workspace.names
    selection = [*(parent for parent in graph.parents[asset] if not graph.parents[parent]), asset] if asset else []
    run_config = {
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        "ops": {names.name(asset): {"config": config}} if config else {},
        "resources": {graph.workspace.resource_key: {"config": overrides or {}}},
    }
    with open_instance(instance_folder(home, settings)) as instance:
        fail_killed_runs(instance)
        result = (
            define(graph)
            .resolve_job_def(names.name(job))
            .execute_in_process(
                run_config,
                instance=instance,
                asset_selection=list(map(names.key, selection)) or None,
                raise_on_error=False,
            )
        )
        errors = [] if result.success else failure_messages(instance, result.run_id)
    return Outcome(result.run_id, next(iter(builds), None), errors)
