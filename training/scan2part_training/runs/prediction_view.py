"""The prediction for a new scan, in the viewer or as a picture. The scan is shown upright, in metres."""

from pathlib import Path

import numpy as np

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.geometry.neighbours import thin
from scan2part_core.geometry.oriented import unit
from scan2part_core.geometry.triangles import areas
from scan2part_core.pictures.colours import class_colours
from scan2part_core.pictures.figure import write_panels
from scan2part_core.pictures.pages import write_page
from scan2part_core.pictures.points import Points
from scan2part_core.pictures.viewer import Layer, packed_scene, scenes_page
from scan2part_core.voxels.cloud import surface_of
from scan2part_training.data.scan_prediction import ScanPrediction

_SPACING_M = 0.025
_MOST_POINTS = 300_000
_DRAWS_PER_POINT = 5
_MARGIN_M = 0.4


def write_prediction_view(prediction: ScanPrediction, path: Path, level: int, selected: int | None = None) -> Path:
    """A page, or a picture if `path` ends in .png. With `selected`, only that object and what lies round it."""
    points, vertices = _discs(prediction)
    if selected is not None:
        near = _near_object(prediction, selected, points)
        points, vertices = points.take(near), vertices[near]
    levels = list(prediction.classes)
    shown = max((one for one in levels if int(one) <= level), default=levels[0])
    name, about = prediction.file.name, f"Predictions of {prediction.run}"
    if path.suffix.lower() == ".png":
        labels = {f"Prediction, level {shown}": prediction.labels[shown][vertices]}
        return write_panels(points, labels, prediction.classes[shown], f"{name}. {about}.", path)

    layers = [
        Layer("Predicted", one, prediction.labels[one][vertices], names, class_colours(len(names)), hover="Predicted")
        for one, names in prediction.classes.items()
    ]
    for one, ids in prediction.instances.items():
        names, table = prediction.classes[one], zip(*prediction.instance_table(one), strict=True)
        described = [
            f"{names[label]} · {number} · {confidence:.0%}" for number, (label, confidence) in enumerate(table)
        ]
        layers.append(Layer("Found", one, ids[vertices], described, class_colours(len(described))))
    notes = [f"{about}: {len(prediction.objects):,} objects.", *prediction.notes]
    return write_page(scenes_page([packed_scene(name, points, layers, notes=notes, first=levels.index(shown))]), path)


def _discs(prediction: ScanPrediction) -> tuple[Points, np.ndarray]:
    """Points spread evenly over the surface, and the nearest corner of each one's face, as a vertex of the file."""
    scan, (surface, source) = prediction.source.scan, surface_of(prediction.source.scan)
    area_m2 = areas(surface.vertices, surface.faces).sum()
    spacing_m = max(_SPACING_M, np.sqrt(area_m2 / _MOST_POINTS))
    drawn, normals, faces = surface.scatter(
        1 + int(_DRAWS_PER_POINT * area_m2 / spacing_m**2), np.random.default_rng(0)
    )
    positions_m, cells = thin(drawn, spacing_m)
    firsts = np.unique(cells, return_index=True)[1]
    corners = surface.faces[faces[firsts]]
    nearest = np.linalg.norm(surface.vertices[corners] - positions_m[:, None], axis=2).argmin(axis=1)
    rows = source[corners[np.arange(len(corners)), nearest]]
    vertices = np.flatnonzero(prediction.source.kept)[rows]
    is_furniture = next(iter(prediction.labels.values()))[vertices] >= 0
    return Points(positions_m, unit(normals[firsts]), scan.rgb[rows], is_furniture, float(spacing_m)), vertices


def _near_object(prediction: ScanPrediction, number: int, points: Points) -> np.ndarray:
    if number >= len(prediction.objects):
        raise Scan2PartError(f"There is no object {number}: {len(prediction.objects)} were found, counted from 0.")
    source = prediction.source
    own_m = source.scan.in_file_order(source.scan.mesh.vertices)[prediction.objects[number].vertices]
    low_m, high_m = own_m.min(axis=0) - _MARGIN_M, own_m.max(axis=0) + _MARGIN_M
    return ((points.positions_m >= low_m) & (points.positions_m <= high_m)).all(axis=1)
