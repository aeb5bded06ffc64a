"""What a family of experiments defines: its settings, record and scores, and how it trains.

Runs, locks, the assets and the commands are shared. `catalog.py` lists the families.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from scan2part_core.base.progress import Notify, Progress
from scan2part_core.config.home import Home
from scan2part_training.data.prediction import Labeller
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.experiment.suite import Suite
from scan2part_training.metrics.scores import Scores


@dataclass(frozen=True)
class Request:
    """What to evaluate on."""

    version: str
    split: str
    out: Path | None
    """A folder to write the predictions into, as `scan2part score` reads them."""
    progress: Progress
    notify: Notify


Settings = TypeVar("Settings", bound=BaseExperiment)
Record = TypeVar("Record", bound=ModelRecord)


class Family(ABC, Generic[Settings, Record]):
    """Only `train`, `evaluate` and `labeller` import torch. They use the run's `engine` and `device`."""

    name: str
    """What its records hold as `family`."""
    revision: int
    """Raise it with any fix that makes earlier weights wrong. `train` then makes new runs."""
    settings: type[Settings]
    record: type[Record]
    scores: type[Scores]
    presets: Mapping[str, Mapping[str, Any]]
    """An experiment belongs to the family of its preset, so no two families share a preset's name."""
    suite: Suite

    @abstractmethod
    def plan(self, home: Home, experiment: Settings, version: str | None, progress: Progress) -> Record:
        """The record of the model that these settings would give. Nothing is trained."""

    @abstractmethod
    def train(self, home: Home, run: Run[Record], progress: Progress) -> Run[Record]:
        """Train to the end, as `fitting.fit_run` does."""

    @abstractmethod
    def evaluate(self, home: Home, run: Run[Record], request: Request) -> Scores:
        """Score a finished run."""

    @abstractmethod
    def labeller(self, run: Run[Record]) -> Labeller:
        """Load a finished run's model, to label new scans."""

    @abstractmethod
    def overview(self, scores: Mapping[str, Any]) -> Sheet:
        """The test scores of several experiments, side by side."""
