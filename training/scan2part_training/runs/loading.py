"""Opening a finished run for use."""

import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from scan2part_core.base.errors import InputError, missing_extra
from scan2part_core.base.progress import Notify, to_stderr
from scan2part_core.config.home import Home
from scan2part_training.catalog import saved_experiment
from scan2part_training.experiment.run import RECORD, Run
from scan2part_training.experiment.settings import NAME, BaseExperiment
from scan2part_training.networks.own import import_network
from scan2part_training.runs.storage import find_run, read_run_folder
from scan2part_training.runs.sync import differences


def require_torch(*more: str) -> None:
    """And any more packages of the `train` extra."""
    if missing := [package for package in ("torch", "safetensors", *more) if find_spec(package) is None]:
        raise missing_extra(f"Models need {' and '.join(missing)}", "train")


def open_model(home: Home, reference: str, notify: Notify = to_stderr) -> Run:
    """The run `NAME`, `NAME@RUN` or in a folder, finished and with intact weights.

    It gets today's engine and device, since it may come from another machine.
    """
    require_torch()
    is_folder = _is_folder(home, reference)
    run = read_run_folder(Path(reference).expanduser()) if is_folder else find_run(home, reference)
    if not run.is_finished:
        raise InputError(run.path, "its training has not ended", f"run `scan2part train {run.name}`")
    run.check_weights()
    saved = None if is_folder else saved_experiment(home, run.name)
    run = with_network(home, run)
    if reasons := differences(home, run, saved):
        advice = f" `scan2part train {run.name}` makes a new run." if saved else ""
        notify(f"Using {run}, but {' and '.join(reasons)}.{advice}")
    hardware = (saved or BaseExperiment()).model_dump(include={"engine", "device"})
    return run.updated(experiment=run.record.experiment.model_copy(update=hardware))


def with_network(home: Home, run: Run) -> Run:
    """Import a run's own network, if the home's settings name it. A record can come from anyone, so it cannot ask."""
    if not (reference := run.record.experiment.own_network):
        return run
    tables = home.settings().experiments.values() if home.settings_file.exists() else ()
    if reference not in (str(table.get("network")).strip() for table in tables):
        cause = f"its network is {reference!r}, and code is imported only if a home's own settings name it"
        fix = f'if you trust that module, give an experiment in {home.settings_file} the line network = "{reference}"'
        raise InputError(run.path / RECORD, cause, fix)
    return replace(run, network=import_network(home, reference))


def _is_folder(home: Home, reference: str) -> bool:
    """A path is one, and so is a bare name that no experiment of the home has."""
    if "/" in reference or os.sep in reference:
        return True
    return Path(reference, RECORD).is_file() and not (NAME.fullmatch(reference) and (home.models / reference).is_dir())
