"""Makes Dagster's SQLite history cheap to write.

Dagster connects anew for each event. Each time, SQLite then waits for the disk, merges its log into the database and
deletes the log, which is half of a short run's time. One more open connection puts the merge off until the run ends.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import event
from sqlalchemy.pool import ConnectionPoolEntry, Pool

_blocks: list[dict[str, sqlite3.Connection]] = []
"""For each `kept_open` block that is under way, its connections by file. The outermost holds them all."""


@contextmanager
def kept_open() -> Iterator[None]:
    """A kill loses no event. A power cut may lose the last few, and damages nothing."""
    _blocks.append({})
    try:
        yield
    finally:
        for connection in _blocks.pop().values():
            connection.close()


@event.listens_for(Pool, "connect")
def _hold(connection: Any, entry: ConnectionPoolEntry) -> None:
    if not _blocks or not isinstance(connection, sqlite3.Connection) or _journal_mode(connection) != "wal":
        return
    connection.execute("PRAGMA synchronous = NORMAL")
    file = entry.info[__name__] = connection.execute("PRAGMA database_list").fetchall()[0][2]
    if file not in (held := _blocks[0]):
        held[file] = sqlite3.connect(file, check_same_thread=False)
        _journal_mode(held[file])  # a connection holds the log only once it has been used


@event.listens_for(Pool, "close")
def _announce(connection: Any, entry: ConnectionPoolEntry) -> None:
    """The UI follows a run by watching its database's file, which a write to the log leaves as it is."""
    if (file := entry.info.get(__name__)) and connection.total_changes:
        with suppress(OSError):
            os.utime(file)


def _journal_mode(connection: sqlite3.Connection) -> str:
    return connection.execute("PRAGMA journal_mode").fetchall()[0][0]
