"""What every source has in common, and the sources of one build."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from scan2part_core.base.digest import digest_bytes, digest_values
from scan2part_core.base.errors import InputError, InputErrors, error_context
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.fetched import Fetched
from scan2part_core.io.files import Missing, Pinned, SourceFile, fetch_again
from scan2part_core.sources.access import how_to_get

Item = TypeVar("Item")
Kind = TypeVar("Kind")
Files = dict[str, SourceFile]
"""The files of one scan or shape, by role."""


@dataclass(frozen=True)
class Found(Generic[Item]):
    """What a source has for each scan or shape. Those with a fault are left out of `items`."""

    items: dict[str, Item]
    faults: list[InputError] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # those whose fault is a file that is not there


class Source(ABC):
    """A folder that a build reads. It becomes an asset with its name, docstring and checks.

    An instance looks for nothing until it is asked, and for nothing twice. It never downloads.
    """

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raise it whenever the same files would be read differently."""

    def __init__(self, sources: "Sources") -> None:
        self.sources, self.settings, self.cache = sources, sources.settings, sources.cache
        self.fetched = Fetched()  # what this build has downloaded

    @classmethod
    def needs(cls, kinds: Sequence[type["Source"]]) -> list[str]:
        """The names of those among `kinds` that tell which of this source's files are wanted."""
        return []

    @cached_property
    def folder(self) -> Path:
        return self.sources.folder(self.name)

    @property
    def absent(self) -> bool:
        """Is there nothing at all in its folder?"""
        with error_context(self.folder, "check its permissions"):
            if not self.folder.is_dir():
                return not self.folder.exists()
            with os.scandir(self.folder) as entries:
                return all(entry.name.startswith(".") for entry in entries)

    @property
    def requested(self) -> bool:
        """Is it on disk, or named in the settings?"""
        named = getattr(self.settings.sources, self.name, "") or self.name in self.settings.download.accepted_terms
        return bool(named) or not self.absent

    @property
    def in_use(self) -> bool:
        """A source that is not in use gives nothing, and need not be there."""
        return self.requested

    @property
    def simulated(self) -> bool:
        return False

    @property
    def known_ids(self) -> Iterable[str]:
        """The ids that `[sources] exclude` may name."""
        return ()

    @property
    @abstractmethod
    def digests(self) -> dict[str, str]:
        """For each sound scan or shape, a digest of all that a build reads of it."""

    @property
    @abstractmethod
    def faults(self) -> list[InputError]: ...

    @abstractmethod
    def fingerprint(self) -> str:
        """Differs whenever `digests` may, yet reads no mesh."""

    def require(self) -> None:
        """If this source is absent, name all that are."""
        if self.absent:
            raise InputErrors(how_to_get(source.name, source.folder) for source in self.sources if source.absent)


class FileSource(Source):
    """A source with a few files for each scan or shape."""

    @abstractmethod
    def locate(self) -> Found[Files]:
        """The files that the build needs, by scan or shape. None is read."""

    def check_file(self, role: str, data: bytes) -> None:
        """Raise `FormatError` if a new file is plainly broken. It should cost no more than reading the file."""
        return

    def fix_for(self, owner: str) -> str:
        """What to do about a bad file of this scan or shape."""
        return fetch_again(owner)

    def extra_content(self, owner: str) -> object:
        """What a build takes from this source for a scan or shape besides its files, as JSON."""
        return None

    @cached_property
    def found(self) -> Found[Files]:
        return self.locate()

    @cached_property
    def pinned(self) -> Found[dict[str, Pinned]]:
        """The files of `found`, each with its digest."""
        missing = self.missing_files()
        pinned, unreadable = self.cache.pin(self.name, self.found.items, self.check_file, self.fix_for)
        return Found(pinned, missing + unreadable)

    @property
    def faults(self) -> list[InputError]:
        return self.pinned.faults

    @cached_property
    def digests(self) -> dict[str, str]:
        return {
            owner: digest_values({role: file.digest for role, file in files.items()}, self.extra_content(owner))
            for owner, files in self.pinned.items.items()
        }

    def fingerprint(self) -> str:
        stamps = [
            (owner, self.extra_content(owner), [(file.name, file.stamp) for file in files.values()])
            for owner, files in self.found.items.items()
        ]
        return digest_bytes(ascii([stamps, [str(fault) for fault in self.found.faults]]).encode())

    def missing_files(self) -> list[InputError]:
        """The faults of `found`. A failed download tells why a file is missing, and all files missing is one fault."""
        found, failed = self.found, self.sources.failed_downloads
        if not failed.keys().isdisjoint(fault.file for fault in found.faults):
            return list(dict.fromkeys(failed.get(fault.file, fault) for fault in found.faults))
        if found.missing and not found.items:
            self.require()
            if len(found.missing) == len(found.faults) > 1:
                cause = f"all {len(found.missing):,} that the build needs are missing, such as {found.faults[0].file}"
                return [how_to_get(self.name, self.folder, cause)]
        return found.faults


class Sources:
    """One instance of each kind of source. Iterating gives those in use."""

    def __init__(self, home: Home, settings: Settings, cache: SourceCache, kinds: Sequence[type[Source]]) -> None:
        self.home, self.settings, self.cache, self.kinds = home, settings, cache, kinds
        self.failed_downloads: dict[str, InputError] = {}  # by the path that is still missing
        self.all = {kind.name: kind(self) for kind in kinds}

    def __iter__(self) -> Iterator[Source]:
        return (source for source in self.all.values() if source.in_use)

    def folder(self, name: str) -> Path:
        return self.home.source_folder(self.settings.sources, name)

    def get(self, kind: type[Kind]) -> Kind:
        """The one source of this kind, in use or not."""
        return next(source for source in self.all.values() if isinstance(source, kind))

    def each(self, protocol: Callable[..., Kind]) -> list[Kind]:
        """The sources in use that follow a protocol."""
        return [source for source in self.all.values() if isinstance(source, protocol) and source.in_use]  # type: ignore[arg-type, misc]

    def forget(self, name: str, failed: Mapping[str, InputError] | None = None) -> None:
        """After a download, look afresh for a source's files, and for those of the sources that need it."""
        self.failed_downloads |= failed or {}
        self.all[name] = type(self.all[name])(self)
        for kind in self.kinds:
            if name in kind.needs(self.kinds):
                self.forget(kind.name)


def attempt(find: Callable[..., Item], *arguments: object) -> Item | InputError:
    try:
        return find(*arguments)
    except InputError as fault:
        return fault


def unwrap(outcome: Item | InputError) -> Item:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def find_each(owners: Iterable[str], find: Callable[[str], Item]) -> Found[Item]:
    """One owner's fault stops no other. A bad archive is one fault, however many owners it holds."""
    outcomes = {owner: attempt(find, owner) for owner in owners}
    return Found(
        {owner: outcome for owner, outcome in outcomes.items() if not isinstance(outcome, InputError)},
        list(dict.fromkeys(outcome for outcome in outcomes.values() if isinstance(outcome, InputError))),
        [owner for owner, outcome in outcomes.items() if isinstance(outcome, Missing)],
    )
