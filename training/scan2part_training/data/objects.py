"""From a model's instances, which it finds at each level separately, to objects that own their parts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from scan2part_training.data.boxes import BoxFitter, OrientedBox
from scan2part_training.data.grouping import instance_means, members, renumber
from scan2part_training.data.levels import Level
from scan2part_training.data.prediction import Prediction

_LEAST_PART = 0.02
"""Of its parent's vertices."""


@dataclass(frozen=True, eq=False)
class PredictedObject:
    """An object, or a part of one."""

    id: int
    """Its number in the prediction's `instances[level]`."""
    level: Level
    class_name: str
    confidence: float
    box: OrientedBox
    vertices: np.ndarray
    """The indices of its vertices in the file."""
    parts: list["PredictedObject"]

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "class": self.class_name,
            "confidence": round(self.confidence, 4),
            "box": vars(self.box),
            "level": int(self.level),
            "vertices": len(self.vertices),
            "parts": [part.to_json() for part in self.parts],
        }


def clear_doubtful(prediction: Prediction, min_confidence: float) -> Prediction:
    """Make background of all that lies in no object of half the cut or more. Such specks are seldom furniture."""
    if not prediction.instances:
        return prediction
    doubtful = next(iter(prediction.confidence.values())) < min_confidence / 2
    labels = {level: np.where(doubtful, -1, values) for level, values in prediction.labels.items()}
    instances = {level: renumber(np.where(doubtful, -1, ids)) for level, ids in prediction.instances.items()}
    return replace(prediction, labels=labels, instances=instances)


def nest_instances(prediction: Prediction, points: np.ndarray, min_confidence: float) -> Prediction:
    """Keep the coarsest level's confident instances, most confident first, and put each finer one inside exactly one.

    `points` is (N, 3). Labels stay as they are.
    """
    instances, confidence = dict[Level, np.ndarray](), dict[Level, np.ndarray]()
    parents = None
    for level, ids in prediction.instances.items():
        if parents is None:
            scores = prediction.instance_table(level)[1]
            ranks = np.where(scores >= min_confidence, np.argsort(np.argsort(-scores, kind="stable")), -1)
            ids = renumber(np.append(ranks, -1)[ids])
        else:
            ids = _parts_within(parents, ids, prediction.labels[level], points)
        means = instance_means(ids, prediction.confidence[level][:, None])
        instances[level], confidence[level] = ids, np.append(means, 0).astype(np.float32)[ids]
        parents = ids
    return replace(prediction, instances=instances, confidence=confidence)


def _parts_within(parents: np.ndarray, ids: np.ndarray, labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Cut parts at their parents' borders. What is cut off, or is too small, joins the nearest part of its class."""
    parts, count, sizes = np.full(len(ids), -1, np.int32), 0, np.bincount(ids + 1)
    for parent in members(parents):
        least = _LEAST_PART * len(parent)
        for of_class in members(renumber(labels[parent])):
            rows = parent[of_class]
            found, pieces, counts = np.unique(ids[rows], return_inverse=True, return_counts=True)
            whole = ((found >= 0) & (counts >= least) & (2 * counts > sizes[found + 1]))[pieces]
            if not whole.any():
                pieces = np.full(len(rows), 0 if len(rows) >= least else -1)
            elif not whole.all():
                nearest = KDTree(points[rows[whole]], balanced_tree=False).query(points[rows[~whole]])[1]
                pieces[~whole] = pieces[whole][nearest]
            pieces = renumber(pieces)
            parts[rows] = np.where(pieces >= 0, count + pieces, -1)
            count += pieces.max() + 1
    return parts


def list_objects(prediction: Prediction, points: np.ndarray, up: np.ndarray) -> list[PredictedObject]:
    """The objects of a prediction that `nest_instances` gave. Boxes are in the frame of `points`, where `up` is up.

    A part has its object's heading. A class that has no finer classes is not listed as a part of itself.
    """
    levels, fitter = list(prediction.instances), BoxFitter(up)
    rows = {level: members(ids) for level, ids in prediction.instances.items()}
    tables = {level: prediction.instance_table(level) for level in levels}

    def describe(depth: int, number: int, heading_deg: int | None = None) -> PredictedObject:
        level = levels[depth]
        own, (labels, confidence) = rows[level][number], tables[level]
        if heading_deg is None:
            heading_deg = fitter.best_heading(points[own])
        name, parts = prediction.classes[level][labels[number]], []
        if depth + 1 < len(levels):
            inside = np.unique(prediction.instances[levels[depth + 1]][own]).tolist()
            parts = [describe(depth + 1, part, heading_deg) for part in inside if part >= 0]
        box = fitter.box(points[own], heading_deg)
        parts = [part for part in parts if part.class_name != name]
        return PredictedObject(number, level, name, float(confidence[number]), box, own, parts)

    return [describe(0, number) for number in range(len(rows[levels[0]]))] if levels else []
