"""The one `Build` that all steps of a run share, and the overrides that the Launchpad offers for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg
from pydantic import Field

from scan2part_assets.namespace import Namespace
from scan2part_assets.runs import claim, is_automatic
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build, Overrides

HOME_TAG, INPUTS_TAG = "scan2part/home", "scan2part/inputs"
"""On each run that builds: which home, and from what state of its settings and sources."""

_LOG_EVERY_S = 10


class OverrideConfig(dg.Config):
    """Each key replaces the saved setting for one run. The version records it, and does not become the latest."""

    scenes: list[str] | None = Field(None, description="Build only these scans.")
    exclude: list[str] | None = Field(None, description="Scan or model ids to leave out.")
    reach_m: float | None = Field(None, description="How far a label reaches from its CAD part, in metres.")
    threshold: int | None = Field(None, description="The voxels at 5 cm that a class needs.")
    test: float | None = Field(None, description="The test split's share.")
    val: float | None = Field(None, description="The validation split's share.")
    seed: int | None = Field(None, description="The split's seed.")
    keep: str | None = Field(None, description="A version or tag whose rooms stay in their splits.")

    def by_section(self) -> dict[str, dict[str, Any]]:
        sections = {
            "sources": {"scenes", "exclude"},
            "voxels": {"reach_m"},
            "taxonomy": {"threshold"},
            "split": {"test", "val", "seed", "keep"},
        }
        given = {section: self.model_dump(include=keys, exclude_none=True) for section, keys in sections.items()}
        return {section: values for section, values in given.items() if values}


@dataclass(frozen=True)
class Workspace:
    """One home as Dagster has loaded it."""

    home: Home
    names: Namespace
    stage_assets: dict[str, list[str]]  # the assets of each stage of the build
    find_errors: Callable[[Overrides], dict[str, str]]  # what is wrong with the settings, by the asset to show it on
    show_progress: Progress = silent
    on_build: Callable[[Build], None] = lambda build: None  # the command line reports on the build that it ran

    @property
    def resource_key(self) -> str:
        return self.names.name("this_run")

    @property
    def home_id(self) -> str:
        return digest_values(str(self.home.path))

    def this_run(self, context: dg.AssetExecutionContext) -> "ThisRun":
        return getattr(context.resources, self.resource_key)

    def run_tags(self, build: Build) -> dict[str, str]:
        return {HOME_TAG: self.home_id, INPUTS_TAG: build.fingerprints(["dataset"])["dataset"]}


class ThisRun:
    """What a run works with. Settings are read once, by the first step that needs them."""

    def __init__(self, workspace: Workspace, context: dg.InitResourceContext) -> None:
        assert context.instance and context.run and context.log
        self.workspace, self.instance, self.run, self.log = workspace, context.instance, context.run, context.log
        self.overrides = OverrideConfig(**context.resource_config).by_section()
        self._held, self._logged_at = ExitStack(), 0.0

    @cached_property
    def settings_errors(self) -> dict[str, str]:
        return self.workspace.find_errors(self.overrides)

    @cached_property
    def build(self) -> Build:
        attended, run_id = not is_automatic(self.run), self.run.run_id
        build = Build(self.workspace.home, self.overrides, attended=attended, run_id=run_id, progress=self.progress)
        self.workspace.on_build(self._held.enter_context(build))
        self._held.callback(lambda: self.instance.add_run_tags(run_id, self.workspace.run_tags(build)))
        return build

    @cached_property
    def overridden_version(self) -> str | None:
        """What this run trains on, if it has overrides."""
        return self.build.publish().dataset.version if self.overrides else None

    def release(self) -> None:
        """End the build, so that a long step such as training keeps no other build waiting."""
        self._held.close()
        self.__dict__.pop("build", None)

    def progress(self, label: str, done: int, total: int) -> None:
        self.workspace.show_progress(label, done, total)
        if done in (0, total) or time.monotonic() > self._logged_at + _LOG_EVERY_S:
            self.log.info(f"{label}: {done:,} of {total:,}")
            self._logged_at = time.monotonic()


def run_resource(workspace: Workspace) -> dg.ResourceDefinition:
    @dg.resource(config_schema=OverrideConfig.to_config_schema().as_field(), description=OverrideConfig.__doc__)
    def this_run(context: dg.InitResourceContext) -> Iterator[ThisRun]:
        opened = ThisRun(workspace, context)
        claim(opened.instance, opened.run)
        try:
            yield opened
        finally:
            opened.release()

    return this_run


@contextmanager
def plain_failures() -> Iterator[None]:
    """Make an error that is meant for the user the step's own message."""
    try:
        yield
    except Scan2PartError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
