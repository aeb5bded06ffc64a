"""The join of the sources: each scan, its objects, and the shape that annotates each."""

from dataclasses import dataclass
from typing import NamedTuple

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.config.settings import SourceSettings
from scan2part_core.io.files import Pinned
from scan2part_core.sources.base import Sources
from scan2part_core.sources.protocols import (
    Placement,
    PlacementSource,
    ScanRef,
    ScanSource,
    ShapeRef,
    ShapeSource,
    chosen_scenes,
    known_scenes,
    replacement_shapes,
)
from scan2part_core.stages.stage import Context, stage

LABELLED, NO_ANNOTATION, EXCLUDED, REJECTED, DROPPED = "labelled", "no annotation", "excluded", "rejected", "dropped"


class CatalogScan(NamedTuple):
    ref: ScanRef
    key: str


class CatalogShape(NamedTuple):
    ref: ShapeRef
    model: Pinned | None  # the mesh that it is aligned onto, if it is placed through a model
    key: str

    @classmethod
    def of(cls, source: ShapeSource, ref: ShapeRef, model: Pinned | None = None) -> "CatalogShape":
        return cls(ref, model, digest_values(source.revision, ref.digest, model and model.digest))


class CatalogObject(NamedTuple):
    scene: str
    object: int
    model_id: str | None
    anno_id: str | None
    category: str | None
    status: str
    placement: Placement
    key: str  # stands for the placement


@dataclass(frozen=True)
class Catalog:
    scenes: list[str]  # every chosen scan, sound or not
    scans: dict[str, CatalogScan]  # those whose files are all there
    objects: dict[str, list[CatalogObject]]  # by scan, for each whose placements are sound
    shapes: dict[str, CatalogShape]  # by annotation id, for each placed shape whose files are all there
    digests: dict[str, dict[str, str]]  # by source, then by scan or shape
    simulated: bool
    faults: list[InputError]

    @property
    def key(self) -> str:
        scans = {scene: (scan.key, scan.ref.room) for scene, scan in self.scans.items()}
        objects = [(one.anno_id, one.status, one.key) for listed in self.objects.values() for one in listed]
        return digest_values(scans, objects, {anno_id: shape.key for anno_id, shape in self.shapes.items()})


@check("These ids in [sources] exclude name no scan or model, so they exclude nothing.")
def exclusions_known(catalog: Catalog, context: Context, source_settings: SourceSettings) -> list[str]:
    """Every excluded id names a scan or a model."""
    known = {name.lower() for source in context.sources for name in source.known_ids} if source_settings.exclude else ()
    return [name for name in source_settings.exclude if name not in known]


@stage(key=lambda catalog: catalog.key, checks=[exclusions_known])
def catalog(context: Context) -> Catalog:
    """Which object stands in which scan, and its PartNet annotation."""
    joined = join(context.sources)
    sources_table(context, joined.digests)
    return joined


def sources_table(context: Context, digests: dict[str, dict[str, str]]) -> None:
    rows = (
        {"source": source, "id": owner, "digest": digest}
        for source, owners in digests.items()
        for owner, digest in owners.items()
    )
    context.table("sources", lambda: rows, context.item_key(digests))


def join(sources: Sources) -> Catalog:
    scenes = _chosen_scenes(sources)
    scans = {
        scene: CatalogScan(source.scan(scene, files), digest_values(source.revision, source.digests[scene]))
        for source in sources.each(ScanSource)
        for scene, files in source.pinned.items.items()
    }
    objects: dict[str, list[CatalogObject]] = {scene: [] for scene in scenes}
    shapes: dict[str, CatalogShape] = {}
    for source in sources.each(PlacementSource):
        for scene in source.unsound_scenes:
            objects.pop(scene, None)
        _add_objects(sources, source, objects, shapes)
    for library in sources.each(ShapeSource):
        for annotation in filter(None, map(library.annotation, replacement_shapes(sources))):
            if annotation.anno_id not in shapes and (ref := library.shape(annotation)):
                shapes[annotation.anno_id] = CatalogShape.of(library, ref)
    return Catalog(
        scenes,
        dict(sorted(scans.items())),
        objects,
        dict(sorted(shapes.items())),
        {source.name: source.digests for source in sources},
        any(source.simulated for source in sources),
        _unknown_scenes(sources)
        + _unknown_shapes(scans, objects)
        + [fault for source in sources for fault in source.faults],
    )


def _add_objects(
    sources: Sources, source: PlacementSource, objects: dict[str, list[CatalogObject]], shapes: dict[str, CatalogShape]
) -> None:
    libraries, excluded = sources.each(ShapeSource), set(sources.settings.sources.exclude)
    for scene, placements in source.placements.items():
        key, listed = digest_values(source.revision, source.digests[scene]), objects.get(scene, [])
        for placement in placements:
            found = ((library, one) for library in libraries if (one := library.annotation(placement)))
            library, annotation = next(found, (None, None))
            model_id = annotation.model_id if annotation else placement.model_id
            if not library or not annotation or model_id in excluded:
                status = EXCLUDED if model_id in excluded else NO_ANNOTATION
                listed.append(CatalogObject(scene, placement.number, model_id, None, None, status, placement, key))
                continue
            anno_id, category, _ = annotation
            listed.append(CatalogObject(scene, placement.number, model_id, anno_id, category, LABELLED, placement, key))
            if anno_id not in shapes or (placement.model_id and not shapes[anno_id].model):
                model = source.model_mesh(placement.model_id) if placement.model_id else None
                if (ref := library.shape(annotation)) and (model or not placement.model_id):
                    shapes[anno_id] = CatalogShape.of(library, ref, model)


def _chosen_scenes(sources: Sources) -> list[str]:
    owners: dict[str, ScanSource] = {}
    for source in sources.each(ScanSource):
        for scene in source.scenes:
            if (other := owners.setdefault(scene.lower(), source)) is not source:
                raise InputError(source.folder, f"{other.folder} has a scan named {scene} too", "rename one of the two")
    if not owners:
        folders = " or ".join(str(source.folder) for source in sources.each(ScanSource))
        cause = "there is no scan, or [sources] scenes and exclude leave none"
        raise InputError(sources.home.settings_file, cause, f"put scans in {folders}, or change those keys")
    return sorted(chosen_scenes(sources))


def _unknown_shapes(scans: dict[str, CatalogScan], objects: dict[str, list[CatalogObject]]) -> list[InputError]:
    """A model with no annotation is normal. A shape that someone placed by its id should be there."""
    fix = "correct that id, or add the shape to PartNet's folder"
    return [
        InputError(
            scan.ref.file, f"shape {one.placement.anno_id!r} is placed in it, but PartNet has no such shape", fix
        )
        for scene, scan in scans.items()
        for one in objects.get(scene, ())
        if one.placement.anno_id and one.status == NO_ANNOTATION
    ]


def _unknown_scenes(sources: Sources) -> list[InputError]:
    settings = sources.settings.sources
    known = known_scenes(sources)
    fix = "correct that id, or take it off the list"
    return [
        InputError(sources.home.settings_file, f"no source has a record of {scene}, which [sources] scenes lists", fix)
        for scene in (settings.scenes if isinstance(settings.scenes, list) else [])
        if scene not in known and scene not in settings.exclude
    ]
