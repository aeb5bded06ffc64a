"""Experiments on a version's voxels. torch is imported only when one of them runs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.base.ids import room_of
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset, open_dataset
from scan2part_training.family import Family, ModelRecord, Request
from scan2part_training.prediction import Prediction, RawScan
from scan2part_training.scans import ScanSet
from scan2part_training.scoring import PredictionWriter, require_scans
from scan2part_training.tally import BenchmarkScores, Tally
from scan2part_training.tree import Tree
from scan2part_training.voxels.recipes import PRESETS, Experiment

if TYPE_CHECKING:
    from scan2part_training.models import ModelFolder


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
    def tree(self) -> Tree:
        return Tree(self.classes, self.branches)

    def scan_set(self, dataset: Dataset, split: str) -> ScanSet:
        """A set as this model sees it. The version must have the model's classes."""
        scans = _open_set(dataset, split, self.experiment)
        _check_classes(self, dataset, scans.classes)
        return scans


class Evaluation(BenchmarkScores):
    shared_rooms: list[str]
    """Rooms of this set that the model learnt from. Among test sets, only the authors' may have any."""
    recipe: dict[str, Any]
    """The settings that the model was trained with."""


class VoxelFamily(Family[Experiment, TrainedModel]):
    name, settings, record, presets = "voxels", Experiment, TrainedModel, PRESETS

    def plan(self, home: Home, experiment: Experiment, version: str | None, progress: Progress) -> TrainedModel:
        dataset = open_dataset(home, version)
        train_set, val_set = (_open_set(dataset, split, experiment) for split in ("train", "val"))
        return TrainedModel(
            dataset=dataset.version,
            experiment=experiment,
            classes=train_set.classes,
            branches=train_set.tree.branches,
            train_rooms=_rooms(train_set.scenes),
            val_rooms=_rooms(val_set.scenes),
            scans=sorted(train_set.scenes + val_set.scenes),
        )

    def train(self, home: Home, model: TrainedModel, folder: "ModelFolder", progress: Progress) -> TrainedModel:
        from scan2part_training.voxels.assembly import train_model

        dataset = open_dataset(home, model.dataset)
        return train_model(model, folder, model.scan_set(dataset, "train"), model.scan_set(dataset, "val"), progress)

    def evaluate(
        self, home: Home, model: TrainedModel, folder: "ModelFolder", asked: Request, progress: Progress
    ) -> Evaluation:
        from scan2part_training.voxels.assembly import load_model, read_ahead

        dataset = open_dataset(home, asked.version or model.dataset)
        scans = require_scans(model.scan_set(dataset, asked.split))
        shared_rooms = sorted(set(_rooms(scans.scenes)) & {*model.train_rooms, *model.val_rooms})
        if asked.split == "test":
            _check_unseen(model, dataset, scans.scenes, shared_rooms)

        label, tally = load_model(model, folder), Tally(scans)
        writer = PredictionWriter(asked.out, scans) if asked.out else None
        for sample, scene in zip(read_ahead(scans, "Scoring scans", progress), scans.scenes, strict=True):
            answer = label(sample)
            tally.add(sample, answer)
            if writer:
                writer.add(scene, sample.coords, answer)
        if writer:
            writer.finish()
        return Evaluation(**dict(tally.scores()), shared_rooms=shared_rooms, recipe=model.experiment.recipe)

    def predict(self, model: TrainedModel, folder: "ModelFolder", scan: RawScan) -> Prediction:
        from scan2part_training.voxels.assembly import load_model
        from scan2part_training.voxels.new_scan import check_fits, label_vertices

        check_fits(scan, model.experiment)
        return label_vertices(scan, model.experiment, model.tree, load_model(model, folder))


def _open_set(dataset: Dataset, split: str, experiment: Experiment) -> ScanSet:
    return ScanSet(dataset, split, size_cm=experiment.size_cm, view=experiment.view, colour=experiment.colour)


def _rooms(scenes: Iterable[str]) -> list[str]:
    return sorted({room_of(scene) for scene in scenes})


def _check_classes(model: TrainedModel, dataset: Dataset, classes: dict[str, list[str]]) -> None:
    for level, names in classes.items():
        if differing := sorted(set(names) ^ set(model.classes[level])):
            raise Scan2PartError(
                f"The classes of version {dataset.version} differ from the model's: at level {level}, only one of "
                f"them has {some(differing)}. Evaluate on the model's own version, {model.dataset}, or train again."
            )


def _check_unseen(model: TrainedModel, dataset: Dataset, scenes: list[str], shared_rooms: list[str]) -> None:
    """The authors' split tests on rescans of training rooms. Even there, no scan is both learnt and tested."""
    by_scan = dataset.settings.split.preset == "authors"
    if seen := sorted(set(scenes) & set(model.scans)) if by_scan else shared_rooms:
        raise Scan2PartError(
            f"The test set of version {dataset.version} holds {'scans' if by_scan else 'rooms'} that the model was "
            f"trained or validated on: {some(seen)}. Evaluate on the model's own version, {model.dataset}; "
            f'build with [split] keep = "{model.dataset}"; or train again.'
        )
