"""Labelling a new mesh or bare point cloud with a model of points: make its points as in training, and carry back."""

import numpy as np
from scipy.spatial import KDTree

from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.surface import Surface
from scan2part_training.data.new_scan import as_sample
from scan2part_training.data.prediction import Model, Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.points.recipes import PointExperiment
from scan2part_training.points.record import PointModel

_PARTNET_FROM_UPRIGHT = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def label_vertices(record: PointModel, model: Model, scan: Scan) -> Prediction:
    """Each vertex takes the labels of the nearest point that the model saw."""
    settings, vertices = record.experiment, scan.mesh.vertices
    if (points := _points(scan, settings)) is None:
        points, rgb, rows = vertices, scan.rgb, np.arange(len(vertices))
    else:
        rgb, rows = scan.rgb[KDTree(vertices).query(points)[1]], KDTree(points).query(vertices)[1]
    if settings.subject == "shape":
        points = points @ _PARTNET_FROM_UPRIGHT.T
    things = record.names[:-1] if settings.view == "scene" else record.names
    return model(Sample.of_points(points, rgb)).at_vertices(rows, {settings.predicted_level: things})


def _points(scan: Scan, settings: PointExperiment) -> np.ndarray | None:
    """What the model is to see, in the scan's frame; None for the vertices themselves."""
    if settings.data == "scan2part":
        return (as_sample(scan, settings.size_cm, colour=False)[0].coords + 0.5) * settings.size_cm / 100
    if settings.data == "partnet" and not scan.is_cloud:
        return Surface(scan.mesh).sample(settings.test_points or settings.points)[0]
    return None
