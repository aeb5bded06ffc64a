"""`points_DATA`, in a home that has experiments on that data."""

from contextlib import suppress
from dataclasses import replace

import dagster as dg

from scan2part_assets.reports import point_sets_report
from scan2part_assets.resources import Workspace, plain_failures
from scan2part_assets.stages import stage_event, stage_specs
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build
from scan2part_core.stages.point_sets import OWN, DatasetSpec, current_id, point_stage
from scan2part_core.stages.stage import Stage
from scan2part_training.catalog import find_experiment
from scan2part_training.points.recipes import PointExperiment

PREFIX = "points_"


def point_spec(home: Home, name: str, version: str | None = None) -> DatasetSpec | None:
    """The points that an experiment trains on, if any. `version` stands in for the latest."""
    from scan2part_training.points.data import dataset_spec

    experiment = find_experiment(home, name)
    return dataset_spec(experiment, experiment.dataset or version) if isinstance(experiment, PointExperiment) else None


def points_stage(home: Home, asset: str, experiments: list[str], version: str | None = None) -> Stage:
    def specs() -> list[DatasetSpec]:
        return list(dict.fromkeys(filter(None, (point_spec(home, name, version) for name in experiments))))

    return point_stage(asset.removeprefix(PREFIX), specs)


def points_asset(workspace: Workspace, asset: str, experiments: list[str]) -> dg.AssetsDefinition:
    home, names = workspace.home, workspace.names
    specs = stage_specs(workspace, points_stage(home, asset, experiments), "experiments")

    @dg.multi_asset(name=names.name(asset), specs=specs, required_resource_keys={workspace.resource_key})
    def materialize(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        this_run = workspace.this_run(context)
        with plain_failures():
            reads_version = bool(points_stage(home, asset, experiments).reads_published)
            version = this_run.overridden_version if reads_version else None
            this_run.release()
            stage = points_stage(home, asset, experiments, version)
            with Build(home, progress=this_run.progress, more_stages=[stage]) as build:
                published = {name: version or build.versions.resolve() for name in stage.reads_published}
                event = stage_event(workspace, build, stage, asset, **published)
                sets = list(build.result(stage).values())
        for remark in [remark for one in sets for remark in one.remarks()][:50]:
            context.log.warning(remark)
        return replace(event, metadata=point_sets_report(sets)).as_result(names)

    return materialize


def is_current(home: Home, name: str, dataset: str) -> bool:
    """Is `dataset`, a version's or point set's id, what an experiment on points would train on now?"""
    if not (spec := point_spec(home, name)):
        return False
    with suppress(Scan2PartError):  # its sources are gone
        pinned = find_experiment(home, name).dataset if spec.data != OWN else ""
        return dataset == (pinned or current_id(home, spec))
    return False
