"""One training run and its folder, which holds all that is needed to use it.

model.json                  the record
weights.safetensors         the best epoch's weights, once the run has ended
checkpoint.safetensors      the last epoch's weights and optimiser state, to resume or continue from
scores/VERSION-SPLIT.json   what `evaluate` gave
tensorboard/                the curves
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.errors import FormatError, error_context
from scan2part_core.base.output import write_whole
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.metrics.scores import Scores

RECORD, WEIGHTS, CHECKPOINT, SCORES = "model.json", "weights.safetensors", "checkpoint.safetensors", "scores"

Record = TypeVar("Record", bound=ModelRecord, covariant=True)


@dataclass(frozen=True)
class Run(Generic[Record]):
    name: str
    """The experiment's."""
    path: Path
    record: Record
    start_from: Path | None = None
    """The parent's checkpoint, until this run has its own."""
    init: "Run | None" = None
    """The run whose weights this one is about to start from."""
    network: Any = None
    """The class of a researcher's own network, once the home's settings have allowed it to be imported."""

    def __str__(self) -> str:
        return f"{self.name}@{self.record.run}"

    @property
    def is_finished(self) -> bool:
        return bool(self.record.weights)

    @property
    def weights(self) -> Path:
        return self.path / self.record.weights

    @property
    def checkpoint(self) -> Path:
        return self.path / CHECKPOINT

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def updated(self, **fields: Any) -> Self:
        """With these fields of the record changed. Nothing is written."""
        return replace(self, record=self.record.model_copy(update=fields))

    def save(self) -> None:
        write_whole(self.path / RECORD, self.record.model_dump_json(indent=1).encode(), durable=True)

    def check_weights(self) -> None:
        """Raise an `InputError` if they are missing or damaged."""
        with error_context(self.weights, f"restore it, or run `scan2part train {self.name}` to make a new run"):
            if self.record.weights_digest not in ("", digest_bytes(self.weights.read_bytes())):
                raise FormatError("it is damaged: its checksum is not the one that its run recorded")

    def scores_file(self, version: str, split: str) -> Path:
        return self.path / SCORES / f"{version}-{split}.json"

    def save_scores(self, scores: Scores) -> None:
        write_whole(self.scores_file(scores.dataset, scores.split), scores.model_dump_json().encode(), durable=True)
