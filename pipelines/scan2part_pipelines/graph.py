"""The assets and jobs of one home."""

from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

import dagster as dg

from scan2part_assets import points
from scan2part_assets.experiments import ExperimentAssets
from scan2part_assets.resources import HOME_TAG, Workspace
from scan2part_assets.results import RESULTS, results_asset
from scan2part_assets.stages import stage_assets
from scan2part_core.stages.dag import build_stages
from scan2part_pipelines.outline import Outline

BUILD_TAG = "scan2part/build"
"""Our own dagster.yaml starts one run with this tag at a time. Elsewhere, the store's lock makes a second one wait."""


@dataclass(frozen=True)
class Graph:
    workspace: Workspace
    outline: Outline

    @cached_property
    def experiments(self) -> list[ExperimentAssets]:
        """Each after the one that it starts from."""
        data, follows = self.outline.experiments, self.outline.follows
        order = TopologicalSorter({name: [follows[name]] if name in follows else [] for name in data}).static_order()
        return [ExperimentAssets(self.workspace, name, data[name], follows.get(name, "")) for name in order]

    @cached_property
    def point_users(self) -> dict[str, list[str]]:
        """The experiments of each points asset."""
        users: dict[str, list[str]] = {}
        for experiment in self.experiments:
            if experiment.data.startswith(points.PREFIX):
                users.setdefault(experiment.data, []).append(experiment.name)
        return users

    @cached_property
    def assets(self) -> list[dg.AssetsDefinition]:
        """Each after its parents."""
        workspace = self.workspace
        return [
            *(stage_assets(workspace, stage) for stage in build_stages().values()),
            *(points.points_asset(workspace, asset, users) for asset, users in self.point_users.items()),
            *(step for experiment in self.experiments for step in experiment.definitions()),
            *(results_asset(workspace, family, names) for family, names in self.outline.families.items()),
        ]

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        specs = (spec for step in self.assets for spec in step.specs)
        return {spec.key.path[-1]: [dep.asset_key.path[-1] for dep in spec.deps] for spec in specs}

    @cached_property
    def stage_of(self) -> dict[str, str]:
        """For each asset of the build."""
        return {asset: stage for stage, assets in self.outline.stage_assets.items() for asset in assets}

    @cached_property
    def build_job(self) -> Any:
        description = "From the sources to a published version. Finished work is reused; nothing is trained."
        tags = {BUILD_TAG: "true", HOME_TAG: self.workspace.home_id}
        return self._job("build", self._select(*self.stage_of), description, tags=tags)

    def jobs(self) -> list[Any]:
        jobs, built = [self.build_job], self._select(*self.stage_of)
        if self.experiments:
            everything = self._select(*(experiment.evaluation for experiment in self.experiments)).upstream() - built
            description = "Train and evaluate every experiment in the settings. A finished run is not trained again."
            jobs.append(self._job("experiments", everything, description))
        for family in self.outline.families:
            description = f"Train and evaluate every experiment on {family}, and lay out their scores."
            jobs.append(self._job(RESULTS[family], self._select(RESULTS[family]).upstream() - built, description))
        return jobs

    def _select(self, *assets: str) -> dg.AssetSelection:
        return dg.AssetSelection.assets(*map(self.workspace.names.key, assets))

    def _job(self, name: str, selection: dg.AssetSelection, description: str, **more: Any) -> Any:
        """Assets fan out inside their step. A process for each step would cost 3 s."""
        name = self.workspace.names.name(name)
        return dg.define_asset_job(
            name, selection, description=description, executor_def=dg.in_process_executor, **more
        )
