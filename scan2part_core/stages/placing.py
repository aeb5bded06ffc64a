"""The shapes of one scan's objects, at their poses."""

import numpy as np

from scan2part_core.config.corrections import Correction
from scan2part_core.stages.catalog import LABELLED, REJECTED, Catalog, CatalogObject
from scan2part_core.stages.corrections import Outcome, correct
from scan2part_core.stages.shape_alignments import Shapes
from scan2part_core.stages.stage import Context
from scan2part_core.stages.voxelize_scan import PlacedShape


def place_objects(
    context: Context, catalog: Catalog, shapes: Shapes, scene: str, corrections: list[Correction]
) -> list[Outcome] | None:
    """None if one of the scan's shapes is missing or bad."""
    listed = catalog.objects[scene]
    if not all(one.anno_id in shapes.records for one in listed if one.status == LABELLED):
        return None
    return correct(context, catalog, shapes, [_place(one, shapes) for one in listed], corrections)


def _place(one: CatalogObject, shapes: Shapes) -> Outcome:
    if one.status != LABELLED or not one.anno_id:
        return one, None
    record, pose = shapes.records[one.anno_id], one.placement.scan_from_object
    if one.placement.model_id:
        if record.meta["residual"] is None or shapes.is_rejected(one.anno_id):
            return one._replace(status=REJECTED), None
        pose = pose @ np.reshape(record.meta["shapenet_from_partnet"], (4, 4))
    return one, PlacedShape(one.object, record, pose, instance=one.placement.instance)
