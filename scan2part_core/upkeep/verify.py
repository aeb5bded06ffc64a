"""Reads every source file and every stored file, and lists all that is wrong in one pass."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from scan2part_core.base.errors import InputError, InputErrors
from scan2part_core.base.executor import Executor
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.config.settings import SOURCES
from scan2part_core.dataset.version import Dataset
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.io.sens import read_frames
from scan2part_core.points import sets
from scan2part_core.sources.scannet.scans import FRAMES
from scan2part_core.stages.align_shape import ShapeFiles, read_shape_files
from scan2part_core.stages.catalog import join
from scan2part_core.stages.sources import Sources
from scan2part_core.stages.voxelize_scan import read_scan_files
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
                cache, frames = SourceCache(Path(empty_cache), progress), settings.voxels.geometry == "frames"
                _verify_sources(Sources(home, settings.sources, cache, frames=frames), executor, verified)
        if store:
            _verify_store(opened, executor, verified)
    verified.faults = InputErrors(verified.faults).faults
    return verified


def _only_reads(home: Home, store: Store) -> bool:
    """Does the home use a version that was built elsewhere, with no sources of its own? A packed home does."""
    versions, sources = Versions(store), home.settings().sources
    folders = [home.resolve(sources.root), *(home.source_folder(sources, source) for source in SOURCES)]
    return not any(map(Path.exists, folders)) and not versions.latest(own=True) and bool(versions.latest())


def _verify_sources(sources: Sources, executor: Executor, verified: Verified) -> None:
    try:
        verified.faults += join(sources).faults
    except (InputError, InputErrors) as fatal:  # without an index, the needed files are not known
        verified.faults += fatal.faults if isinstance(fatal, InputErrors) else [fatal]
        return
    scans, shapes = list(sources.pinned("scannet").items.items()), list(ShapeFiles.of(sources).values())
    results = executor.map("Reading scans", _read_scan, scans, batch=128)
    results += executor.map("Reading shapes", _read_shape, shapes, batch=64)
    if "frames" in sources.names:
        results += executor.map("Reading frames", _read_frames, list(sources.pinned("frames").items.items()))
    verified.scans, verified.shapes = len(scans), len(shapes)
    verified.faults += filter(None, results)


def _verify_store(store: Store, executor: Executor, verified: Verified) -> None:
    names: set[str] = set()
    for version in (name.removeprefix("versions/") for name in store.names("versions")):
        verified.versions += 1
        try:
            dataset = Dataset(store, version)
            names |= set(dataset.manifest.tables.values())
            names |= dataset.artifacts()
        except Damaged as fault:
            verified.faults.append(fault)
    for name in store.names(sets.SETS):
        names |= sets.artifacts_of(store, name)
    verified.faults += Versions(store).faults()
    verified.artifacts = len(names)
    for faults in executor.map("Checking the store", _check, [(store, name) for name in sorted(names)], batch=512):
        verified.faults += faults if isinstance(faults, list) else [faults]
    fix = "restore it, or build again; an older version needs its own settings and sources, or else `gc`"
    of_points = tuple(store.locate(f"{kind}/") for kind in sets.KINDS)
    verified.faults = [
        InputError(bad.file, bad.cause, sets.FIX if bad.file.startswith(of_points) else fix)
        if isinstance(bad, Damaged)
        else bad
        for bad in verified.faults
    ]


def _read_scan(scan: tuple[str, dict[str, Pinned]]) -> None:
    read_scan_files(*scan)


def _read_frames(scan: tuple[str, dict[str, Pinned]]) -> None:
    scene, files = scan
    with files[FRAMES].stream(fetch_again(scene)) as read:
        for _ in read_frames(read):
            pass


def _read_shape(files: ShapeFiles) -> None:
    read_shape_files(files)


def _check(artifact: tuple[Store, str]) -> list[Damaged]:
    store, name = artifact
    if faults := store.damage(store.require(name)):
        with suppress(StoreError):  # a reader who cannot write still gets the list
            store.doubt(name)
    return faults
