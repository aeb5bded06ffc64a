"""One version as a home of its own, to hand to someone else."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from scan2part_core.base.output import require_empty
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset
from scan2part_core.pictures.card import card_path, write_card
from scan2part_core.store.artifacts import Store
from scan2part_core.store.versions import Publication, Versions


@dataclass(frozen=True)
class Packed:
    path: Path
    version: str
    card: Path
    bytes: int


def pack(dataset: Dataset, folder: Path, progress: Progress = silent) -> Packed:
    """Copy a version into a new or empty folder, checking every file. A failure leaves the folder empty."""
    home = Home.at(folder)
    require_empty(home.path)
    with ExitStack() as on_failure:
        on_failure.callback(_empty, home.path)
        home.create()
        home.update("voxels", sizes_cm=dataset.sizes_cm)
        home.identity(home.store(), save=True)
        store = Store(home.store().url)  # the new home did not build the version, so it never rebuilds it unasked
        size = _copy(dataset.store, store, sorted(dataset.artifacts()), progress)
        store.put(f"versions/{dataset.version}", {}, asdict(dataset.manifest))  # in today's format
        _copy_build_and_tags(Versions(dataset.store), Versions(store), dataset.version)
        card = write_card(Dataset(store, dataset.version), card_path(home, dataset))
        on_failure.pop_all()
    return Packed(home.path, dataset.version, card, size)


def _copy(source: Store, target: Store, names: list[str], progress: Progress) -> int:
    def copy(name: str) -> int:
        record = source.require(name)
        return target.put(name, {file: source.read(record, file) for file in record.files}, record.meta).size

    size = 0
    with ThreadPoolExecutor(8) as threads:  # object storage answers slowly, but many requests at once
        for done, copied in enumerate(threads.map(copy, names), 1):
            size += copied
            progress("Packing", done, len(names))
    return size


def _copy_build_and_tags(source: Versions, target: Versions, version: str) -> None:
    """The first build's code revision and time are kept; the builder's path is not."""
    built = next((one for one in source.history() if one.version == version), Publication(version, ""))
    target.add_build(replace(built, home="packed", overrides={}))
    for tag, tagged in source.tags().items():
        if tagged == version:
            target.tag(version, tag)


def _empty(folder: Path) -> None:
    for entry in folder.glob("*"):
        if entry.is_dir():
            shutil.rmtree(entry, ignore_errors=True)
        else:
            entry.unlink()
