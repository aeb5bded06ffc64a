"""What a family of experiments brings: its settings, its record, its scores, and how it learns. No torch is needed.

Locks, resuming, the assets and the commands are shared. `families.py` lists the families.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from scan2part_core.base.digest import digest_values
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.config.settings import AnyCase, Section, Whole
from scan2part_training.prediction import Prediction, RawScan

if TYPE_CHECKING:
    from scan2part_training.models import ModelFolder

Table = list[list[Any]]
"""Rows of text and numbers, the first being the heading. Floats are fractions; None is unknown."""


@dataclass(frozen=True)
class Sheet:
    title: str
    table: Table
    departures: list[str]
    """How these figures' making differs from the paper's."""


def preset_of(table: Mapping[str, Any], default: str = "") -> str:
    return str(table.get("preset", default)).strip().lower()


class BaseExperiment(Section):
    preset: str = ""
    dataset: str = ""
    """A version or tag; by default the latest."""
    seed: Whole = Field(default=0, ge=0)
    engine: Annotated[Literal["auto", "triton", "torch", "minkowski"], AnyCase] = "auto"
    device: Annotated[Literal["auto", "cuda", "cpu"], AnyCase] = "auto"

    @property
    def recipe(self) -> dict[str, Any]:
        """The settings that decide what is learnt from a version. Weights are the same on any engine or device."""
        return self.model_dump(mode="json", exclude={"preset", "dataset", "engine", "device"})

    @property
    def upstream(self) -> list[str]:
        """The assets that its model is trained on."""
        return ["dataset"]

    @property
    def labels_rooms(self) -> bool:
        """Whether `predict` needs a scan in metres with +z up."""
        return True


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


class Scores(BaseModel):
    """What `evaluate --json` prints."""

    model_config = ConfigDict(frozen=True)

    dataset: str
    split: str
    scans: int
    simulated: bool

    @abstractmethod
    def summary(self) -> Table:
        """What `evaluate` prints without `--json`."""

    def tables(self) -> dict[str, Table]:
        """More for the UI, by title."""
        return {}

    def pictures(self) -> dict[str, bytes]:
        """PNGs for the UI, by title."""
        return {}


@dataclass(frozen=True)
class Request:
    """What to evaluate on."""

    version: str | None = None
    """By default the model's own."""
    split: str = "test"
    out: Path | None = None
    """A folder to write the predictions into, as `scan2part score` reads them."""


Settings = TypeVar("Settings", bound=BaseExperiment)
Record = TypeVar("Record", bound=ModelRecord)


class Family(ABC, Generic[Settings, Record]):
    """Only its methods may import torch. A model's `engine` and `device` are those to run on now."""

    name: str
    """What its records hold as `family`."""
    settings: type[Settings]
    record: type[Record]
    presets: Mapping[str, Mapping[str, Any]]
    """An experiment belongs to the family of its preset, so no two families share a preset's name."""

    @abstractmethod
    def plan(self, home: Home, experiment: Settings, version: str | None, progress: Progress) -> Record:
        """The record of the model that these settings would give. Nothing is trained."""

    @abstractmethod
    def train(self, home: Home, model: Record, folder: "ModelFolder", progress: Progress) -> Record:
        """Train to the end and give the completed record, as `fitting.fit_and_keep` does."""

    @abstractmethod
    def evaluate(self, home: Home, model: Record, folder: "ModelFolder", asked: Request, progress: Progress) -> Scores:
        """Score a finished model."""

    @abstractmethod
    def predict(self, model: Record, folder: "ModelFolder", scan: RawScan) -> Prediction:
        """Label every vertex of a scan, or raise an `InputError` that says why this model cannot."""
