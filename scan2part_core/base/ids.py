"""The ids of scans, models and annotations."""

import re

ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
"""Ids become parts of paths, so they hold no dot or slash."""


def is_id(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(ID_PATTERN, text))


def room_of(scene: str) -> str:
    """`scene0470_01` is a rescan of the room `scene0470`. A scan that is named otherwise is a room of its own."""
    return re.sub(r"(?<=[0-9])_[0-9]+$", "", scene)
