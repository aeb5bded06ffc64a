"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scan2part_core.errors import Scan2PartError


def write_whole(file: Path, data: bytes, *, durable: bool = False) -> None:
    """Create or replace a file in one step. `durable` waits for the disk first, so that a power cut spoils nothing."""
    draft = file.with_name(f".{file.name}.{os.getpid()}.partial")
    with _writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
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


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Scan2PartError(
            f"{file} cannot be written: {error.strerror}. Make room, or choose another place."
        ) from None
