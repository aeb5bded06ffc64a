"""The library that retrieval searches: an index of the shapes of each category that some scan marks."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.dataset.version import Dataset
from scan2part_core.geometry.mesh import concatenate
from scan2part_core.sources.base import Sources
from scan2part_core.sources.download import fetch_for_build
from scan2part_core.sources.protocols import ScanSource, ShapeRef, ShapeSource, marked_categories
from scan2part_core.stages.align_shape import read_and_align
from scan2part_core.stages.catalog import LABELLED, CatalogShape
from scan2part_core.stages.fan_out import ItemCounts, fan_out
from scan2part_core.stages.stage import Context, stage
from scan2part_core.store.artifacts import Damaged, Record, Store
from scan2part_core.store.libraries import put_library


@dataclass(frozen=True)
class Libraries:
    indexes: dict[str, Record]  # by category, for each that has a sound shape
    shapes: dict[str, CatalogShape]  # by annotation id
    digests: dict[str, dict[str, str]]  # by source, then by model
    left_out: list[str]  # each bad file, with the cause
    counts: ItemCounts

    @property
    def key(self) -> str:
        return digest_values([record.name for record in self.indexes.values()])


@dataclass(frozen=True)
class IndexTask:
    store: Store
    name: str
    shapes: dict[str, ShapeRef]  # by annotation id


@check("These files cannot be used, so their shapes are left out of the library. Download them again, or ignore this.")
def library_readable(libraries: Libraries) -> list[str]:
    """Every shape of the library can be read."""
    return libraries.left_out


@check(
    "The latest version has labelled objects of these categories, and the library no longer has a shape of them. An "
    "automatic build stops here: restore the shapes, or accept the loss by starting a build yourself.",
    blocks=lambda libraries, context: not context.request.attended,
)
def library_kept(libraries: Libraries, context: Context) -> list[str]:
    """The library still has each category that the latest version drew on. Only an automatic build is blocked."""
    lacking = marked_categories(context.sources) - libraries.indexes.keys()
    if lacking and (latest := context.versions.latest(own=True)):
        with suppress(Damaged):  # this build is what repairs that
            before = Dataset(context.store, latest.version).objects
            return sorted(lacking.intersection(before.category[before.status == LABELLED]))
    return []


def _probe(sources: Sources, store: Store) -> list[str]:
    retrieves = any(source.marks_objects for source in sources.each(ScanSource))
    return [source.library_fingerprint() for source in sources.each(ShapeSource)] if retrieves else []


@stage(
    after=["catalog", "placement_settings"],
    key=lambda libraries: libraries.key,
    checks=[library_readable, library_kept],
    kinds=["numba", "zarr"],
    probe=_probe,
    downloads=True,
)
def library(context: Context) -> Libraries:
    """An index of PartNet's shapes for each category of which the scans mark an object."""
    if not (categories := marked_categories(context.sources)):
        return Libraries({}, {}, {}, [], ItemCounts(0, 0, 0, 0))
    shapes, digests, faults = dict[str, CatalogShape](), {}, list[InputError]()
    for source in context.sources.each(ShapeSource):  # only now are all scans there, to tell what the library needs
        faults += fetch_for_build(context.sources, source.name, attended=context.request.attended).faults.values()
    for source in context.sources.each(ShapeSource):
        found = source.library(categories)
        shapes |= {anno_id: CatalogShape.of(source, ref) for anno_id, ref in found.items.items()}
        digests[source.name] = {ref.annotation.model_id: ref.digest for ref in found.items.values()}
        faults += found.faults

    members = defaultdict[str, dict[str, CatalogShape]](dict)
    for anno_id, shape in sorted(shapes.items()):
        members[shape.ref.annotation.category][anno_id] = shape
    names = {
        category: f"libraries/{category}-{context.item_key([shape.key for shape in members[category].values()])}.zarr"
        for category in sorted(members)
    }

    def plan(category: str, lacking: set[str]) -> IndexTask:
        return IndexTask(context.store, names[category], {key: one.ref for key, one in members[category].items()})

    made = fan_out(context, "Indexing the library", {key: [name] for key, name in names.items()}, plan, index_shapes)
    records = {category: made.records[names[category]] for category in made.sound}
    left_out = [f"{fault.file} ({fault.cause})" for fault in faults + made.faults]
    left_out += [
        f"{shapes[anno_id].ref.folder} ({cause})"
        for record in records.values()
        for anno_id, cause in record.meta["left_out"].items()
    ]
    indexes = {category: record for category, record in records.items() if record.meta["shapes"]}
    return Libraries(indexes, shapes, digests, left_out, made.counts)


def index_shapes(task: IndexTask) -> list[Record]:
    from scan2part_core.labels.retrieval.library import Library, LibraryShape  # loads Numba

    sound, left_out = dict[str, LibraryShape](), dict[str, str]()
    for anno_id, ref in task.shapes.items():
        try:
            parts = read_and_align(ref, None)[0].parts
        except InputError as fault:
            for file in ref.files:  # raises for one that is only out of reach for now, which must not be recorded
                file.parse(len, fault.fix)
            left_out[anno_id] = f"{PurePath(fault.file).name}: {fault.cause}"
        else:
            mesh, paths = concatenate([part.mesh for part in parts]), [part.path for part in parts]
            sound[anno_id] = LibraryShape.of(mesh, [len(part.mesh.faces) for part in parts], paths)
    meta = {"shapes": list(sound), "left_out": left_out}
    if not sound:
        return [task.store.put(task.name, {}, meta)]
    return [put_library(task.store, task.name, Library.of(list(sound.values())), meta)]
