"""The record and the scores of a model of voxels."""

from typing import Any

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.dataset.version import Dataset
from scan2part_training.data.scans import ScanSet
from scan2part_training.data.tree import Tree
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.scoring.evaluator import BenchmarkScores
from scan2part_training.voxels.recipes import Experiment


class TrainedModel(ModelRecord):
    family: str = "voxels"
    experiment: Experiment
    branches: list[tuple[int, ...]]
    """See `Tree`."""
    scans: list[str]
    """Those that it was trained or validated on."""
    skipped_scans: tuple[str, ...] = ()
    """Training scans with no labelled voxel."""

    @property
    def seen_scans(self) -> list[str]:
        return self.scans

    @property
    def tree(self) -> Tree:
        return Tree(self.classes, self.branches)

    def scan_set(self, dataset: Dataset, split: str) -> ScanSet:
        """A split as this model sees it. The version must have the model's classes."""
        scans = open_split(dataset, split, self.experiment)
        _check_classes(self, dataset, scans.classes)
        return scans


class Evaluation(BenchmarkScores):
    recipe: dict[str, Any]
    """The settings that the model was trained with."""


def open_split(dataset: Dataset, split: str, experiment: Experiment) -> ScanSet:
    return ScanSet(dataset, split, size_cm=experiment.size_cm, view=experiment.view, colour=experiment.colour)


def _check_classes(model: TrainedModel, dataset: Dataset, classes: dict[str, list[str]]) -> None:
    for level, names in classes.items():
        if differing := sorted(set(names) ^ set(model.classes[level])):
            raise Scan2PartError(
                f"The classes of version {dataset.version} differ from the model's: at level {level}, only one of "
                f"them has {some(differing)}. Evaluate on the model's own version, {model.dataset}, or train again."
            )
