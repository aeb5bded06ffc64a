"""PLY meshes, binary or ASCII. Vertices keep the file's order and count, and a short file is never half read."""

import re
import struct
from array import array
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.io.raw_scan import colours, positions

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2", "int32": "i4", "uint32": "u4"},
    **{"float": "f4", "double": "f8", "float32": "f4", "float64": "f8", "int64": "i8", "uint64": "u8"},
}
_STRUCT_CODES = {np.dtype(code).str[1:]: code for code in "bBhHiIqQfd"}
_FAR = 10_000  # from here on, float32 is coarser than a thousandth
_CORNERS = ("vertex_indices", "vertex_index")


@dataclass(frozen=True)
class _Property:
    name: str
    type: str
    count_type: str | None = None  # set for a list


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


@dataclass(frozen=True)
class Ply:
    vertex: dict[str, np.ndarray]  # each property of the vertices, [V], of its declared type
    face: dict[str, np.ndarray]  # each property of the faces; a list is [F, length]. Of mixed polygons, only triangles

    def positions(self) -> np.ndarray:
        """[V, 3]: float32, or float64 if the file has doubles."""
        vertices = positions(self.vertex)
        if not np.isfinite(vertices).all():
            raise FormatError(f"vertex {np.isfinite(vertices).all(axis=1).argmin()} is not a finite point")
        return vertices

    def colours(self) -> np.ndarray | None:
        """uint8 [V, 3]. Colours stored as 16 bits, or as fractions, are scaled."""
        return colours(self.vertex)

    def triangles(self) -> np.ndarray:
        """int32 [F, 3]; empty for a point cloud. Polygons become fans."""
        polygons = next((self.face[name] for name in _CORNERS if name in self.face), None)
        if not self.face:
            return np.empty((0, 3), np.int32)
        if polygons is None:
            raise FormatError("its faces have no `vertex_indices`")
        if polygons.ndim != 2 or polygons.shape[1] < 3 or polygons.dtype.kind == "f":
            raise FormatError("its faces are not lists of three or more vertex numbers")
        polygons = np.ascontiguousarray(polygons)
        if polygons.min() < 0 or polygons.max() >= len(self.vertex.get("x", ())):
            raise FormatError("a face uses a vertex that the file does not have")
        if polygons.shape[1] > 3:
            polygons = polygons[:, [(0, corner - 1, corner) for corner in range(2, polygons.shape[1])]]
        return polygons.reshape(-1, 3).astype(np.int32)


def parse_ply(data: bytes) -> Ply:
    header = re.match(
        rb"(?is)(?:\xef\xbb\xbf)?\s*ply\s(.*?)[\r\n]end_header[ \t]*(?:\r?\n|\r)", data[: limits.PLY_HEADER_BYTES]
    )
    if not header:
        raise FormatError(f"it has no whole PLY header within the limit of {limits.PLY_HEADER_BYTES:,} bytes")
    encoding, elements = _parse_header(header[1].decode("latin-1").lower())
    body, at = memoryview(data)[header.end() :], 0
    if encoding == "ascii":  # as float64 numbers, it reads like a binary body
        try:
            body = np.fromstring(bytes(body), sep=" ").data.cast("B")
        except ValueError:
            raise FormatError("its body holds text that is not a number") from None
    tables = {}
    for element in elements:
        tables[element.name], at = _parse_element(body, at, element, encoding)
    if bytes(body[at:]).strip():
        raise FormatError("it holds more than its header lists; a binary file may have been copied as text")
    if any(column.ndim > 1 for column in tables.get("vertex", {}).values()):
        raise FormatError("its vertices have a list property")
    return Ply(tables.get("vertex", {}), tables.get("face", {}))


def _parse_header(header: str) -> tuple[str, list[_Element]]:
    encoding, elements = None, list[_Element]()
    for line in re.split(r"[\r\n]", header):
        match line.split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if re.fullmatch(r"[0-9]{1,18}", count):
                if int(count) > 3 * limits.TRIANGLES or (name == "face" and int(count) > limits.TRIANGLES):
                    raise FormatError(
                        f"{int(count):,} {name} rows are past the limit of {limits.TRIANGLES:,} triangles"
                    )
                elements.append(_Element(name, int(count)))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(_Property(name, _TYPES[kind]))
            case ["property", "list", count, kind, name] if elements and {count, kind} <= _TYPES.keys():
                elements[-1].properties.append(_Property(name, _TYPES[kind], _TYPES[count]))
            case _:
                raise FormatError(f"its header has the unknown line {line[:80]!r}")
    if not encoding:
        raise FormatError("its header names no format")
    return encoding, elements


