"""A point set: an immutable list of stored clouds, each with its place in the benchmark's split."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from scan2part_core.store.artifacts import Damaged, Store
from scan2part_core.store.clouds import Cloud, read_clouds

KINDS = SETS, CLOUDS = "pointsets", "points"
FIX = "train or evaluate an experiment on these points, which prepares them again from their sources"
MANIFEST = "set.json"


@dataclass(frozen=True)
class Entry:
    artifact: str
    group: str
    items: list[str]  # its rooms or shapes
    counts: dict[str, list[int]]  # by level, the points of each class


@dataclass(frozen=True)
class PointSet:
    name: str  # in the store
    classes: dict[str, list[str]]
    entries: list[Entry]
    simulated: bool
    missing: list[str]
    notes: list[str]
    about: dict[str, Any]

    @classmethod
    def open(cls, store: Store, name: str) -> "PointSet":
        fields = json.loads(store.read(store.require(name), MANIFEST))
        return cls(**fields | {"entries": [Entry(**entry) for entry in fields["entries"]]})

    @property
    def id(self) -> str:
        return self.name.rpartition("-")[2]

    def artifacts(self) -> set[str]:
        return {self.name, *(entry.artifact for entry in self.entries)}

    def items(self, *groups: str) -> list[str]:
        return [item for entry in self.entries if entry.group in groups for item in entry.items]

    def remarks(self) -> list[str]:
        """What its user should know: what is missing, the classes with no point, and each repair."""
        remarks = [f"It lacks {len(self.missing):,}: {', '.join(self.missing)}"] if self.missing else []
        for level, names in self.classes.items():
            held = {number for entry in self.entries for number, count in enumerate(entry.counts[level]) if count}
            if empty := [name for number, name in enumerate(names) if number not in held]:
                remarks.append(f"No point has these classes of level {level}: {', '.join(empty)}")
        return remarks + self.notes

    def clouds(self, store: Store, items: Collection[str], level: str) -> Iterator[tuple[str, Cloud]]:
        """Some rooms or shapes, in the set's order. One artifact is in memory at a time."""
        wanted = set(items)
        for entry in self.entries:
            if not wanted.isdisjoint(entry.items):
                clouds = read_clouds(store, store.require(entry.artifact), level)
                yield from ((item, cloud) for item, cloud in clouds.items() if item in wanted)


def kept_artifacts(store: Store, trained_on: Collection[str], versions: Collection[str]) -> set[str]:
    """What `gc` spares: the sets with these ids, those made of these versions, and the newest of each other source."""
    records = sorted(filter(None, map(store.record, store.names(SETS))), key=lambda record: record.meta["made"])
    newest = {record.name.rpartition("-")[0]: record.name for record in records if "version" not in record.meta}
    needed = [
        record.name
        for record in records
        if record.name.rpartition("-")[2] in trained_on or record.meta.get("version") in versions
    ]
    return set().union(*(artifacts_of(store, name) for name in {*newest.values(), *needed}))


def artifacts_of(store: Store, name: str) -> set[str]:
    """A set and its clouds; only itself, if it is too damaged to name them."""
    try:
        return PointSet.open(store, name).artifacts()
    except Damaged:
        return {name}
