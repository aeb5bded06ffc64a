"""Fitting a shape to an object's points: ICP over rotation, translation and a scale per axis, near a given pose."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scan2part_core.geometry.oriented import OrientedPoints, PointIndex
from scan2part_core.geometry.transforms import affine, apply
from scan2part_core.geometry.triangles import Vector, cross, dot, kernel, minus, row

FIT_POINTS = 400
"""More points than this make the fit hardly better."""

_FEWEST_POINTS = 20
_REACH_M = 0.3
# For each round, coarse to fine: the scale of the Cauchy weights, and how much normals count in matching.
_SCALES_M, _NORMAL_WEIGHTS_M = np.geomspace(0.07, 0.012, 8), np.geomspace(0.12, 0.025, 8)
_DISC = 1.5  # each sample stands for a disc of surface, whose radius is this many times their spacing
_PRIOR = 0.003 * np.array([1, 0.25, 1, 0.16, 0.16, 0.16, 1, 1, 1])  # on the rotation, log scales and translation
_CLOSE_M = 0.02
_LEAST_GAIN = 0.02  # in confidence


@dataclass(frozen=True)
class Bounds:
    """How far a fit may move a shape from its given pose."""

    rotation_deg: float = 12
    scale: float = 1.25  # or its inverse, along each axis
    shift_m: float = 0.15


@dataclass(frozen=True, eq=False)
class PosedShape:
    """A shape's samples at a pose in a scan.

    They are indexed once, in a local frame that has the shape's axes and centre, in metres. A new pose only changes
    how queries reach that frame.
    """

    index: PointIndex
    local_from_shape: np.ndarray
    local_from_scan: np.ndarray
    area_m2: float  # of the sampled surface, at the given pose

    @classmethod
    def at(cls, samples: OrientedPoints, area: float, scan_from_shape: np.ndarray) -> "PosedShape":
        """`samples`, best in `search_order`, and the `area` that they cover are in the shape's own frame and unit."""
        left, scales, right = np.linalg.svd(scan_from_shape[:3, :3])
        centre = apply(scan_from_shape, samples.points[::16].mean(axis=0))
        local_from_scan = np.linalg.inv(affine(left @ right, centre))
        local_from_shape = local_from_scan @ scan_from_shape
        area_m2 = area * float(scales @ np.roll(scales, 1)) / 3
        return cls(PointIndex(samples.moved(local_from_shape)), local_from_shape, local_from_scan, area_m2)

    @property
    def scan_from_shape(self) -> np.ndarray:
        return np.linalg.solve(self.local_from_scan, self.local_from_shape)

    @property
    def disc_m(self) -> float:
        return _DISC * math.sqrt(self.area_m2 / len(self.index.samples))

    @cached_property
    def sphere(self) -> tuple[np.ndarray, float]:
        """The centre, in the scan's frame, and the radius of a ball that holds the shape."""
        scan_from_local = np.linalg.inv(self.local_from_scan)
        low, high = apply(scan_from_local, np.array(self.index.box))
        return (low + high) / 2, math.dist(low, high) / 2

    def may_touch(self, other: "PosedShape", gap_m: float) -> bool:
        """False if the two are certainly more than `gap_m` apart."""
        return math.dist(self.sphere[0], other.sphere[0]) <= self.sphere[1] + other.sphere[1] + gap_m

    def nearest(self, points: OrientedPoints, normal_weight_m: float, limit_m: float) -> tuple[np.ndarray, np.ndarray]:
        """`PointIndex.nearest`, for points in the scan's frame."""
        return self.index.nearest(points.moved(self.local_from_scan), normal_weight_m, limit_m)


@dataclass(frozen=True)
class PoseFit:
    shape: PosedShape
    refined: bool  # False: the given pose was kept
    misfit_m: float  # the median distance from the points to the shape
    confidence: float  # from 0 to 1: how much of the points lies on the shape and faces its way


def fit_pose(given: PosedShape, points: OrientedPoints, bounds: Bounds = Bounds()) -> PoseFit:
    """Fit a shape to points that are spread evenly over an object. A fit that is not clearly better is dropped.

    Distances run from the points to the shape only, since a scan shows just part of an object.
    """
    before = measure_fit(given, points)
    if len(points) < _FEWEST_POINTS:
        return before
    local, motion, step = points.moved(given.local_from_scan), np.zeros(9), np.eye(4)
    samples = given.index.samples
    for scale_m, normal_weight_m in zip(_SCALES_M, _NORMAL_WEIGHTS_M, strict=True):
        moved = local.moved(step)
        rows, _ = given.index.nearest(moved, normal_weight_m, _REACH_M)
        hessian, gradient = _normal_equations(
            moved.points, moved.normals, samples.points, samples.normals, rows, given.disc_m, scale_m
        )
        motion = _bounded(motion - np.linalg.solve(hessian + np.diag(_PRIOR), gradient + _PRIOR * motion), bounds)
        step = _matrix(motion)
    after = measure_fit(replace(given, local_from_scan=step @ given.local_from_scan), points)
    return replace(after, refined=True) if after.confidence > before.confidence + _LEAST_GAIN else before


