"""A prediction as a coloured PLY file, with its legend."""

from typing import Any

import numpy as np

from scan2part_core.io.ply_writer import ply_bytes
from scan2part_core.pictures.colours import class_colours, hex_colours, paint
from scan2part_training.data.grouping import majority_labels
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.scan_prediction import ScanPrediction


def legend(prediction: Prediction) -> dict[str, list[dict[str, Any]]]:
    """For each level, each class's label, name, colour, vertices and, if they were predicted, instances."""
    levels = {}
    for level, names in prediction.classes.items():
        labels, colours = prediction.labels[level], hex_colours(class_colours(len(names)))
        vertices = np.bincount(labels[labels >= 0], minlength=len(names)).tolist()
        owners = majority_labels(prediction.instances[level], labels) if level in prediction.instances else None
        levels[level] = [
            {"label": label, "class": name, "colour": colours[label], "vertices": vertices[label]}
            | {"instances": None if owners is None else int((owners == label).sum())}
            for label, name in enumerate(names)
        ]
    return levels


def labelled_ply(prediction: ScanPrediction, mark: str) -> bytes:
    """The scan's vertices and faces in their order, coloured by the finest level. Comments hold the legend."""
    scan = prediction.source.file_mesh
    count, finest = len(scan.vertices), list(prediction.classes)[-1]
    properties = {f"label_{level}": labels.astype(np.int32) for level, labels in prediction.labels.items()}
    instances = {f"instance_{level}": ids.astype(np.int32) for level, ids in prediction.instances.items()}
    properties["instance"] = next(iter(instances.values()), np.full(count, -1, np.int32))
    properties |= {name: ids for name, ids in instances.items() if name != "instance_1"}
    plain = prediction.source.scan.in_file_order(prediction.source.scan.rgb, 128)
    rgb = paint(prediction.labels[finest], class_colours(len(prediction.classes[finest])), plain)
    comments = [
        f"label_{level} {row['label']} {row['colour']} {row['class']}"
        for level, rows in legend(prediction).items()
        for row in rows
    ]
    faces = scan.faces if len(scan.faces) else None
    return ply_bytes(scan.vertices, faces, rgb=rgb, properties=properties, comments=[mark, *comments])
