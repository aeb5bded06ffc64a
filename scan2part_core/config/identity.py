"""Tells the homes that share a store apart. A home keeps its id when it is moved; a copy gets a new one."""

import json
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.output import write_whole
from scan2part_core.store.artifacts import Identity, Store
from scan2part_core.store.versions import Versions, format_1_home_id

IDENTITY_FILE = ".home.json"


def identify(
    home: Path, store: Store, *, owner: Path | None, uses_store: Callable[[str], bool], save: bool
) -> Identity:
    """`owner` is the home in which the store lies, if any. `uses_store` tells whether the home at a path uses it."""
    here = {"inode": home.stat().st_ino, "place": f"{socket.gethostname()}:{home}"}
    new_id = digest_values(here)[:12]
    if saved := _saved(home):
        # A rename or a mount keeps the inode, and a restored backup keeps the place.
        in_place = any(saved.get(key) == value for key, value in here.items())
        twin_of_owner = owner and _saved(owner).get("id") == saved["id"]
        if owner == home or (in_place and not twin_of_owner):  # a store inside a home goes wherever the home goes
            return Identity(saved["id"], saved.get("copy_of", ""))
        identity = Identity(digest_values(new_id, saved["id"])[:12], saved["id"])
    else:
        identity = Identity(_earlier_id(home, Versions(store), owner == home, uses_store) or new_id)
    if save:
        with suppress(Scan2PartError):  # a read-only home works out the same id each time
            write_whole(home / IDENTITY_FILE, json.dumps(vars(identity) | here).encode())
    return identity


def _saved(home: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads((home / IDENTITY_FILE).read_bytes())
        if re.fullmatch(r"[0-9a-f]{12}", saved["id"]):
            return saved
    return {}


def _earlier_id(home: Path, versions: Versions, owner: bool, uses_store: Callable[[str], bool]) -> str:
    """The id under which a home built before it had an identity file, or before that file was lost."""
    log = versions.log()
    by_path = [entry for entry in log if entry.home_id == format_1_home_id(str(home))]
    if by_path and (owner or by_path[-1].format == 1):
        return by_path[-1].home_id
    if owner and (main := versions.main_home(log)):
        built = [versions.publication(entry) for entry in log if entry.home_id == main]
        if not any(path != str(home) and uses_store(path) for path in {one.home for one in built if one}):
            return main
    return ""
