"""`[[corrections]]`, applied to the objects of one scan."""

from dataclasses import replace

import numpy as np

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.base.ids import folded
from scan2part_core.config.corrections import Correction
from scan2part_core.labels.corrections import box_of, corrected_from_given, old_from_new
from scan2part_core.sources.protocols import ScanSource
from scan2part_core.stages.catalog import DROPPED, Catalog, CatalogObject
from scan2part_core.stages.shape_alignments import Shapes
from scan2part_core.stages.stage import Context, stage
from scan2part_core.stages.voxelize_scan import PlacedShape
from scan2part_core.store.arrays import read_array
from scan2part_core.store.artifacts import Record

Outcome = tuple[CatalogObject, PlacedShape | None]
"""An object, and its shape if it is labelled."""

_FIX = "correct or delete it; `scan2part view SCAN` shows each object's number"


def _dump(corrections: list[Correction]) -> list[dict]:
    return [one.model_dump(exclude_defaults=True) for one in corrections]


@stage(
    key=lambda corrections: digest_values(_dump(corrections)),
    probe=lambda sources, store: _dump(sources.settings.corrections),
)
def correction_settings(context: Context) -> list[Correction]:
    """The `[[corrections]]` in scan2part.toml: objects to drop, move or give another shape."""
    return context.sources.settings.corrections


def by_scene(context: Context, catalog: Catalog, corrections: list[Correction]) -> dict[str, list[Correction]]:
    """One for a scan that the settings leave out waits for that scan. One for an unknown scan is an error."""
    spellings = {folded(scene): scene for scene in catalog.scenes}
    known = {folded(scene) for source in context.sources.each(ScanSource) for scene in source.known_ids}
    found: dict[str, list[Correction]] = {}
    for one in corrections:
        if scene := spellings.get(folded(one.scene)):
            found.setdefault(scene, []).append(one)
        elif folded(one.scene) not in known:
            raise InputError(context.sources.home.settings_file, f"{one} names a scan that no source has", _FIX)
    return found


def correct(
    context: Context, catalog: Catalog, shapes: Shapes, outcomes: list[Outcome], corrections: list[Correction]
) -> list[Outcome]:
    """Several corrections of one object apply in the order of the file."""
    by_number = {one.object: (one, placed) for one, placed in outcomes}
    for correction in corrections:
        with error_context(context.sources.home.settings_file, _FIX):
            if correction.object not in by_number:
                raise FormatError(f"{correction} matches nothing: that scan has the objects {sorted(by_number)}")
            by_number[correction.object] = _apply(context, catalog, shapes, by_number[correction.object], correction)
    return list(by_number.values())


def _apply(context: Context, catalog: Catalog, shapes: Shapes, outcome: Outcome, correction: Correction) -> Outcome:
    one, placed = outcome
    if correction.drop:
        return one._replace(status=DROPPED), None
    if not placed:
        raise FormatError(f"{correction} changes nothing: that object has no shape, since its status is {one.status!r}")

    def box(shape: Record) -> np.ndarray:
        return box_of(read_array(context.store, shape, "vertices"))

    pose, shape, placement = placed.scan_from_partnet, placed.shape, one.placement
    if correction.shape:
        if correction.shape not in shapes.records:
            raise FormatError(f"{correction} names shape {correction.shape}, which PartNet lacks or cannot give")
        shape = shapes.records[correction.shape]
        pose = pose @ old_from_new(box(shape), box(placed.shape))
        one = one._replace(**catalog.shapes[correction.shape].ref.annotation._asdict())
        placement = replace(placement, scan_from_object=pose, model_id=None, synset=None, anno_id=correction.shape)
    move = corrected_from_given(pose, box(shape), correction.shift_m, correction.rotate_deg, correction.scale)
    key = digest_values(
        one.key, placed.shape.name, correction.model_dump(exclude={"scene", "reason"}, exclude_defaults=True)
    )
    placement = replace(placement, scan_from_object=move @ placement.scan_from_object, confidence=None)
    return one._replace(key=key, placement=placement), placed._replace(shape=shape, scan_from_partnet=move @ pose)
