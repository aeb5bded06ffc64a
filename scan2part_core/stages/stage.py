"""How a stage is declared. Its artifact keys, its Dagster asset and the sensor's choice all derive from that."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from scan2part_core.base.checks import Check
from scan2part_core.base.digest import digest_values
from scan2part_core.base.executor import Executor
from scan2part_core.config.settings import Settings
from scan2part_core.sources.base import Sources
from scan2part_core.store.artifacts import Store
from scan2part_core.store.tables import Table, ensure_table
from scan2part_core.store.versions import Versions

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Stage(Generic[Result]):
    name: str
    description: str
    compute: Callable[..., Result]  # takes a `Context`, then the results of the stages that its parameters name
    inputs: tuple[str, ...] = ()  # those stages, and any others that must be done first
    revision: int = 1  # raise it whenever the same inputs would give another result
    checks: Sequence[Check] = ()
    kinds: Sequence[str] = ()  # the icons that Dagster shows
    key: Callable[[Result], str] | None = None  # stands for the result; by default a digest of the revision and inputs
    assets: Callable[[Settings], list[str]] | None = None  # the names of its assets, if not just its own
    probe: Callable[[Sources, Store], object] | None = None  # a quick look at what it reads outside the DAG, as JSON
    downloads: bool = False  # may it change what its probe sees?
    reads_published: tuple[str, ...] = ()  # stages whose stored result it opens, without running them

    @property
    def parents(self) -> tuple[str, ...]:
        return *self.inputs, *self.reads_published

    def asset_names(self, settings: Settings) -> list[str]:
        return self.assets(settings) if self.assets else [self.name]


def stage(*, after: Iterable[str] = (), **options: Any) -> Callable[[Callable[..., Result]], Stage[Result]]:
    """Declare a stage, with the function's name and docstring. `options` are the fields of `Stage`.

    As with Dagster's `@asset`, each parameter after the context names an input. `after` adds inputs by name.
    """

    def declare(compute: Callable[..., Result]) -> Stage[Result]:
        inputs = tuple(dict.fromkeys([*later_parameters(compute), *after]))
        return Stage(compute.__name__, inspect.getdoc(compute) or "", compute, inputs, **options)

    return declare


def later_parameters(function: Callable[..., object]) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]


@dataclass(frozen=True)
class Request:
    """Who asked for a build, and how."""

    attended: bool = True  # did a person start it?
    run_id: str = ""  # Dagster's
    overrides: Mapping[str, Any] = field(default_factory=dict)  # where it departs from the saved settings


@dataclass(frozen=True)
class Context:
    """What a stage works with."""

    stage: Stage
    key: str  # stands for the stage's revision and all its inputs
    request: Request
    sources: Sources
    store: Store
    executor: Executor
    tables: dict[str, Table]  # all that this build has made so far, by kind; a version holds them all
    warnings: Callable[[Any], list[str]]  # runs every check, with this draft as the stage's result

    @property
    def versions(self) -> Versions:
        return Versions(self.store)

    def item_key(self, *inputs: object) -> str:
        """The key of one scan's or shape's artifact, so that a change to one rebuilds no other."""
        return digest_values(self.stage.name, self.stage.revision, inputs)

    def table(self, kind: str, rows: Callable[[], Iterable[dict[str, Any]]], key: str = "") -> Table:
        """Find this stage's table in the store, or else make it from `rows()`."""
        self.tables[kind] = ensure_table(self.store, kind, key or self.key, rows)
        return self.tables[kind]
