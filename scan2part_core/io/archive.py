"""Members of zip archives as source files, read in place."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Protocol

from scan2part_core.base import limits
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.io import zip_format
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import fetch_again, find_file
from scan2part_core.io.zip_format import Directory, Entry, Read


class Volume(Protocol):
    """One file of an archive, on a disk or on a server."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def stamp(self) -> str: ...

    def read_range(self, start: int, length: int) -> bytes: ...


@dataclass(frozen=True, slots=True)
class Archive:
    """Its volumes, end to end: `.z01`, `.z02` and so on, then `.zip`."""

    volumes: tuple[Volume, ...]
    starts: tuple[int, ...]  # of each volume, then the end
    directory: Directory
    stamp: str

    @classmethod
    def open(cls, name: str, find: Callable[[str], Volume | None], cache: SourceCache) -> "Archive":
        """`name` is that of the last volume. Only its end is read, and only once."""
        if not (last := find(name)):
            raise InputError(name, "it is missing; it is the last volume of a split archive", "download it too")
        with error_context(last.name, fetch_again()):
            kind, read_end = f"zip-end-{digest_values(last.name)}", zip_format.find_directory
            directory = Directory(*cache.remember(kind, last.stamp, lambda: read_end(last.read_range, last.size)))
        names = [f"{name.rpartition('.')[0] or name}.z{number:02}" for number in range(1, directory.volumes)]
        earlier = {name: find(name) for name in names}
        if absent := [name for name, volume in earlier.items() if not volume]:
            cause = f"it is missing, though {Path(name).name} is the last of {directory.volumes} volumes"
            cause += "".join(f"; so is {Path(other).name}" for other in absent[1:12])
            raise InputError(absent[0], cause, "put all the volumes in one folder, and do not join them with cat")
        volumes = (*filter(None, earlier.values()), last)
        starts = tuple(accumulate((volume.size for volume in volumes), initial=0))
        return cls(volumes, starts, directory, digest_values([volume.stamp for volume in volumes]))

    @property
    def name(self) -> str:
        return self.volumes[-1].name

    def read(self, start: int, length: int) -> bytes:
        pieces = []
        for number in range(bisect_right(self.starts, start) - 1, len(self.volumes)):
            low, high = max(start, self.starts[number]), min(start + length, self.starts[number + 1])
            if low < high:
                pieces.append(self.volumes[number].read_range(low - self.starts[number], high - low))
        return b"".join(pieces)

    def members(
        self, pattern: re.Pattern[str], owners: Collection[str], cache: SourceCache
    ) -> dict[str, dict[str, "Member"]]:
        """Some owners' members by role, in order of role. `pattern` finds `owner` and `role` in a member's name."""
        kind = f"zip-members-{digest_values(self.name, pattern.pattern)}"
        listed = cache.remember_each(kind, self.stamp, owners, lambda new: self.entries(pattern, new))
        return {
            owner: {role: Member(self, Entry(*entries[role])) for role in sorted(entries)}
            for owner, entries in listed.items()
            if entries
        }

    def entries(self, pattern: re.Pattern[str], owners: Collection[str] | None = None) -> dict[str, dict[str, Entry]]:
        """Read the directory, for some owners or for all. A name that climbs out of the archive is no one's."""
        found: dict[str, dict[str, Entry]] = {}
        start = self._position(self.directory.volume, self.directory.offset)

        def wanted(name: str) -> bool:
            match = pattern.search(name)
            return bool(match and (owners is None or match["owner"] in owners) and ".." not in name.split("/"))

        with error_context(
            " or ".join(self.suspects(self.directory.volume, start + self.directory.size)), fetch_again()
        ):
            for kept, entry in enumerate(zip_format.scan_directory(self.read, start, self.directory.size, wanted)):
                if kept == limits.ZIP_MEMBERS:
                    raise FormatError(f"the members needed of it are past the limit of {limits.ZIP_MEMBERS:,}")
                self._position(entry.volume, entry.offset)
                match = pattern.search(entry.name)
                assert match
                found.setdefault(match["owner"], {}).setdefault(match["role"], entry)
        return found

    def _position(self, volume: int, offset: int) -> int:
        if volume >= len(self.volumes):
            raise InputError(self.name, "its directory is damaged", fetch_again())
        if offset > (size := self.volumes[volume].size):
            cause = f"it is cut off: it has {size:,} bytes, and the archive goes on at its byte {offset:,}"
            raise InputError(self.volumes[volume].name, cause, fetch_again())
        return self.starts[volume] + offset

    def suspects(self, volume: int, end: int) -> list[str]:
        """The names of the volumes from this one to the one that holds the position `end`."""
        return [suspect.name for suspect in self.volumes[volume : bisect_right(self.starts, end)]]


@dataclass(frozen=True, slots=True)
class Member:
    """A `SourceFile` in an archive."""

    archive: Archive
    entry: Entry

    @property
    def name(self) -> str:
        return f"{self.archive.name}/{self.entry.name}"

    @property
    def size(self) -> int:
        return self.entry.size

    @property
    def stamp(self) -> str:
        return self.archive.stamp

    @property
    def start(self) -> int:
        return self.archive.starts[self.entry.volume] + self.entry.offset

    def read(self, read: Read | None = None) -> bytes:
        """`read` stands in for the archive's own."""
        zip_format.check_entry(self.entry)
        try:
            return zip_format.unpack(read or self.archive.read, self.start, self.entry)
        except FormatError as error:
            suspects = self.archive.suspects(self.entry.volume, self.start + self.entry.span)
            names = " or ".join(Path(name).name for name in suspects)
            raise FormatError(f"{error}, so {names} is cut off or damaged") from None


def find_archives(folder: Path, nestings: Iterable[str]) -> list[Path]:
    """The zips in a source's folder, or the one that stands for it. Of a split zip, its last volume, even if absent."""
    paths = [folder] if folder.is_file() else [path for nest in nestings for path in (folder / nest).glob("*.[zZ]*")]
    names = (path.with_suffix(".zip") if re.fullmatch(r"\.z[0-9]{2,3}", path.suffix) else path for path in paths)
    return sorted({path for path in names if path.suffix.lower() == ".zip" and not path.name.startswith(".")})


def search(
    archives: Iterable[tuple[Path, Collection[str]]], pattern: re.Pattern[str], cache: SourceCache
) -> dict[str, dict[str, Member] | InputError]:
    """Look in each archive for the owners that it may hold. One that only a bad archive may hold gets its fault."""
    found: dict[str, dict[str, Member] | InputError] = {}
    for path, owners in archives:
        if wanted := {owner for owner in owners if not isinstance(found.get(owner), dict)}:
            try:
                found |= Archive.open(str(path), find_file, cache).members(pattern, wanted, cache)
            except InputError as fault:
                found = dict.fromkeys(wanted, fault) | found
    return found
