"""S3DIS v1.2: rooms put together from their `Annotations/`, loose or in the release's zip."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import InputError, error_context
from scan2part_core.config.settings import SourceSettings
from scan2part_core.io.archive import Archive, Member, find_archives
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import Pinned, SourceFile, fetch_again, find_file
from scan2part_core.io.raw_scan import to_uint8
from scan2part_core.labels.benchmark_classes import S3DIS
from scan2part_core.sources.access import how_to_get
from scan2part_core.sources.points import CloudTask, PointSetPlan
from scan2part_core.sources.s3dis.text import parse_rows
from scan2part_core.store.clouds import Parsed, check_extent

RELEASE = "Stanford3dDataset_v1.2_Aligned_Version"
SIMULATED = "simulated"
"""The kind of room that the simulator writes."""
MEMBERS = re.compile(
    r"(?i)(?:^|/)(?P<owner>Area_[1-6]/[a-z0-9][\w-]*)/Annotations/(?P<role>[a-z][^/]*(?<!\))\.txt)\Z", re.ASCII
)
"""Leaves out the desktop's litter, and the duplicate `wall_3 (1).txt`."""

_KINDS_OF_ROOM = (
    {"WC": 1, "conferenceRoom": 2, "copyRoom": 1, "hallway": 8, "office": 31, "pantry": 1},
    {"WC": 2, "auditorium": 2, "conferenceRoom": 1, "hallway": 12, "office": 14, "storage": 9},
    {"WC": 2, "conferenceRoom": 1, "hallway": 6, "lounge": 2, "office": 10, "storage": 2},
    {"WC": 4, "conferenceRoom": 3, "hallway": 14, "lobby": 2, "office": 22, "storage": 4},
    {"WC": 2, "conferenceRoom": 3, "hallway": 15, "lobby": 1, "office": 42, "pantry": 1, "storage": 4},
    {"conferenceRoom": 1, "copyRoom": 1, "hallway": 6, "lounge": 1, "office": 37, "openspace": 1, "pantry": 1},
)
ROOMS = [
    f"Area_{area}_{kind}_{number}"
    for area, kinds in enumerate(_KINDS_OF_ROOM, 1)
    for kind, count in kinds.items()
    for number in range(1, count + 1)
]
"""All 272."""
_SPELLINGS = {room.lower(): room for room in ROOMS}

Files = dict[str, SourceFile]


def area_of(room: str) -> str:
    return room[: len("Area_1")]


def plan(folder: Path, settings: SourceSettings, category: str, cache: SourceCache) -> PointSetPlan:
    place, rooms = locate(folder, cache)
    if not rooms:
        raise how_to_get("s3dis", folder, "it holds no Area_N/ROOM/Annotations/ of S3DIS v1.2")
    rooms = {room: files for room, files in sorted(rooms.items()) if room.lower() not in settings.exclude}
    pinned, faults = cache.pin("s3dis", {room: files for room, files in rooms.items() if files})
    faults += [
        InputError(
            place / area_of(room) / room[len("Area_1_") :], "its Annotations/ is missing or empty", fetch_again(room)
        )
        for room, files in rooms.items()
        if not files
    ]
    tasks = [
        CloudTask(
            room, area_of(room), {role: file.digest for role, file in files.items()}, partial(read_room, room, files)
        )
        for room, files in pinned.items()
    ]
    missing = [] if all(map(_is_simulated, rooms)) else [room for room in ROOMS if room not in rooms]
    return PointSetPlan("s3dis", {"1": list(S3DIS)}, tasks, faults, missing, {"release": _release(place, rooms)})


def locate(folder: Path, cache: SourceCache) -> tuple[Path, dict[str, Files]]:
    """Where the rooms lie, and each one's files. Of two releases the aligned one is taken, and loose before packed."""
    areas = [path for depth in range(3) for path in folder.glob("*/" * depth + "[Aa][Rr][Ee][Aa]_[1-6]")]
    places = sorted({*(area.parent for area in areas), *find_archives(folder, [""])})
    for place in sorted(places, key=lambda place: ("aligned" not in place.name.lower(), place.is_file())):
        found = _loose([area for area in areas if area.parent == place]) if place.is_dir() else _zipped(place, cache)
        if found:
            return place, {_room_name(owner): dict(sorted(files.items())) for owner, files in found.items()}
    return folder, {}


def read_room(room: str, files: Mapping[str, Pinned]) -> Parsed:
    """Each file is one instance, of the class that its name starts with."""
    pieces, labels, notes = [], [], []
    for role, file in files.items():
        rows, kind = file.parse(parse_rows, fetch_again(room)), re.split("[^a-z]", role)[0]
        if kind not in (*S3DIS, "stairs"):
            raise InputError(file.file.name, f"S3DIS has no class {kind!r}", f"name it after one of {', '.join(S3DIS)}")
        pieces.append(rows.values)
        labels.append(S3DIS.index("clutter" if kind == "stairs" else kind))
        for done, numbers in ("repaired", rows.repaired), ("dropped", rows.dropped):
            notes += [f"{room}: {done} line {number} of Annotations/{role}" for number in numbers]
    values, instance = np.concatenate(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    with error_context(Path(file.file.name).parent, fetch_again(room)):
        check_extent(values[:, :3])
    rgb, levels = to_uint8(values[:, 3:]), {"1": (np.take(labels, instance), instance)}
    return Parsed({room: len(values)}, values[:, :3], rgb, levels, _is_simulated(room), notes)


def _loose(areas: list[Path]) -> dict[str, Files]:
    rooms: dict[str, Files] = {}
    for room in (room for area in areas for room in area.glob("[A-Za-z0-9]*") if room.is_dir()):
        found = {path.name.lower(): find_file(path) for path in room.glob("*/*") if MEMBERS.search(path.as_posix())}
        rooms[f"{room.parent.name}/{room.name}"] = {role: file for role, file in found.items() if file}
    return rooms


def _zipped(path: Path, cache: SourceCache) -> dict[str, Files]:
    archive = Archive.open(str(path), find_file, cache)
    return {
        owner: {role.lower(): Member(archive, entry) for role, entry in entries.items()}
        for owner, entries in archive.entries(MEMBERS).items()
    }


def _room_name(owner: str) -> str:
    name = owner.replace("/", "_").capitalize()
    return _SPELLINGS.get(name.lower(), name)


def _is_simulated(room: str) -> bool:
    return f"_{SIMULATED}_" in room


def _release(place: Path, rooms: Mapping[str, Files]) -> str:
    """By the release's own folder, if it was kept; else by the angles that only the unaligned one needs."""
    names = " ".join(file.name for files in rooms.values() for file in list(files.values())[:1]).lower()
    if "stanford3ddataset" in names:
        return "aligned" if "aligned_version" in names else "unaligned"
    return "unaligned" if place.is_dir() and any(place.glob("*/*lignmentAngle.txt")) else "aligned"
