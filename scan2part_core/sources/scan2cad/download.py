"""Downloading Scan2CAD's one zip."""

from functools import partial

from scan2part_core.base.errors import InputErrors
from scan2part_core.io.transfer import Transfer
from scan2part_core.sources.base import Sources
from scan2part_core.sources.hosts import check_zip, linked
from scan2part_core.sources.scan2cad import annotations


def fetch_annotations(sources: Sources, transfer: Transfer, link: str) -> None:
    folder = transfer.folder
    if not folder.is_file() and not annotations.find(folder) and not annotations.find_zipped(folder, sources.cache):
        host, target = linked("scan2cad", link, transfer), folder / "scan2cad.zip"
        check = partial(check_zip, annotations.MEMBERS, annotations.ANNOTATIONS)
        transfer.each("Downloading scan2cad", {target: partial(transfer.file, host, "", target, check)})
        if faults := transfer.fetched.faults:  # nothing can be built without it
            raise InputErrors(faults.values())
