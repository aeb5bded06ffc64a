"""Downloading PartNet's index, and by ranges the wanted shapes, a library, or the files of its instance benchmark."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from scan2part_core.base.errors import FormatError, InputError, InputErrors, error_context
from scan2part_core.io.archive import Archive, Member
from scan2part_core.io.http import Host
from scan2part_core.io.transfer import Transfer, read_members
from scan2part_core.labels.benchmark_classes import PAPER_CATEGORIES, PARTNET_LEVELS, partnet_category
from scan2part_core.sources.access import ACCESS
from scan2part_core.sources.base import Sources
from scan2part_core.sources.hosts import check_bytes, fetch_folders, repository
from scan2part_core.sources.partnet import points, shapes
from scan2part_core.sources.partnet.source import PartNet
from scan2part_core.sources.partnet.tree import parse_parts
from scan2part_core.sources.protocols import marked_categories

_STATS = "https://raw.githubusercontent.com/daerduoCarey/partnet_dataset/master/stats"
_ARCHIVE = "data_v0_chunk.zip"


def fetch_shapes(sources: Sources, transfer: Transfer, token: str) -> None:
    host = repository("partnet", "ShapeNet/PartNet-archive", token, transfer)

    def archive() -> Archive:
        transfer.lock()
        return Archive.open(_ARCHIVE, host.find, sources.cache)

    # Loose shapes may be only some, so their meta.json files cannot tell what is missing.
    if not shapes.find_index(transfer.folder) and not shapes.archives(transfer.folder):
        _fetch_index(transfer, archive)
        sources.forget("partnet")
    partnet = sources.get(PartNet)
    anno_ids = [partnet.wanted[owner].anno_id for owner in partnet.found.missing]
    if categories := marked_categories(sources):
        anno_ids += partnet.library_lacks(categories)
    if folders := {anno_id: shapes.usual_folder(transfer.folder, anno_id) for anno_id in anno_ids}:
        transfer.progress("Listing partnet", 0, 1)
        members = archive().members(shapes.MEMBERS, anno_ids, sources.cache)
        transfer.progress("Listing partnet", 1, 1)
        whole = {anno_id: files for anno_id, files in members.items() if not shapes.incomplete(files)}
        fetch_folders(transfer, host, folders, whole, shapes.TREE)
        for anno_id, files in whole.items():
            _mark_absent_meshes(transfer, folders[anno_id], files)


def fetch_benchmark(sources: Sources, transfer: Transfer, token: str) -> None:
    """The archive has 21 GB, so only the files of the wanted categories are taken from it."""
    folder, categories, stats = transfer.folder, _categories(sources), _stats(transfer)
    jobs: dict[Path, Callable[[], None]] = {}
    for category in categories:
        for level in PARTNET_LEVELS[category]:
            if not points.find_level(folder, category, level):
                target = folder / "stats" / (name := points.level_name(category, level))
                jobs[target] = partial(transfer.file, stats, name, target, partial(check_bytes, points.parse_level))

    if not points.archives(folder):
        host = repository("partnet", "ShapeNet/PartNet-archive", token, transfer)
        members = Archive.open(points.ARCHIVE, host.find, sources.cache).members(
            points.MEMBERS, categories, sources.cache
        )
        for category in categories:
            into, present = folder / points.FOLDER / category, points.locate(folder, category, sources.cache)
            if category not in members:
                transfer.fail(into, InputError(into, f"{host.name(points.ARCHIVE)} does not hold it", "use another"))
            for role, member in members.get(category, {}).items():
                if role not in present:
                    jobs[into / role] = partial(transfer.members, {role: member}, into, role)
    transfer.each("Downloading partnet", jobs)


def _mark_absent_meshes(transfer: Transfer, folder: Path, members: dict[str, Member]) -> None:
    """Tell later builds that these meshes were never published, so that they are not taken for a broken download."""
    with suppress(OSError, FormatError):  # the build reports a missing or bad tree
        listed = [
            f"objs/{stem}.obj" for part in parse_parts((folder / shapes.TREE).read_bytes(), "") for stem in part.pieces
        ]
        if absent := [name for name in listed if name not in members]:
            transfer.write(folder / shapes.AS_PUBLISHED, "".join(f"{name}\n" for name in absent).encode())


def _fetch_index(transfer: Transfer, archive: Callable[[], Archive]) -> None:
    """From the partnet_dataset repository, or else from every meta.json in the archive."""
    host, target = _stats(transfer), transfer.folder / shapes.INDEX
    transfer.lock()
    try:
        return transfer.file(host, shapes.INDEX, target, _check_index)
    except InputError:
        metas = shapes.zipped_metas(archive())

    def line(meta: Member) -> str:
        with error_context(meta.name, f"put {shapes.INDEX} from the partnet_dataset repository in {transfer.folder}"):
            anno_id, category, model_id = shapes.parse_meta(dict(read_members({"": meta}))[""])
        return f"{anno_id} - {category} {model_id} -\n"

    lines = transfer.each("Indexing partnet", {Path(meta.name): partial(line, meta) for meta in metas})
    if transfer.fetched.faults or not lines:
        raise InputErrors(transfer.fetched.faults.values() or [InputError(target, "it is missing", "put it there")])
    return transfer.write(target, "".join(sorted(lines.values())).encode())


def _check_index(path: Path) -> None:
    """A short index would pass for one that annotates fewer models."""
    if not (data := path.read_bytes()).endswith(b"\n"):
        raise FormatError("it is cut off")
    shapes.parse_index(data)


def _categories(sources: Sources) -> list[str]:
    """The paper's five, and any other that an experiment names."""
    named = [table["category"] for table in sources.settings.experiments.values() if "category" in table]
    names = [partnet_category(name) for some in named for name in (some if isinstance(some, list) else [some])]
    return [category for category in PARTNET_LEVELS if category in names or category in PAPER_CATEGORIES]


def _stats(transfer: Transfer) -> Host:
    url = os.environ.get("PARTNET_STATS_URL") or _STATS
    return Host("partnet_dataset/stats", url, ACCESS["partnet"], transfer.stopped)
