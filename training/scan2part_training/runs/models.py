"""What is kept of an experiment, under `models/NAME/` in its home. No torch is needed.

model.json                the finished model's record; replacing this file is what replaces the model
weights-ID.safetensors    its weights
unfinished/               the record and checkpoint of a run that has not ended
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from scan2part_core.base.errors import FormatError, InputError, Scan2PartError, error_context
from scan2part_core.base.output import write_whole
from scan2part_core.config.home import Home
from scan2part_core.io.text import parse_json
from scan2part_training.catalog import FAMILIES
from scan2part_training.experiment.folder import RunFolder
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.experiment.settings import NAME

RECORD = "model.json"


class ModelFolder(RunFolder):
    def __init__(self, home: Home, name: str) -> None:
        if not NAME.fullmatch(name):
            raise Scan2PartError(f"{name!r} cannot be an experiment: names are letters, digits and underscores.")
        self.name, self.path = name, home.models / name
        self._run = self.path / "unfinished"
        self.checkpoint = self._run / "checkpoint.safetensors"

    def finished(self) -> ModelRecord | None:
        model = _read(self.path / RECORD)
        return model if model and (self.path / model.weights).is_file() else None

    def resumable(self) -> ModelRecord | None:
        return _read(self._run / RECORD) if self.checkpoint.exists() else None

    def require(self) -> ModelRecord:
        if model := self.finished():
            return model
        cause = "its training has not ended" if self._run.exists() else "there is no trained model here"
        raise InputError(self.path, cause, f"run `scan2part train {self.name}`")

    @contextmanager
    def training(self) -> Iterator[None]:
        """Keep other trainings of this model out. The lock ends with its process."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(self.path, "this model is being trained already", "wait for that run to end") from None
        except OSError as error:
            raise InputError(self.path, f"it cannot be written: {error.strerror}", "use a home of your own") from None
        with held:
            for draft in self.path.rglob(".*.partial"):  # what a kill left half written
                draft.unlink()
            yield

    def begin(self, model: ModelRecord) -> None:
        """Record a run, which keeps `gc` from its version. A checkpoint of the same run stays."""
        if (earlier := self.resumable()) is None or earlier.id != model.id:
            shutil.rmtree(self._run, ignore_errors=True)
        write_whole(self._run / RECORD, model.model_dump_json(indent=1).encode(), durable=True)

    def finish(self, model: ModelRecord) -> None:
        """Make this the finished model, once its weights are written; only then remove what it replaces."""
        write_whole(self.path / RECORD, model.model_dump_json(indent=1).encode(), durable=True)
        shutil.rmtree(self._run, ignore_errors=True)
        for file in self.path.glob("weights-*"):
            if file.name != model.weights:
                file.unlink()


def _read(file: Path) -> ModelRecord | None:
    if not file.exists():
        return None
    with error_context(file, "upgrade scan2part if a newer one wrote it; else delete it and train again"):
        fields = parse_json(file.read_bytes())
        if (family := str(fields.get("family")) if isinstance(fields, dict) else "") not in FAMILIES:
            raise FormatError("it is not the record of a model of any known family")
        try:
            return FAMILIES[family].record.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise FormatError(f"it is not a model's record of format 1 ({where}: {problem['msg']})") from None
