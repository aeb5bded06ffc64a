"""The assets of each experiment: its settings, its pinned version if any, its model and its scores.

Only a person starts training. The sensor keeps the events of the first three true.
"""

import os
import re
from collections.abc import Iterable, Iterator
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
from scan2part_training.runs.seeds import named_runs
from scan2part_training.runs.sync import network_digest, newer_parent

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
    follows: str = ""  # the experiment whose newest model it starts from

    @property
    def parents(self) -> list[str]:
        return [self.settings, self.data, *([f"model_{self.follows}"] if self.follows else [])]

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
        shown = experiment.recipe | ({"seeds": list(experiment.seeds)} if experiment.seeds else {})
        metadata = {"settings": dg.MetadataValue.json(shown), "training revision": revision, "file": home.settings_file}
        version = _settings_version(experiment.per_seed(), revision, network_digest(home, experiment))
        yield Event(self.settings, version, {}, metadata)
        if self.is_pinned:
            version = Versions(home.store()).resolve(experiment.dataset or None)
            yield Event(self.data, version, {}, {"version": version, "pinned as": experiment.dataset})

    def model_inputs(self, trained: list[Run], shown: Shown, *, data_is_current: bool) -> dict[str, str]:
        """What runs were really made from. A points asset holds several sets, and its version stands for them all."""
        record, per_seed = trained[0].record, (run.record.experiment for run in trained)
        shares_asset = self.data.startswith(points.PREFIX) and data_is_current
        inputs = {
            self.settings: _settings_version(per_seed, record.training_revision, record.network_digest),
            self.data: shown.version(self.data) if shares_asset else record.dataset,
        }
        if self.follows:
            parent, started_from = f"model_{self.follows}", record.init.run if record.init else "@none"
            is_current = record.experiment.follows == self.follows and not newer_parent(self.workspace.home, trained[0])
            inputs[parent] = (is_current and shown.version(parent)) or _model_version([started_from])
        return inputs

    def model_event(self, trained: list[Run], inputs: dict[str, str]) -> Event:
        """`trained` is the newest run, and then those of the other seeds."""
        seeds = {"runs": ", ".join(map(str, trained))} if trained[1:] else {}
        return Event(self.model, self.model_version(trained), inputs, _model_metadata(trained[0]) | seeds)

    def model_version(self, trained: list[Run]) -> str:
        return _model_version(map(str, trained))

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

        @self._gpu_step(self._spec(self.model, self.parents, about, kinds={"pytorch"}))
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
                trained = named_runs(home, self.name)
                current = points.is_current(home, self.name, record.dataset)
            shown = read_shown(context.instance, names, self.parents)
            inputs = self.model_inputs(trained, shown, data_is_current=current)
            return self.model_event(trained, inputs).as_result(names)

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
            version = digest_values(scores.model_dump(mode="json"))
            inputs = {self.model: _model_version(scores.seeds.runs if scores.seeds else [str(scores.run)])}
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


def _settings_version(per_seed: Iterable[BaseExperiment], revision: int, network_code: str) -> str:
    recipes = [settings.recipe for settings in sorted(per_seed, key=lambda settings: settings.seed)]
    return digest_values(recipes, revision, network_code)


def _model_version(references: Iterable[str]) -> str:
    """The id of its run, or those of its seeds' runs."""
    return "+".join(sorted(reference.partition("@")[2] for reference in references))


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
    if record.init:
        metadata["started from"] = record.init.run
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
    if scores.seeds:
        metadata["seeds"] = dg.MetadataValue.json(scores.seeds.model_dump(mode="json"))
    for title, table in ({"summary": scores.summary()} | scores.tables()).items():
        metadata |= whole_table(title, table)
    metadata |= {title: picture(png) for title, png in scores.pictures().items()}
    return metadata | {"scores": dg.MetadataValue.json(scores.model_dump(mode="json"))}
