"""S3DIS's text: `x y z r g b` on each line. A few of the real lines hold a control byte."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.io.text import parse_text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_MOST_BAD_LINES = 20  # the real files have at most one each
_COLUMNS = list("xyzrgb")


class Rows(NamedTuple):
    values: np.ndarray  # float32 [N, 6]
    repaired: list[int]  # numbers of lines, from 1
    dropped: list[int]


def parse_rows(data: bytes) -> Rows:
    """A line with a control byte is repaired if only one point can be meant, and else dropped like any bad line."""
    with suppress(pa.ArrowException):
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=_COLUMNS, use_threads=False),
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=dict.fromkeys(_COLUMNS, pa.float32())),
        )
        values = np.column_stack([column.to_numpy() for column in table.columns])
        if len(values) and np.abs(values).max() <= limits.COORDINATE_M and _are_colours(values[:, 3:]):
            return Rows(values, [], [])
    return _parse_by_line(data)


def _parse_by_line(data: bytes) -> Rows:
    points, repaired, dropped = list[tuple[float, ...]](), list[int](), list[int]()
    lines = re.split(r"\r\n?|\n", parse_text(data))  # splitlines would also split at some control bytes
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        damaged = _CONTROL.search(line)
        readings = [_CONTROL.sub(byte, line, count=1) for byte in " 0123456789"] if damaged else [line]
        if len(meant := set(filter(None, map(_point, readings)))) == 1:
            points += meant
            if damaged:
                repaired.append(number)
        elif number == len(lines) and points and not damaged:
            raise FormatError(f"it is cut off in line {number:,}")
        else:
            dropped.append(number)
            if len(dropped) > _MOST_BAD_LINES:
                break
    if len(dropped) > min(_MOST_BAD_LINES, len(points)):
        shown = lines[dropped[0] - 1][:80]
        raise FormatError(
            f"its lines are not `x y z r g b`, in metres and from 0 to 255; line {dropped[0]} is {shown!r}"
        )
    if not points:
        raise FormatError("it holds no point")
    return Rows(np.array(points, np.float32), repaired, dropped)


def _point(line: str) -> tuple[float, ...] | None:
    with suppress(ValueError):
        x, y, z, red, green, blue = values = list(map(float, line.split()))
        sound = math.isfinite(sum(values)) and max(map(abs, values)) <= limits.COORDINATE_M
        if sound and min(red, green, blue) >= 0 and max(red, green, blue) <= 255 and not _CONTROL.search(line):
            return x, y, z, *(value if value <= 1 else round(value) for value in (red, green, blue))
    return None


def _are_colours(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and values.max() <= 255)
