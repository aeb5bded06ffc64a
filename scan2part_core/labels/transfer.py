"""The fitted transfer: match each placed model to the scan's own object, fit it, and carry its parts across."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scan2part_core.geometry.backdrop import backdrop_planes, on_planes
from scan2part_core.geometry.oriented import OrientedPoints, PointIndex
from scan2part_core.geometry.registration import FIT_POINTS, PosedShape, fit_pose, measure_fit
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.scan_points import ScanPoints
from scan2part_core.geometry.warp import warp_onto
from scan2part_core.labels.matching import (
    MASKED,
    NORMAL_WEIGHT_M,
    UNANNOTATED,
    Candidate,
    instance_of,
    match,
    regions_of,
)
from scan2part_core.labels.part_samples import PartSamples
from scan2part_core.voxels.point_labels import PointLabels

_MARGIN_M = 0.25
_BACKDROP_PROBES = 400
# How far labels reach, in units of `reach_m`: the less the annotation says of a point, the nearer it must be.
_INSTANCE_REACH, _CLASS_REACH, _UNANNOTATED_REACH = 2.0, 1.2, 0.65
_CLOSE_M = 0.05
_CLOSE_NORMAL_WEIGHT_M, _FAR_NORMAL_WEIGHT_M = 0.03, 0.3


@dataclass(frozen=True)
class Steps:
    """The steps after matching. Each can be left out, to measure what it adds."""

    normals: bool = True
    fit: bool = True
    backdrop: bool = True
    warp: bool = True


@dataclass(frozen=True, eq=False)
class PlacedModel:
    samples: PartSamples
    category: str
    scan_from_partnet: np.ndarray
    instance: int = -1  # the scan's instance that it stands for, if that is known


@dataclass(frozen=True, eq=False)
class ObjectFit:
    scan_from_partnet: np.ndarray  # the pose that the labels use
    instance: int  # the scan's own id, or -1
    misfit_m: float  # NaN if no surface of the scan was matched to it
    confidence: float

    def to_json(self) -> dict[str, Any]:
        figures = {key: None if np.isnan(value := getattr(self, key)) else value for key in ("misfit_m", "confidence")}
        return {"scan_from_partnet": self.scan_from_partnet.ravel().tolist(), "instance": self.instance} | figures


def transfer_parts(
    scan: Scan,
    models: Sequence[PlacedModel],
    reach_m: float = 0.1,
    mask_structure: bool = True,
    steps: Steps = Steps(),
) -> tuple[list[ObjectFit], PointLabels]:
    """Each model's fit, and the scan's labels. Parts are counted through all the models."""
    vertex_region = regions_of(scan, mask_structure)
    points = ScanPoints.of(scan, vertex_region != MASKED)
    region = vertex_region[points.vertex]
    candidates = [_candidate(points, model) for model in models]
    matched = match(points, region, scan.nyu40[points.vertex], candidates)

    fits, first_part = [], 0
    part, nearest_m = np.full(len(region), -1, np.int32), np.full(len(region), np.inf)
    for model, candidate, own in zip(models, candidates, matched, strict=True):
        rows = candidate.rows[(region[candidate.rows] == own) | (region[candidate.rows] == UNANNOTATED)]
        if steps.backdrop:
            rows = _without_backdrop(points, rows, candidate)
        own_reach_m = reach_m * (_INSTANCE_REACH if instance_of(own) >= 0 else _CLASS_REACH)
        rivals = [other.shape for other, theirs in zip(candidates, matched, strict=True) if theirs == own]
        probes = _own_points(points, rows[region[rows] == own], candidate.shape, rivals, own_reach_m)
        fit = (fit_pose if steps.fit else measure_fit)(candidate.shape, probes)
        pose = fit.shape.scan_from_shape if fit.refined else model.scan_from_partnet
        fits.append(ObjectFit(pose, instance_of(own), fit.misfit_m, fit.confidence))

        local = points.oriented.take(rows).moved(fit.shape.local_from_scan)
        if steps.warp:
            local = warp_onto(fit.shape.index, probes.moved(fit.shape.local_from_scan), local)
        limits_m = np.where(region[rows] == UNANNOTATED, _UNANNOTATED_REACH * reach_m, own_reach_m)
        samples, distances_m = nearest_samples(fit.shape.index, local, limits_m.max(initial=0), steps.normals)
        won = np.flatnonzero(distances_m < np.minimum(limits_m, nearest_m[rows]))
        part[rows[won]], nearest_m[rows[won]] = first_part + model.samples.part[samples[won]], distances_m[won]
        first_part += model.samples.parts
    return fits, PointLabels(points.oriented.points, part, points.coarse)


def nearest_samples(
    index: PointIndex, points: OrientedPoints, limit_m: float, normals: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The sample whose part each point should take, or -1; and the distance to the model, or infinity.

    Where the model is not close, it differs from the object, and the way a surface faces says more than its place:
    a shelf that the model lacks should take the next shelf's label, not the side panel's.
    """
    samples, distances_m = index.nearest(points, _CLOSE_NORMAL_WEIGHT_M if normals else 0.0, limit_m)
    if normals:
        far = np.flatnonzero((distances_m > _CLOSE_M) & (samples >= 0))
        samples[far], _ = index.nearest(points.take(far), _FAR_NORMAL_WEIGHT_M, 2 * (limit_m + _FAR_NORMAL_WEIGHT_M))
    return samples, distances_m


def _candidate(points: ScanPoints, model: PlacedModel) -> Candidate:
    shape = PosedShape.at(model.samples.oriented, model.samples.area, model.scan_from_partnet)
    low, high = shape.index.box
    rows = points.in_box(shape.local_from_scan, low - _MARGIN_M, high + _MARGIN_M)
    return Candidate(shape, model.category, rows, model.instance)


def _without_backdrop(points: ScanPoints, rows: np.ndarray, model: Candidate) -> np.ndarray:
    around = points.oriented.take(points.spread(model.rows, _BACKDROP_PROBES))
    planes = backdrop_planes(model.shape.index, around.moved(model.shape.local_from_scan))
    return rows[~on_planes(points.oriented.take(rows).moved(model.shape.local_from_scan), planes)]


def _own_points(
    points: ScanPoints, rows: np.ndarray, shape: PosedShape, rivals: list[PosedShape], reach_m: float
) -> OrientedPoints:
    """Of `rows`, an even few that are within reach of a shape and no nearer to a rival."""
    probes = points.oriented.take(points.spread(rows, 2 * FIT_POINTS))
    _, distances_m = shape.nearest(probes, NORMAL_WEIGHT_M, reach_m)
    own = distances_m < reach_m
    for rival in rivals:
        if rival is not shape and rival.may_touch(shape, 2 * reach_m):
            own &= distances_m <= rival.nearest(probes, NORMAL_WEIGHT_M, reach_m)[1]
    kept = np.flatnonzero(own)
    return probes.take(kept[np.linspace(0, len(kept) - 1, min(len(kept), FIT_POINTS)).astype(int)])
