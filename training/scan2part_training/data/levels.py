"""Levels of detail. Throughout training a level is "1", "2" or "3", as in JSON, and 1 is the coarsest."""

from collections.abc import Iterable
from typing import TypeVar

Level = str
LEVELS: tuple[Level, ...] = ("1", "2", "3")
Value = TypeVar("Value")


def column(level: Level) -> int:
    """Where a level stands in an array or a sequence that has an entry for each."""
    return int(level) - 1


def parent_level(level: Level) -> Level | None:
    return LEVELS[column(level) - 1] if column(level) else None


def by_level(values: Iterable[Value]) -> dict[Level, Value]:
    """From an entry for each level, such as the rows of `labels.T`."""
    return dict(zip(LEVELS, values, strict=False))
