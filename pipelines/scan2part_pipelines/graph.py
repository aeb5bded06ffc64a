"""The Dagster definitions of one home. The command line and the UI both run these."""

import dagster as dg

from scan2part_assets import geometry, inputs, labels, points
from scan2part_assets.experiments import experiment_assets
from scan2part_assets.resources import run_resource
from scan2part_assets.results import results_asset
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_pipelines.automation import rebuild_on_change, scheduled_build, settings_check
from scan2part_pipelines.jobs import BUILD, EXPERIMENTS, RESULTS
from scan2part_pipelines.outline import Outline


def define(home: Home, outline: Outline, progress: Progress = silent) -> dg.Definitions:
    return dg.Definitions(
        assets=[
            *dg.load_assets_from_modules([inputs, geometry, labels]),
            geometry.voxels(outline.sizes_cm),
            labels.occurrences(outline.sizes_cm),
            *(asset for name, deps in outline.experiments.items() for asset in experiment_assets(name, deps)),
            *([results_asset(outline.compared)] if outline.compared else []),
            *(of_points := points.point_assets(outline.experiments)),
        ],
        asset_checks=[settings_check(home)],
        jobs=[
            BUILD,
            *[EXPERIMENTS] * bool(outline.experiments),
            *[RESULTS] * bool(outline.compared),
            *[points.JOB] * bool(of_points),
        ],
        sensors=[rebuild_on_change(home, outline)],
        schedules=[scheduled_build(home, outline)] if outline.cron else [],
        resources={"this_run": run_resource(home, progress)},
        executor=dg.in_process_executor,  # assets fan out inside their step; a process per step costs 3 s each
    )
