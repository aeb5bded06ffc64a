"""The one `Build` that all steps of a run share, and the overrides that the Launchpad offers for it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import dagster as dg
from pydantic import Field

from scan2part_assets.runs import claim, is_automatic
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build

_LOG_EVERY_S = 10


class Overrides(dg.Config):
    """Each key replaces the saved setting for one run. The version records it, and does not become the latest."""

    scenes: list[str] | None = Field(None, description="sources: build only these scans")
    exclude: list[str] | None = Field(None, description="sources: scan or model ids to leave out")
    reach_m: float | None = Field(None, description="voxels: how far a label reaches from its CAD part")
    threshold: int | None = Field(None, description="taxonomy: the voxels at 5 cm that a class needs")
    test: float | None = Field(None, description="split: the test set's share")
    val: float | None = Field(None, description="split: the validation set's share")
    seed: int | None = Field(None, description="split: the seed")
    keep: str | None = Field(None, description="split: a version or tag whose rooms stay in their sets")

    def by_section(self) -> dict[str, dict[str, Any]]:
        sections: dict[str, dict[str, Any]] = {}
        for key, field in type(self).model_fields.items():
            if (value := getattr(self, key)) is not None:
                sections.setdefault(str(field.description).partition(":")[0], {})[key] = value
        return sections


class ThisRun:
    """What a run works with. Settings are read once, by the first step that needs them."""

    def __init__(self, home: Home, overrides: Overrides, context: dg.InitResourceContext, show: Progress) -> None:
        self.home, self._overrides, self._context, self._show = home, overrides, context, show
        self.attended = not (context.run and is_automatic(context.run))
        self._held, self._logged_at = ExitStack(), 0.0

    @cached_property
    def build(self) -> Build:
        overrides, run_id = self._overrides.by_section(), self._context.run.run_id if self._context.run else ""
        build = Build(self.home, overrides, attended=self.attended, run_id=run_id, progress=self.progress)
        return self._held.enter_context(build)

    def release(self) -> None:
        """End the build, so that a long step such as training keeps no other build waiting."""
        self._held.close()
        self.__dict__.pop("build", None)

    def progress(self, label: str, done: int, total: int) -> None:
        self._show(label, done, total)
        if self._context.log and (done in (0, total) or time.monotonic() > self._logged_at + _LOG_EVERY_S):
            self._context.log.info(f"{label}: {done:,} of {total:,}")
            self._logged_at = time.monotonic()


def run_resource(home: Home, show: Progress) -> dg.ResourceDefinition:
    @dg.resource(config_schema=Overrides.to_config_schema().as_field(), description=Overrides.__doc__)
    def this_run(context: dg.InitResourceContext) -> Iterator[ThisRun]:
        if context.instance and context.run:
            claim(context.instance, context.run)
        opened = ThisRun(home, Overrides(**context.resource_config), context, show)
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
