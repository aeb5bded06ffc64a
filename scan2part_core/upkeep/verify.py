"""Reads every source file and every stored file, and lists all that is wrong in one pass."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from scan2part_core.base.errors import InputError, InputErrors
from scan2part_core.base.executor import Executor
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.dataset import point_set
from scan2part_core.dataset.version import Dataset
from scan2part_core.io.cache import SourceCache
from scan2part_core.sources.base import Sources
from scan2part_core.sources.protocols import ScanRef, ShapeSource, marked_categories
from scan2part_core.sources.registry import SOURCES
from scan2part_core.stages.align_shape import read_and_align
from scan2part_core.stages.catalog import CatalogShape, join
from scan2part_core.stages.voxelize_scan import read_checked
from scan2part_core.store.artifacts import Damaged, Store, StoreError
from scan2part_core.store.versions import Versions


@dataclass
class Verified:
    scans: int = 0
    shapes: int = 0
    versions: int = 0
    artifacts: int = 0
    faults: list[InputError] = field(default_factory=list)


def verify(home: Home, *, sources: bool = True, store: bool = True, progress: Progress = silent) -> Verified:
    """A damaged artifact is marked, so that the next build that needs it makes it again."""
    settings, verified = home.settings(), Verified()
    opened = home.store(settings.store)
    with settings.compute.executor(opened, progress) as executor:
        if sources and not _only_reads(home, opened):
            with tempfile.TemporaryDirectory() as empty_cache:
                cache = SourceCache(Path(empty_cache), progress)
                _verify_sources(Sources(home, settings, cache, SOURCES), executor, verified)
        if store:
            _verify_store(opened, executor, verified)
    verified.faults = InputErrors(verified.faults).faults
    return verified


def _only_reads(home: Home, store: Store) -> bool:
    """Does the home use a version that was built elsewhere, with no sources of its own? A packed home does."""
    versions, sources = Versions(store), home.settings().sources
    folders = [home.resolve(sources.root), *(home.source_folder(sources, source.name) for source in SOURCES)]
    return not any(map(Path.exists, folders)) and not versions.latest(own=True) and bool(versions.latest())


def _verify_sources(sources: Sources, executor: Executor, verified: Verified) -> None:
    try:
        catalog, categories = join(sources), marked_categories(sources)
        libraries = [(source, source.library(categories)) for source in sources.each(ShapeSource) if categories]
    except (InputError, InputErrors) as fatal:  # without an index, the needed files are not known
        verified.faults += fatal.faults if isinstance(fatal, InputErrors) else [fatal]
        return
    scans = [(scene, scan.ref) for scene, scan in catalog.scans.items()]
    shapes = {key: CatalogShape.of(source, ref) for source, found in libraries for key, ref in found.items.items()}
    shapes |= catalog.shapes
    results = executor.map("Reading scans", _read_scan, scans, batch=128)
    results += executor.map("Reading shapes", _read_shape, list(shapes.values()), batch=64)
    verified.scans, verified.shapes = len(scans), len(shapes)
    verified.faults += [
        *catalog.faults,
        *(fault for _, found in libraries for fault in found.faults),
        *filter(None, results),
    ]


def _verify_store(store: Store, executor: Executor, verified: Verified) -> None:
    names: set[str] = set()
    for version in (name.removeprefix("versions/") for name in store.names("versions")):
        verified.versions += 1
        try:
            dataset = Dataset(store, version)
            names |= set(dataset.manifest.tables.values())
            names |= dataset.artifacts()
            names |= set(filter(store.record, dataset.search_artifacts()))  # a packed home has none
        except Damaged as fault:
            verified.faults.append(fault)
    for name in store.names(point_set.SETS):
        names |= point_set.artifacts_of(store, name)
    verified.faults += Versions(store).faults()
    verified.artifacts = len(names)
    for faults in executor.map("Checking the store", _check, [(store, name) for name in sorted(names)], batch=512):
        verified.faults += faults if isinstance(faults, list) else [faults]
    fix = "restore it, or build again; an older version needs its own settings and sources, or else `gc`"
    of_points = tuple(store.locate(f"{kind}/") for kind in point_set.KINDS)
    verified.faults = [
        InputError(bad.file, bad.cause, point_set.FIX if bad.file.startswith(of_points) else fix)
        if isinstance(bad, Damaged)
        else bad
        for bad in verified.faults
    ]


def _read_scan(scan: tuple[str, ScanRef]) -> None:
    read_checked(*scan)
    if frames := scan[1].frames:
        frames.check()


def _read_shape(shape: CatalogShape) -> None:
    read_and_align(shape.ref, shape.model)


def _check(artifact: tuple[Store, str]) -> list[Damaged]:
    store, name = artifact
    if faults := store.damage(store.require(name)):
        with suppress(StoreError):  # a reader who cannot write still gets the list
            store.doubt(name)
    return faults
