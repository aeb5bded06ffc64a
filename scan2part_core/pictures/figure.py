"""A scan's input, true classes and predicted classes side by side, as a PNG file. No browser is needed."""

from pathlib import Path

import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_core.base.output import existing_bytes, write_whole
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures.charts import panels
from scan2part_core.pictures.colours import class_colours, paint
from scan2part_core.pictures.layers import Predictions, prediction_layers
from scan2part_core.pictures.points import Points
from scan2part_core.pictures.scan_view import ScanView
from scan2part_core.pictures.thumbnails import Thumbnail

_WHITE = (255, 255, 255)
_SIGNATURE, _HEADER_BYTES = b"Software\0scan2part", 256


def write_figure(
    dataset: Dataset,
    scene: str,
    size_cm: int,
    path: Path,
    predictions: Predictions | None = None,
    *,
    level: int = BENCHMARK_LEVELS,
    selected: int | None = None,
) -> Path:
    """Write the picture, of the whole scan or round one object, and return its absolute path.

    The camera depends on the scan's surface alone, so the pictures of two models line up.
    """
    view = ScanView(dataset, scene, size_cm)
    points, rows = view.points, view.rows
    if selected is not None:
        view.require(selected)
        near = view.around(selected)
        points, rows = points.take(near), rows[near]

    level = min(level, dataset.taxonomy.depth, predictions.labels.shape[1] if predictions else level)
    labels = {f"Ground truth, level {level}": view.voxels.labels(level)[rows]}
    if predictions:
        labels["Prediction"] = prediction_layers(view.voxels, rows, predictions)[level - 1].values
    caption = f"{scene} · {size_cm} cm · version {dataset.version}{' · simulated' if dataset.simulated else ''}"
    caption = f"{caption}. {predictions.note}" if predictions else caption
    return write_panels(points, labels, dataset.taxonomy.classes(level), caption, path)


def write_panels(points: Points, labels: dict[str, np.ndarray], names: list[str], caption: str, path: Path) -> Path:
    """The points in their own colours, and beside them in those of each set of labels, by its title."""
    path = Path(path).resolve()
    if (header := existing_bytes(path, _HEADER_BYTES)) and _SIGNATURE not in header:
        raise InputError(path, "it exists, and is not a picture that scan2part wrote", "choose another name")
    camera, colours = Thumbnail(points, 720, 540), class_colours(len(names))
    painted = {"Input": points.rgb} | {title: paint(values, colours, points.rgb) for title, values in labels.items()}
    present = np.unique(list(labels.values()))
    png = panels(
        {title: camera.image(rgb, _WHITE) for title, rgb in painted.items()},
        {names[label]: colours[label] for label in present[present >= 0]},
        caption,
    )
    write_whole(path, png, place="file with --out")
    return path
