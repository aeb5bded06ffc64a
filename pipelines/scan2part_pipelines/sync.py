"""Compares what Dagster shows with what the present settings and sources give, and corrects what it shows."""

from contextlib import suppress
from dataclasses import dataclass, replace

import dagster as dg

from scan2part_assets import points
from scan2part_assets.events import Event, Shown
from scan2part_assets.experiments import ExperimentAssets
from scan2part_assets.reports import version_report
from scan2part_assets.stages import stage_event
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.dataset.version import Dataset
from scan2part_core.stages.build import Build
from scan2part_core.stages.settings import SETTINGS_STAGES
from scan2part_pipelines.graph import Graph
from scan2part_training.runs.sync import status


@dataclass
class Sync:
    graph: Graph
    instance: dg.DagsterInstance
    build: Build  # of the saved settings; none of its stages after the settings is run
    shown: Shown

    def is_wrong(self, asset: str) -> bool:
        """Would the stage of this asset give something else now than its last event shows?"""
        stage, event = self.graph.stage_of.get(asset, asset), self.shown.events.get(asset)
        return not event or event.fingerprint != self.build.fingerprints([stage])[stage]

    def to_rebuild(self, latest: str) -> list[str]:
        """The assets of the build that are wrong, red or out of step with a parent, and all that follow from them."""
        assets = {asset for asset in self.graph.stage_of if asset in self.shown.failed or self.is_wrong(asset)}
        assets.update(parent for asset in self.graph.stage_of for parent in self._changed_parents(asset))
        if self.shown.version("dataset") != latest:
            assets.add("dataset")
        for asset in self.graph.stage_of:
            if not assets.isdisjoint(self.graph.parents[asset]):
                assets.add(asset)
        return [asset for asset in self.graph.stage_of if asset in assets]

    def correct(self) -> None:
        """Where no build is to run, record what is true, and mark as out of sync what only looks in sync."""
        for stage in SETTINGS_STAGES.values():
            if stage.name in self.shown.events and self.is_wrong(stage.name):
                self._report(stage_event(self.graph.workspace, self.build, stage, stage.name), "The saved settings.")
        self._correct_dataset()
        builds_here = bool(self.build.versions.latest(own=True)) or not self.build.versions.latest()
        staged = [*(self.graph.stage_of if builds_here else ()), *self.graph.point_users]
        wrong = {asset for asset in staged if asset in self.shown.events and self.is_wrong(asset)}
        models = {experiment.model: self._correct_experiment(experiment) for experiment in self.graph.experiments}
        wrong.update(model for model, in_sync in models.items() if not in_sync)

        for asset, parents in self.graph.parents.items():  # Dagster looks only one step up the graph
            if not (event := self.shown.events.get(asset)) or not parents:
                continue
            if (
                asset not in models
                and asset not in staged
                and (self._changed_parents(asset) or wrong.intersection(parents))
            ):
                wrong.add(asset)
            if asset in wrong and (self._changed_parents(asset) or asset in self.shown.failed):
                continue
            if event.outdated != (asset in wrong):
                about = "Out of date: something before it has changed." if asset in wrong else "Up to date again."
                self._report(replace(event, outdated=asset in wrong), f"Nothing was run. {about}")

    def _correct_dataset(self) -> None:
        if (latest := self.build.versions.latest()) and self.shown.version("dataset") != latest.version:
            with suppress(Scan2PartError):  # `verify` tells what is damaged
                metadata = version_report(self.build.home, Dataset(self.build.store, latest.version), latest)
                inputs = {parent: self.shown.version(parent) for parent in self.graph.parents["dataset"]}
                revision = str(self.build.stages["dataset"].revision)
                self._report(Event("dataset", latest.version, inputs, metadata, revision), "Found in the store.")

    def _correct_experiment(self, experiment: ExperimentAssets) -> bool:
        """Show its saved settings and its newest run, however that was trained. Is that run in sync?"""
        home, shown = self.build.home, self.shown
        try:
            for saved in experiment.input_events():
                if shown.version(saved.asset) != saved.version or saved.asset in shown.failed:
                    self._report(saved, "The saved settings.")
            found = status(home, experiment.name)
        except Scan2PartError:  # its pinned version is gone, or a run's record is damaged
            return False
        if not found.run:
            return False
        on_points = experiment.data in self.graph.point_users
        current = on_points and self._has_current_points(experiment, found.run.record.dataset)
        inputs = experiment.model_inputs(found.runs, shown, data_is_current=current)
        event = shown.events.get(experiment.model)
        if not event or (event.version, event.inputs) != (experiment.model_version(found.runs), inputs):
            self._report(experiment.model_event(found.runs, inputs), "The newest finished run.")
        return found.in_sync and current == on_points

    def _has_current_points(self, experiment: ExperimentAssets, dataset: str) -> bool:
        """Telling asks after every file, so the answer is kept with the sources' probes until the next poll."""
        spec = points.point_spec(self.build.home, experiment.name)
        if (probe := f"{experiment.data} {spec} {dataset} {self.shown.version('dataset')}") not in self.build.probes:
            self.build.probes[probe] = "current" if points.is_current(self.build.home, experiment.name, dataset) else ""
        return bool(self.build.probes[probe])

    def _changed_parents(self, asset: str) -> list[str]:
        if not (event := self.shown.events.get(asset)):
            return []
        return [
            parent for parent in self.graph.parents[asset] if event.inputs.get(parent) != self.shown.version(parent)
        ]

    def _report(self, event: Event, description: str) -> None:
        event.report(self.instance, self.graph.workspace.names, description)
        self.shown.events[event.asset] = event
