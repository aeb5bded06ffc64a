"""An artifact is a folder of files and a record beside it. It exists once the record, written last, exists.

Nothing here takes a lock, and only local files are renamed, so any fsspec file system will do.
"""

import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

import fsspec
from fsspec.implementations.local import LocalFileSystem

from scan2part_core.base.digest import digest_bytes, digest_values
from scan2part_core.base.errors import InputError, Scan2PartError

FORMAT = 2
"""The layout of a store. Each record states its own, so one store may hold several.

Format 2 adds a record's name to its checksum, the home's id to the name of a build, and `homes/`, `holds/` and `busy/`.
"""

Listing = dict[str, tuple[int, float]]
"""The size of each file and when it was written, by its name in the store."""


@dataclass(frozen=True)
class Record:
    name: str  # `kind/key`: the folder's path in the store
    files: dict[str, tuple[int, str]]  # size and digest, by path in the folder
    meta: dict[str, Any]
    format: int = FORMAT

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.files.values())


class Damaged(InputError):
    """A file of the store is missing or is not what was written."""

    def __init__(self, file: str, cause: str) -> None:
        super().__init__(file, cause, "run `scan2part verify`, then `scan2part build`, to make it again")

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Damaged, (self.file, self.cause)


class StoreError(Scan2PartError):
    """The store itself cannot be reached or written, so a build stops at once."""


@dataclass(frozen=True)
class Identity:
    """Which home this is, among those that share a store."""

    id: str
    copy_of: str = ""  # the id of the home that it was copied from


class StoreUser(Protocol):
    """What a store knows of the home that opened it."""

    @property
    def path(self) -> Path: ...

    def identity(self, store: "Store", *, save: bool = False) -> Identity: ...

    def named_versions(self) -> dict[str, str]: ...


