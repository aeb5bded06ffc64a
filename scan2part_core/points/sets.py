"""A point set: an immutable list of stored clouds, each with its place in the benchmark's split."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError, InputErrors, Scan2PartError
from scan2part_core.base.executor import Executor
from scan2part_core.store.artifacts import Damaged, Record, Store
from scan2part_core.store.clouds import Cloud, Parsed, put_clouds, read_clouds

REVISION = 1
"""Raise it whenever the same sources would give other points."""
KINDS = SETS, CLOUDS = "pointsets", "points"
FIX = "train or evaluate an experiment on these points, which prepares them again from their sources"
_MANIFEST = "set.json"


@dataclass(frozen=True)
class Unit:
    """The work that makes one artifact."""

    name: str
    group: str  # an area of S3DIS; else train, val or test
    reads: object  # JSON that stands for all that `parse` reads
    parse: Callable[[], Parsed]


@dataclass(frozen=True)
class Order:
    """What a source has for a set, before any of it is parsed."""

    name: str
    classes: dict[str, list[str]]  # by level
    units: Sequence[Unit]
    faults: Sequence[InputError] = ()
    missing: list[str] = field(default_factory=list)  # rooms of the benchmark that the set lacks
    about: dict[str, Any] = field(default_factory=dict)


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
        fields = json.loads(store.read(store.require(name), _MANIFEST))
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
        remarks = [f"It lacks {len(self.missing):,}: {', '.join(self.missing)}"] * bool(self.missing)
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


def make_set(order: Order, store: Store, executor: Executor) -> PointSet:
    """Store what is not stored yet. A bad file stops no other, but no set is made until it is fixed."""
    if not order.units and not order.faults:
        raise Scan2PartError(f"[sources] scenes and exclude leave nothing of {order.name}. Change those keys.")
    units = {
        f"{CLOUDS}/{unit.name}-{digest_values(REVISION, unit.reads, order.classes)}.zarr": unit for unit in order.units
    }
    records = store.whole(units)
    tasks = [(store, name, unit.parse) for name, unit in units.items() if name not in records]
    outcomes = executor.map(f"Preparing {order.name}", _make, tasks)
    if faults := [*order.faults, *(outcome for outcome in outcomes if isinstance(outcome, InputError))]:
        raise InputErrors(faults)
    records |= {outcome.name: outcome for outcome in outcomes if isinstance(outcome, Record)}

    metas = {name: records[name].meta for name in units}
    entries = [
        Entry(name, units[name].group, [item for item, _ in meta["sizes"]], meta["counts"])
        for name, meta in metas.items()
    ]
    simulated = any(meta["simulated"] for meta in metas.values())
    key = digest_values([(name, unit.group) for name, unit in units.items()], order.missing, order.about)
    notes = [note for meta in metas.values() for note in meta["notes"]]
    made = PointSet(f"{SETS}/{order.name}-{key}", order.classes, entries, simulated, order.missing, notes, order.about)
    if not store.whole([made.name]):
        store.put(made.name, {_MANIFEST: json.dumps(asdict(made)).encode()}, {"made": time.time()} | order.about)
    return made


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


def _make(task: tuple[Store, str, Callable[[], Parsed]]) -> Record:
    store, name, parse = task
    return put_clouds(store, name, parse())
