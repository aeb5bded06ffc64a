"""The task that loads one scan once, and finds a shape for each object that it marks."""

from dataclasses import dataclass
from typing import Any

from scan2part_core.geometry.scan import MarkedObject
from scan2part_core.labels.retrieval.categories import kind_of
from scan2part_core.sources.protocols import ScanRef
from scan2part_core.stages.voxelize_scan import PlacedShape, placed_models, read_checked
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.store.libraries import read_library

_FEWEST_POINTS, _LEAST_AREA_M2 = 30, 0.03


@dataclass(frozen=True)
class CategoryTask:
    name: str  # the artifact to make
    objects: list[MarkedObject]
    index: Record | None  # None if the library lacks the category


@dataclass(frozen=True)
class RetrievalTask:
    store: Store
    scene: str
    scan: ScanRef
    marked: list[MarkedObject]  # of all categories
    placed: list[PlacedShape]  # what already stands in the scan
    categories: list[CategoryTask]


def retrieve_scan(task: RetrievalTask) -> list[Record]:
    """Each artifact lists the objects that no placed shape covers, each with its best shape if any was tried."""
    from scan2part_core.geometry.scan_points import ScanPoints  # these load Numba
    from scan2part_core.labels.retrieval.marked import PlacedFurniture, marked_rows
    from scan2part_core.labels.retrieval.search import retrieve
    from scan2part_core.labels.retrieval.target import Target

    scan = read_checked(task.scene, task.scan)
    points, placed = ScanPoints.of(scan), PlacedFurniture(scan, placed_models(task.store, task.placed))
    rows = marked_rows(scan, points, task.marked)

    def find(one: MarkedObject, index: Record | None) -> dict[str, Any] | None:
        kind, own = kind_of(one.name, one.nyu40), rows[one.number]
        if placed.covers(one, kind.category if kind else "", points, own):
            return None
        if not index or not kind or len(own) < _FEWEST_POINTS or points.area_m2[own].sum() < _LEAST_AREA_M2:
            return {"object": one.number}
        best = retrieve(Target.of(points, own), kind, read_library(task.store, index.name))
        return {
            "object": one.number,
            "anno_id": index.meta["shapes"][best.shape],
            "scan_from_partnet": best.scan_from_partnet.round(9).tolist(),
            "confidence": round(best.confidence, 6),
        }

    def put(category: CategoryTask) -> Record:
        found = [outcome for one in category.objects if (outcome := find(one, category.index))]
        return task.store.put(category.name, {}, {"objects": found})

    return list(map(put, task.categories))
