"""Text and JSON from bytes."""

import json
from collections.abc import Callable, Collection
from typing import Any

from scan2part_core.base.errors import FormatError
from scan2part_core.base.ids import folded, is_id


def parse_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FormatError(f"it is not saved as UTF-8 text (see byte {error.start})") from None


def parse_lines(data: bytes) -> list[tuple[int, str]]:
    """The number and stripped text of each line that is neither blank nor a `#` comment."""
    lines = enumerate(map(str.strip, parse_text(data).splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def parse_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is cut off or is not JSON: {error}") from None


def parse_scan_list(data: bytes, known: Callable[[], Collection[str]] = tuple) -> list[str]:
    """In lower case. A free-form id must be one of `known()`, since nothing else tells it from stray text."""
    lines = parse_lines(data)
    free_form = [(number, line) for number, line in lines if not is_id(line)]
    accepted = known() if free_form else ()
    for number, line in free_form:
        if folded(line) not in accepted:
            raise FormatError(f"line {number} is not one scan id: {line[:80]!r}")
    if not lines:
        raise FormatError("it lists no scan")
    return sorted({folded(line) for _, line in lines})
