"""The home's Dagster instance: one history for the command line and the UI."""

import errno
import os
import re
from importlib.resources import files
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from scan2part_assets.runs import share_with_group
from scan2part_core.base.errors import InputError
from scan2part_core.base.output import write_whole
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings

_DATABASES = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def instance_folder(home: Home, settings: Settings) -> Path:
    return home.resolve(settings.compute.instance)


def open_instance(folder: Path) -> dg.DagsterInstance:
    elsewhere = "set [compute] instance to another folder, or use another home"
    if re.search(r"\?|%[0-9A-Fa-f]{2}", str(folder)):
        raise InputError(folder, "Dagster cannot keep its history at a path with ? or % in it", elsewhere)
    try:
        with FileLock(folder / ".lock"):  # two processes that create the databases at once would both fail
            if not (config := folder / "dagster.yaml").exists():
                defaults = files("scan2part_pipelines").joinpath("dagster.yaml").read_bytes()
                write_whole(config, defaults, place="folder as [compute] instance")
            if not all(os.access(database, os.W_OK) for database in _databases(folder)):
                fix = f"ask their owner to run `chmod -R g+w` on this folder, or {elsewhere}"
                raise InputError(folder, "Dagster's databases there belong to another user and are read-only", fix)
            instance = dg.DagsterInstance.from_config(str(folder))
            share_with_group(_databases(folder))
            return instance
    except OSError as error:
        if error.errno in _NO_LOCKS:
            fix = "set both [compute] instance and [store] url to folders on a disk that supports flock"
            raise InputError(folder, f"its file system refuses locks: {error.strerror}", fix) from None
        raise InputError(folder, f"it cannot be written: {error.strerror}", elsewhere) from None
    except DatabaseError as error:
        fix = "if the disk has room, delete this folder; only the history of runs is lost"
        raise InputError(folder, f"Dagster's database cannot be opened: {error.orig}", fix) from None


def _databases(folder: Path) -> list[Path]:
    """Those that every run writes to, with their journals."""
    return [file for name in _DATABASES for file in folder.glob(f"{name}*")]
