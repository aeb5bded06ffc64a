"""One build: every stage from the sources to a published version.

A stage runs when it is first asked for, and asks for those before it. Finished work is found in the store, so any
stage can be asked for alone and still agrees with the present sources and settings.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self

import pandas as pd

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputErrors
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.config.settings import SOURCES
from scan2part_core.io.cache import SourceCache
from scan2part_core.labels.paper_classes import paper_taxonomy
from scan2part_core.labels.taxonomy import Taxonomy, prune_taxonomy
from scan2part_core.sources.scannet.scans import LABELS
from scan2part_core.stages import checks, rows, split_plan, stages
from scan2part_core.stages.catalog import Catalog, join
from scan2part_core.stages.sources import Sources
from scan2part_core.stages.split_plan import SplitPlan
from scan2part_core.store.lock import writing
from scan2part_core.store.tables import Table, ensure_table
from scan2part_core.store.versions import Manifest, Versions

SECTIONS = ("sources", "voxels", "taxonomy", "split")
"""The sections of the settings that shape the data."""


class Build:
    """Use it in a `with` block, which holds the store's lock. Only `fingerprint` may be asked for outside one."""

    def __init__(
        self,
        home: Home,
        overrides: Mapping[str, Mapping[str, Any]] | None = None,
        *,
        attended: bool = True,
        run_id: str = "",
        progress: Progress = silent,
    ) -> None:
        """`overrides` replace saved keys for this build alone. It is `attended` if a person started it."""
        saved = home.settings()
        self.home, self.attended, self.run_id, self.progress = home, attended, run_id, progress
        self.settings = saved.overridden(overrides or {})
        self.overrides = {
            f"{section}.{key}": value
            for section in SECTIONS
            for key, value in getattr(self.settings, section)
            if value != getattr(getattr(saved, section), key)
        }
        self.store = home.store(self.settings.store)
        self.versions = Versions(self.store)
        cache, frames = SourceCache(home.cache, progress), self.settings.voxels.geometry == "frames"
        self.sources = Sources(home, self.settings.sources, cache, frames=frames)
        self.executor = self.settings.compute.executor(self.store, progress)
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self.recorded("split")  # a mistyped file or version should fail before the long stages, not after
        self._held.enter_context(writing(self.home.path, self.store, self.progress))
        self._held.enter_context(self.executor)
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def recorded(self, section: str) -> dict[str, Any]:
        """One section of the settings as a version holds it: without paths."""
        if section == "split":
            return self.split_plan.recorded
        return getattr(self.settings, section).model_dump(
            include={"scenes", "exclude"} if section == "sources" else None
        )

    def fingerprint(self, name: str) -> str:
        """Stands for a section of the settings or for a source, as it is now. No mesh is read."""
        if name in SOURCES:
            return self.sources.fingerprint(name)
        return digest_values(self.settings.sources.model_dump() if name == "sources" else self.recorded(name))

    @cached_property
    def split_plan(self) -> SplitPlan:
        return SplitPlan.of(self.settings.split, self.home, self.store)

    @cached_property
    def catalog(self) -> Catalog:
        return join(self.sources)

    @cached_property
    def shapes(self) -> stages.Shapes:
        return stages.align_shapes(self.sources, self.catalog, self.store, self.executor)

    @cached_property
    def alignments(self) -> Table:
        return ensure_table(
            self.store, "alignments", self.shapes.key, lambda: rows.alignments(self.sources, self.shapes)
        )

    @cached_property
    def placement(self) -> stages.Placement:
        return stages.place_parts(self.sources, self.catalog, self.shapes)

    @cached_property
    def parts(self) -> Table:
        return ensure_table(self.store, "parts", self.placement.key, lambda: rows.parts(self.catalog, self.placement))

    @cached_property
    def scans(self) -> stages.Scans:
        settings = self.settings.voxels
        return stages.voxelize_scans(self.sources, self.catalog, self.placement, settings, self.store, self.executor)

    @cached_property
    def stores(self) -> Table:
        key = digest_values([self.scans.key(size_cm) for size_cm in self.scans.stores])
        return ensure_table(self.store, "stores", key, lambda: rows.stores(self.scans))

    @cached_property
    def objects(self) -> Table:
        key = digest_values(self.catalog.key, self.scans.key())
        return ensure_table(
            self.store, "objects", key, lambda: rows.objects(self.sources, self.catalog, self.placement, self.scans)
        )

    @cached_property
    def occurrences(self) -> Table:
        """The first stage that needs every scan, so this is where bad files stop a build."""
        if faults := self.catalog.faults + self.shapes.faults + self.scans.faults:
            raise InputErrors(faults)
        return ensure_table(
            self.store, "occurrences", self.scans.key(), lambda: rows.occurrences(self.placement, self.scans)
        )

    @cached_property
    def taxonomy(self) -> Taxonomy:
        occurrences, settings = self.occurrences.frame, self.settings.taxonomy
        if settings.preset == "paper":
            return paper_taxonomy(occurrences.original_path.unique())
        return prune_taxonomy(occurrences.groupby("path").voxels.sum().to_dict(), settings.threshold)

    @cached_property
    def scenes(self) -> Table:
        """The split."""
        key = digest_values(self.occurrences.record.name, self.split_plan.recorded, split_plan.REVISION)

        def split() -> pd.Series:
            return self.split_plan.assign(list(self.scans.surveys), self.occurrences.frame, self.store)

        return ensure_table(self.store, "scenes", key, lambda: rows.scenes(self.placement, self.scans, split()))

    @cached_property
    def class_spread(self) -> pd.DataFrame:
        return checks.class_spread(self.scenes.frame, self.occurrences.frame, self.taxonomy)

    @cached_property
    def manifest(self) -> Manifest:
        sources = ensure_table(self.store, "sources", self.catalog.key, lambda: rows.sources(self.catalog))
        tables = self.occurrences, self.scenes, sources, self.alignments, self.parts, self.stores, self.objects
        return Manifest(
            settings={section: self.recorded(section) for section in SECTIONS},
            sources={source: digest_values(digests) for source, digests in self.catalog.digests.items()},
            tables={table.kind: table.record.name for table in tables},
            taxonomy=self.taxonomy.to_json(),
            scannet_labels=any(LABELS in files for files in self.sources.located("scannet").items.values()),
            simulated=any(record.simulated for record in self.sources.records.items.values()),
        )
