"""Experiments on a version's voxels. torch is imported only when one of them runs."""

from collections.abc import Mapping
from functools import partial

from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import open_dataset
from scan2part_training.data.prediction import Labeller
from scan2part_training.experiment.family import Family, Request
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.scoring.evaluator import BenchmarkEvaluator
from scan2part_training.scoring.folder import PredictionWriter, require_scans, tests_on_rescans
from scan2part_training.scoring.leakage import rooms_of, scan_rooms
from scan2part_training.voxels.recipes import PRESETS, Experiment
from scan2part_training.voxels.record import Evaluation, TrainedModel, open_split
from scan2part_training.voxels.suite import PaperSuite
from scan2part_training.voxels.tables import overview
from scan2part_training.voxels.tiles import label_in_tiles, margin_voxels


class VoxelFamily(Family[Experiment, TrainedModel]):
    name = "voxels"
    revision = 2
    settings, record, scores = Experiment, TrainedModel, Evaluation
    presets, suite = PRESETS, PaperSuite()

    def plan(self, home: Home, experiment: Experiment, version: str | None, progress: Progress) -> TrainedModel:
        dataset = open_dataset(home, version)
        train_set, val_set = (open_split(dataset, split, experiment) for split in ("train", "val"))
        return TrainedModel(
            dataset=dataset.version,
            experiment=experiment,
            classes=train_set.classes,
            branches=train_set.tree.branches,
            train_rooms=rooms_of(train_set.scenes, dataset),
            val_rooms=rooms_of(val_set.scenes, dataset),
            scans=sorted(train_set.scenes + val_set.scenes),
        )

    def train(self, home: Home, run: Run[TrainedModel], progress: Progress) -> Run[TrainedModel]:
        from scan2part_training.voxels.assembly import train_model

        dataset = open_dataset(home, run.record.dataset)
        return train_model(run, run.record.scan_set(dataset, "train"), run.record.scan_set(dataset, "val"), progress)

    def evaluate(self, home: Home, run: Run[TrainedModel], request: Request) -> Evaluation:
        from scan2part_training.voxels.assembly import load_model, read_ahead

        dataset, seen = open_dataset(home, request.version), run.record.training_data(run.name)
        scans = require_scans(run.record.scan_set(dataset, request.split))
        rooms = scan_rooms(scans.scenes, dataset)
        seen.refuse_leak(dataset.version, scans.split, rooms, rescans_allowed=tests_on_rescans(dataset))

        model, evaluator = load_model(run), BenchmarkEvaluator(scans)
        writer = PredictionWriter(request.out, scans, seen) if request.out else None
        for sample, scene in zip(read_ahead(scans, "Scoring scans", request.progress), scans.scenes, strict=True):
            prediction = label_in_tiles(sample, model, margin_voxels(scans.size_cm))
            evaluator.add(sample, prediction)
            if writer:
                writer.add(scene, sample.coords, prediction)
        origin = {"run": seen.run, "shared_rooms": seen.shared_rooms(rooms, request.notify)}
        return Evaluation.model_validate(dict(evaluator.scores()) | origin | {"recipe": run.record.experiment.recipe})

    def labeller(self, run: Run[TrainedModel]) -> Labeller:
        from scan2part_training.voxels.assembly import load_model
        from scan2part_training.voxels.new_scan import label_vertices

        return partial(label_vertices, run.record, load_model(run))

    def overview(self, scores: Mapping[str, Evaluation]) -> Sheet:
        return overview(scores)
