"""Text files with a row of numbers for each point."""

import warnings

import numpy as np

from scan2part_core.base.errors import FormatError
from scan2part_core.io.text import parse_text

_NEWLINE, _ZERO = b"\n0"
_MOST_DIGITS = 9
_ZERO_LINE, _ONE_LINE = np.frombuffer(b"0\n1\n", np.uint16)


def parse_integers(data: bytes) -> np.ndarray:
    """int [N], from one whole number a line."""
    plain = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    text = np.frombuffer(plain if plain.endswith(b"\n") else plain + b"\n", np.uint8)
    ends, digits = np.flatnonzero(text == _NEWLINE), text - _ZERO
    widths = np.diff(ends, prepend=-1) - 1
    if np.count_nonzero(digits > 9) > len(ends) or widths.min() < 1 or widths.max() > _MOST_DIGITS:
        table = _parse_table(data)
        if table.shape[1] != 1:
            raise FormatError(f"its lines have {table.shape[1]} numbers, and should have one")
        return _whole(table[:, 0])
    values = np.zeros(len(ends), np.int32)
    for place in range(widths.max(), 0, -1):
        values = values * 10 + digits.take(ends - place, mode="clip") * (widths >= place)
    return values


def parse_mask(data: bytes) -> tuple[np.ndarray, int]:
    """The lines that are not 0, and how many lines there are. Masks are most of a submission's bytes."""
    plain = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    plain = plain if plain.endswith(b"\n") else plain + b"\n"
    if len(plain) % 2 == 0:
        lines = np.frombuffer(plain, np.uint16)
        members = np.flatnonzero(lines != _ZERO_LINE)
        if (lines.take(members) == _ONE_LINE).all():
            return members, len(lines)
    values = parse_integers(data)
    return np.flatnonzero(values), len(values)


def parse_last_two(data: bytes) -> np.ndarray:
    """int [2, N]: the last two columns."""
    if (table := _parse_table(data)).shape[1] < 2:
        raise FormatError("its lines should end in two numbers: a class and an instance")
    return _whole(table[:, -2:].T)


def integers_text(*columns: np.ndarray) -> bytes:
    line = b" ".join([b"%d"] * len(columns)) + b"\n"
    return line * len(columns[0]) % tuple(np.column_stack(columns).ravel().tolist())


def mask_text(members: np.ndarray, points: int) -> bytes:
    lines = np.full(points, _ZERO_LINE)
    lines[members] = _ONE_LINE
    return lines.tobytes()


def _parse_table(data: bytes) -> np.ndarray:
    lines = parse_text(data).splitlines()
    try:
        with warnings.catch_warnings(action="ignore"):  # of no rows, which is reported below
            table = np.loadtxt(lines, ndmin=2)
    except ValueError as error:
        raise FormatError(f"it is not rows of numbers: {str(error).partition(';')[0]}") from None
    if not table.size:
        raise FormatError("it holds no number")
    return table


def _whole(values: np.ndarray) -> np.ndarray:
    if (wrong := ~(np.abs(values) < 2**53) | (values != values.round())).any():
        raise FormatError(f"it holds {values[wrong][0]:g}, where a whole number should be")
    return values.astype(np.int64)
