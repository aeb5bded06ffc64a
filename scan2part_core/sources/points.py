"""What a source offers for a point set, before any of it is parsed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scan2part_core.base.errors import InputError
from scan2part_core.config.settings import SourceSettings
from scan2part_core.io.cache import SourceCache
from scan2part_core.store.clouds import Parsed


@dataclass(frozen=True)
class CloudTask:
    """The work that makes one artifact."""

    name: str
    group: str  # an area of S3DIS; else train, val or test
    reads: object  # JSON that stands for all that `parse` reads
    parse: Callable[[], Parsed]


@dataclass(frozen=True)
class PointSetPlan:
    name: str
    classes: dict[str, list[str]]  # by level
    tasks: Sequence[CloudTask]
    faults: Sequence[InputError] = ()
    missing: list[str] = field(default_factory=list)  # rooms of the benchmark that the set lacks
    about: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class PointSource:
    description: str
    plan: Callable[[Path, SourceSettings, str, SourceCache], PointSetPlan]  # takes its folder, and a category or ""
