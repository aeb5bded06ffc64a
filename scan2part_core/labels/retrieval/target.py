"""An object to find a shape for: its own points, and what lies round it."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.oriented import OrientedPoints
from scan2part_core.geometry.registration import FIT_POINTS
from scan2part_core.geometry.scan_points import ScanPoints
from scan2part_core.labels.retrieval.free_space import FreeSpace

_AROUND_M, _STOREY_M = 2.0, 2.6
_OUTLINE_POINTS, _AROUND_POINTS = 2000, 24_000
_LEVEL_M, _LEAST_FLOOR_M2 = 0.08, 0.25


@dataclass(frozen=True, eq=False)
class Target:
    probes: OrientedPoints  # `FIT_POINTS` of its points, even by area
    outline: OrientedPoints  # more of them, for its box
    area_m2: float
    others: OrientedPoints  # points near it that are not its own
    other_m2: float  # the area that each of those stands for
    floor_m: float | None
    free_space: FreeSpace

    @classmethod
    def of(cls, scan: ScanPoints, rows: np.ndarray) -> "Target":
        """`rows` are the object's points, and there are some."""
        outline = scan.oriented.take(scan.spread(rows, _OUTLINE_POINTS))
        low, high = np.quantile(outline.points, [0.005, 0.995], axis=0)
        reach = np.array([_AROUND_M, _AROUND_M, 0])
        near = scan.in_box(np.eye(4), low - reach - [0, 0, _STOREY_M], high + reach + [0, 0, 1])
        chosen = scan.spread(near, _AROUND_POINTS)
        each_m2 = scan.area_m2[near].sum() / len(chosen)
        others = scan.oriented.take(chosen[~np.isin(chosen, rows, kind="table")])
        floor = _floor(others, each_m2, low[2], high[2])
        radius_m = float(np.linalg.norm(high - low)) / 2
        free_space = FreeSpace.around((low + high) / 2, radius_m, scan.oriented.points[chosen], np.sqrt(each_m2), floor)
        probes = scan.oriented.take(scan.spread(rows, FIT_POINTS))
        floor_m = _height_under(floor, (low + high) / 2) if len(floor) else None
        return cls(probes, outline, float(scan.area_m2[rows].sum()), others, each_m2, floor_m, free_space)


def _floor(others: OrientedPoints, each_m2: float, bottom_m: float, top_m: float) -> np.ndarray:
    """[M, 3]: the lowest large level surface under an object, within its storey."""
    heights = others.points[:, 2]
    level = others.points[(others.normals[:, 2] > 0.9) & (heights < bottom_m + 0.1) & (heights > top_m - _STOREY_M)]
    heights = np.sort(level[:, 2])
    counts = heights.searchsorted(heights + _LEVEL_M) - np.arange(len(heights))
    large = np.flatnonzero(counts >= max(_LEAST_FLOOR_M2 / each_m2, 0.3 * counts.max(initial=0)))
    if not len(large):
        return level[:0]
    return level[(level[:, 2] >= heights[large[0]]) & (level[:, 2] < heights[large[0]] + 2 * _LEVEL_M)]


def _height_under(floor: np.ndarray, centre: np.ndarray) -> float:
    """A scanned floor is not quite level, so its nearest quarter counts."""
    distances_m = np.linalg.norm(floor[:, :2] - centre[:2], axis=1)
    return float(np.median(floor[distances_m <= np.quantile(distances_m, 0.25), 2]))
