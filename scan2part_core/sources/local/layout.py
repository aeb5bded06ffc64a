"""What lies in `local/`: `ID.EXT` or `ROOM/ID.EXT`, each with an optional `ID.json` and the files that it names."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from scan2part_core.base.errors import InputError, error_context
from scan2part_core.base.ids import folded
from scan2part_core.io.files import LooseFile, find_file
from scan2part_core.io.scan_formats import SUFFIXES

SCAN, SIDECAR = "scan", "sidecar "
"""The roles of a scan's files. A sidecar's role ends in the name by which the scan calls it."""

_OTHER_FORMATS = (".e57", ".gltf", ".fbx", ".usdz", ".stl", ".off", ".dae", ".xyz", ".pts", ".ptx", ".drc", ".splat")
_LITTER = re.compile(r"\.ds_store|\._.*|thumbs\.db|desktop\.ini|__macosx|\.git.*|\.directory", re.IGNORECASE)
_DEEPEST = 4  # folders that are looked into, for textures
_HEAD_BYTES = 256 << 10  # of a file, in which it names its sidecars
_NAMES_OF_SIDECARS = {
    ".obj": re.compile(rb"mtllib[ \t]+([^\r\n]*[^\s])"),
    ".mtl": re.compile(rb"(?i)map_kd[ \t]+([^\r\n]*[^\s])"),
    ".glb": re.compile(rb'"uri"\s*:\s*"(?!data:)([^"]+)"'),
}
_LONGEST_ID_BYTES = 200


@dataclass(frozen=True)
class Listing:
    """Each field but the last is by id."""

    scans: dict[str, dict[str, LooseFile]] = field(default_factory=dict)  # then by role
    descriptions: dict[str, LooseFile] = field(default_factory=dict)
    folders: dict[str, str] = field(default_factory=dict)  # of the scans that lie in a room's folder
    faults: dict[str, InputError] = field(default_factory=dict)  # of the scans that cannot be used
    unused: list[str] = field(default_factory=list)  # every other file, with the reason


def list_folder(folder: Path) -> Listing:
    paths = sorted(_walk(folder, PurePosixPath()))
    by_name, by_id = {_key(str(path)): path for path in paths}, defaultdict[str, list[PurePosixPath]](list)
    for path in paths:
        if path.suffix.lower() in SUFFIXES + _OTHER_FORMATS and not _is_hidden(path):
            by_id[_key(path.stem)].append(path)

    listing, used = Listing(), set[PurePosixPath]()
    for named_alike in by_id.values():
        path, *twins = [path for path in named_alike if not _misfit(path)] or named_alike[:1]
        scene, roles = _tidy(path.stem), {SCAN: path} | _sidecars(folder, path, by_name)
        description = by_name.get(_key(description_path(str(path))))
        used.update(roles.values(), twins, [description or path])
        try:
            _check_scan(folder, path, twins)
            if description:
                listing.descriptions[scene] = _file(folder / description)
            listing.scans[scene] = {role: _file(folder / name) for role, name in roles.items()}
        except InputError as fault:
            listing.faults[scene] = fault
        if len(path.parts) == 2:
            listing.folders[scene] = _tidy(path.parts[0])
    listing.unused.extend(f"{_tidy(str(path))} ({_why_unused(path)})" for path in paths if path not in used)
    return listing


def description_path(scan_path: str) -> str:
    return posixpath.splitext(scan_path)[0] + ".json"


def _tidy(name: str) -> str:
    """A file's name as it is typed: macOS stores `ü` as two characters, and a name need not be valid text."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace")).strip()


def _key(name: str) -> str:
    return folded(_tidy(name))


def _walk(root: Path, below: PurePosixPath) -> Iterator[PurePosixPath]:
    with error_context(root / below, "check its permissions"), os.scandir(root / below) as scanned:
        entries = [(below / entry.name, entry.is_dir()) for entry in scanned if not _LITTER.fullmatch(entry.name)]
    for path, is_folder in entries:
        if is_folder and len(path.parts) <= _DEEPEST and not _is_hidden(path):
            yield from _walk(root, path)
        else:
            yield path


def _is_hidden(path: PurePosixPath) -> bool:
    return path.name.startswith(".")


def _sidecars(folder: Path, path: PurePosixPath, by_name: dict[str, PurePosixPath]) -> dict[str, PurePosixPath]:
    """The files that a scan names, and those that they name. Only a file in `folder` can be one."""
    found: dict[str, PurePosixPath] = {}
    waiting = [path]
    while waiting:
        for name in _names_in(folder / waiting.pop()):
            written = unquote(name).replace("\\", "/")
            places = (f"{path.parent}/{written}", f"{path.parent}/{posixpath.basename(written)}")
            sidecar = next(filter(None, (by_name.get(folded(posixpath.normpath(place))) for place in places)), None)
            if sidecar and SIDECAR + name not in found:
                found[SIDECAR + name] = sidecar
                waiting.append(sidecar)
    return found


def _names_in(path: Path) -> list[str]:
    if not (pattern := _NAMES_OF_SIDECARS.get(path.suffix.lower())):
        return []
    try:
        with path.open("rb") as stream:
            return [name.decode(errors="replace") for name in pattern.findall(stream.read(_HEAD_BYTES))]
    except OSError:  # it is reported when the file is digested
        return []


def _check_scan(folder: Path, path: PurePosixPath, twins: list[PurePosixPath]) -> None:
    scene = _tidy(path.stem)
    if misfit := _misfit(path):
        raise InputError(folder / path, misfit[0], f'{misfit[1]}, or add "{scene}" to [sources] exclude')
    if twins:
        cause = f"{folder / twins[0]} has the same id, {scene!r}, whatever its folder, format and letter case"
        raise InputError(folder / path, cause, "rename or remove one of the two")
    if any(unicodedata.category(letter) == "Cc" or letter == "\ufffd" for letter in scene) or not scene:
        raise InputError(_tidy(str(folder / path)), "its name is blank or is not plain UTF-8 text", "rename it")
    if len(scene.encode()) > _LONGEST_ID_BYTES:
        raise InputError(folder / path, f"its name is past the limit of {_LONGEST_ID_BYTES} bytes", "rename it")


def _file(path: Path) -> LooseFile:
    if not path.is_file() or not (file := find_file(path)):
        raise InputError(path, "it is a broken link, or is not a file", "restore or remove it")
    return file


def _misfit(path: PurePosixPath) -> tuple[str, str] | None:
    """Why a scan cannot be read where and as it is, and the fix."""
    if path.suffix.lower() not in SUFFIXES:
        return f"{path.suffix} files are not read", f"export it as one of {', '.join(SUFFIXES)}"
    if len(path.parts) > 2:
        return "it lies more than one folder deep", f"move it up, to {path.parts[0]}/{path.name}"
    return None


def _why_unused(path: PurePosixPath) -> str:
    if _is_hidden(path):
        return "hidden"
    if path.suffix.lower() in SUFFIXES + _OTHER_FORMATS:
        return "another file with this name is read"
    if path.suffix.lower() == ".json":
        return "no scan beside it has this name"
    return "not a scan, and no scan names it"
