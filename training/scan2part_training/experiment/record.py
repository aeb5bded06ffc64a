"""The record of a training run."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from scan2part_core.base.digest import digest_values
from scan2part_training.experiment.environment import Environment
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.scoring.leakage import TrainingData


class ModelRecord(BaseModel):
    """`model.json`. The fields from `finished` on are empty until the run ends, and after that nothing changes."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1, 2] = 2
    run: str = ""
    parent: str | None = None
    """The run whose checkpoint this one continued, or whose weights it reuses."""
    family: str
    dataset: str
    """The id of the version or point set that it was trained on. `gc` keeps it."""
    experiment: BaseExperiment
    training_revision: int = 1
    """See `Family.revision`."""
    classes: dict[str, list[str]]
    """For each level, the names of its outputs."""
    train_rooms: list[str]
    val_rooms: list[str]
    started: datetime | None = None
    environments: list[Environment] = []
    """One for the start, and one for each resumption in another."""
    finished: datetime | None = None
    curves: list[dict[str, float]] = []
    best_epoch: int = 0
    min_confidence: float = 0
    """`predict` drops objects under it. It is the cut that gave the best F1 score on the validation split."""
    engine: str = ""
    weights: str = ""
    """A file's name, in the run's folder."""
    weights_digest: str = ""
    """Format 1 has none."""

    @property
    def id(self) -> str:
        """The same for runs that learn the same thing."""
        return digest_values(self.dataset, self.experiment.recipe, self.training_revision)[:12]

    @property
    def seen_scans(self) -> list[str]:
        return self.train_rooms + self.val_rooms

    def training_data(self, name: str) -> TrainingData:
        return TrainingData(
            run=f"{name}@{self.run}",
            dataset=self.dataset,
            train_rooms=self.train_rooms,
            val_rooms=self.val_rooms,
            scans=self.seen_scans,
        )
