"""The home's Dagster instance: one history for the command line and the UI."""

import re
from importlib.resources import files
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from scan2part_core.base.errors import InputError
from scan2part_core.base.output import write_whole
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings


def instance_folder(home: Home, settings: Settings) -> Path:
    return home.resolve(settings.compute.instance)


def open_instance(folder: Path) -> dg.DagsterInstance:
    elsewhere = "set [compute] instance to another folder, or use another home"
    if re.search(r"\?|%[0-9A-Fa-f]{2}", str(folder)):
        raise InputError(folder, "Dagster cannot keep its history at a path with ? or % in it", elsewhere)
    try:
        with FileLock(folder / ".lock"):  # two processes that create the databases at once trip over each other
            if not (config := folder / "dagster.yaml").exists():
                defaults = files("scan2part_pipelines").joinpath("dagster.yaml").read_bytes()
                write_whole(config, defaults, place="folder as [compute] instance")
            return dg.DagsterInstance.from_config(str(folder))
    except OSError as error:
        raise InputError(folder, f"it cannot be written: {error.strerror}", elsewhere) from None
    except DatabaseError as error:
        fix = "if the disk has room, delete this folder; only the history of runs is lost"
        raise InputError(folder, f"Dagster's database cannot be opened: {error.orig}", fix) from None
