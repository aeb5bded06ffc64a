"""The runs of a home, each in `models/NAME/RUN/`: listing, reading, checking and removing them.

Format 1 kept one model in `models/NAME/` itself, and one interrupted run in `unfinished/`. Both are read in place.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.errors import FormatError, InputError, Scan2PartError, error_context
from scan2part_core.config.home import Home
from scan2part_core.io.text import parse_json
from scan2part_training.catalog import FAMILIES
from scan2part_training.experiment.run import RECORD, SCORES, Run
from scan2part_training.experiment.settings import NAME
from scan2part_training.metrics.scores import Scores

PathLike = str | os.PathLike[str]
HomeLike = PathLike | Home | None
Stored = TypeVar("Stored", bound=BaseModel)

RUN_DIGITS = 8
_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


def list_runs(home: HomeLike, name: str | None = None) -> list[Run]:
    """The runs of one experiment, or of all, newest first. A run's age counts from its end, if it has ended."""
    runs = [_read_run(*found) for found in _records(Home.at(home), name)]
    return sorted(runs, key=lambda run: (run_time(run), not run.is_finished), reverse=True)


def run_time(run: Run) -> datetime:
    """Format 1 recorded none, and is older than any other run."""
    return run.record.finished or run.record.started or _BEFORE_ALL


def newest_finished(home: HomeLike, name: str) -> Run | None:
    return next((run for run in list_runs(home, name) if run.is_finished), None)


def find_run(home: HomeLike, reference: str) -> Run:
    """The run `NAME@RUN`; or, for `NAME`, its newest finished run."""
    home, (name, at, wanted) = Home.at(home), reference.partition("@")
    folder = experiment_folder(home, name)
    if at:
        records = [file for _, file in _records(home, name)]
        for file in [file for file in records if file.parent.name == wanted.lower()] or records:
            if (run := _read_run(name, file)).record.run == wanted.lower():
                return run
        raise InputError(folder, f"it has no run {wanted!r}", f"see `scan2part runs {name}`")
    if newest := newest_finished(home, name):
        return newest
    cause = "its training has not ended" if list_runs(home, name) else "there is no trained model here"
    raise InputError(folder, cause, f"run `scan2part train {name}`")


def read_run_folder(folder: Path) -> Run:
    """A run that lies anywhere. It is named after its experiment if it lies in a home, and else after its folder."""
    folder = folder.resolve()
    if not (folder / RECORD).is_file():
        raise InputError(folder, f"it is not a run's folder: it has no {RECORD}", "name a copy of models/NAME/RUN")
    return _read_run(folder.parent.name if folder.parent.parent.name == "models" else folder.name, folder / RECORD)


def remove_run(home: HomeLike, reference: str) -> Run:
    """Delete the run `NAME@RUN`, with its weights and scores."""
    home, (name, at, _) = Home.at(home), reference.partition("@")
    if not at:
        raise Scan2PartError(f"Name the run to remove as NAME@RUN. `scan2part runs {name}` lists them.")
    run = find_run(home, reference)
    with locked(home, name), error_context(run.path, "delete it by hand"):
        (run.path / RECORD).unlink()  # first, so that no half-removed run is ever listed
        if run.path != experiment_folder(home, name):
            shutil.rmtree(run.path)
        else:
            shutil.rmtree(run.path / SCORES, ignore_errors=True)
            for file in run.path.glob("*.safetensors"):
                file.unlink()
    return run


def read_scores(run: Run, version: str, split: str) -> Scores | None:
    file = run.scores_file(version, split)
    return _read_scores(run, file) if file.exists() else None


def all_scores(run: Run) -> list[Scores]:
    return [_read_scores(run, file) for file in sorted((run.path / SCORES).glob("*.json"))]


def verify_runs(home: Home) -> tuple[int, list[InputError]]:
    """How many runs there are, and each record, weights file or score file of theirs that is damaged."""
    records, faults = _records(home), []
    for name, file in records:
        try:
            if (run := _read_run(name, file)).is_finished:
                run.check_weights()
            all_scores(run)
        except InputError as fault:
            faults.append(fault)
    return len(records), faults


def experiment_folder(home: Home, name: str) -> Path:
    if not NAME.fullmatch(name):
        raise Scan2PartError(f"{name!r} cannot be an experiment: names are letters, digits and underscores.")
    return home.models / name


@contextmanager
def locked(home: Home, name: str) -> Iterator[None]:
    """Keep other processes from training or removing this experiment's runs. The lock ends with its process."""
    folder = experiment_folder(home, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(folder, "this model is being trained already", "wait for that run to end") from None
    except OSError as error:
        raise InputError(folder, f"it cannot be written: {error.strerror}", "use a home of your own") from None
    with held:
        yield


def _records(home: Home, name: str | None = None) -> list[tuple[str, Path]]:
    folders = [experiment_folder(home, name)] if name is not None else sorted(home.models.glob("*/"))
    return [(folder.name, file) for folder in folders for depth in ("", "*/") for file in folder.glob(depth + RECORD)]


def _read_run(name: str, file: Path) -> Run:
    with error_context(file, "upgrade scan2part if a newer one wrote it; otherwise restore it, or delete that run"):
        fields = parse_json(data := file.read_bytes())
        if (family := str(fields.get("family")) if isinstance(fields, dict) else "") not in FAMILIES:
            raise FormatError("it is not the record of a model of any known family")
        unnamed = {"run": digest_bytes(data)[:RUN_DIGITS]}  # format 1
        return Run(name, file.parent, _validate(FAMILIES[family].record, unnamed | fields))


def _read_scores(run: Run, file: Path) -> Scores:
    with error_context(file, f"delete it, and run `scan2part evaluate {run}`"):
        return _validate(FAMILIES[run.record.family].scores, parse_json(file.read_bytes()))


def _validate(kind: type[Stored], fields: object) -> Stored:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise FormatError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
