"""A shape and a pose for each object that a scan marks and nobody has placed."""

from collections import Counter, defaultdict
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.base.ids import artifact_stem
from scan2part_core.config.corrections import Correction
from scan2part_core.geometry.scan import MarkedObject
from scan2part_core.labels.retrieval.categories import kind_of
from scan2part_core.sources.protocols import Placement, marked_objects
from scan2part_core.stages.catalog import LABELLED, Catalog, CatalogObject, CatalogShape, sources_table
from scan2part_core.stages.corrections import by_scene
from scan2part_core.stages.fan_out import ItemCounts, fan_out
from scan2part_core.stages.library import Libraries
from scan2part_core.stages.placing import place_objects
from scan2part_core.stages.retrieve_scan import CategoryTask, RetrievalTask, retrieve_scan
from scan2part_core.stages.shape_alignments import Shapes, with_more_shapes
from scan2part_core.stages.stage import Context, stage
from scan2part_core.stages.voxelize_scan import PlacedShape
from scan2part_core.store.artifacts import Record

PLACED_BY = "retrieval"
NOT_IN_LIBRARY, TOO_SMALL, NO_FIT = "not in library", "too few points", "nothing fits"
LEAST_CONFIDENCE = 0.35


@dataclass(frozen=True)
class Retrieval:
    catalog: Catalog  # with the retrieved objects and their shapes
    shapes: Shapes  # likewise
    objects: list[CatalogObject]  # those that retrieval added, labelled or not
    faults: list[InputError]
    counts: ItemCounts


@check(
    "The library has no shape of these categories, so their objects stay unlabelled. Add shapes to partnet/, or run "
    "`scan2part download partnet`. A name in quotes is none of PartNet's categories."
)
def library_complete(found: Retrieval) -> list[str]:
    """The library has shapes for every marked object."""
    counts = Counter(one.category for one in found.objects if one.status == NOT_IN_LIBRARY)
    return [
        f"{name if kind_of(name or '') else repr(name)} ({count} object{'s' if count > 1 else ''})"
        for name, count in counts.most_common()
    ]


@check("These objects stay unlabelled, and training ignores them. A larger library may hold a shape that fits.")
def objects_retrieved(found: Retrieval) -> list[str]:
    """A shape was found for every marked object."""
    return [
        f"{one.scene} object {one.object} ({one.category}, {one.status})"
        for one in found.objects
        if one.status in (TOO_SMALL, NO_FIT)
    ]


@stage(after=["placement_settings"], checks=[library_complete, objects_retrieved], kinds=["numba"])
def retrieval(
    context: Context,
    catalog: Catalog,
    shape_alignments: Shapes,
    library: Libraries,
    correction_settings: list[Correction],
) -> Retrieval:
    """A shape from the library, with its pose and a confidence, for each marked object that has none."""
    marked = {scene: objects for scene, objects in marked_objects(context.sources).items() if objects}
    corrections, tasks = by_scene(context, catalog, correction_settings), dict[str, RetrievalTask]()
    indexes = dict[str, Record | None]()  # by the artifact that searched it
    for scene in sorted(marked.keys() & catalog.scans.keys() & catalog.objects.keys()):
        numbers = {one.object for one in catalog.objects[scene]}  # an object that was dropped keeps its place
        moves = [one for one in corrections.get(scene, []) if one.object in numbers and not one.drop]
        if (outcomes := place_objects(context, catalog, shape_alignments, scene, moves)) is not None:
            placed = {one.key + str(one.object) + shape.shape.name: shape for one, shape in outcomes if shape}
            tasks[scene] = _task(context, catalog, library, scene, marked[scene], placed)
            indexes |= {one.name: one.index for one in tasks[scene].categories}

    def plan(scene: str, lacking: set[str]) -> RetrievalTask:
        return replace(tasks[scene], categories=[one for one in tasks[scene].categories if one.name in lacking])

    wanted = {scene: [one.name for one in task.categories] for scene, task in tasks.items()}
    made = fan_out(context, "Retrieving shapes", wanted, plan, retrieve_scan, batch=2, skipped=len(marked) - len(tasks))
    found = {scene: _objects(tasks[scene], made.records, library) for scene in made.sound}
    added = [one for objects in found.values() for one in objects]
    if not marked:
        return Retrieval(catalog, shape_alignments, added, [], made.counts)

    rows = [
        {"scene": scene, "artifact": name, "library": (index := indexes[name]) and index.name}
        for scene in made.sound
        for name in wanted[scene]
    ]
    context.table("retrievals", lambda: rows, context.item_key(rows))
    sources_table(context, {name: library.digests.get(name, {}) | own for name, own in catalog.digests.items()})
    chosen: dict[str, CatalogShape] = {one.anno_id: library.shapes[one.anno_id] for one in added if one.anno_id}
    objects = {
        scene: listed + found.get(scene, [])
        for scene, listed in catalog.objects.items()
        if scene in found or scene not in marked
    }
    extended = replace(catalog, objects=objects, shapes=dict(sorted((chosen | catalog.shapes).items())))
    shapes = with_more_shapes(context, extended, shape_alignments)
    return Retrieval(extended, shapes, added, made.faults + shapes.faults, made.counts)


