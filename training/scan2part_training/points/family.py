"""Experiments on point clouds. torch and the readers are imported only when one of them runs."""

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.raw_scan import RawScan
from scan2part_training.experiment.family import Family, Request
from scan2part_training.experiment.folder import RunFolder
from scan2part_training.points.recipes import PRESETS, PointExperiment
from scan2part_training.points.record import PointModel, PointScores


class PointFamily(Family[PointExperiment, PointModel]):
    name, settings, record, presets = "points", PointExperiment, PointModel, PRESETS

    def plan(
        self, home: Home, experiment: PointExperiment, version: str | None, progress: Progress = silent
    ) -> PointModel:
        from scan2part_training.points import data

        points, level = data.open_points(home, experiment, version, progress), str(experiment.level)
        sets = data.split(points, experiment)
        if not sets["train"]:
            raise Scan2PartError(f"The {experiment.data} points have nothing to train on, only to test. Add more.")
        return PointModel(
            dataset=data.id_of(points),
            experiment=experiment,
            classes={level: points.classes[level]},
            train_rooms=sets["train"],
            val_rooms=sets["val"],
        )

    def train(self, home: Home, model: PointModel, folder: RunFolder, progress: Progress) -> PointModel:
        from scan2part_training.points.assembly import train_model

        return train_model(home, model, folder, progress)

    def evaluate(
        self, home: Home, model: PointModel, folder: RunFolder, asked: Request, progress: Progress
    ) -> PointScores:
        from scan2part_training.points.assembly import load_model
        from scan2part_training.points.evaluation import evaluate

        return evaluate(home, model, load_model(model, folder), asked, progress)

    def predict(self, model: PointModel, folder: RunFolder, scan: RawScan) -> Prediction:
        from scan2part_training.points.assembly import load_model
        from scan2part_training.points.new_cloud import predict

        return predict(scan, model, load_model(model, folder))
