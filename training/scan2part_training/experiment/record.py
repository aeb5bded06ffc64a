"""The record of a training run."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from scan2part_core.base.digest import digest_values
from scan2part_training.experiment.settings import BaseExperiment


class ModelRecord(BaseModel):
    """`model.json`. While the model trains, the fields from `curves` on are empty."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    family: str
    dataset: str
    """The id of the data that it was trained on. `gc` keeps a version with this id."""
    experiment: BaseExperiment
    classes: dict[str, list[str]]
    """For each level, the names of its outputs."""
    train_rooms: list[str]
    val_rooms: list[str]

    curves: list[dict[str, float]] = []
    best_epoch: int = 0
    engine: str = ""
    weights: str = ""
    """A file's name, in the model's folder."""

    @property
    def id(self) -> str:
        """The same for runs that learn the same thing."""
        return digest_values(self.dataset, self.experiment.recipe)[:12]
