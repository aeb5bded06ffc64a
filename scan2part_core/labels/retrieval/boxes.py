"""The boxes that an object may fill: one for each heading, and more where the scan may have missed a side."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.transforms import affine
from scan2part_core.labels.retrieval.categories import BACK_TO_THE_WALL, ON_THE_FLOOR
from scan2part_core.labels.retrieval.target import Target

_HEADINGS = 24
_THINNEST_M = 0.03
_LONGEST_LEGS_M, _PLINTH_M = 0.95, 0.3
_DEEPEST_GAP_M, _LEAST_WALL_M2 = 0.7, 0.15


@dataclass(frozen=True, eq=False)
class OrientedBox:
    axes: np.ndarray  # [3, 3]: its rows point across, up and to the front, in the scan's frame
    low: np.ndarray  # along those axes
    size_m: np.ndarray
    backwards: float  # from -1 to 1: how much more of its back the scan shows than of its front

    @property
    def scan_from_unit(self) -> np.ndarray:
        return affine(self.axes.T * self.size_m, self.axes.T @ self.low)


def possible_boxes(target: Target, category: str, usual_size: np.ndarray) -> Iterator[OrientedBox]:
    """`usual_size` has the proportions of the category's shapes."""
    first, step = _main_heading(target.outline.normals), 2 * np.pi / _HEADINGS
    unseen_base_m = _LONGEST_LEGS_M if category in ON_THE_FLOOR else _PLINTH_M
    for number in range(_HEADINGS):
        cosine, sine = np.cos(first + number * step), np.sin(first + number * step)
        axes = np.array([[-sine, cosine, 0], [0, 0, 1], [cosine, sine, 0]])
        ordered = np.sort(axes @ target.outline.points.T, axis=1)
        strays = ordered.shape[1] // 300
        low, high = ordered[:, strays], ordered[:, -1 - strays]
        if target.floor_m is not None and low[1] - target.floor_m < unseen_base_m:
            low[1] = target.floor_m
        size_m = np.maximum(high - low, _THINNEST_M)
        facing = target.probes.normals @ axes[2]
        unbalance_m2 = ((facing < -0.7).mean() - (facing > 0.7).mean()) * target.area_m2
        backwards = float(np.clip(unbalance_m2 / (size_m[0] * size_m[1]), -1, 1))
        yield OrientedBox(axes, low, size_m, backwards)

        if category in BACK_TO_THE_WALL:
            if number % (_HEADINGS // 4) == 0 and (gap_m := _gap_to_wall(target, axes, low, high)):
                yield OrientedBox(axes, low - [0, 0, gap_m], size_m + np.array([0, 0, gap_m]), backwards)
        elif (lacking_m := np.min(usual_size[2] * size_m[:2] / usual_size[:2]) - size_m[2]) > 0.15 * size_m[2]:
            yield OrientedBox(axes, low, size_m + np.array([0, 0, lacking_m]), backwards)  # as of a chair under a table


def _main_heading(normals: np.ndarray) -> float:
    """The direction, up to a quarter turn, that most upright surfaces face."""
    return float(np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4)


def _gap_to_wall(target: Target, axes: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """How far behind a box a wall stands; 0 if none does. The wall shows only above the object and beside it."""
    points = target.others.points[target.others.normals @ axes[2] > 0.9] @ axes.T
    gaps_m = low[2] - points[(points[:, 0] > low[0] - 0.5) & (points[:, 0] < high[0] + 0.5), 2]
    gaps_m = np.sort(gaps_m[(gaps_m > -0.1) & (gaps_m < _DEEPEST_GAP_M)])
    counts = gaps_m.searchsorted(gaps_m + 0.05) - np.arange(len(gaps_m))
    if counts.max(initial=0) * target.other_m2 < _LEAST_WALL_M2:
        return 0
    gap_m = gaps_m[counts.argmax()]
    return float(gap_m) if gap_m > 0.08 else 0
