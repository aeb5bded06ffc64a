"""What only the experiments on points need. It is fetched on request, never by a build."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scan2part_core.base.errors import InputError, InputErrors
from scan2part_core.download.plans import check_bytes, check_zip, linked, partnet_stats, repository
from scan2part_core.io.archive import Archive
from scan2part_core.io.http import Host
from scan2part_core.io.ply import parse_ply
from scan2part_core.io.text import parse_scan_list
from scan2part_core.io.transfer import Transfer
from scan2part_core.labels.benchmark_classes import PAPER_CATEGORIES, PARTNET_LEVELS, partnet_category
from scan2part_core.sources.access import ACCESS
from scan2part_core.sources.partnet import points as partnet
from scan2part_core.sources.s3dis import rooms as s3dis
from scan2part_core.sources.scannet import instances as scannet
from scan2part_core.sources.scannet import scans as scans
from scan2part_core.stages.sources import Sources

_SCANNET_LISTS = "https://raw.githubusercontent.com/ScanNet/ScanNet/master/Tasks/Benchmark"
_S3DIS_BYTES = 16 << 30  # its zip has about 4 GB
_SCAN_FILES: dict[str, Callable[[bytes], object]] = {
    scans.MESH: parse_ply,
    scannet.SEGMENTS: scannet.parse_segments,
    scannet.AGGREGATION: scannet.parse_aggregation,
}


def _s3dis(sources: Sources, transfer: Transfer, link: str) -> None:
    if not s3dis.locate(transfer.folder, sources.cache)[1]:
        host, target = linked("s3dis", link, transfer), transfer.folder / f"{s3dis.RELEASE}.zip"
        check = partial(check_zip, s3dis.MEMBERS, "room of S3DIS")
        transfer.each("Downloading s3dis", {target: partial(transfer.file, host, "", target, check, _S3DIS_BYTES)})


def _scannet(sources: Sources, transfer: Transfer, link: str) -> None:
    folder, host = transfer.folder, linked("scannet", link, transfer)
    url = os.environ.get("SCANNET_LISTS_URL") or _SCANNET_LISTS
    lists = Host("ScanNet/Tasks/Benchmark", url, ACCESS["scannet"], transfer.stopped)

    def job(origin: Host, path: str, target: Path, parse: Callable[[bytes], object]) -> dict[Path, Callable[[], None]]:
        return {target: partial(transfer.file, origin, path, target, partial(check_bytes, parse))}

    jobs = job(host, f"v2/tasks/{scannet.TABLE}", folder / scannet.TABLE, scannet.parse_table)
    for name in scannet.LISTS.values():
        jobs |= job(lists, name, folder / name, parse_scan_list)
    transfer.each(
        "Downloading lists", {path: one for path, one in jobs.items() if not scannet.find_list(folder, path.name)}
    )
    if faults := transfer.fetched.faults:  # they tell which scans are wanted
        raise InputErrors(faults.values())

    jobs = {}
    for scene in scannet.chosen_scans(folder, sources.settings)[0]:
        for suffix, parse in _SCAN_FILES.items():
            if not scans.find(folder, scene, suffix):
                jobs |= job(host, f"v2/scans/{scene}/{scene}{suffix}", scans.usual_path(folder, scene, suffix), parse)
    transfer.each("Downloading scannet", jobs)


def _partnet(sources: Sources, transfer: Transfer, token: str) -> None:
    """The archive has 21 GB, so only the files of the wanted categories are taken from it."""
    folder, categories, stats = transfer.folder, _categories(sources), partnet_stats(transfer)
    jobs: dict[Path, Callable[[], None]] = {}
    for category in categories:
        for level in PARTNET_LEVELS[category]:
            if not partnet.find_level(folder, category, level):
                target = folder / "stats" / (name := partnet.level_name(category, level))
                jobs[target] = partial(transfer.file, stats, name, target, partial(check_bytes, partnet.parse_level))

    if not partnet.archives(folder):
        host = repository("partnet", "ShapeNet/PartNet-archive", token, transfer)
        members = Archive.open(partnet.ARCHIVE, host.find, sources.cache).members(
            partnet.MEMBERS, categories, sources.cache
        )
        for category in categories:
            into, present = folder / partnet.FOLDER / category, partnet.locate(folder, category, sources.cache)
            if category not in members:
                transfer.fail(into, InputError(into, f"{host.name(partnet.ARCHIVE)} does not hold it", "use another"))
            for role, member in members.get(category, {}).items():
                if role not in present:
                    jobs[into / role] = partial(transfer.members, {role: member}, into, role)
    transfer.each("Downloading partnet", jobs)


def _categories(sources: Sources) -> list[str]:
    """The paper's five, and any other that an experiment names."""
    named = [table["category"] for table in sources.home.settings().experiments.values() if "category" in table]
    names = [partnet_category(name) for some in named for name in (some if isinstance(some, list) else [some])]
    return [category for category in PARTNET_LEVELS if category in names or category in PAPER_CATEGORIES]


PLANS = {"s3dis": _s3dis, "scannet-instances": _scannet, "partnet-instances": _partnet}
