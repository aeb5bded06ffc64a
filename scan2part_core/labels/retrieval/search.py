"""The search: rank every shape in every box, fit the best few, and take the one that the others agree with most."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.oriented import OrientedPoints
from scan2part_core.geometry.registration import PosedShape, fit_pose
from scan2part_core.labels.retrieval.boxes import OrientedBox, possible_boxes
from scan2part_core.labels.retrieval.categories import BACK_TO_THE_WALL, Kind
from scan2part_core.labels.retrieval.library import Library
from scan2part_core.labels.retrieval.target import Target
from scan2part_core.labels.transfer import nearest_samples

_BOXES_PER_SHAPE, _SHORTLIST, _FINALISTS = 3, 160, 24
_REACH_M = 0.2
# What each fault adds to a shape's cost, whose first term is its misfit, from 0 to 1.
_IN_FREE_SPACE, _STRETCHED, _BACKWARDS, _AGAINST_NAME = 0.35, 0.07, 0.07, 0.08
_VOTE_RANGE = 0.03  # a finalist whose cost is this much over the best has 1/e of its vote
_COST_WEIGHT = 0.3  # against agreement with the vote
_GOOD_FIT = 0.55  # no fit that is better than this adds confidence


@dataclass(frozen=True, eq=False)
class Retrieved:
    shape: int  # in the library
    scan_from_partnet: np.ndarray
    confidence: float  # from 0 to 1


@dataclass(frozen=True, eq=False)
class _Candidate:
    shape: int
    scan_from_shape: np.ndarray  # from the frame of `Library.samples`
    misfit: float
    violation: float  # of free space
    prior: float  # the part of its cost that no fit changes
    cost: float


def retrieve(target: Target, kind: Kind, library: Library) -> Retrieved:
    """Confidence is high if the shape lies on the object, and the other finalists give its points the same parts."""
    suits_name = kind.suits(library.share_of(kind.part)) if kind.part else np.ones(len(library), bool)
    shortlist = sorted(_shortlist(target, kind, library, suits_name), key=lambda one: one.cost)
    finalists, main_parts = zip(*(_fitted(one, target, library) for one in shortlist[:_FINALISTS]), strict=True)

    costs, parts = np.array([one.cost for one in finalists]), np.array(main_parts)
    agreement = ((parts[:, None] == parts) & (parts >= 0)).mean(axis=2)
    votes = np.exp((costs.min() - costs) / _VOTE_RANGE)
    best = int(np.argmax(np.average(agreement, 1, votes) - _COST_WEIGHT * costs))
    winner = finalists[best]

    fit = (1 - winner.misfit) * (1 - winner.violation)
    confidence = np.average(agreement[best], weights=np.sqrt(votes)) * min(fit / _GOOD_FIT, 1)
    if not suits_name.any():  # as for a stool, among chairs that all have a back
        confidence /= 2
    return Retrieved(winner.shape, winner.scan_from_shape @ library.shape_from_partnet(winner.shape), float(confidence))


def _shortlist(target: Target, kind: Kind, library: Library, suits_name: np.ndarray) -> Iterator[_Candidate]:
    """All shapes are stretched into every box at once, by looking the object's points up in the library's table."""
    boxes = list(possible_boxes(target, kind.category, np.median(library.size, axis=0)))
    probes = target.probes.take(np.arange(0, len(target.probes), 2))
    misfits = np.array([library.mean_misfit(_in_unit_frame(probes, box)) for box in boxes])
    backwards = np.array([[box.backwards] for box in boxes]) * (kind.category in BACK_TO_THE_WALL)
    priors = _BACKWARDS * backwards + _AGAINST_NAME * ~suits_name
    costs = misfits + priors + _STRETCHED * _stretch(np.array([box.size_m for box in boxes]), library.size)

    shapes = np.argsort(costs.min(axis=0), kind="stable")[:_SHORTLIST]
    box_rows = np.argsort(costs[:, shapes], axis=0, kind="stable")[:_BOXES_PER_SHAPE]
    pairs = np.column_stack([box_rows.ravel(), np.tile(shapes, len(box_rows))])
    for box, shape in pairs[np.argsort(costs[tuple(pairs.T)], kind="stable")[:_SHORTLIST]].tolist():
        pose = boxes[box].scan_from_unit / [*library.size[shape], 1]
        violation = target.free_space.violation(library.samples(shape, 128).moved(pose))
        cost = costs[box, shape] + _IN_FREE_SPACE * violation
        yield _Candidate(shape, pose, misfits[box, shape], violation, priors[box, shape], cost)


def _fitted(given: _Candidate, target: Target, library: Library) -> tuple[_Candidate, np.ndarray]:
    """A candidate at its best pose, and the main part that it gives each of the target's probes, or -1."""
    posed = PosedShape.at(library.samples(given.shape), library.area[given.shape], given.scan_from_shape)
    fit = fit_pose(posed, target.probes)
    pose, misfit = fit.shape.scan_from_shape, 1 - fit.confidence
    violation = target.free_space.violation(library.samples(given.shape, 512).moved(pose))
    stretch = _stretch(np.linalg.norm(pose[None, :3, :3], axis=1), np.ones((1, 3))).item()
    cost = misfit + given.prior + _IN_FREE_SPACE * violation + _STRETCHED * stretch
    rows, _ = nearest_samples(fit.shape.index, target.probes.moved(fit.shape.local_from_scan), _REACH_M)
    main_parts = np.where(rows >= 0, library.main_part[library.path[given.shape, rows]], -1)
    return _Candidate(given.shape, pose, misfit, violation, given.prior, cost), main_parts


def _in_unit_frame(points: OrientedPoints, box: OrientedBox) -> OrientedPoints:
    return OrientedPoints((points.points @ box.axes.T - box.low) / box.size_m, points.normals @ box.axes.T)


def _stretch(sizes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[A, B]: how far the proportions of sizes [A, 3] are from those of others [B, 3], as a distance of logarithms."""
    a, b = (logs - logs.mean(axis=1, keepdims=True) for logs in (np.log(sizes), np.log(others)))
    return np.sqrt(np.abs(np.square(a).sum(axis=1)[:, None] - 2 * a @ b.T + np.square(b).sum(axis=1)))
