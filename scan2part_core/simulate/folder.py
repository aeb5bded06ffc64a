"""The simulator's output folder. It may never cost a user a file, nor look finished when it is not.

A list of digests tells the simulator's own files from all others. A run writes into a staging folder, and only then
swaps the new files for the old. The Scan2CAD file and the marker go first and come last: no build starts without them.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.errors import InputError, error_context

MARKER = "SIMULATED"
ANNOTATIONS = "scan2cad/full_annotations.json"
_DIGESTS, _STAGING, _LOCK = ".simulated-files.json", ".simulating", ".simulating.lock"
_DESKTOP_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
_FIX = "simulate into a new or empty folder"


@contextmanager
def claim(folder: Path) -> Iterator[bool]:
    """Hold a folder that has nothing foreign in it. Yields whether it holds a whole simulation."""
    with error_context(folder, "simulate into a folder that you can write to, on a disk with room"):
        if folder.exists() and not folder.is_dir():
            raise InputError(folder, "it is a file", _FIX)
        whole = MARKER in (own := _own_files(folder)) and own == _listed(folder).keys()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / _LOCK, timeout=0):
                yield whole
        except Timeout:
            raise InputError(folder, "another simulation is writing to it", "wait for that one to finish") from None


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """An empty folder to write into. If the block ends well, its files replace those of the claimed `folder`."""
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
        _publish(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _publish(staging: Path, folder: Path) -> None:
    def seals_last(name: str) -> tuple[bool, bool, str]:
        return name == MARKER, name == ANNOTATIONS, name

    digests = {name: digest_bytes((staging / name).read_bytes()) for name in _files(staging)}
    (staging / _DIGESTS).write_text(json.dumps(digests, indent=0, sort_keys=True))
    old = _own_files(folder)  # looked at again: the run may have taken minutes
    for name in sorted(old, key=seals_last, reverse=True):
        (folder / name).unlink()
    for parent in sorted({parent for name in old for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()
    for name in [_DIGESTS, *sorted(digests, key=seals_last)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)


def _own_files(folder: Path) -> set[str]:
    """Every file in the folder, provided that each is just as the simulator wrote it."""
    listed, own = _listed(folder), set()
    for name in _files(folder):
        if name not in listed or (folder / name).is_symlink():
            raise InputError(folder, f"it holds {name}, which the simulator did not write", _FIX)
        if digest_bytes((folder / name).read_bytes()) != listed[name]:
            raise InputError(folder, f"{name} has changed since the simulator wrote it", f"{_FIX}, or delete that file")
        own.add(name)
    return own


def _listed(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _DIGESTS).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _files(folder: Path) -> Iterator[str]:
    """Files and links, found lazily so that a folder of real sources is refused at once."""
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        ours = name.parts[0] in (_DIGESTS, _STAGING, _LOCK) or name.name in _DESKTOP_LITTER
        if path.is_symlink() or not (ours or path.is_dir()):
            yield name.as_posix()
