"""Experiments on point clouds. torch and the readers are imported only when one of them runs."""

from collections.abc import Mapping
from functools import partial

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import open_dataset
from scan2part_training.data.prediction import Labeller
from scan2part_training.experiment.family import Family, Request
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.points.recipes import PRESETS, PointExperiment
from scan2part_training.points.record import PointModel, PointScores
from scan2part_training.points.suite import IamSuite
from scan2part_training.points.tables import overview
from scan2part_training.scoring.leakage import scan_rooms


class PointFamily(Family[PointExperiment, PointModel]):
    name = "points"
    revision = 2
    settings, record, scores = PointExperiment, PointModel, PointScores
    presets, suite = PRESETS, IamSuite()

    def plan(
        self, home: Home, experiment: PointExperiment, version: str | None, progress: Progress = silent
    ) -> PointModel:
        from scan2part_training.points import data

        points, level = data.open_points(home, experiment, version, progress), experiment.predicted_level
        splits = data.split(points, experiment)
        if not splits["train"]:
            raise Scan2PartError(f"The {experiment.data} points have nothing to train on, only to test. Add more.")
        dataset = open_dataset(home, data.id_of(points)) if experiment.uses_versions else None
        return PointModel(
            dataset=data.id_of(points),
            experiment=experiment,
            classes={level: points.classes[level]},
            train_rooms=splits["train"],
            val_rooms=splits["val"],
            scan_rooms=scan_rooms(splits["train"] + splits["val"], dataset) if dataset else {},
        )

    def train(self, home: Home, run: Run[PointModel], progress: Progress) -> Run[PointModel]:
        from scan2part_training.points.assembly import train_model

        return train_model(home, run, progress)

    def evaluate(self, home: Home, run: Run[PointModel], request: Request) -> PointScores:
        from scan2part_training.points.assembly import load_model
        from scan2part_training.points.evaluation import evaluate

        return evaluate(home, run, load_model(run), request)

    def labeller(self, run: Run[PointModel]) -> Labeller:
        from scan2part_training.points.assembly import load_model
        from scan2part_training.points.new_cloud import label_vertices

        return partial(label_vertices, run.record, load_model(run))

    def overview(self, scores: Mapping[str, PointScores]) -> Sheet:
        return overview(scores)
