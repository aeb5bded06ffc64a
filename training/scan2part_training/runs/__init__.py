"""Train, evaluate and use the experiments of a home. torch is imported only when one of them runs."""

import os
from importlib.util import find_spec
from pathlib import Path

from scan2part_core.base.errors import missing_extra
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_training.catalog import FAMILIES, PRESETS, experiment_tables, find_experiment
from scan2part_training.data.inspection import check_pose
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.raw_scan import read_raw_scan
from scan2part_training.experiment.family import Request
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.metrics.scores import Scores
from scan2part_training.runs.labelled_ply import check_replaceable, write_labelled
from scan2part_training.runs.models import ModelFolder

PathLike = str | os.PathLike[str]
HomeLike = PathLike | Home | None


def train(home: HomeLike, name: str, version: str | None = None, *, progress: Progress = silent) -> ModelRecord:
    """Train an experiment, or resume it; if its model has these settings and this version already, do nothing.

    The version is `version`; else that of the interrupted run; else the experiment's `dataset`; else the latest.
    """
    require_torch()
    from scan2part_training.loop import parallel

    home = Home.at(home)
    experiment, folder = find_experiment(home, name), ModelFolder(home, name)
    family = PRESETS[experiment.preset]
    if not parallel.is_main():  # the leader holds the lock, chooses the version and writes
        if version := parallel.broadcast(None):
            return family.train(home, family.plan(home, experiment, version, progress), folder, progress)
        return folder.require()
    with folder.training():
        model = family.plan(home, experiment, version or _version_to_train_on(experiment, folder), progress)
        if (finished := folder.finished()) and finished.id == model.id:
            if (run := folder.resumable()) and run.id == model.id:  # killed while tidying up
                folder.finish(finished)
            parallel.broadcast(None)
            return finished
        folder.begin(model)
        home.hold(model.dataset)
        parallel.broadcast(model.dataset)
        model = family.train(home, model, folder, progress)
        folder.finish(model)
        return model


def evaluate(
    home: HomeLike,
    name: str,
    version: str | None = None,
    split: str = "test",
    *,
    out: PathLike | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score a finished model on one set of the version that it was trained on, or of another that is fair to it.

    With `out`, also write its predictions into that folder, as `scan2part score` reads them.
    """
    home = Home.at(home)
    model, folder = open_model(home, name)
    asked = Request(version, split, None if out is None else Path(out))
    return FAMILIES[model.family].evaluate(home, model, folder, asked, progress)


def predict(
    home: HomeLike, name: str, scan: PathLike, out: PathLike | None = None, *, check: bool = True
) -> Prediction:
    """Label each vertex of a PLY file in metres, with +z up; with `out`, also write them as a PLY file.

    `check=False` takes the scan's units and pose on trust.
    """
    model, folder = open_model(Home.at(home), name)
    if out is not None:
        check_replaceable(Path(out))
    raw = read_raw_scan(Path(scan))
    if check and model.experiment.labels_rooms:
        check_pose(raw)
    prediction = FAMILIES[model.family].predict(model, folder, raw)
    if out is not None:
        write_labelled(Path(out), raw, prediction)
    return prediction


def require_torch() -> None:
    if missing := [package for package in ("torch", "safetensors") if find_spec(package) is None]:
        raise missing_extra(f"Models need {' and '.join(missing)}", "train")


def _version_to_train_on(experiment: BaseExperiment, folder: ModelFolder) -> str | None:
    run = folder.resumable()
    if run and (run.experiment.recipe, run.experiment.dataset) == (experiment.recipe, experiment.dataset):
        return run.dataset
    return experiment.dataset or None


def open_model(home: Home, name: str) -> tuple[ModelRecord, ModelFolder]:
    """A finished model, with the engine and device of today's settings: it may come from another machine."""
    require_torch()
    folder = ModelFolder(home, name)
    model = folder.require()
    today = find_experiment(home, name) if name in experiment_tables(home.settings()) else BaseExperiment()
    running = model.experiment.model_copy(update={"engine": today.engine, "device": today.device})
    return model.model_copy(update={"experiment": running}), folder
