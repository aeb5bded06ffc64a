"""Experiments on a version's voxels. torch is imported only when one of them runs."""

from collections.abc import Iterable

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.base.ids import room_of
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset, open_dataset
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.raw_scan import RawScan
from scan2part_training.experiment.family import Family, Request
from scan2part_training.experiment.folder import RunFolder
from scan2part_training.scoring.evaluator import BenchmarkEvaluator
from scan2part_training.scoring.folder import PredictionWriter, require_scans
from scan2part_training.voxels.recipes import PRESETS, Experiment
from scan2part_training.voxels.record import Evaluation, TrainedModel, open_split


class VoxelFamily(Family[Experiment, TrainedModel]):
    name, settings, record, presets = "voxels", Experiment, TrainedModel, PRESETS

    def plan(self, home: Home, experiment: Experiment, version: str | None, progress: Progress) -> TrainedModel:
        dataset = open_dataset(home, version)
        train_set, val_set = (open_split(dataset, split, experiment) for split in ("train", "val"))
        return TrainedModel(
            dataset=dataset.version,
            experiment=experiment,
            classes=train_set.classes,
            branches=train_set.tree.branches,
            train_rooms=_rooms(train_set.scenes),
            val_rooms=_rooms(val_set.scenes),
            scans=sorted(train_set.scenes + val_set.scenes),
        )

    def train(self, home: Home, model: TrainedModel, folder: RunFolder, progress: Progress) -> TrainedModel:
        from scan2part_training.voxels.assembly import train_model

        dataset = open_dataset(home, model.dataset)
        return train_model(model, folder, model.scan_set(dataset, "train"), model.scan_set(dataset, "val"), progress)

    def evaluate(
        self, home: Home, model: TrainedModel, folder: RunFolder, asked: Request, progress: Progress
    ) -> Evaluation:
        from scan2part_training.voxels.assembly import load_model, read_ahead

        dataset = open_dataset(home, asked.version or model.dataset)
        scans = require_scans(model.scan_set(dataset, asked.split))
        shared_rooms = sorted(set(_rooms(scans.scenes)) & {*model.train_rooms, *model.val_rooms})
        if asked.split == "test":
            _check_unseen(model, dataset, scans.scenes, shared_rooms)

        label, evaluator = load_model(model, folder), BenchmarkEvaluator(scans)
        writer = PredictionWriter(asked.out, scans) if asked.out else None
        for sample, scene in zip(read_ahead(scans, "Scoring scans", progress), scans.scenes, strict=True):
            answer = label(sample)
            evaluator.add(sample, answer)
            if writer:
                writer.add(scene, sample.coords, answer)
        if writer:
            writer.finish()
        return Evaluation(**dict(evaluator.scores()), shared_rooms=shared_rooms, recipe=model.experiment.recipe)

    def predict(self, model: TrainedModel, folder: RunFolder, scan: RawScan) -> Prediction:
        from scan2part_training.voxels.assembly import load_model
        from scan2part_training.voxels.new_scan import check_fits, label_vertices

        check_fits(scan, model.experiment)
        return label_vertices(scan, model.experiment, model.tree, load_model(model, folder))


def _rooms(scenes: Iterable[str]) -> list[str]:
    return sorted({room_of(scene) for scene in scenes})


def _check_unseen(model: TrainedModel, dataset: Dataset, scenes: list[str], shared_rooms: list[str]) -> None:
    """The authors' split tests on rescans of training rooms. Even there, no scan is both learnt and tested."""
    by_scan = dataset.settings.split.preset == "authors"
    if seen := sorted(set(scenes) & set(model.scans)) if by_scan else shared_rooms:
        raise Scan2PartError(
            f"The test set of version {dataset.version} holds {'scans' if by_scan else 'rooms'} that the model was "
            f"trained or validated on: {some(seen)}. Evaluate on the model's own version, {model.dataset}; "
            f'build with [split] keep = "{model.dataset}"; or train again.'
        )
