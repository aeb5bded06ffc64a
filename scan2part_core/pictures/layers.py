"""The viewer's layers for a scan's labels and for a model's predictions."""

from dataclasses import dataclass, replace

import numpy as np

from scan2part_core.labels.labelled import LabelledVoxels, View
from scan2part_core.pictures.colours import class_colours
from scan2part_core.pictures.viewer import Layer

_ERRORS = {"wrong class": (224, 72, 78), "missed": (242, 142, 43), "background taken for furniture": (148, 103, 208)}


@dataclass(frozen=True)
class Predictions:
    """What a model says of the voxels in one view of a scan."""

    note: str
    view: View
    labels: np.ndarray  # int [N, levels]: an index into the taxonomy's classes; -1 for background
    instances: dict[int, tuple[np.ndarray, np.ndarray]]  # by level: each voxel's instance or -1, and their classes


def label_layers(voxels: LabelledVoxels, rows: np.ndarray) -> list[Layer]:
    """For some rows: the classes at each level, then the instances, then the parts before any pruning."""
    taxonomy, parts, shown = voxels.taxonomy, voxels.parts, voxels.part[rows]
    one_per_part = replace(voxels, part=np.arange(len(parts)))

    def layer(group: str, name: str, of_part: np.ndarray, names: list[str], hover: str = "") -> Layer:
        return Layer(group, name, np.append(of_part, -1)[shown], names, class_colours(len(names)), of_part, hover)

    classes, instances = [], []
    for level in range(1, taxonomy.depth + 1):
        names, labels, ids = taxonomy.classes(level), one_per_part.labels(level), one_per_part.instances(level)
        classes.append(layer("Class", str(level), labels, names, "True class"))
        known, firsts = np.unique(ids, return_index=True)
        described = [f"{names[labels[part]]} · object {parts[part].object}" for part in firsts[known >= 0]]
        ranks = np.where(ids >= 0, np.searchsorted(known[known >= 0], ids), -1)
        instances.append(layer("Instance", str(level), ranks, described))
    paths, path_of_part = np.unique([part.path for part in parts], return_inverse=True)
    return [*classes, *instances, layer("PartNet", "unpruned", path_of_part, paths.tolist())]


def prediction_layers(voxels: LabelledVoxels, rows: np.ndarray, predictions: Predictions) -> list[Layer]:
    """For some rows: a model's classes, its errors and its instances. A voxel of unknown class is never an error."""
    in_view = voxels.rows_in(predictions.view)
    place = np.full(len(voxels), -1)
    place[in_view] = np.arange(len(in_view))
    background = voxels.background[rows] & (place[rows] >= 0)

    def shown(values: np.ndarray) -> np.ndarray:
        return np.append(values, -1)[place[rows]]

    classes, errors, instances = [], [], []
    for level, column in enumerate(predictions.labels.T[: voxels.taxonomy.depth], 1):
        names, true, given = voxels.taxonomy.classes(level), voxels.labels(level)[rows], shown(column)
        classes.append(Layer("Predicted", str(level), given, names, class_colours(len(names)), hover="Predicted"))
        errors.append(_error_layer(level, true, given, background))
        if level in predictions.instances:
            ids, owners = predictions.instances[level]
            described = [f"{names[owner]} · {number}" for number, owner in enumerate(owners)]
            instances.append(Layer("Found", str(level), shown(ids), described, class_colours(len(owners))))
    return [*classes, *errors, *instances]


def _error_layer(level: int, true: np.ndarray, given: np.ndarray, background: np.ndarray) -> Layer:
    furniture = true >= 0
    kinds = [furniture & (given >= 0) & (true != given), furniture & (given < 0), background & (given >= 0)]
    among = [("furniture", int(furniture.sum()))] * 2 + [("background", int(background.sum()))]
    colours = np.array(list(_ERRORS.values()), np.uint8)
    return Layer("Errors", str(level), np.select(kinds, range(3), -1), list(_ERRORS), colours, among=among)
