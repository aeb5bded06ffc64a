"""The Dagster definitions of one home. The command line, `scan2part ui` and your own deployment all run these."""

import os
from functools import partial
from typing import Any

import dagster as dg

from scan2part_assets.namespace import Namespace
from scan2part_assets.resources import Workspace, run_resource
from scan2part_core.config.home import Home
from scan2part_pipelines.alerts import report_failures
from scan2part_pipelines.automation import rebuild_on_change, scheduled_build
from scan2part_pipelines.graph import Graph
from scan2part_pipelines.outline import Outline


def definitions_for(home: str | os.PathLike[str] | Home | None = None) -> dg.Definitions:
    """The assets, jobs, sensors and schedule of a home. Those of homes with different `key_prefix` can be merged."""
    home = Home.at(home)
    return define(load_graph(home, Outline.last_valid(home)))


def load_graph(home: Home, outline: Outline, **hooks: Any) -> Graph:
    """`hooks` are the last fields of `Workspace`."""
    names, find_errors = Namespace(outline.key_prefix), partial(outline.find_errors, home)
    return Graph(Workspace(home, names, outline.stage_assets, find_errors, **hooks), outline)


def define(graph: Graph) -> dg.Definitions:
    return dg.Definitions(
        assets=graph.assets,
        jobs=graph.jobs(),
        sensors=[rebuild_on_change(graph), report_failures(graph)],
        schedules=[scheduled_build(graph)] if graph.outline.cron else [],
        resources={graph.workspace.resource_key: run_resource(graph.workspace)},
        executor=dg.in_process_executor,
    )
