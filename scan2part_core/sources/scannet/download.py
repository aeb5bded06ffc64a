"""Downloading ScanNet's files, a few for each scan."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from scan2part_core.base.errors import InputErrors
from scan2part_core.io.files import Missing
from scan2part_core.io.http import Host
from scan2part_core.io.ply import parse_ply
from scan2part_core.io.text import parse_scan_list
from scan2part_core.io.transfer import Transfer
from scan2part_core.sources.access import ACCESS
from scan2part_core.sources.base import Sources
from scan2part_core.sources.hosts import check_bytes, linked
from scan2part_core.sources.scannet import layout
from scan2part_core.sources.scannet.instances import parse_aggregation, parse_segments, parse_table
from scan2part_core.sources.scannet.points import SUFFIXES, chosen_scans
from scan2part_core.sources.scannet.source import ScanNet

Jobs = dict[Path, Callable[[], None]]

_LISTS = "https://raw.githubusercontent.com/ScanNet/ScanNet/master/Tasks/Benchmark"
_PARSERS: dict[str, Callable[[bytes], object]] = {
    layout.MESH: parse_ply,
    layout.LABELS: parse_ply,
    layout.SEGMENTS: parse_segments,
    layout.AGGREGATION: parse_aggregation,
}
"""What tells that a file is whole: ScanNet publishes no checksums."""


def fetch_scans(sources: Sources, transfer: Transfer, link: str) -> None:
    """What a build reads. It can do without instances, so a read-only folder or a mirror may lack them."""
    host, scenes = linked("scannet", link, transfer), sources.get(ScanNet).scenes
    jobs = _scan_jobs(transfer, host, scenes, [layout.MESH, layout.LABELS])
    if jobs or os.access(transfer.folder, os.W_OK):
        optional = _scan_jobs(transfer, host, scenes, layout.INSTANCE_FILES)
        jobs |= {target: partial(_unless_missing, job) for target, job in optional.items()}
    transfer.each("Downloading scannet", jobs)


def fetch_benchmark(sources: Sources, transfer: Transfer, link: str) -> None:
    """The label table, the lists of scans, and the meshes and instances of those that are chosen."""
    folder, host = transfer.folder, linked("scannet", link, transfer)
    url = os.environ.get("SCANNET_LISTS_URL") or _LISTS
    lists = Host("ScanNet/Tasks/Benchmark", url, ACCESS["scannet"], transfer.stopped)
    jobs = _job(transfer, host, f"v2/tasks/{layout.TABLE}", folder / layout.TABLE, parse_table)
    for name in layout.LISTS.values():
        jobs |= _job(transfer, lists, name, folder / name, parse_scan_list)
    transfer.each(
        "Downloading lists", {path: job for path, job in jobs.items() if not layout.find_list(folder, path.name)}
    )
    if faults := transfer.fetched.faults:  # they tell which scans are wanted
        raise InputErrors(faults.values())
    scenes, _ = chosen_scans(folder, sources.settings.sources)
    transfer.each("Downloading scannet", _scan_jobs(transfer, host, scenes, SUFFIXES))


def _scan_jobs(transfer: Transfer, host: Host, scenes: Iterable[str], suffixes: Sequence[str]) -> Jobs:
    jobs: Jobs = {}
    for scene in scenes:
        for suffix in suffixes:
            if not layout.find(transfer.folder, scene, suffix):
                target = layout.usual_path(transfer.folder, scene, suffix)
                jobs |= _job(transfer, host, f"v2/scans/{scene}/{scene}{suffix}", target, _PARSERS[suffix])
    return jobs


def _job(transfer: Transfer, host: Host, path: str, target: Path, parse: Callable[[bytes], object]) -> Jobs:
    return {target: partial(transfer.file, host, path, target, partial(check_bytes, parse))}


def _unless_missing(job: Callable[[], None]) -> None:
    with suppress(Missing):
        job()
