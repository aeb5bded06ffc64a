"""Each placed shape, parsed once and aligned onto the model through which it is placed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from scan2part_core.base.checks import check
from scan2part_core.base.errors import InputError
from scan2part_core.config.settings import SourceSettings
from scan2part_core.dataset.version import Dataset
from scan2part_core.stages.align_shape import DOUBTFUL_RESIDUAL, REJECTED_RESIDUAL, ShapeTask, align_shape
from scan2part_core.stages.catalog import LABELLED, Catalog
from scan2part_core.stages.fan_out import ItemCounts, fan_out
from scan2part_core.stages.stage import Context, stage
from scan2part_core.store.artifacts import Damaged, Record
from scan2part_core.store.tables import Table


@dataclass(frozen=True)
class Shapes:
    records: dict[str, Record]  # by annotation id
    table: Table
    faults: list[InputError]
    counts: ItemCounts

    def is_rejected(self, anno_id: str) -> bool:
        return (self.records[anno_id].meta["residual"] or 0) > REJECTED_RESIDUAL


@check("These files cannot be used. The other shapes and scans are built, and then the build stops.")
def shapes_readable(shapes: Shapes) -> list[InputError]:
    """Every shape and model can be parsed."""
    return shapes.faults


@check("The part trees of these shapes list meshes that were never published. Their other parts are used.")
def shapes_whole(shapes: Shapes) -> Iterator[str]:
    """Each shape has every mesh that its part tree lists."""
    for anno_id, record in shapes.records.items():
        if absent := record.meta["absent"]:
            yield f"shape {anno_id} (lacks {len(absent)})"


@check(
    f"These models differ from their shapes (residual over {DOUBTFUL_RESIDUAL}); an OBJ file may be cut off. "
    f"Those over {REJECTED_RESIDUAL} are rejected, and stay unlabelled."
)
def shapes_match(shapes: Shapes) -> Iterator[str]:
    """Each PartNet shape coincides with its ShapeNet model."""
    table = shapes.table.frame
    for row in table[table.residual > DOUBTFUL_RESIDUAL].sort_values("residual", ascending=False).itertuples():
        verdict = ", rejected" if row.residual > REJECTED_RESIDUAL else ""
        yield f"{row.model_id} (shape {row.anno_id}, {row.residual:.4f}{verdict})"


@check(
    "The latest version has these scans, models or files, and the sources no longer give them. An automatic build "
    "stops here: restore them, or accept the loss by starting a build yourself.",
    blocks=lambda shapes, context: not context.request.attended,
)
def nothing_vanished(shapes: Shapes, context: Context, catalog: Catalog, source_settings: SourceSettings) -> list[str]:
    """The sources still have all that the latest version has. Only an automatic build is blocked."""
    if latest := context.versions.latest(own=True):
        with suppress(Damaged):  # this build is what repairs that
            return sorted(_vanished(Dataset(context.store, latest.version), shapes, catalog, source_settings))
    return []


def _vanished(before: Dataset, shapes: Shapes, catalog: Catalog, settings: SourceSettings) -> set[str]:
    """What the settings leave out has not vanished, and nor has a model that no chosen scan holds."""
    vanished = set(filter(settings.selects, before.scenes.scene)) - set(catalog.scenes)
    rejected = set(filter(shapes.is_rejected, shapes.records))
    objects = (one for listed in catalog.objects.values() for one in listed)
    unusable = {one.model_id for one in objects if one.status != LABELLED or one.anno_id in rejected}
    vanished |= set(before.alignments.model_id[before.alignments.residual <= REJECTED_RESIDUAL]) & unusable
    vanished |= set(before.objects.placed_by) & before.manifest.sources.keys() - catalog.digests.keys()
    has_label_files = {scan.ref.has_label_file for scan in catalog.scans.values()}
    if (
        before.manifest.scannet_labels
        and has_label_files == {False}
        and all(map(settings.selects, before.scenes.scene))
    ):
        vanished.add("ScanNet's label files")
    return vanished - set(settings.exclude)


@stage(revision=3, checks=[shapes_readable, shapes_whole, shapes_match, nothing_vanished], kinds=["numba", "parquet"])
def shape_alignments(context: Context, catalog: Catalog) -> Shapes:
    """`shapenet_from_partnet` for each shape, with its residual. The preview shows the worst first."""
    return _store_shapes(context, catalog)


def with_more_shapes(context: Context, catalog: Catalog, before: Shapes) -> Shapes:
    """For a later stage that has added shapes to the catalog. They are stored as this stage would store them."""
    if catalog.shapes.keys() <= before.records.keys():
        return before
    after, built = _store_shapes(replace(context, stage=shape_alignments), catalog), before.counts.built
    counts = replace(after.counts, built=after.counts.built + built, reused=after.counts.reused - built)
    return replace(after, counts=counts)


def _store_shapes(context: Context, catalog: Catalog) -> Shapes:
    names = {
        anno_id: f"shapes/{anno_id}-{context.item_key(shape.key)}.zarr" for anno_id, shape in catalog.shapes.items()
    }
    placed = {one.anno_id for listed in catalog.objects.values() for one in listed if one.status == LABELLED}

    def plan(anno_id: str, lacking: set[str]) -> ShapeTask:
        return ShapeTask(context.store, names[anno_id], catalog.shapes[anno_id].ref, catalog.shapes[anno_id].model)

    wanted = {anno_id: [name] for anno_id, name in names.items()}
    made = fan_out(context, "Aligning shapes", wanted, plan, align_shape, batch=32, skipped=len(placed - set(names)))
    records = {anno_id: made.records[names[anno_id]] for anno_id in made.sound}
    rows = (
        catalog.shapes[anno_id].ref.annotation._asdict() | record.meta | {"artifact": record.name}
        for anno_id, record in records.items()
    )
    table = context.table("alignments", lambda: rows, context.item_key([record.name for record in records.values()]))
    return Shapes(records, table, made.faults, made.counts)
