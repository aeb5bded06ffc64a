"""Which of a scan's own objects each placed model stands for.

A scan's annotation divides it into regions: its instances if it has them, else its classes. What has no annotation
is one more region, which is all there is of a scan with neither.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scan2part_core.geometry.registration import PosedShape
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.scan_points import ScanPoints
from scan2part_core.voxels.columns import NYU40_STRUCTURE, among

Annotation = Literal["instances", "classes", "geometry"]

MASKED, UNANNOTATED = -1, 0
_FIRST_INSTANCE = 256  # the regions between are NYU40 classes

NORMAL_WEIGHT_M = 0.04
"""A unit of difference between two normals counts as this much distance."""

_ANY_CATEGORY_NYU40 = (0, 38, 39, 40)  # none, otherstructure, otherfurniture, otherprop
_USUAL_NYU40 = {
    "Bag": (37,),
    "Bed": (4, 6),
    "Chair": (5, 6),
    "Display": (25,),
    "Door": (8,),
    "Faucet": (34,),
    "Lamp": (35,),
    "Refrigerator": (24,),
    "StorageFurniture": (3, 7, 10, 12, 14, 15, 17, 32),
    "Table": (3, 7, 12, 14, 15, 17, 32),
}
_PROBES = 600
_NEAR_M, _TIE_M = 0.08, 0.02
# What a claim must explain: a share of the model's area, and a share of the region's surface round the model.
_LEAST_OF_INSTANCE, _LEAST_OF_CLASS, _LEAST_OF_UNUSUAL = (0.02, 0.15), (0.02, 0.0), (0.25, 0.75)
_UNANNOTATED_WEIGHT = 0.3
_MOST_TAKEN = 0.6


def annotation_of(scan: Scan) -> Annotation:
    """The best that a scan has."""
    if scan.instance is not None and (scan.instance >= 0).any():
        return "instances"
    return "classes" if scan.nyu40.any() else "geometry"


def regions_of(scan: Scan, mask_structure: bool) -> np.ndarray:
    """int64 [V]. Walls, floors and ceilings are `MASKED`, or without `mask_structure` count as `UNANNOTATED`."""
    regions = scan.nyu40.astype(np.int64)
    if scan.instance is not None:
        regions = np.where(scan.instance >= 0, scan.instance.astype(np.int64) + _FIRST_INSTANCE, regions)
    return np.where(among(scan.nyu40, NYU40_STRUCTURE), MASKED if mask_structure else UNANNOTATED, regions)


def instance_of(region: int) -> int:
    """The scan's own id for a region, or -1 if it is no instance."""
    return max(region - _FIRST_INSTANCE, -1)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model at its given pose, and what lies round it."""

    shape: PosedShape
    category: str
    rows: np.ndarray  # the scan's points in its box and a margin
    instance: int = -1  # the scan's instance that it stands for, if that is known


@dataclass(frozen=True, eq=False)
class _Claim:
    region: int
    usual: bool  # is the region's class one that ScanNet gives to the model's category?
    strength: float
    rows: np.ndarray  # some points of the region that lie near the model
    distances_m: np.ndarray


def match(points: ScanPoints, region: np.ndarray, nyu40: np.ndarray, models: Sequence[Candidate]) -> list[int]:
    """Each model's region, given each point's region and class. A model that matches none gets `UNANNOTATED`.

    The strongest claims are granted first. Models may share a region, as a row of cabinets does, but a model gets
    no region whose surface near it is already explained by another.
    """
    claims = [(number, claim) for number, model in enumerate(models) for claim in _claims(points, region, nyu40, model)]
    granted = {number: model.instance + _FIRST_INSTANCE for number, model in enumerate(models) if model.instance >= 0}
    for number, claim in sorted(claims, key=lambda pair: (not pair[1].usual, -pair[1].strength)):
        rivals = [models[other].shape for other, theirs in granted.items() if theirs == claim.region != UNANNOTATED]
        if number not in granted and not _is_taken(points, claim, rivals):
            granted[number] = claim.region
    return [granted.get(number, UNANNOTATED) for number in range(len(models))]


def _claims(points: ScanPoints, region: np.ndarray, nyu40: np.ndarray, model: Candidate) -> Iterator[_Claim]:
    rows = model.rows[region[model.rows] != MASKED]
    probes = points.spread(rows, _PROBES)
    _, distances_m = model.shape.nearest(points.oriented.take(probes), NORMAL_WEIGHT_M, 2 * _NEAR_M)
    closeness, near = np.exp(-np.square(distances_m / _NEAR_M)), distances_m < _NEAR_M
    probe_m2 = points.area_m2[rows].sum() / max(len(probes), 1)
    usual_nyu40 = _ANY_CATEGORY_NYU40 + _USUAL_NYU40.get(model.category, ())
    for found in np.unique(region[probes[near]]).tolist():
        inside = region[probes] == found
        usual = found == UNANNOTATED or np.bincount(nyu40[probes[inside]]).argmax() in usual_nyu40
        least = _LEAST_OF_UNUSUAL if not usual else _LEAST_OF_INSTANCE if instance_of(found) >= 0 else _LEAST_OF_CLASS
        explained_m2 = closeness[inside].sum() * probe_m2
        if explained_m2 >= least[0] * model.shape.area_m2 and closeness[inside].mean() >= least[1]:
            strength = explained_m2 * (_UNANNOTATED_WEIGHT if found == UNANNOTATED else 1)
            yield _Claim(found, usual, strength, probes[inside & near], distances_m[inside & near])


def _is_taken(points: ScanPoints, claim: _Claim, rivals: list[PosedShape]) -> bool:
    if not rivals or not claim.usual:
        return bool(rivals)
    probes = points.oriented.take(claim.rows)
    theirs_m = np.min([rival.nearest(probes, NORMAL_WEIGHT_M, _NEAR_M + _TIE_M)[1] for rival in rivals], axis=0)
    return bool((theirs_m < claim.distances_m + _TIE_M).mean() > _MOST_TAKEN)
