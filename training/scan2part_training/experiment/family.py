"""What a family of experiments brings: its settings, its record, its scores, and how it learns. No torch is needed.

Locks, resuming, the assets and the commands are shared. `families.py` lists the families.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.raw_scan import RawScan
from scan2part_training.experiment.folder import RunFolder
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.metrics.scores import Scores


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
    def train(self, home: Home, model: Record, folder: RunFolder, progress: Progress) -> Record:
        """Train to the end and give the completed record, as `fitting.fit_and_keep` does."""

    @abstractmethod
    def evaluate(self, home: Home, model: Record, folder: RunFolder, asked: Request, progress: Progress) -> Scores:
        """Score a finished model."""

    @abstractmethod
    def predict(self, model: Record, folder: RunFolder, scan: RawScan) -> Prediction:
        """Label every vertex of a scan, or raise an `InputError` that says why this model cannot."""