def measure_fit(shape: PosedShape, points: OrientedPoints) -> PoseFit:
    """How well a shape fits some points as it stands. Without points, the misfit is NaN and the confidence 0."""
    if not len(points):
        return PoseFit(shape, False, np.nan, 0.0)
    local, samples = points.moved(shape.local_from_scan), shape.index.samples
    rows, _ = shape.index.nearest(local, _NORMAL_WEIGHTS_M[-1], _REACH_M)
    gaps_m, agreement = _gaps(local.points, local.normals, samples.points, samples.normals, rows, shape.disc_m)
    return PoseFit(shape, False, float(np.median(gaps_m)), float(np.mean(agreement / (1 + (gaps_m / _CLOSE_M) ** 2))))


def _matrix(motion: np.ndarray) -> np.ndarray:
    """Rotate by the Cayley transform of the first three numbers, then scale, then translate."""
    x, y, z = (motion[:3] / 2).tolist()
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    rotation = np.eye(3) + 2 / (1 + x * x + y * y + z * z) * (skew + skew @ skew)
    return affine(np.exp(motion[3:6, None]) * rotation, motion[6:])


def _bounded(motion: np.ndarray, bounds: Bounds) -> np.ndarray:
    def at_most(vector: np.ndarray, length: float) -> np.ndarray:
        return vector * min(1, length / np.sqrt(vector @ vector + 1e-30))

    log_scales = motion[3:6].clip(-np.log(bounds.scale), np.log(bounds.scale))
    rotation, shift = at_most(motion[:3], np.radians(bounds.rotation_deg)), at_most(motion[6:], bounds.shift_m)
    return np.concatenate([rotation, log_scales, shift])


@kernel
def match_weight(cosine: float, gap_m: float, scale_m: float) -> float:
    """Cauchy's weight for a gap, less as the two normals part."""
    return max(cosine, 0.0) ** 3 / (1 + (gap_m / scale_m) ** 2)


@kernel
def _from_disc(point: Vector, centre: Vector, normal: Vector, disc_m: float) -> tuple[float, Vector]:
    """The distance from a sample's disc to a point, and the direction in which it grows."""
    gap = minus(point, centre)
    height = dot(gap, normal)
    aside = np.sqrt(max(dot(gap, gap) - height**2, 0.0))
    if aside <= disc_m:
        return height, normal
    length, outside = np.sqrt(height**2 + (aside - disc_m) ** 2), 1 - disc_m / aside
    a, b = outside / length, height * (1 - outside) / length
    return length, (a * gap[0] + b * normal[0], a * gap[1] + b * normal[1], a * gap[2] + b * normal[2])


@kernel
def _gaps(
    points: np.ndarray,
    normals: np.ndarray,
    samples: np.ndarray,
    sample_normals: np.ndarray,
    rows: np.ndarray,
    disc_m: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance from its sample's disc, and the cosine between their normals, or 0 if that is less."""
    gaps, agreement = np.full(len(rows), _REACH_M), np.zeros(len(rows))
    for at in range(len(rows)):
        if rows[at] < 0:
            continue
        normal = row(sample_normals, rows[at])
        gaps[at] = abs(_from_disc(row(points, at), row(samples, rows[at]), normal, disc_m)[0])
        agreement[at] = max(dot(row(normals, at), normal), 0.0)
    return gaps, agreement


@kernel
def _normal_equations(
    points: np.ndarray,
    normals: np.ndarray,
    samples: np.ndarray,
    sample_normals: np.ndarray,
    rows: np.ndarray,
    disc_m: float,
    scale_m: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Newton's Hessian [9, 9] and gradient [9] for moving the points onto their samples' discs."""
    hessian, gradient, jacobian = np.zeros((9, 9)), np.zeros(9), np.empty(9)
    for at in range(len(rows)):
        if rows[at] < 0:
            continue
        point, normal = row(points, at), row(sample_normals, rows[at])
        gap, way = _from_disc(point, row(samples, rows[at]), normal, disc_m)
        weight = match_weight(dot(row(normals, at), normal), gap, scale_m) / len(rows)
        moment = cross(point, way)
        for axis in range(3):
            jacobian[axis], jacobian[3 + axis], jacobian[6 + axis] = moment[axis], point[axis] * way[axis], way[axis]
        for i in range(9):
            gradient[i] += weight * gap * jacobian[i]
            for j in range(9):
                hessian[i, j] += weight * jacobian[i] * jacobian[j]
    return hessian, gradient
