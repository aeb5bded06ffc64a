"""Makes the artifacts that the store lacks, one task for each scan or shape."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from scan2part_core.base.errors import InputError
from scan2part_core.stages.stage import Context
from scan2part_core.store.artifacts import Record

Task = TypeVar("Task")


@dataclass(frozen=True)
class ItemCounts:
    """What became of a stage's scans or shapes in this build."""

    built: int
    reused: int
    skipped: int  # an input is missing or bad
    failed: int


@dataclass(frozen=True)
class Artifacts:
    records: dict[str, Record]  # by name
    sound: list[str]  # the items whose artifacts are all there
    faults: list[InputError]
    counts: ItemCounts


def fan_out(
    context: Context,
    label: str,
    wanted: Mapping[str, Collection[str]],
    plan: Callable[[str, set[str]], Task],
    work: Callable[[Task], list[Record]],
    *,
    batch: int = 1,
    skipped: int = 0,
) -> Artifacts:
    """`wanted` names each item's artifacts. `plan` makes a task of an item and those that it lacks."""
    records = context.store.whole(name for names in wanted.values() for name in names)
    tasks = {
        item: plan(item, lacking)
        for item, names in wanted.items()
        if (lacking := {name for name in names if name not in records})
    }
    faults = {}
    for item, outcome in zip(tasks, context.executor.map(label, work, list(tasks.values()), batch=batch), strict=True):
        if isinstance(outcome, InputError):
            faults[item] = outcome
        else:
            records |= {record.name: record for record in outcome}
    counts = ItemCounts(len(tasks) - len(faults), len(wanted) - len(tasks), skipped, len(faults))
    return Artifacts(records, [item for item in wanted if item not in faults], list(faults.values()), counts)
