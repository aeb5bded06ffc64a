"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scan2part_core.base.errors import FormatError, InputError, Scan2PartError, error_context


def write_whole(file: Path, data: bytes, *, durable: bool = False, place: str = "place") -> None:
    """Create a file, or replace it and keep its mode, in one step.

    `durable` waits for the disk first, so that a power cut spoils nothing. If the file cannot be written,
    the user is told to choose another `place`.
    """
    draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}.partial")
    with _writing(file, place):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                with suppress(FileNotFoundError):
                    shutil.copymode(file, draft)
                stream.write(data)
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def existing_bytes(file: Path, limit: int) -> bytes | None:
    """The first bytes of what writing `file` would replace, or None if there is nothing."""
    with _writing(file):
        if not os.path.lexists(file):
            return None
        if not file.is_file():
            raise Scan2PartError(f"{file} exists and is not a file. Choose another place.")
        with file.open("rb") as stream:
            return stream.read(limit)


def require_empty(folder: Path) -> None:
    """Refuse a folder that holds anything, so that new output is never mixed with old."""
    with error_context(folder, "choose another folder"):
        if folder.exists() and any(folder.iterdir()):
            raise FormatError("it is not empty")


@contextmanager
def _writing(file: Path, place: str = "place") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Scan2PartError(
            InputError(file, f"it cannot be written: {error.strerror}", f"make room, or choose another {place}")
        ) from None
