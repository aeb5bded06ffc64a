"""The transform that makes a scan upright, level and metric."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.floor import Floor, Samples, diagonal, possible_floors
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.room_cues import UNITS_M, floor_log_odds, unit_log_odds
from scan2part_core.geometry.transforms import affine

AXES = {sign + name: float(sign + "1") * np.eye(3)[axis] + 0 for axis, name in enumerate("xyz") for sign in "+-"}

_LEVEL_DEG = 4.0  # ScanNet's own floors slope by up to 3.5°
_NEAR_AXIS = np.cos(np.radians(35))
_MARGIN = 1.0  # in log odds, by which an answer must beat the next
_AXIS_PRIORS = {"+z": 2.0, "+y": 1.0}
_CONVENTION = 4.0  # the prior of an axis that the file format prescribes
_LABELLED = 8.0  # for a plane that holds every point labelled as floor
_LEAST_FLOOR, _LEAST_STATED_FLOOR = 1.5, -6.0  # the second holds when the up axis is stated
_LEAST_ROOM = -11.0


class UnknownPose(FormatError):
    """The scan does not show its up axis or its unit. `setting` is `up` or `unit_m`, whichever settles it."""

    def __init__(self, cause: str, setting: str) -> None:
        super().__init__(cause, setting)
        self.cause, self.setting = cause, setting

    def __str__(self) -> str:
        return self.cause


@dataclass(frozen=True)
class Pose:
    scan_from_file: np.ndarray
    floor_m: float | None  # its height in the scan's frame; the lowest floor, if there are several
    notes: tuple[str, ...]


def find_pose(mesh: Mesh, up: str | None, unit_m: float | None, usual_up: str, floor_points: np.ndarray) -> Pose:
    """A scan that is upright and in metres keeps its frame. Any other gets its floor at z = 0.

    `usual_up` is the file format's convention, and `floor_points` [N, 3] are any that are labelled as floor.
    """
    samples, notes = Samples.of(mesh), list[str]()
    floors = possible_floors(samples)
    if up:
        odds = {floor_log_odds(f, unit_m): f for f in floors if f.up @ AXES[up] > _NEAR_AXIS}
        floor = odds[max(odds)] if odds and max(odds) > _LEAST_STATED_FLOOR else None
    else:
        floor = _choose_floor(floors, unit_m, usual_up, floor_points)
        if (up := _nearest_axis(floor.up)) != "+z":
            notes.append(f"took {up} as up")
    rotation = _rotation_to_z(AXES[up])
    if floor and (tilt_deg := np.degrees(np.arccos(min(floor.up @ AXES[up], 1)))) > _LEVEL_DEG:
        rotation = _rotation_to_z(rotation @ floor.up) @ rotation
        notes.append(f"levelled a tilt of {tilt_deg:.0f}°")
    if unit_m is None:
        unit = _choose_unit(floor.storey, floor.up) if floor else _choose_unit(samples, AXES[up])
        if (unit_m := UNITS_M[unit]) != 1:
            notes.append(f"took the unit as {unit}")

    points_m = samples.points @ (unit_m * rotation).T
    floor_m = None
    if floor:
        on_floor = np.abs(samples.points @ floor.up - floor.height) <= samples.spacing
        floor_m = float(np.median(points_m[on_floor, 2]))
    shift = np.zeros(3)
    if np.abs(points_m).max() > limits.COORDINATE_M - limits.EXTENT_M:
        shift = -np.median(points_m, axis=0).round()
        notes.append("moved it from map coordinates to the origin")
    if floor_m is not None and (shift.any() or not np.array_equal(unit_m * rotation, np.eye(3))):
        shift[2], floor_m = -floor_m, 0.0
    return Pose(affine(unit_m * rotation, shift), floor_m, tuple(notes))


def stated_pose(mesh: Mesh, up: str, unit_m: float | None) -> Pose:
    """For what shows no floor, such as one chair. Without a unit, it is scaled to 1 from corner to corner."""
    scale = unit_m or 1 / np.linalg.norm(np.ptp(mesh.vertices, axis=0))
    return Pose(affine(scale * _rotation_to_z(AXES[up])), None, ())


def _nearest_axis(direction: np.ndarray) -> str:
    return max(AXES, key=lambda name: AXES[name] @ direction)


def _rotation_to_z(direction: np.ndarray) -> np.ndarray:
    """The least rotation that takes a unit vector to +z. It is exact for an axis."""
    x, y, z = direction
    if z == -1:
        return np.diag([1.0, -1.0, -1.0])
    skew = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return np.eye(3) + skew + skew @ skew / (1 + z)


def _choose_floor(floors: list[Floor], unit_m: float | None, usual_up: str, floor_points: np.ndarray) -> Floor:
    priors = _AXIS_PRIORS if usual_up == "+z" else _AXIS_PRIORS | {usual_up: _CONVENTION}

    def log_odds(floor: Floor) -> float:
        labelled = np.abs(floor_points @ floor.up - floor.height) < floor.storey.spacing
        prior = sum(prior for axis, prior in priors.items() if floor.up @ AXES[axis] > _NEAR_AXIS)
        if np.abs(floor.up).max() < np.cos(np.radians(_LEVEL_DEG)):
            prior /= 2  # the scanner did not know gravity, so its axes say less
        return floor_log_odds(floor, unit_m) + prior + _LABELLED * labelled.sum() / (len(labelled) + 1)

    ranked = sorted(((log_odds(floor), floor) for floor in floors), key=lambda pair: -pair[0])
    if not ranked or ranked[0][0] < _LEAST_FLOOR:
        if ranked and unit_m is None:
            _choose_unit(ranked[0][1].storey, ranked[0][1].up)  # a floor is missed in a scan of an unusual size
        raise UnknownPose("it shows no floor, so it does not show which way is up", "up")
    best_odds, best = ranked[0]
    for odds, other in ranked[1:]:
        if other.up @ best.up < _NEAR_AXIS and best_odds - odds < _MARGIN:
            raise UnknownPose(f"either {_nearest_axis(best.up)} or {_nearest_axis(other.up)} could be up", "up")
    return best


def _choose_unit(samples: Samples, up: np.ndarray) -> str:
    (best, best_odds), (second, second_odds), *_ = unit_log_odds(samples, up).items()
    size = f"it measures {diagonal(samples.points):,.5g} from corner to corner"
    if best_odds < _LEAST_ROOM:
        raise UnknownPose(f"{size}, which is no room in any usual unit", "unit_m")
    if best_odds - second_odds < _MARGIN:
        raise UnknownPose(f"{size}, which could be in {best} or in {second}", "unit_m")
    return best
