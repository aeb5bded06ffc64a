"""Scoring a finished model on one split, and labelling ScanNet's hidden test scans."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.output import require_empty, write_whole
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.dataset.point_set import PointSet
from scan2part_core.dataset.version import open_dataset
from scan2part_core.io.files import fetch_again, parse_file
from scan2part_core.sources.scannet import points as scannet
from scan2part_training.data.prediction import Model, Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.data.scans import ScanSet
from scan2part_training.experiment.family import Request
from scan2part_training.experiment.run import Run
from scan2part_training.points import data, submission
from scan2part_training.points.record import PointModel, PointScores
from scan2part_training.points.scoring import Pairs, evaluate_clouds
from scan2part_training.protocols.origin import HEADING
from scan2part_training.scoring.folder import PredictionWriter, tests_on_rescans
from scan2part_training.scoring.leakage import TrainingData, scan_rooms


def evaluate(home: Home, run: Run[PointModel], predict: Model, request: Request) -> PointScores:
    model, progress = run.record, request.progress
    experiment, level = model.experiment, model.experiment.predicted_level
    points = data.open_points(home, experiment, request.version, progress)
    items = _items_to_score(model, points, request.split)
    dataset = open_dataset(home, data.id_of(points)) if experiment.uses_versions else None
    rooms = scan_rooms(items, dataset)
    seen = model.training_data(run.name, dataset)
    rescans = dataset is not None and tests_on_rescans(dataset)
    seen.refuse_leak(data.id_of(points), request.split, rooms, rescans_allowed=rescans)
    write = _writer(home, model, points, request, seen)

    def pairs() -> Pairs:
        for done, (item, cloud) in enumerate(points.clouds(home.store(), items, level), 1):
            truth = Sample.of_points(cloud.xyz, cloud.rgb, cloud.label, cloud.instance)
            write(item, truth, prediction := predict(truth))
            yield truth, prediction
            progress("Scoring", done, len(items))

    metrics, counts = evaluate_clouds(pairs(), experiment, model.names)
    return PointScores(
        dataset=data.id_of(points),
        split=request.split,
        scans=len(items),
        simulated=points.simulated,
        run=seen.run,
        shared_rooms=seen.shared_rooms(rooms, request.notify),
        data=experiment.data,
        over_defined={key: metrics.over_defined(key) for key in metrics.per_class},
        miou={level: metrics.over_defined("iou")},
        remarks=points.remarks(),
        partial=bool(points.missing),
        missing=points.missing,
        recipe=experiment.recipe,
        means=metrics.means,
        per_class=metrics.per_class,
        counts=counts.tolist(),
    )


def submit(home: Home, predict: Model, folder: Path, progress: Progress) -> list[str]:
    """Write a submission for the scans in ScanNet's `scans_test/`, and name them."""
    meshes = scannet.hidden_scans(home.source_folder(home.settings().sources, "scannet"))
    require_empty(folder)
    for done, (scene, file) in enumerate(meshes.items(), 1):
        xyz, rgb, _ = parse_file(file, scannet.parse_vertices, fetch_again())
        submission.write(folder, submission.scannet_prediction(scene, predict(Sample.of_points(xyz, rgb))))
        progress("Labelling test scans", done, len(meshes))
    return list(meshes)


def _items_to_score(model: PointModel, points: PointSet, split: str) -> list[str]:
    """The rooms or shapes of a split. The points must have the model's classes."""
    experiment, version = model.experiment, data.id_of(points)
    if not (items := data.split(points, experiment).get(split)):
        where = f", in Area_{experiment.test_area}" if experiment.data == "s3dis" and split == "test" else ""
        raise Scan2PartError(
            f"The {experiment.data} points {version} have no {split} split{where}. Add to the sources."
        )
    if points.classes[experiment.predicted_level] != model.names:
        raise Scan2PartError(
            f"The classes of {version} differ from the model's. Evaluate on its own, {model.dataset}, or train again."
        )
    return items


def _writer(
    home: Home, model: PointModel, points: PointSet, request: Request, seen: TrainingData
) -> Callable[[str, Sample, Prediction], None]:
    experiment, folder = model.experiment, request.out
    if folder is None:
        return lambda item, truth, prediction: None
    if files := submission.FILES.get(experiment.data):
        require_empty(folder)
        write_whole(folder / HEADING, json.dumps({"model": seen.model_dump()}).encode())
        return lambda item, truth, prediction: submission.write(folder, files(item, truth, prediction))

    dataset = open_dataset(home, data.id_of(points))
    writer = PredictionWriter(
        folder, ScanSet(dataset, request.split, size_cm=experiment.size_cm, view=experiment.view), seen
    )

    def write_voxels(scene: str, truth: Sample, prediction: Prediction) -> None:
        writer.add(scene, np.floor(truth.coords * (100 / experiment.size_cm)).astype(np.int32), prediction)

    return write_voxels