class Store:
    def __init__(self, url: str, home: StoreUser | None = None) -> None:
        self.url, self.home = url.rstrip("/"), home
        try:
            self.fs, root = fsspec.url_to_fs(url) if "://" in url else (LocalFileSystem(), Path(url).as_posix())
        except (ImportError, ValueError) as error:
            raise InputError(
                url, f"fsspec cannot open it: {error}", "correct [store] url, or install that package"
            ) from None
        self._root: str = root.rstrip("/")
        if isinstance(self.fs, LocalFileSystem):
            self.fs = LocalFileSystem(auto_mkdir=True)

    def __reduce__(self) -> tuple[type, tuple[str, StoreUser | None]]:
        return Store, (self.url, self.home)

    @property
    def remote(self) -> bool:
        return not isinstance(self.fs, LocalFileSystem)

    @property
    def folder(self) -> Path | None:
        """Where a local store really lies, with links followed."""
        return None if self.remote else Path(self._root).resolve()

    @property
    def private(self) -> bool:
        """Is it in this process's memory, where workers cannot reach it?"""
        return self.url.startswith("memory://")

    def locate(self, name: str) -> str:
        """The path or URL at which other tools find an artifact or one of its files."""
        return f"{self.url}/{name}"

    def put(self, name: str, files: Mapping[str, bytes], meta: dict[str, Any]) -> Record:
        """Write an artifact. `meta` is anything small, as JSON, that is wanted without opening the files."""
        record = Record(name, {file: (len(data), digest_bytes(data)) for file, data in files.items()}, meta)
        with self._reaching(name, "written"):
            for file, data in files.items():
                self.fs.pipe_file(self._path(f"{name}/{file}"), data)
            try:
                self.fs.pipe_file(self._path(f"{name}.json"), _encode(record))
            except OSError:
                self._delete(f"{name}.json")  # half a record would look like damage
                raise
        return record

    def replace(self, name: str, meta: dict[str, Any]) -> None:
        """Write a record that has no files in one step, so that a failure leaves the old one."""
        data, file = _encode(Record(name, {}, meta)), f"{name}.json"
        with self._reaching(name, "written"):
            if self.remote:  # an object appears whole
                return self.fs.pipe_file(self._path(file), data)
            draft = f"{name.partition('/')[0]}/.{secrets.token_hex(8)}.partial"
            try:
                self.fs.pipe_file(self._path(draft), data)
                Path(self._path(draft)).replace(self._path(file))
            finally:
                self._delete(draft)
        return None

    def record(self, name: str) -> Record | None:
        """None if the record is absent, cut off, corrupt, or was written under another name."""
        try:
            with self._reaching(f"{name}.json", "read"):
                body = json.loads(self.fs.cat_file(self._path(f"{name}.json")))
            if body["format"] > FORMAT:
                cause = f"it has format {body['format']}, and this release reads formats up to {FORMAT}"
                raise InputError(self.locate(f"{name}.json"), cause, "upgrade scan2part")
            files = {file: tuple(entry) for file, entry in body["files"].items()}
            if body["checksum"] == _checksum(record := Record(name, files, body["meta"], body["format"])):
                return record
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            pass
        return None

    def require(self, name: str) -> Record:
        if not (record := self.record(name)):
            raise Damaged(self.locate(f"{name}.json"), "this record is missing or corrupt")
        return record

    def read(self, record: Record, file: str) -> bytes:
        """A file's bytes, exactly as they were written."""
        name = f"{record.name}/{file}"
        try:
            with self._reaching(name, "read"):
                data = self.fs.cat_file(self._path(name))
        except FileNotFoundError:
            raise Damaged(self.locate(name), "it is missing") from None
        if (len(data), digest_bytes(data)) != record.files[file]:
            raise Damaged(self.locate(name), "it is not what was written: its checksum differs")
        return data

    def damage(self, record: Record, files: Iterable[str] | None = None) -> list[Damaged]:
        """Read some or all of an artifact's files, and return the faults."""
        faults = []
        for file in record.files if files is None else files:
            try:
                self.read(record, file)
            except Damaged as fault:
                faults.append(fault)
        return faults

    def whole(self, names: Iterable[str]) -> dict[str, Record]:
        """The records of those artifacts that are complete.

        One listing decides. A file is read only if its size differs, if it is newer than its record, or after `doubt`.
        """
        names, listing, found = list(names), Listing(), {}
        for kind in {name.partition("/")[0] for name in names}:
            listing |= self.listing(kind)
        for name in names:
            if f"{name}.json" in listing and (record := self.record(name)):
                (_, recorded), doubted = listing[f"{name}.json"], f"{name}.doubt" in listing
                doubtful = [
                    file
                    for file, (size, _) in record.files.items()
                    if doubted or (listed := listing.get(f"{name}/{file}", (-1, 0)))[0] != size or listed[1] > recorded
                ]
                if not self.damage(record, doubtful):
                    found[name] = record
                    if doubted:
                        self._delete(f"{name}.doubt")
        return found

    def doubt(self, name: str) -> None:
        """Make the next build read all of an artifact. Its record stays, so a file that is restored is good again."""
        with self._reaching(name, "written"):
            self.fs.pipe_file(self._path(f"{name}.doubt"), b"")

    def listing(self, kind: str) -> Listing:
        """Every file of one kind."""
        self.fs.invalidate_cache()
        try:
            with self._reaching(kind, "listed"):
                if not self.remote:
                    return _scan(self._path(""), kind)
                entries = self.fs.find(self._path(kind), detail=True)
        except FileNotFoundError:  # a missing folder only lists as empty
            cause = f"there is no bucket {self._root.partition('/')[0]!r}"
            raise StoreError(InputError(self.url, cause, "correct [store] url, or create the bucket")) from None
        return {path.removeprefix(self._path("")): (entry["size"], _modified(entry)) for path, entry in entries.items()}

    def names(self, kind: str) -> list[str]:
        """The artifacts of one kind that have a record file, sorted."""
        return sorted(name.removesuffix(".json") for name in self.listing(kind) if _is_record(name))

    def remove(self, name: str) -> None:
        """The record goes first, so an artifact never exists in part."""
        self.remove_record(name)
        self._delete(f"{name}.doubt")
        with suppress(FileNotFoundError), self._reaching(name, "removed"):
            self.fs.rm(self._path(name), recursive=True)

    def remove_record(self, name: str) -> None:
        self._delete(f"{name}.json")

    def _delete(self, file: str) -> None:
        with suppress(FileNotFoundError), self._reaching(file, "removed"):
            self.fs.rm_file(self._path(file))

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _reaching(self, name: str, done: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError) and done != "written":
                raise
            cause = f"it cannot be {done}: {error.strerror or error}"
            fix = "check the store's free space, permissions and address, and run again; finished work is kept"
            raise StoreError(InputError(self.locate(name), cause, fix)) from None
        except Exception as error:
            if not type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
                raise
            fix = "check [store] url, and AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_PROFILE and AWS_ENDPOINT_URL"
            raise StoreError(InputError(self.locate(name), f"it cannot be {done}: {error}", fix)) from None


def _checksum(record: Record) -> str:
    if record.format == 1:
        return digest_values(record.files, record.meta)
    return digest_values(record.name, record.files, record.meta)


def _encode(record: Record) -> bytes:
    body = {"format": record.format, "files": record.files, "meta": record.meta, "checksum": _checksum(record)}
    return json.dumps(body).encode()


def _modified(entry: dict[str, Any]) -> float:
    """When a listed file was written. S3 has its own name for that."""
    time = entry.get("mtime") or entry.get("LastModified") or 0
    return time.timestamp() if isinstance(time, datetime) else time


def _scan(root: str, kind: str) -> Listing:
    """The listing of a local folder. A full build lists 140,000 files, for which fsspec is too slow."""
    listing, folders = Listing(), [kind]
    for folder in folders:
        with suppress(FileNotFoundError), os.scandir(root + folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    folders.append(f"{folder}/{entry.name}")
                    continue
                try:
                    status = entry.stat()
                except FileNotFoundError:  # it was just removed, which must not end the listing
                    continue
                listing[f"{folder}/{entry.name}"] = status.st_size, status.st_mtime
    return listing


def _is_record(name: str) -> bool:
    return name.count("/") == 1 and name.endswith(".json") and "/." not in name