def _task(
    context: Context,
    catalog: Catalog,
    library: Libraries,
    scene: str,
    marked: list[MarkedObject],
    placed: dict[str, PlacedShape],  # by a key that stands for each
) -> RetrievalTask:
    """Each category is an artifact of its own, so that a change to one category's shapes re-places no other's."""
    by_category, scan = defaultdict[str, list[MarkedObject]](list), catalog.scans[scene]
    for one in marked:
        by_category[kind.category if (kind := kind_of(one.name, one.nyu40)) else "other"].append(one)
    scan_key, categories = digest_values(scan.key, list(placed), list(map(astuple, marked))), []
    for category, objects in sorted(by_category.items()):
        index = library.indexes.get(category)
        name = f"retrievals/{artifact_stem(scene)}-{category}-{context.item_key(scan_key, index and index.name)}"
        categories.append(CategoryTask(name, objects, index))
    return RetrievalTask(context.store, scene, scan.ref, marked, list(placed.values()), categories)


def _objects(task: RetrievalTask, records: dict[str, Record], library: Libraries) -> list[CatalogObject]:
    marked = {one.number: one for one in task.marked}
    objects = (
        _object(task.scene, marked[outcome["object"]], outcome, bool(category.index), library)
        for category in task.categories
        for outcome in records[category.name].meta["objects"]
    )
    return sorted(objects, key=lambda one: one.object)


def _object(scene: str, one: MarkedObject, outcome: dict[str, Any], indexed: bool, library: Libraries) -> CatalogObject:
    """Its key stands for the result, so a scan whose objects keep their shapes is not voxelized again."""
    confidence, key = outcome.get("confidence"), digest_values(outcome.get("scan_from_partnet"), one.instance)
    entry = digest_values(np.round(one.box.center_m, 2).tolist()) if one.box and one.instance < 0 else ""
    placement = Placement(one.number, PLACED_BY, np.eye(4), instance=one.instance, confidence=confidence, entry=entry)
    if confidence is None or confidence < LEAST_CONFIDENCE:
        status = NOT_IN_LIBRARY if not indexed else TOO_SMALL if confidence is None else NO_FIT
        category = kind.category if (kind := kind_of(one.name, one.nyu40)) else one.name
        return CatalogObject(scene, one.number, None, None, category, status, placement, key)
    anno_id, category, model_id = library.shapes[outcome["anno_id"]].ref.annotation
    placement = replace(placement, scan_from_object=np.array(outcome["scan_from_partnet"]), anno_id=anno_id)
    return CatalogObject(scene, one.number, model_id, anno_id, category, LABELLED, placement, key)
