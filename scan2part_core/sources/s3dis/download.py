"""Downloading S3DIS's one zip."""

from functools import partial

from scan2part_core.io.transfer import Transfer
from scan2part_core.sources.base import Sources
from scan2part_core.sources.hosts import check_zip, linked
from scan2part_core.sources.s3dis import rooms

_MOST_BYTES = 16 << 30  # its zip has about 4 GB


def fetch_rooms(sources: Sources, transfer: Transfer, link: str) -> None:
    if not rooms.locate(transfer.folder, sources.cache)[1]:
        host, target = linked("s3dis", link, transfer), transfer.folder / f"{rooms.RELEASE}.zip"
        check = partial(check_zip, rooms.MEMBERS, "room of S3DIS")
        transfer.each("Downloading s3dis", {target: partial(transfer.file, host, "", target, check, _MOST_BYTES)})
