"""Runs the DAG. A stage runs when it is first asked for, after its inputs.

Finished work is found in the store, so any stage can be asked for alone and still agrees with the present sources
and settings.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, overload

from scan2part_core.base.checks import Check, Finding
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError, InputErrors, Scan2PartError
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.config.section import SettingError
from scan2part_core.sources.registry import open_sources
from scan2part_core.stages.dag import build_stages
from scan2part_core.stages.dataset import Published, dataset
from scan2part_core.stages.settings import SETTINGS_STAGES
from scan2part_core.stages.stage import Context, Request, Result, Stage, later_parameters
from scan2part_core.store.lock import writing
from scan2part_core.store.tables import Table
from scan2part_core.store.versions import Versions

Overrides = Mapping[str, Mapping[str, Any]]
"""Values that replace saved settings for one build, by section and key."""


class Build:
    """Use it in a `with` block, which holds the store's lock. Fingerprints need no lock, and read no mesh."""

    def __init__(
        self,
        home: Home,
        overrides: Overrides | None = None,
        *,
        attended: bool = True,
        run_id: str = "",
        progress: Progress = silent,
        more_stages: Iterable[Stage] = (),
    ) -> None:
        saved = home.settings()
        self.home, self.progress, self.settings = home, progress, saved.overridden(overrides or {})
        departures = {
            f"{section}.{key}": value
            for section in overrides or {}
            for key, value in getattr(self.settings, section)
            if value != getattr(getattr(saved, section), key)
        }
        self.request = Request(attended, run_id, departures)
        self.stages = build_stages() | {stage.name: stage for stage in more_stages}
        self.store = home.store(self.settings.store)
        self.versions = Versions(self.store)
        self.sources = open_sources(home, self.settings, progress)
        self.results: dict[str, Any] = {}  # of the stages that have run
        self.probes: dict[str, str] = {}  # what each stage's probe saw
        self._executor = self.settings.compute.executor(self.store, progress)
        self._contexts: dict[str, Context] = {}
        self._tables: dict[str, Table] = {}
        self.findings: dict[str, Finding] = {}  # of the checks that have run, by name
        self._keys: dict[str, str] = {}
        self._held = ExitStack()

    def __enter__(self) -> Self:
        for stage in SETTINGS_STAGES.values():  # a mistyped file or version should fail before the long stages
            self.result(stage)
        self._held.enter_context(writing(self.home.path, self.store, self.progress))
        self._held.enter_context(self._executor)
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def publish(self) -> Published:
        return self.result(dataset)

    @overload
    def result(self, stage: Stage[Result]) -> Result: ...
    @overload
    def result(self, stage: str) -> Any: ...
    def result(self, stage: Stage | str) -> Any:
        """Run a stage, unless it has run. A blocking check that one of its inputs fails is raised."""
        stage = self.stages[stage if isinstance(stage, str) else stage.name]
        if stage.name not in self.results:
            for name in stage.inputs:
                self.require_passed(name)
            key = digest_values(
                stage.name, stage.revision, [(self.key(name), self.stages[name].revision) for name in stage.inputs]
            )
            context = Context(
                stage,
                key,
                self.request,
                self.sources,
                self.store,
                self._executor,
                self._tables,
                partial(self._warnings, stage),
            )
            self._contexts[stage.name] = context
            if not stage.downloads:
                self._probe(stage)  # first, so that a change during the stage is seen as one afterwards
            self.results[stage.name] = self._call(stage.compute, context, context)
        return self.results[stage.name]

    def key(self, name: str) -> str:
        """Stands for a stage's result. It is the data version of the stage's asset."""
        if name not in self._keys:
            result, stage = self.result(name), self.stages[name]
            self._keys[name] = stage.key(result) if stage.key else self._contexts[name].key
        return self._keys[name]

    def finding(self, name: str, check: Check) -> Finding:
        if check.name not in self.findings:
            result, context = self.result(name), self._contexts[name]
            blocking = check.blocks if isinstance(check.blocks, bool) else self._call(check.blocks, result, context)
            self.findings[check.name] = Finding(check, list(self._call(check.find, result, context)), blocking)
        return self.findings[check.name]

    def require_passed(self, name: str) -> None:
        """Run a stage, and raise what blocks the version."""
        self.result(name)
        for finding in (self.finding(name, check) for check in self.stages[name].checks if check.blocks):
            if finding.blocking and not finding.passed:
                raise finding.as_error()

    def fingerprints(self, names: Iterable[str]) -> dict[str, str]:
        """For these stages and all before them: a digest that differs whenever the stage's result may. None is run."""
        found: dict[str, str] = {}

        def visit(name: str) -> str:
            if name not in found:
                stage = self.stages[name]
                found[name] = digest_values(stage.revision, self._probe(stage), list(map(visit, stage.inputs)))
            return found[name]

        for name in names:
            visit(name)
        return found

    def _warnings(self, stage: Stage, draft: object) -> list[str]:
        self.results[stage.name] = draft
        try:
            findings = [self.finding(name, check) for name in self.results for check in self.stages[name].checks]
        finally:
            del self.results[stage.name]
        return [str(finding) for finding in findings if not finding.passed]

    def _probe(self, stage: Stage) -> str:
        if stage.probe and stage.name not in self.probes:
            try:
                self.probes[stage.name] = digest_values(stage.probe(self.sources, self.store))
            except Scan2PartError as error:  # a state like any other: running the stage shows the error
                self.probes[stage.name] = digest_values(str(error))
        return self.probes.get(stage.name, "")

    def _call(self, function: Callable[..., Any], first: object, context: Context) -> Any:
        names = later_parameters(function)
        return function(first, *(context if name == "context" else self.results[name] for name in names))


def settings_errors(home: Home, overrides: Overrides | None = None) -> dict[str, Scan2PartError]:
    """What is wrong with the settings, by section; under "" if no one section is to blame."""
    try:
        build = Build(home, overrides)
    except Scan2PartError as error:
        return by_section(error)
    errors = {}
    for section, stage in SETTINGS_STAGES.items():
        try:
            build.result(stage)
        except Scan2PartError as error:
            errors[section] = error
    return errors


def by_section(error: Scan2PartError) -> dict[str, Scan2PartError]:
    if not isinstance(error, InputErrors):
        return {"": error}
    faults = defaultdict[str, list[InputError]](list)
    for fault in error.faults:
        faults[fault.section if isinstance(fault, SettingError) else ""].append(fault)
    return {section: InputErrors(found) for section, found in faults.items()}
