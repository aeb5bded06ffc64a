"""Labelling a new mesh or bare point cloud with a model of points: make its points as in training, and carry back."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from scan2part_core.base.errors import error_context
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.surface import Surface
from scan2part_core.store.clouds import check_extent
from scan2part_training.data.inspection import check_content
from scan2part_training.data.prediction import Model, Prediction
from scan2part_training.data.raw_scan import RawScan, as_sample
from scan2part_training.data.sample import Sample
from scan2part_training.points.recipes import PointExperiment
from scan2part_training.points.record import PointModel


def predict(scan: RawScan, model: PointModel, network: Model) -> Prediction:
    """Each vertex takes the labels of the nearest point that the model saw."""
    settings, level = model.experiment, model.experiment.predicted_level
    _check_fits(scan, settings)
    if (points := _points(scan, settings)) is None:
        sample, rows = Sample.of_points(scan.vertices, scan.rgb), np.arange(len(scan.vertices))
    else:
        rgb = scan.rgb[KDTree(scan.vertices).query(points)[1]] if settings.colour and scan.rgb is not None else None
        sample, rows = Sample.of_points(points, rgb), KDTree(points).query(scan.vertices)[1]
    things = model.names[:-1] if settings.view == "scene" else model.names
    return network(sample).at_vertices(rows, {level: things})


def _check_fits(scan: RawScan, settings: PointExperiment) -> None:
    if settings.labels_rooms:
        with error_context(scan.file, "scale it to metres, remove stray points, or cut it into smaller scans"):
            check_extent(scan.vertices)
    check_content(scan, settings.colour, settings.data == "scan2part" and settings.view == "objects")


def _points(scan: RawScan, settings: PointExperiment) -> np.ndarray | None:
    """What the model is to see, in the scan's frame; None for the vertices themselves."""
    size_m = settings.size_cm / 100
    if settings.data == "scan2part" and len(scan.faces):
        sample, positions = as_sample(scan, settings.size_cm, colour=False)
        return (sample.coords + 0.5 - positions[0]) * size_m + scan.vertices[0]
    if settings.data == "scan2part":
        return _observed_centres(scan.vertices.astype(float), size_m)
    if settings.data == "partnet" and len(scan.faces):
        surface = Surface(Mesh(scan.vertices, scan.faces))
        return surface.sample(settings.test_points or settings.points)[0] if len(surface.faces) else None
    return None


def _observed_centres(points: np.ndarray, size_m: float) -> np.ndarray:
    """As in the dataset, a voxel is observed if its centre is within one side of the surface: here, of a point."""
    occupied = np.unique(np.floor(points / size_m), axis=0)
    near = np.unique((occupied[:, None] + list(product((-1, 0, 1), repeat=3))).reshape(-1, 3), axis=0)
    centres = (near + 0.5) * size_m
    return centres[np.isfinite(KDTree(points).query(centres, distance_upper_bound=size_m)[0])]
