"""Each shape's pose in its scan, and so each part's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from scan2part_core.base.checks import check
from scan2part_core.config.corrections import Correction
from scan2part_core.dataset.version import Dataset
from scan2part_core.stages.catalog import CatalogObject
from scan2part_core.stages.corrections import by_scene
from scan2part_core.stages.placing import place_objects
from scan2part_core.stages.retrieval import Retrieval
from scan2part_core.stages.stage import Context, stage
from scan2part_core.stages.voxelize_scan import PlacedShape
from scan2part_core.store.artifacts import Damaged
from scan2part_core.store.tables import Table


@dataclass(frozen=True)
class Placed:
    """Each field is by scan, and has only the scans whose shapes are all sound."""

    objects: dict[str, list[CatalogObject]]  # with their final status
    shapes: dict[str, list[PlacedShape]]  # of the objects that are labelled
    keys: dict[str, str]  # stands for those shapes and their poses
    table: Table


@check(
    "Since these corrections were made, another entry of ID.json has taken their object's number, or that entry has "
    "changed. Give each the right `object`; if it has that already, change its `reason`.",
    blocks=True,
)
def corrections_on_target(placed: Placed, context: Context) -> list[str]:
    """Each correction still applies to the object that it was made for."""
    now, latest = context.tables.get("corrections"), context.versions.latest(own=True)
    if now and latest:
        with suppress(Damaged):  # this build is what repairs that
            before = Dataset(context.store, latest.version).corrections.dropna(subset="entry")
            both = now.frame[now.frame.scene.isin(list(placed.objects))].merge(before, on=["scene", "object", "reason"])
            return [f"{row.scene} object {row.object}" for row in both[both.entry_x != both.entry_y].itertuples()]
    return []


@stage(checks=[corrections_on_target], kinds=["parquet"])
def part_transforms(context: Context, retrieval: Retrieval, correction_settings: list[Correction]) -> Placed:
    """Every placed part, with its scan, object, model, annotation, path and `scan_from_partnet`."""
    catalog, objects, shapes, keys = retrieval.catalog, {}, {}, {}
    corrections = by_scene(context, catalog, correction_settings)
    for scene in catalog.objects:
        outcomes = place_objects(context, catalog, retrieval.shapes, scene, corrections.get(scene, []))
        if outcomes is not None:
            objects[scene] = [one for one, _ in outcomes]
            shapes[scene] = [shape for _, shape in outcomes if shape]
            keys[scene] = context.item_key(
                [(one.object, one.key, shape.shape.name) for one, shape in outcomes if shape]
            )
    if corrections:
        entries = {(scene, one.object): one.placement.entry or None for scene in objects for one in objects[scene]}
        rows = [
            one.model_dump(exclude_defaults=True)
            | {"scene": scene, "drop": one.drop, "entry": entries.get((scene, one.object))}
            for scene, listed in sorted(corrections.items())
            for one in listed
        ]
        context.table("corrections", lambda: rows, context.item_key(rows))
    return Placed(objects, shapes, keys, context.table("parts", lambda: _rows(objects, shapes), context.item_key(keys)))


def _rows(objects: dict[str, list[CatalogObject]], shapes: dict[str, list[PlacedShape]]) -> Iterator[dict[str, Any]]:
    for scene, placed_shapes in shapes.items():
        listed = {one.object: one._asdict() for one in objects[scene]}
        parts = ((placed, part) for placed in placed_shapes for part in placed.shape.meta["parts"])
        for number, (placed, part) in enumerate(parts):
            pose = placed.scan_from_partnet.ravel()
            yield listed[placed.object] | part | {"part": number, "scan_from_partnet": pose}
