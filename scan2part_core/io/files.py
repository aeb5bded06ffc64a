"""A source file, wherever its bytes lie, and the same file pinned to a digest."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from scan2part_core.base import limits
from scan2part_core.base.digest import digest_bytes, running_digest
from scan2part_core.base.errors import FormatError, InputError, error_context

Parsed = TypeVar("Parsed")


class SourceFile(Protocol):
    @property
    def name(self) -> str:
        """Where it is, as a user would look for it."""

    @property
    def size(self) -> int: ...

    @property
    def stamp(self) -> str:
        """Known without reading, and different whenever the bytes may be."""

    def read(self) -> bytes:
        """All its bytes, or `OSError` or `FormatError`."""


@dataclass(frozen=True, slots=True)
class LooseFile:
    name: str
    size: int
    stamp: str

    def read(self) -> bytes:
        return Path(self.name).read_bytes()

    def read_range(self, start: int, length: int) -> bytes:
        with open(self.name, "rb") as file:  # noqa: PTH123 - for speed
            file.seek(start)
            return file.read(length)


class Missing(InputError):
    """A file that is not there, so that a download can fix it."""


def _loose_file(path: str | Path) -> LooseFile | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - a build asks this of 80,000 files, and Path doubles the cost
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(os.fspath(path), f"it cannot be reached: {error.strerror}", "check its permissions") from None
    return LooseFile(os.fspath(path), status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")


def find_file(*candidates: str | Path) -> LooseFile | None:
    """The first of these paths that exists."""
    return next(filter(None, map(_loose_file, candidates)), None)


def find_nested(folder: Path, nestings: Iterable[str], name: str) -> LooseFile | None:
    """`name` in the first of these subfolders that has it; "" is the folder itself."""
    paths = (f"{folder}/{nesting}/{name}" if nesting else f"{folder}/{name}" for nesting in nestings)
    return next(filter(None, map(_loose_file, paths)), None)


def fetch_again(*excludable: str) -> str:
    """The fix of most bad files."""
    return "download it again" + "".join(f', or add "{name}" to [sources] exclude' for name in excludable)


def parse_file(file: SourceFile, parse: Callable[[bytes], Parsed], fix: str) -> Parsed:
    with error_context(file.name, fix):
        if file.size > limits.FILE_BYTES:
            raise FormatError(f"its {file.size:,} bytes are past the limit of {limits.FILE_BYTES:,}")
        if not file.size:
            raise FormatError("it is empty")
        return parse(file.read())


def digest_file(file: SourceFile, fix: str, check: Callable[[bytes], None] = lambda data: None) -> str:
    """A large loose file, such as a scan's frames, is never held in memory, and so is not checked."""

    def digest(data: bytes) -> str:
        check(data)
        return digest_bytes(data)

    if not isinstance(file, LooseFile) or file.size < 64 << 20:
        return parse_file(file, digest, fix)
    with error_context(file.name, fix), Path(file.name).open("rb") as stream:
        return hashlib.file_digest(stream, running_digest).hexdigest()


@dataclass(frozen=True, slots=True)
class Pinned:
    """A file with the digest that artifacts are addressed by. It never yields other bytes."""

    file: SourceFile
    digest: str

    def parse(self, parse: Callable[[bytes], Parsed], fix: str) -> Parsed:
        def checked(data: bytes) -> Parsed:
            self._expect(digest_bytes(data))
            return parse(data)

        return parse_file(self.file, checked, fix)

    @contextmanager
    def stream(self, fix: str) -> Iterator[Callable[[int], bytes]]:
        """A function that reads on through a loose file. The digest is checked at the end of the block."""
        with error_context(self.file.name, fix), Path(self.file.name).open("rb") as stream:
            digest = running_digest()

            def read(count: int) -> bytes:
                digest.update(data := stream.read(count))
                return data

            yield read
            while read(1 << 20):
                pass
        self._expect(digest.hexdigest())

    def _expect(self, digest: str) -> None:
        if digest != self.digest:
            raise InputError(self.file.name, "it changed during the build", "build again once it is complete")
