"""Wavefront OBJ: only its vertices and faces, in the file's order, at about the speed of a disk."""

import codecs

import numpy as np
from numba import njit

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.io.raw_scan import RawScan, to_uint8

_TAB, _LF, _CR, _SPACE, _HASH, _PLUS, _MINUS, _DOT, _SLASH, _ZERO, _NINE, _BACKSLASH = b"\t\n\r #+-./09\\"
_E, _F, _I, _N, _V = b"efinv"
_LOWER_CASE = 0x20
_POWERS_OF_TEN = 10.0 ** np.arange(-64, 65)

_SOUND, _BAD_VERTEX, _BAD_FACE, _TOO_MANY, _NOT_TEXT = range(5)
_CAUSES = {
    _BAD_VERTEX: "a vertex needs three finite numbers",
    _BAD_FACE: "a face needs three or more vertex numbers",
    _TOO_MANY: f"more than the limit of {limits.TRIANGLES:,} triangles",
    _NOT_TEXT: "a zero byte, so the file is damaged or is not UTF-8 text",
}


def parse_obj(data: bytes) -> Mesh:
    """Polygons become fans of triangles. Materials, groups, normals and lines are passed over."""
    return Mesh(*_read(data, np.float32, 3))


def parse_obj_scan(data: bytes) -> RawScan:
    """The same in float64, with the colours that follow the positions, if any. A vertex may be NaN."""
    rows, faces = _read(data, np.float64, 6)
    coloured = np.isfinite(rows[:, 5]).sum() > len(rows) / 2
    return RawScan(rows[:, :3].copy(), faces, to_uint8(rows[:, 3:]) if coloured else None)


def _read(data: bytes, dtype: type, columns: int) -> tuple[np.ndarray, np.ndarray]:
    text = data.removeprefix(codecs.BOM_UTF8) + b"\n\n"  # with these, no loop needs to test for the end
    vertices: np.ndarray = np.empty((len(text) // 8 + 1, columns), dtype)  # unwritten pages cost nothing
    faces = np.empty((min(len(text) // 2, limits.TRIANGLES), 3), np.int32)
    fault, at, vertex_count, face_count = _parse(np.frombuffer(text, np.uint8), vertices, faces)
    if fault:
        raise FormatError(f"line {len(text[: at + 1].splitlines())}: {_CAUSES[fault]}")
    if face_count and (last := faces[:face_count].max()) >= vertex_count:
        raise FormatError(f"a face uses vertex {last + 1}, but there are only {vertex_count}")
    return vertices[:vertex_count].copy(), faces[:face_count].copy()


@njit(cache=True, nogil=True)
def _parse(text: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> tuple[int, int, int, int]:
    """Fill `vertices` and `faces`. Returns a fault code, where it arose, and the two counts.

    A scan's vertices have six columns, and NaN where a colour is absent or a number reads `nan` or `inf`.
    """
    is_scan = vertices.shape[1] > 3

    def byte(at: int) -> int:
        return text[np.uint64(at)]  # an unsigned index skips the test for negative ones

    def after_blanks(at: int) -> int:
        while True:
            if byte(at) == _SPACE or byte(at) == _TAB:
                at += 1
            elif byte(at) == _BACKSLASH and at + 3 < len(text) and (byte(at + 1) == _CR or byte(at + 1) == _LF):
                at += 3 if byte(at + 1) == _CR and byte(at + 2) == _LF else 2  # the line goes on
            else:
                return at

    def after_sign(at: int) -> tuple[int, int]:
        return at + (byte(at) == _MINUS or byte(at) == _PLUS), 1 - 2 * (byte(at) == _MINUS)

    def after_digits(at: int, value: int) -> tuple[int, int, int]:
        """Append the digits at `at` to `value`; also counts those that no longer fit."""
        dropped = 0
        while _ZERO <= byte(at) <= _NINE:
            if value < 10**17:
                value = value * 10 + (byte(at) - _ZERO)
            else:
                dropped += 1
            at += 1
        return at, value, dropped

    at = vertex_count = face_count = 0
    while at < len(text) - 1:
        at = after_blanks(at)
        record = byte(at) | _LOWER_CASE if byte(at) > _SPACE and byte(at + 1) <= _SPACE else 0
        if record == _V:
            at += 1
            for axis in range(vertices.shape[1]):
                start, sign = after_sign(after_blanks(at))
                if is_scan:
                    absent = axis >= 3 and (byte(start) <= _SPACE or byte(start) == _HASH)
                    if absent or byte(start) | _LOWER_CASE in (_N, _I):
                        at, vertices[vertex_count, axis] = start, np.nan
                        while not absent and byte(at) > _SPACE:
                            at += 1
                        continue
                at, digits, exponent = after_digits(start, 0)
                if byte(at) == _DOT:
                    start, point = start + 1, at + 1
                    at, digits, dropped = after_digits(point, digits)
                    exponent -= at - point - dropped
                if at > start and byte(at) | _LOWER_CASE == _E:
                    start, power_sign = after_sign(at + 1)
                    at, power, _ = after_digits(start, 0)
                    exponent += power_sign * power
                value = digits * _POWERS_OF_TEN[min(max(exponent, -64), 64) + 64]
                if at == start or (byte(at) > _SPACE and byte(at) != _HASH) or value > 1e30:
                    return _BAD_VERTEX, at, 0, 0
                vertices[vertex_count, axis] = sign * value
            vertex_count += 1
        elif record == _F:
            at, corners, first, previous = after_blanks(at + 1), 0, 0, 0
            while byte(at) > _SPACE and byte(at) != _HASH:
                start, sign = after_sign(at)
                at, number, _ = after_digits(start, 0)
                vertex = number - 1 if sign > 0 else vertex_count - number
                if byte(at) == _SLASH:
                    while byte(at) >= _MINUS and byte(at) <= _NINE:
                        at += 1
                if number == 0 or not 0 <= vertex < 2**31 - 1 or (byte(at) > _SPACE and byte(at) != _HASH):
                    return _BAD_FACE, at, 0, 0
                if corners == 0:
                    first = vertex
                elif corners >= 2:
                    if face_count == len(faces):
                        return _TOO_MANY, at, 0, 0
                    faces[face_count, 0], faces[face_count, 1], faces[face_count, 2] = first, previous, vertex
                    face_count += 1
                at, corners, previous = after_blanks(at), corners + 1, vertex
            if corners < 3:
                return _BAD_FACE, at, 0, 0
        while byte(at) > _CR or byte(at) == _TAB:
            at += 1
        if byte(at) == 0:
            return _NOT_TEXT, at, 0, 0
        at += 1
    return _SOUND, at, vertex_count, face_count