def _parse_element(body: memoryview, at: int, element: _Element, encoding: str) -> tuple[dict[str, np.ndarray], int]:
    """The element's columns and where it ends."""
    if not element.count or not element.properties:
        return {}, at

    fields: list[tuple[str, np.dtype, tuple[int, ...]]] = []
    row_bytes = 0
    for number, column in enumerate(element.properties):
        shape: tuple[int, ...] = ()
        if column.count_type:
            count_type = _stored(column.count_type, encoding)
            if at + row_bytes + count_type.itemsize > len(body):
                raise _cut_off(element)
            length = np.frombuffer(body, count_type, 1, at + row_bytes)[0]
            if not 0 <= length <= 255:
                raise FormatError(f"its first {element.name} row has a list of length {length}")
            fields.append((f"length {number}", count_type, ()))
            row_bytes, shape = row_bytes + count_type.itemsize, (int(length),)
        fields.append((str(number), _stored(column.type, encoding), shape))
        row_bytes += _stored(column.type, encoding).itemsize * (shape[0] if shape else 1)

    rows = np.frombuffer(body, np.dtype(fields), min(element.count, (len(body) - at) // row_bytes), at)
    if any((rows[name] != rows[name][:1]).any() for name, _, _ in fields if name.startswith("length")):
        return _parse_uneven(body, at, element, encoding)
    if len(rows) < element.count:
        raise _cut_off(element)
    with np.errstate(all="ignore"):
        columns = {p.name: rows[str(n)].astype(p.type, copy=False) for n, p in enumerate(element.properties)}
    for number, column in enumerate(element.properties):
        if encoding == "ascii" and column.type[0] != "f" and (columns[column.name] != rows[str(number)]).any():
            raise FormatError(f"a {element.name} has a value of `{column.name}` that its type cannot hold")
        if encoding == "ascii" and column.name in ("x", "y", "z") and (np.abs(columns[column.name]) > _FAR).any():
            columns[column.name] = rows[str(number)]  # map coordinates keep their digits, whatever type is declared
    return columns, at + element.count * row_bytes


def _parse_uneven(body: memoryview, at: int, element: _Element, encoding: str) -> tuple[dict[str, np.ndarray], int]:
    """Faces whose lists differ in length, as when Blender mixes triangles and quads. They are read one by one."""
    damaged = FormatError(f"its {element.name} rows are damaged; a binary file may have been copied as text")
    if element.name != "face":
        raise damaged

    @cache
    def layout(declared: str, length: int) -> struct.Struct:
        kind = _stored(declared, encoding)
        return struct.Struct(f"{_BYTE_ORDERS[encoding]}{length}{_STRUCT_CODES[kind.str[1:]]}")

    def take(declared: str, length: int) -> tuple[Any, ...]:
        nonlocal at
        if (at := at + (form := layout(declared, length)).size) > len(body):
            raise _cut_off(element)
        return form.unpack_from(body, at - form.size)

    corners = array("d")
    for _ in range(element.count):
        for column in element.properties:
            [length] = take(column.count_type, 1) if column.count_type else [1]
            if not (3 if column.name in _CORNERS else 0) <= length <= 255 or length % 1:
                raise damaged
            values = take(column.type, int(length))
            for corner in range(2, len(values)) if column.name in _CORNERS else ():
                corners.extend((values[0], values[corner - 1], values[corner]))
        if len(corners) > 3 * limits.TRIANGLES:
            raise FormatError(f"its faces are past the limit of {limits.TRIANGLES:,} triangles")
    with np.errstate(all="ignore"):
        triangles = np.asarray(corners).astype(np.int64)
    if not len(corners) or (triangles != corners).any():
        raise damaged
    return {_CORNERS[0]: triangles.reshape(-1, 3)}, at


def _stored(declared: str, encoding: str) -> np.dtype:
    return np.dtype("f8" if encoding == "ascii" else _BYTE_ORDERS[encoding] + declared)


def _cut_off(element: _Element) -> FormatError:
    return FormatError(f"it is cut off: the header lists {element.count:,} {element.name} rows, and it ends sooner")
