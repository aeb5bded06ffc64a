"""A scan of a version in the viewer."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.labelled import LabelledVoxels, View
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures.colours import class_colours
from scan2part_core.pictures.pages import write_page
from scan2part_core.pictures.points import surface_points
from scan2part_core.pictures.viewer import Layer, Overlay, viewer_page

_VERDICTS = {"wrong class": (224, 72, 78), "missed": (242, 142, 43), "background taken for furniture": (148, 103, 208)}


@dataclass(frozen=True)
class Answers:
    """What a model says of the voxels in one view of a scan."""

    note: str
    view: View
    labels: np.ndarray  # int [N, levels]: an index into the taxonomy's classes; -1 for background
    instances: dict[int, tuple[np.ndarray, np.ndarray]]  # by level: each voxel's instance or -1, and their classes


def write_view(dataset: Dataset, scene: str, size_cm: int, path: Path, answers: Answers | None = None) -> Path:
    """Write a scan's page, and return its absolute path."""
    voxels = dataset.voxels(scene, size_cm)
    points, rows = surface_points(voxels)
    [split] = dataset.scenes.split[dataset.scenes.scene == scene]
    notes = [
        f"{size_cm} cm · {split} set · version {dataset.version}",
        "A simulated room, model-labelled." if dataset.simulated else "A ScanNet room, model-labelled.",
    ]
    layers, first = label_layers(voxels, rows), min(dataset.taxonomy.depth, BENCHMARK_LEVELS) - 1
    if answers:
        notes.append(answers.note)
        layers, first = layers + answer_layers(voxels, rows, answers), first + len(layers)
    page = viewer_page(
        scene,
        points,
        layers,
        overlay=Overlay("CAD models", *dataset.cad_mesh(scene)),
        notes=notes,
        first=first,
    )
    return write_page(page, path)


def label_layers(voxels: LabelledVoxels, rows: np.ndarray) -> list[Layer]:
    """For some rows: the classes at each level, then the instances, then the parts before any pruning."""
    taxonomy, parts, shown = voxels.taxonomy, voxels.parts, voxels.part[rows]
    one_per_part = replace(voxels, part=np.arange(len(parts)))

    def layer(group: str, name: str, of_part: np.ndarray, names: list[str]) -> Layer:
        return Layer(group, name, np.append(of_part, -1)[shown], names, class_colours(len(names)), of_part)

    classes, instances = [], []
    for level in range(1, taxonomy.depth + 1):
        names, labels, ids = taxonomy.classes(level), one_per_part.labels(level), one_per_part.instances(level)
        classes.append(layer("Class", str(level), labels, names))
        known, firsts = np.unique(ids, return_index=True)
        described = [f"{names[labels[part]]} · object {parts[part].object}" for part in firsts[known >= 0]]
        ranks = np.where(ids >= 0, np.searchsorted(known[known >= 0], ids), -1)
        instances.append(layer("Instance", str(level), ranks, described))
    paths, path_of_part = np.unique([part.path for part in parts], return_inverse=True)
    return [*classes, *instances, layer("PartNet", "unpruned", path_of_part, paths.tolist())]


def answer_layers(voxels: LabelledVoxels, rows: np.ndarray, answers: Answers) -> list[Layer]:
    """For some rows: a model's classes, its errors and its instances. A voxel of unknown class is never an error."""
    in_view = voxels.rows_in(answers.view)
    place = np.full(len(voxels), -1)
    place[in_view] = np.arange(len(in_view))

    def shown(values: np.ndarray) -> np.ndarray:
        return np.append(values, -1)[place[rows]]

    classes, errors, instances = [], [], []
    for level, column in enumerate(answers.labels.T[: voxels.taxonomy.depth], 1):
        names, true, given = voxels.taxonomy.classes(level), voxels.labels(level)[rows], shown(column)
        classes.append(Layer("Predicted", str(level), given, names, class_colours(len(names))))
        mistakes = [
            (true >= 0) & (given >= 0) & (true != given),
            (true >= 0) & (given < 0),
            voxels.background[rows] & (given >= 0),
        ]
        colours = np.array(list(_VERDICTS.values()), np.uint8)
        errors.append(Layer("Errors", str(level), np.select(mistakes, range(3), -1), list(_VERDICTS), colours))
        if level in answers.instances:
            ids, owners = answers.instances[level]
            described = [f"{names[owner]} · {number}" for number, owner in enumerate(owners)]
            instances.append(Layer("Found", str(level), shown(ids), described, class_colours(len(owners))))
    return [*classes, *errors, *instances]
