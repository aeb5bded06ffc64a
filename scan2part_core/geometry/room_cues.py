"""How much a scan looks like a room, if a given plane is its floor or a given unit is its own. All in log odds."""

import numpy as np

from scan2part_core.geometry.floor import Floor, Samples
from scan2part_core.geometry.neighbours import thin

UNITS_M = {"metres": 1.0, "millimetres": 0.001, "centimetres": 0.01, "feet": 0.3048, "inches": 0.0254}

_UNIT_PRIORS = {"metres": 0.0, "millimetres": -2.0, "centimetres": -2.0, "feet": -3.0, "inches": -3.5}
_TABLES_M = (0.38, 0.95)  # the heights of seats, beds, tables and counters
_VERTICAL = np.sin(np.radians(8))

# A logistic regression on real and simulated rooms, against the answer "there is no floor".
_BIAS = 10.1
_WEIGHTS = {
    "under the floor": -9.0,
    "wider than high": 1.1,
    "oblique surfaces are vertical": 5.5,
    "clutter is low": 15.2,
    "floor area": 2.6,
    "tables over the floor": 13.4,
    "everything touches it": -5.9,
    "closed at the top": -3.8,
    "closed far above": -9.8,
}


def floor_log_odds(floor: Floor, unit_m: float | None) -> float:
    unit_m = unit_m or UNITS_M[next(iter(unit_log_odds(floor.storey, floor.up)))]
    return _BIAS + sum(_WEIGHTS[name] * cue for name, cue in floor_cues(floor, unit_m).items())


def floor_cues(floor: Floor, unit_m: float) -> dict[str, float]:
    """What tells a floor from a wall or a ceiling."""
    samples, up = floor.storey, floor.up
    heights_m, near_m = (samples.points @ up - floor.height) * unit_m, 1.5 * samples.spacing * unit_m
    top_m = max(np.quantile(heights_m, 0.99), 2 * near_m)
    level, vertical = samples.level(up), np.abs(samples.normals @ up) < _VERTICAL
    oblique = np.abs(samples.normals @ samples.axes[:3].T).max(axis=1) < 0.93
    clutter = heights_m[~level & ~vertical & (heights_m > near_m) & (heights_m < top_m - near_m)] / top_m
    on_floor = level & (np.abs(heights_m) < near_m)
    columns, lowest_m = _columns(samples, up, 2.5, heights_m)
    over_floor = np.bincount(columns, on_floor)[columns] > 0
    return {
        "under the floor": np.sqrt(np.mean(heights_m < -near_m)),
        "wider than high": np.log(_width(samples, up) * unit_m / top_m),
        "oblique surfaces are vertical": np.log(np.sum(vertical & oblique) / (oblique.sum() + 10) + 0.01),
        "clutter is low": np.sum(0.5 - clutter) / (len(clutter) + 0.01 * len(heights_m)),
        "floor area": np.log(on_floor.sum() * (samples.spacing * unit_m) ** 2 + 0.1),
        "tables over the floor": np.sqrt(np.mean(level & over_floor & _is_table(heights_m))),
        "everything touches it": np.mean(np.abs(lowest_m) < near_m),
        "closed at the top": np.sqrt(np.mean(level & (heights_m > 0.75 * top_m))),
        "closed far above": np.sqrt(np.mean(level & (heights_m > 3.3))),
    }


def unit_log_odds(samples: Samples, up: np.ndarray) -> dict[str, float]:
    """For each unit, likeliest first: by the scan's height, its width, and the heights of its level surfaces."""
    heights = samples.points @ up
    columns, lowest = _columns(samples, up, 20, heights)
    heights -= lowest[columns]  # so that each half of a split level counts from its own floor
    height, width = np.quantile(heights, 0.99) + samples.spacing, _width(samples, up)
    raised = heights[samples.level(up) & (heights > 1.5 * samples.spacing) & (heights < 0.8 * height)]
    odds = {}
    for unit, unit_m in UNITS_M.items():
        tables = _is_table(raised * unit_m).sum() / (len(raised) + 0.01 * len(heights))
        size = _log_density(height * unit_m, 2.4, 0.3) + _log_density(width * unit_m, 4.5, 0.6)
        odds[unit] = _UNIT_PRIORS[unit] + size + 1.5 * np.log(tables + 0.1)
    return dict(sorted(odds.items(), key=lambda item: -item[1]))


def _is_table(heights_m: np.ndarray) -> np.ndarray:
    return (heights_m > _TABLES_M[0]) & (heights_m < _TABLES_M[1])


def _ground(samples: Samples, up: np.ndarray) -> np.ndarray:
    """[N, 2]: the points seen from above."""
    return samples.points @ np.linalg.svd(up[None])[2][1:].T


def _columns(samples: Samples, up: np.ndarray, spacings: float, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's vertical column, and the lowest height in each column."""
    columns = thin(np.pad(_ground(samples, up), [(0, 0), (0, 1)]), spacings * samples.spacing)[1]
    lowest = np.full(columns.max() + 1, np.inf)
    np.minimum.at(lowest, columns, heights)
    return columns, lowest


def _width(samples: Samples, up: np.ndarray) -> float:
    """The side of a square that is as spread out as the scan is from above."""
    return np.sqrt(12) * abs(np.linalg.det(np.cov(_ground(samples, up).T))) ** 0.25 + samples.spacing


def _log_density(length_m: float, usual_m: float, spread: float) -> float:
    """Student's t on the logarithm, less its peak: a hall or a single chair is unusual, not impossible."""
    return -2.5 * np.log1p((np.log(length_m / usual_m) / spread) ** 2 / 4)
