"""Tells the homes that share a store apart. A home keeps its id when it is moved; a copy gets a new one."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.output import write_whole
from scan2part_core.store.artifacts import Identity, Store
from scan2part_core.store.versions import Versions, format_1_home_id

IDENTITY_FILE = ".home.json"


def identify(home: Path, store: Store, *, owner: bool, uses_store: Callable[[str], bool], save: bool) -> Identity:
    """`owner`: does the store lie in this home? `uses_store`: does the home at some other path use it too?"""
    here = {"inode": home.stat().st_ino, "place": f"{socket.gethostname()}:{home}"}
    new_id = digest_values(here)[:12]
    try:
        saved = json.loads((home / IDENTITY_FILE).read_bytes())
        identity = Identity(saved["id"], saved["copy_of"])
        # A rename or a mount keeps the inode, a restored backup keeps the place, and a store inside came along.
        if owner or not here.items().isdisjoint(saved.items()):
            return identity
        identity = Identity(digest_values(new_id, identity.id)[:12], identity.id)
    except (OSError, ValueError, KeyError, TypeError):
        identity = Identity(_earlier_id(home, Versions(store), owner, uses_store) or new_id)
    if save:
        with suppress(Scan2PartError):  # a read-only home works out the same id each time
            write_whole(home / IDENTITY_FILE, json.dumps(vars(identity) | here).encode())
    return identity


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
