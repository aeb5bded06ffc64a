"""The ids of scans, models and annotations."""

import re
import unicodedata

from scan2part_core.base.digest import digest_values

ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
"""Ids become parts of paths, so they hold no dot or slash."""


def is_id(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(ID_PATTERN, text))


def folded(name: str) -> str:
    """For comparing names as they are typed: in any letter case, with any kind of space, and `ü` in either form."""
    return unicodedata.normalize("NFKC", name).strip().lower()


def artifact_stem(scene: str) -> str:
    """A scan's id as part of an artifact's name. A free-form id is reduced to what every store and URL can hold."""
    if is_id(scene):
        return scene
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', scene)[:60]}_{digest_values(scene)[:8]}"


def room_of(scene: str) -> str:
    """`scene0470_01` is a rescan of the room `scene0470`. A scan that is named otherwise is a room of its own."""
    return re.sub(r"(?<=[0-9])_[0-9]+$", "", scene)
