"""Opening a finished run for use."""

from importlib.util import find_spec

from scan2part_core.base.errors import InputError, missing_extra
from scan2part_core.base.progress import Notify, to_stderr
from scan2part_core.config.home import Home
from scan2part_training.catalog import experiment_tables, find_experiment
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.runs.storage import find_run
from scan2part_training.runs.sync import differences


def require_torch() -> None:
    if missing := [package for package in ("torch", "safetensors") if find_spec(package) is None]:
        raise missing_extra(f"Models need {' and '.join(missing)}", "train")


def open_model(home: Home, reference: str, notify: Notify = to_stderr) -> Run:
    """A finished run with intact weights. It gets today's engine and device, since it may come from another machine."""
    require_torch()
    run = find_run(home, reference)
    if not run.is_finished:
        raise InputError(run.path, "its training has not ended", f"run `scan2part train {run.name}`")
    run.check_weights()
    saved = find_experiment(home, run.name) if run.name in experiment_tables(home.settings()) else None
    if reasons := differences(run, saved):
        notify(f"Using {run}, but {' and '.join(reasons)}. `scan2part train {run.name}` makes a new run.")
    hardware = (saved or BaseExperiment()).model_dump(include={"engine", "device"})
    return run.updated(experiment=run.record.experiment.model_copy(update=hardware))
