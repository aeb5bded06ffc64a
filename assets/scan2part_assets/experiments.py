"""The assets of each experiment: its settings, its pinned version if any, its model and its scores.

Only a person starts training. The sensor keeps the events of the first three true.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dagster as dg
import pandas as pd
from pydantic import Field

from scan2part_assets import points
from scan2part_assets.events import Event, Shown, read_shown
from scan2part_assets.metadata import picture, whole_table
from scan2part_assets.resources import Workspace, plain_failures
from scan2part_assets.stages import Results, settings_check_result, settings_check_spec
from scan2part_core.base.digest import digest_values
from scan2part_core.base.progress import Notify, to_stderr
from scan2part_core.pictures import charts
from scan2part_core.store.versions import Versions
from scan2part_training import runs
from scan2part_training.catalog import PRESETS, find_experiment
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.metrics.scores import Scores

GROUP = "experiments"


class TrainConfig(dg.Config):
    version: str | None = Field(None, description="By default: an interrupted run's, the experiment's, or the latest.")
    force: bool = Field(False, description="Train a new run from the start.")


class EvaluateConfig(dg.Config):
    version: str | None = Field(None, description="By default the one that the model was trained on.")
    split: str = Field("test", description="train, val or test.")
    out: str | None = Field(None, description="A folder to write the predictions into.")


def data_asset(name: str, experiment: BaseExperiment) -> str:
    """The asset that an experiment is trained on. A pinned version has one of its own, which no build moves."""
    [upstream] = experiment.upstream
    return f"dataset_{name}" if upstream == "dataset" and experiment.dataset else upstream


@dataclass(frozen=True)
class ExperimentAssets:
    workspace: Workspace
    name: str
    data: str  # the asset that it is trained on

    @property
    def settings(self) -> str:
        return f"experiment_{self.name}"

    @property
    def model(self) -> str:
        return f"model_{self.name}"

    @property
    def evaluation(self) -> str:
        return f"evaluation_{self.name}"

    @property
    def is_pinned(self) -> bool:
        return self.data == f"dataset_{self.name}"

    def input_events(self) -> Iterator[Event]:
        """The saved settings, and the version that they pin."""
        home = self.workspace.home
        experiment = find_experiment(home, self.name)
        revision = PRESETS[experiment.preset].revision
        metadata = {"settings": dg.MetadataValue.json(experiment.recipe), "training revision": revision}
        yield Event(
            self.settings, digest_values(experiment.recipe, revision), {}, metadata | {"file": home.settings_file}
        )
        if self.is_pinned:
            version = Versions(home.store()).resolve(experiment.dataset or None)
            yield Event(self.data, version, {}, {"version": version, "pinned as": experiment.dataset})

    def model_inputs(self, run: Run, shown: Shown, *, data_is_current: bool) -> dict[str, str]:
        """What a run was really made from. A points asset holds several sets, and its version stands for them all."""
        record = run.record
        settings = digest_values(record.experiment.recipe, record.training_revision)
        shares_asset = self.data.startswith(points.PREFIX) and data_is_current
        return {self.settings: settings, self.data: shown.version(self.data) if shares_asset else record.dataset}

    def model_event(self, run: Run, inputs: dict[str, str]) -> Event:
        return Event(self.model, run.record.run, inputs, _model_metadata(run))

    def definitions(self) -> list[dg.AssetsDefinition]:
        return [self._inputs_step(), self._model_step(), self._evaluation_step()]

    def _inputs_step(self) -> dg.AssetsDefinition:
        names = self.workspace.names
        specs = [self._spec(self.settings, [], f"`[experiments.{self.name}]` in scan2part.toml, with its preset.")]
        if self.is_pinned:
            specs.append(self._spec(self.data, [], "The dataset version that the experiment's `dataset` names."))
        check_specs = [settings_check_spec(specs[0].key)]

        @dg.multi_asset(name=names.name(self.settings), specs=specs, check_specs=check_specs, can_subset=True)
        def read_settings(context: dg.AssetExecutionContext) -> Results:
            with plain_failures():
                events = [
                    event for event in self.input_events() if names.key(event.asset) in context.selected_asset_keys
                ]
            yield from (event.as_result(names) for event in events)
            yield from (settings_check_result(key.asset_key, "") for key in context.selected_asset_check_keys)

        return read_settings

    def _model_step(self) -> dg.AssetsDefinition:
        home, names = self.workspace.home, self.workspace.names
        about = "The experiment's newest finished run. An interrupted run resumes."

        @self._gpu_step(self._spec(self.model, [self.settings, self.data], about, kinds={"pytorch"}))
        def train(context: dg.AssetExecutionContext, config: TrainConfig) -> dg.MaterializeResult:
            this_run, notify = self.workspace.this_run(context), _notifier(context)
            with plain_failures():
                experiment, version = find_experiment(home, self.name), config.version
                if not version and experiment.uses_versions and not experiment.dataset:
                    version = this_run.overridden_version
                this_run.release()
                record = runs.train(
                    home, self.name, version, force=config.force, progress=this_run.progress, notify=notify
                )
                run = runs.find_run(home, f"{self.name}@{record.run}")
                current = points.is_current(home, self.name, record.dataset)
            shown = read_shown(context.instance, names, [self.data])
            return self.model_event(run, self.model_inputs(run, shown, data_is_current=current)).as_result(names)

        return train

    def _evaluation_step(self) -> dg.AssetsDefinition:
        home, names = self.workspace.home, self.workspace.names
        about = "The model's scores on the test split: by level and by class."

        @self._gpu_step(self._spec(self.evaluation, [self.model], about, kinds={"pytorch"}))
        def evaluate(context: dg.AssetExecutionContext, config: EvaluateConfig) -> dg.MaterializeResult:
            this_run, notify = self.workspace.this_run(context), _notifier(context)
            this_run.release()
            with plain_failures():
                scores = runs.evaluate(
                    home,
                    self.name,
                    config.version,
                    config.split,
                    out=config.out,
                    progress=this_run.progress,
                    notify=notify,
                )
            version, inputs = (
                digest_values(scores.model_dump(mode="json")),
                {self.model: (scores.run or "").partition("@")[2]},
            )
            return Event(self.evaluation, version, inputs, _evaluation_metadata(scores)).as_result(names)

        return evaluate

    def _spec(self, asset: str, parents: list[str], description: str, **more: Any) -> dg.AssetSpec:
        names = self.workspace.names
        deps = list(map(names.key, parents))
        return dg.AssetSpec(names.key(asset), deps=deps, description=description, group_name=names.name(GROUP), **more)

    def _gpu_step(self, spec: dg.AssetSpec) -> Any:
        """A pool admits one step at a time, across runs and processes. Each choice of GPUs has its own."""
        pool = re.sub(r"\W", "_", f"gpu_{os.environ.get('CUDA_VISIBLE_DEVICES', '0')}", flags=re.ASCII)
        name, resources = self.workspace.names.name(spec.key.path[-1]), {self.workspace.resource_key}
        return dg.multi_asset(name=name, specs=[spec], pool=pool, required_resource_keys=resources)


def _notifier(context: dg.AssetExecutionContext) -> Notify:
    """Notices go to the run's log and to the terminal."""

    def notify(notice: str) -> None:
        context.log.warning(notice)
        to_stderr(notice)

    return notify


def _model_metadata(run: Run) -> dict[str, Any]:
    record = run.record
    curves = pd.DataFrame(record.curves).set_index("epoch")
    metadata = {
        "run": record.run,
        "dataset": record.dataset,
        "epochs": len(curves),
        "best epoch": record.best_epoch,
        "engine": record.engine,
        "train rooms": len(record.train_rooms),
        "val rooms": len(record.val_rooms),
        "folder": run.path,
        "record": dg.MetadataValue.json(record.model_dump(mode="json")),
        "loss": picture(charts.curves({"loss": curves.loss}, "epoch", "loss")),
    }
    if scores := dict(curves.filter(regex="^val").items()):
        metadata["validation"] = picture(charts.curves(scores, "epoch", "score on val"))
    return metadata


def _evaluation_metadata(scores: Scores) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "run": scores.run,
        "dataset": scores.dataset,
        "split": scores.split,
        "simulated": scores.simulated,
    }
    for title, table in ({"summary": scores.summary()} | scores.tables()).items():
        metadata |= whole_table(title, table)
    metadata |= {title: picture(png) for title, png in scores.pictures().items()}
    return metadata | {"scores": dg.MetadataValue.json(scores.model_dump(mode="json"))}
