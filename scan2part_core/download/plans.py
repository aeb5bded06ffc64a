"""For each source: where it is served, and which of its files the chosen scans need."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from scan2part_core.base.errors import FormatError, InputError, InputErrors, error_context
from scan2part_core.io.archive import Archive, Member
from scan2part_core.io.http import Host
from scan2part_core.io.ply import parse_ply
from scan2part_core.io.transfer import Transfer, read_members
from scan2part_core.sources.access import ACCESS
from scan2part_core.sources.partnet import shapes as partnet
from scan2part_core.sources.scan2cad import annotations as scan2cad
from scan2part_core.sources.scannet import scans as scannet
from scan2part_core.sources.shapenet import models as shapenet
from scan2part_core.stages.sources import Sources

_HUGGING_FACE = "https://huggingface.co"
_PARTNET_STATS = "https://raw.githubusercontent.com/daerduoCarey/partnet_dataset/master/stats"
_PARTNET_ARCHIVE = "data_v0_chunk.zip"

_SCAN_FILES: dict[str, Callable[[bytes], object]] = {scannet.MESH: parse_ply, scannet.LABELS: parse_ply}
"""The suffix of each file of a scan, and what tells that it is whole: ScanNet publishes no checksums."""


def _scan2cad(sources: Sources, transfer: Transfer, link: str) -> None:
    folder = transfer.folder
    if not folder.is_file() and not scan2cad.find(folder) and not scan2cad.find_zipped(folder, sources.cache):
        host, target = linked("scan2cad", link, transfer), folder / "scan2cad.zip"
        check = partial(check_zip, scan2cad.MEMBERS, scan2cad.ANNOTATIONS)
        transfer.each("Downloading scan2cad", {target: partial(transfer.file, host, "", target, check)})
        if faults := transfer.fetched.faults:  # nothing can be built without it
            raise InputErrors(faults.values())


def check_zip(members: re.Pattern[str], wanted: str, path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            if not any(map(members.search, archive.namelist())) or archive.testzip():
                raise FormatError(f"it is damaged, or holds no {wanted}")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise FormatError("it is not a whole zip archive; is that the link that you were mailed?") from None


def _scannet(sources: Sources, transfer: Transfer, link: str) -> None:
    host, jobs = linked("scannet", link, transfer), {}
    for scene in sources.records.items:
        for suffix, parse in _SCAN_FILES.items():
            if not scannet.find(transfer.folder, scene, suffix):
                path, target = f"v2/scans/{scene}/{scene}{suffix}", scannet.usual_path(transfer.folder, scene, suffix)
                jobs[target] = partial(transfer.file, host, path, target, partial(check_bytes, parse))
    transfer.each("Downloading scannet", jobs)


def _shapenet(sources: Sources, transfer: Transfer, token: str) -> None:
    host, by_synset = repository("shapenet", "ShapeNet/ShapeNetCore", token, transfer), dict[str, list[str]]()
    for model in sources.missing("shapenet"):
        by_synset.setdefault(sources.synsets[model], []).append(f"{sources.synsets[model]}/{model}")

    def listed(synset: str) -> dict[str, dict[str, Member]]:
        archive = Archive.open(f"{synset}.zip", host.find, sources.cache)
        return archive.members(shapenet.MEMBERS, by_synset[synset], sources.cache)

    zips = {transfer.folder / f"{synset}.zip": synset for synset in by_synset}
    listings = transfer.each("Listing shapenet", {path: partial(listed, synset) for path, synset in zips.items()})
    folders, members = dict[str, Path](), dict[str, dict[str, Member]]()
    for path, synset in zips.items():
        if path in listings:
            members |= listings[path]
            folders |= {owner: transfer.folder / owner for owner in by_synset[synset]}
        else:  # the zip's fault is that of each of its models
            for owner in by_synset[synset]:
                transfer.fail(transfer.folder / owner / shapenet.MESH, transfer.fetched.faults[str(path)])
    _fetch_sets(transfer, host, folders, members, shapenet.MESH)


def _partnet(sources: Sources, transfer: Transfer, token: str) -> None:
    host = repository("partnet", "ShapeNet/PartNet-archive", token, transfer)

    def archive() -> Archive:
        transfer.lock()
        return Archive.open(_PARTNET_ARCHIVE, host.find, sources.cache)

    # Loose shapes may be only some, so their meta.json files cannot tell what is missing.
    if not partnet.find_index(transfer.folder) and not partnet.archives(transfer.folder):
        _partnet_index(transfer, archive)
        sources.forget("partnet")
    anno_ids = [sources.annotations[model].anno_id for model in sources.missing("partnet")]
    if folders := {anno_id: partnet.usual_folder(transfer.folder, anno_id) for anno_id in anno_ids}:
        transfer.progress("Listing partnet", 0, 1)
        members = archive().members(partnet.MEMBERS, anno_ids, sources.cache)
        transfer.progress("Listing partnet", 1, 1)
        whole = {anno_id: files for anno_id, files in members.items() if not partnet.incomplete(files)}
        _fetch_sets(transfer, host, folders, whole, partnet.TREE)


def _partnet_index(transfer: Transfer, archive: Callable[[], Archive]) -> None:
    """From the partnet_dataset repository, or else from every meta.json in the archive."""
    host, target = partnet_stats(transfer), transfer.folder / partnet.INDEX
    transfer.lock()
    try:
        return transfer.file(host, partnet.INDEX, target, _check_index)
    except InputError:
        metas = partnet.zipped_metas(archive())

    def line(meta: Member) -> str:
        with error_context(meta.name, f"put {partnet.INDEX} from the partnet_dataset repository in {transfer.folder}"):
            anno_id, category, model_id = partnet.parse_meta(dict(read_members({"": meta}))[""])
        return f"{anno_id} - {category} {model_id} -\n"

    lines = transfer.each("Indexing partnet", {Path(meta.name): partial(line, meta) for meta in metas})
    if transfer.fetched.faults or not lines:
        raise InputErrors(transfer.fetched.faults.values() or [InputError(target, "it is missing", "put it there")])
    return transfer.write(target, "".join(sorted(lines.values())).encode())


def _check_index(path: Path) -> None:
    """A short index would pass for one that annotates fewer models."""
    if not (data := path.read_bytes()).endswith(b"\n"):
        raise FormatError("it is cut off")
    partnet.parse_index(data)


def _fetch_sets(
    transfer: Transfer, host: Host, folders: Mapping[str, Path], members: Mapping[str, dict[str, Member]], last: str
) -> None:
    """Fetch each owner's members into its folder."""
    jobs = {}
    for owner, folder in folders.items():
        if owner in members:
            jobs[folder / last] = partial(transfer.members, members[owner], folder, last)
        else:
            cause = f"it is missing, and {host.label} does not have all the files of {owner}"
            transfer.fail(folder / last, InputError(folder / last, cause, "add its model's id to [sources] exclude"))
    transfer.each(f"Downloading {transfer.source}", jobs)


def check_bytes(parse: Callable[[bytes], object], path: Path) -> None:
    parse(path.read_bytes())


def linked(source: str, link: str, transfer: Transfer) -> Host:
    return Host(f"${ACCESS[source].variable}", link, ACCESS[source], transfer.stopped)


def repository(source: str, name: str, token: str, transfer: Transfer) -> Host:
    endpoint = (os.environ.get("HF_ENDPOINT") or _HUGGING_FACE).rstrip("/")
    return Host(name, f"{endpoint}/datasets/{name}/resolve/main", ACCESS[source], transfer.stopped, token)


def partnet_stats(transfer: Transfer) -> Host:
    url = os.environ.get("PARTNET_STATS_URL") or _PARTNET_STATS
    return Host("partnet_dataset/stats", url, ACCESS["partnet"], transfer.stopped)


PLANS = {"scan2cad": _scan2cad, "scannet": _scannet, "partnet": _partnet, "shapenet": _shapenet}
