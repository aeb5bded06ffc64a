"""The record of a training run."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from scan2part_core.base.digest import digest_values
from scan2part_core.dataset.version import Dataset
from scan2part_training.experiment.environment import Environment
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.scoring.leakage import TrainingData


class Init(BaseModel, frozen=True):
    """The run that fine-tuning started from."""

    run: str
    """`NAME@RUN`."""
    weights_digest: str
    seen: TrainingData
    """What it and its own ancestors had seen."""


class ModelRecord(BaseModel):
    """`model.json`. The fields from `finished` on are empty until the run ends, and after that nothing changes."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1, 2] = 2
    run: str = Field(default="", pattern=r"^\w*$")
    parent: str | None = None
    """The run whose checkpoint this one continued, or whose weights it reuses; or `NAME@RUN`, from `init`."""
    init: Init | None = None
    family: str
    dataset: str
    """The id of the version or point set that it was trained on. `gc` keeps it."""
    experiment: BaseExperiment
    training_revision: int = 1
    """See `Family.revision`."""
    network_digest: str = ""
    """Of the code of a researcher's own network."""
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
        return digest_values(self.origin, self.experiment.recipe)[:12]

    @property
    def origin(self) -> list[object]:
        """What it learns from, besides its settings. A run that `init` names as `NAME@RUN` never changes."""
        weights = self.init.weights_digest if self.init and self.experiment.follows else ""
        return [self.dataset, self.training_revision, self.network_digest, weights]

    @property
    def seen_scans(self) -> list[str]:
        return self.train_rooms + self.val_rooms

    def rooms_of(self, listed: list[str], dataset: Dataset | None) -> list[str]:
        """The rooms that `train_rooms` or `val_rooms` stands for."""
        return listed

    def training_data(self, name: str, dataset: Dataset | None = None) -> TrainingData:
        """It includes what the run in `init` had seen."""
        own = TrainingData(
            run=f"{name}@{self.run}",
            dataset=self.dataset,
            train_rooms=self.rooms_of(self.train_rooms, dataset),
            val_rooms=self.rooms_of(self.val_rooms, dataset),
            scans=self.seen_scans,
        )
        return own.with_inherited(self.init.seen) if self.init else own
