"""The servers that sources are downloaded from, and what their downloads share."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from scan2part_core.base.errors import FormatError, InputError
from scan2part_core.io.archive import Member
from scan2part_core.io.http import Host
from scan2part_core.io.transfer import Transfer
from scan2part_core.sources.access import ACCESS

_HUGGING_FACE = "https://huggingface.co"


def linked(source: str, link: str, transfer: Transfer) -> Host:
    return Host(f"${ACCESS[source].variable}", link, ACCESS[source], transfer.stopped)


def repository(source: str, name: str, token: str, transfer: Transfer) -> Host:
    endpoint = (os.environ.get("HF_ENDPOINT") or _HUGGING_FACE).rstrip("/")
    return Host(name, f"{endpoint}/datasets/{name}/resolve/main", ACCESS[source], transfer.stopped, token)


def check_bytes(parse: Callable[[bytes], object], path: Path) -> None:
    parse(path.read_bytes())


def check_zip(members: re.Pattern[str], wanted: str, path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            if not any(map(members.search, archive.namelist())) or archive.testzip():
                raise FormatError(f"it is damaged, or holds no {wanted}")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise FormatError("it is not a whole zip archive; is that the link that you were mailed?") from None


def fetch_folders(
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
