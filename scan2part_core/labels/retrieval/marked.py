"""The points of a scan that belong to each object that it marks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scan2part_core.geometry.registration import PosedShape
from scan2part_core.geometry.scan import Box, MarkedObject, Scan
from scan2part_core.geometry.scan_points import ScanPoints
from scan2part_core.geometry.transforms import affine
from scan2part_core.labels.matching import NORMAL_WEIGHT_M
from scan2part_core.labels.transfer import PlacedModel, Steps, transfer_parts
from scan2part_core.voxels.columns import NYU40_STRUCTURE, among

_MARGIN_M, _TOP_M, _AROUND_M = 0.03, 0.05, 0.12
_WALL_M, _FLOOR_M = 0.015, 0.07  # how far inside a box a wall, and the floor, may lie
_NYU40_FLOOR = 2
_COVERED_M, _PROBES = 0.08, 200


def boxes_of(objects: Sequence[MarkedObject]) -> dict[int, Box]:
    """By number, for the objects that have no instance."""
    return {one.number: one.box for one in objects if one.box and one.instance < 0}


def marked_rows(scan: Scan, points: ScanPoints, objects: Sequence[MarkedObject]) -> dict[int, np.ndarray]:
    """Each object's rows of `points`, by its number. An instance goes before a box.

    Where boxes overlap, as a chair's does a table's, the smaller has the points, except for the top of the larger.
    """
    instance = scan.instance[points.vertex] if scan.instance is not None else np.full(len(points.vertex), -1)
    rows = {one.number: np.flatnonzero(instance == one.instance) for one in objects if one.instance >= 0}
    free = ~among(scan.nyu40, NYU40_STRUCTURE)[points.vertex] & ~np.isin(instance, [*map(_instance_of, objects)])
    boxes = boxes_of(objects)
    owner, on_top = np.full(len(free), -1), np.zeros(len(free), bool)
    for number, box in sorted(boxes.items(), key=lambda pair: -np.prod(pair[1].size_m)):
        inside, top, _ = _in_box(points, box)
        owner[inside[free[inside] & ~on_top[inside]]] = number
        on_top[top] = True
    return rows | {number: np.flatnonzero(owner == number) for number in boxes}


def with_boxes_as_instances(scan: Scan, objects: Sequence[MarkedObject]) -> Scan:
    """For the transfer: each box's vertices become the instance with its number, and its backdrop becomes floor."""
    points, count = ScanPoints.of(scan, np.zeros(len(scan.rgb), bool)), len(scan.rgb)
    instance = np.full(count, -1, np.int32) if scan.instance is None else scan.instance.copy()
    nyu40, rows = scan.nyu40.copy(), marked_rows(scan, points, objects)
    for number in (boxes := boxes_of(objects)):
        instance[rows[number]] = number
    for box in boxes.values():
        backdrop = _in_box(points, box)[2]
        nyu40[backdrop[(instance[backdrop] < 0) & (nyu40[backdrop] == 0)]] = _NYU40_FLOOR
    return replace(scan, nyu40=nyu40, instance=instance)


class PlacedFurniture:
    """The models that already stand in a scan. Retrieval leaves their objects alone."""

    def __init__(self, scan: Scan, models: Sequence[PlacedModel]) -> None:
        fits = transfer_parts(scan, models, steps=Steps(fit=False, warp=False))[0] if models else []
        self._instances = {fit.instance for fit in fits} - {-1}
        self._shapes = [
            (model.category, PosedShape.at(model.samples.oriented, model.samples.area, model.scan_from_partnet))
            for model in models
        ]

    def covers(self, one: MarkedObject, category: str, points: ScanPoints, rows: np.ndarray) -> bool:
        """Is a model matched to the object's instance, or does one of its category lie on most of it?"""
        probes = points.oriented.take(points.spread(rows, _PROBES))
        shapes = (shape for theirs, shape in self._shapes if theirs == category)
        near = ((shape.nearest(probes, NORMAL_WEIGHT_M, _COVERED_M)[0] >= 0).sum() for shape in shapes)
        return one.instance in self._instances or any(count > len(probes) / 2 for count in near)


def _instance_of(one: MarkedObject) -> int:
    return one.instance if one.instance >= 0 else -2  # -1 is that of points with none


def _in_box(points: ScanPoints, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows in a box, those on its top, and its backdrop: the floor and walls, which face into it from its sides."""
    cosine, sine = np.cos(np.radians(box.heading_deg)), np.sin(np.radians(box.heading_deg))
    box_from_scan = np.linalg.inv(affine([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]], box.center_m))
    half_m = np.array(box.size_m) / 2
    rows = points.in_box(box_from_scan, -half_m - _AROUND_M, half_m + _AROUND_M)
    local = points.oriented.take(rows).moved(box_from_scan)
    at_side = np.abs(local.points) > np.maximum(half_m - _WALL_M, half_m / 2)
    at_side[:, 2] = -local.points[:, 2] > max(half_m[2] - _FLOOR_M, half_m[2] / 2)
    backdrop = (at_side & (local.normals * np.sign(local.points) < -0.7)).any(axis=1)
    inside = (np.abs(local.points) < half_m + _MARGIN_M).all(axis=1) & ~backdrop
    return rows[inside], rows[inside & (local.points[:, 2] > half_m[2] - _TOP_M)], rows[backdrop]
