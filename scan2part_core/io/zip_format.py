"""Zip and zip64, whole or split into volumes, read by ranges.

Python's `zipfile` reads no split archive, and keeps an object for each of PartNet's millions of entries.
"""

import struct
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError

Read = Callable[[int, int], bytes]
"""The bytes at a position, of a length; fewer only at the end."""

_END = struct.Struct("<4xHH2xHIIH")  # this volume, the directory's volume, entries, its size, its offset, comment
_END_64 = struct.Struct("<16xII8xQQQ")
_LOCATOR_64 = struct.Struct("<4sIQI")
_ENTRY = struct.Struct("<4s4xHH4xIIIHHHH6xI")
_HEADER = struct.Struct("<4s22xHH")
_STORED, _DEFLATED, _ENCRYPTED = 0, 8, -1
_IN_ZIP_64 = 0xFFFFFFFF
_BLOCK_BYTES = 16 << 20


class Directory(NamedTuple):
    volumes: int
    volume: int  # where it starts, from 0
    offset: int
    size: int


class Entry(NamedTuple):
    name: str
    volume: int
    offset: int  # of its header, within its volume
    packed_size: int
    size: int
    method: int
    crc: int

    @property
    def span(self) -> int:
        """Enough for its header and its data, unless the header is unusually long."""
        return _HEADER.size + len(self.name) + 128 + self.packed_size


def find_directory(read: Read, size: int) -> Directory:
    """From the records that end the last volume."""
    for length in (1 << 10, 65 << 10):  # a comment may follow them
        tail = read(max(0, size - length), min(size, length))
        at = tail.rfind(b"PK\x05\x06", 0, max(0, len(tail) - _END.size + 4))
        if at >= _LOCATOR_64.size + _END_64.size:
            break
    if at < 0:
        raise FormatError("it is cut off or is not a zip archive")
    last, volume, _, directory_size, offset, _ = _END.unpack_from(tail, at)
    if at >= _LOCATOR_64.size and tail.startswith(b"PK\x06\x07", at - _LOCATOR_64.size):
        if (at := tail.rfind(b"PK\x06\x06", 0, max(0, at - _LOCATOR_64.size - _END_64.size + 4))) < 0:
            raise FormatError("its zip64 end record is damaged")
        last, volume, _, directory_size, offset = _END_64.unpack_from(tail, at)
    if directory_size > limits.ZIP_DIRECTORY_BYTES:
        raise FormatError(
            f"its directory of {directory_size:,} bytes is past the limit of {limits.ZIP_DIRECTORY_BYTES:,}"
        )
    if last >= limits.ZIP_VOLUMES:
        raise FormatError(f"its {last + 1:,} volumes are past the limit of {limits.ZIP_VOLUMES}")
    if volume > last:
        raise FormatError("its end record is damaged")
    return Directory(last + 1, volume, offset, directory_size)


def scan_directory(read: Read, start: int, size: int, wanted: Callable[[str], object]) -> Iterator[Entry]:
    """The entries whose names are wanted. One block of the directory is in memory at a time."""
    block, at, end = b"", 0, start + size
    while start < end:
        length = min(_BLOCK_BYTES, end - start)
        if len(more := read(start, length)) < length:
            raise FormatError("its directory is cut off")
        block, at, start = block[at:] + more, 0, start + length
        while (name_at := at + _ENTRY.size) <= len(block):
            mark, flags, method, crc, packed, unpacked, name_size, extra_size, comment_size, volume, offset = (
                _ENTRY.unpack_from(block, at)
            )
            if mark != b"PK\x01\x02":
                raise FormatError("its directory is damaged")
            extra_at = name_at + name_size
            if (following := extra_at + extra_size + comment_size) > len(block):
                break
            if wanted(name := block[name_at:extra_at].decode(errors="replace").replace("\\", "/")):
                extra = block[extra_at : extra_at + extra_size]
                unpacked, packed, offset, volume = _widened(extra, unpacked, packed, offset, volume)
                yield Entry(name, volume, offset, packed, unpacked, _ENCRYPTED if flags & 1 else method, crc)
            at = following
    if at < len(block):
        raise FormatError("its directory is damaged")


def _widened(extra: bytes, size: int, packed_size: int, offset: int, volume: int) -> list[int]:
    """A field that is full has its true value in the zip64 record, in this order."""
    while len(extra) >= 4 and extra[:2] != b"\x01\x00":
        extra = extra[4 + int.from_bytes(extra[2:4], "little") :]
    values, at = [size, packed_size, offset, volume], 4
    for field, (full, width) in enumerate([(_IN_ZIP_64, 8)] * 3 + [(0xFFFF, 4)]):
        if values[field] == full and at + width <= len(extra):
            values[field], at = int.from_bytes(extra[at : at + width], "little"), at + width
    return values


def check_entry(entry: Entry) -> None:
    """Refuse, unread, what cannot or should not be unpacked."""
    if (size := max(entry.size, entry.packed_size)) > limits.FILE_BYTES:
        raise FormatError(f"its {size:,} bytes are past the limit of {limits.FILE_BYTES:,}")
    if entry.method not in (_STORED, _DEFLATED):
        raise FormatError("it is encrypted, or packed by another method than deflate, so unpack the archive first")


def unpack(read: Read, start: int, entry: Entry) -> bytes:
    """The bytes of the entry whose header is at `start`, checked against its length and CRC."""
    check_entry(entry)
    header = read(start, _HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(b"PK\x03\x04"):
        raise FormatError("it is not where the archive's directory says")
    data = read(start + _HEADER.size + sum(_HEADER.unpack(header)[1:]), entry.packed_size)
    if entry.method == _DEFLATED:
        try:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, entry.size + 1)
        except zlib.error:
            raise FormatError("it cannot be inflated") from None
    if len(data) != entry.size or zlib.crc32(data) != entry.crc:
        raise FormatError("its length or CRC is not what the archive's directory says")
    return data
