"""Scoring a finished model on one set, and labelling ScanNet's hidden test scans. No torch is needed here."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.base.ids import room_of
from scan2part_core.base.output import require_empty
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import open_dataset
from scan2part_core.io.files import fetch_again, parse_file
from scan2part_core.points.sets import PointSet
from scan2part_core.sources.scannet import instances as scannet
from scan2part_core.store.clouds import Cloud
from scan2part_training.data.prediction import Labelling
from scan2part_training.data.scans import ScanSet
from scan2part_training.experiment.family import Request
from scan2part_training.points import data, submission
from scan2part_training.points.record import PointModel, PointScores
from scan2part_training.points.results import Label, Labelled
from scan2part_training.points.scoring import Pair, evaluate_clouds
from scan2part_training.scoring.folder import PredictionWriter


def evaluate(home: Home, model: PointModel, label: Label, asked: Request, progress: Progress) -> PointScores:
    experiment, level = model.experiment, str(model.experiment.level)
    points = data.open_points(home, experiment, asked.version or model.dataset, progress)
    items = _fair_items(model, points, asked.split)
    write = _writer(home, model, points, asked)

    def pairs() -> Iterator[Pair]:
        for done, (item, cloud) in enumerate(points.clouds(home.store(), items, level), 1):
            write(item, cloud, answer := label(cloud.xyz, cloud.rgb))
            yield Pair.of(cloud, answer)
            progress("Scoring", done, len(items))

    summary = evaluate_clouds(pairs(), experiment, model.names)
    return PointScores(
        dataset=data.id_of(points),
        split=asked.split,
        scans=len(items),
        simulated=points.simulated,
        data=experiment.data,
        over_defined={figure: summary.over_defined(figure) for figure in summary.per_class},
        miou={level: summary.over_defined("iou")},
        remarks=points.remarks(),
        partial=bool(points.missing),
        missing=points.missing,
        recipe=experiment.recipe,
        **vars(summary),
    )


def submit(home: Home, label: Label, folder: Path, progress: Progress) -> list[str]:
    """Write a submission for the scans in ScanNet's `scans_test/`, and name them."""
    meshes = scannet.hidden_scans(home.source_folder(home.settings().sources, "scannet"))
    require_empty(folder)
    for done, (scene, file) in enumerate(meshes.items(), 1):
        xyz, rgb, _ = parse_file(file, scannet.parse_vertices, fetch_again())
        submission.write(folder, submission.scannet_answer(scene, label(xyz, rgb)))
        progress("Labelling test scans", done, len(meshes))
    return list(meshes)


def _fair_items(model: PointModel, points: PointSet, split: str) -> list[str]:
    """The rooms or shapes of a set. Points other than the model's own must have its classes, and new test rooms."""
    experiment, version = model.experiment, data.id_of(points)
    if not (items := data.split(points, experiment).get(split)):
        where = f", in Area_{experiment.test_area}" * (experiment.data == "s3dis" and split == "test")
        raise Scan2PartError(f"The {experiment.data} points {version} have no {split} set{where}. Add to the sources.")
    if version != model.dataset:
        fix = f"Evaluate on the model's own, {model.dataset}, or train again."
        if points.classes[str(experiment.level)] != model.names:
            raise Scan2PartError(f"The classes of {version} differ from the model's. {fix}")
        seen = set(map(room_of, model.train_rooms + model.val_rooms)).intersection(map(room_of, items))
        if seen and split == "test":
            raise Scan2PartError(f"The test set of {version} holds {some(sorted(seen))}, known to the model. {fix}")
    return items


def _writer(home: Home, model: PointModel, points: PointSet, asked: Request) -> Callable[[str, Cloud, Labelled], None]:
    experiment, folder = model.experiment, asked.out
    if folder is None:
        return lambda item, cloud, answer: None
    if files := submission.FILES.get(experiment.data):
        require_empty(folder)
        return lambda item, cloud, answer: submission.write(folder, files(item, Pair.of(cloud, answer)))

    dataset, column = open_dataset(home, data.id_of(points)), experiment.level - 1
    writer = PredictionWriter(folder, ScanSet(dataset, asked.split, size_cm=experiment.size_cm, view=experiment.view))
    writer.finish()

    def write_voxels(scene: str, cloud: Cloud, answer: Labelled) -> None:
        labels = np.full((len(cloud), len(points.classes)), -1)
        labels[:, column] = answer.label
        coords = np.floor(cloud.xyz * (100 / experiment.size_cm)).astype(np.int32)
        writer.add(scene, coords, Labelling(labels, {column: answer.instance}, {column: answer.point_confidences()}))

    return write_voxels
