"""The last stage: it publishes a version."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.base.revision import code_revision
from scan2part_core.config.settings import Settings
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.split import SPLITS
from scan2part_core.labels.spread import class_spread
from scan2part_core.labels.taxonomy import Taxonomy
from scan2part_core.stages.catalog import Catalog
from scan2part_core.stages.split import Split
from scan2part_core.stages.stage import Context, stage
from scan2part_core.stages.taxonomy import TaxonomyPlan
from scan2part_core.store.room_splits import RoomSplits
from scan2part_core.store.versions import Manifest, Publication

POOR_COVERAGE = 0.25
UNEVEN_SHARE = 0.10
ROOMS_TO_BALANCE = 10


@dataclass(frozen=True)
class Published:
    dataset: Dataset
    publication: Publication
    new: bool  # was this version built for the first time?

    @cached_property
    def spread(self) -> pd.DataFrame:
        return class_spread(self.dataset.scenes, self.dataset.occurrences, self.dataset.taxonomy)


@check(f"Under {POOR_COVERAGE:.0%} of what their own labels call furniture has a part in these scans.")
def furniture_labelled(published: Published) -> list[str]:
    """Parts cover what the scans' own labels call furniture."""
    scenes = published.dataset.scenes
    worst = scenes[scenes.coverage < POOR_COVERAGE].sort_values("coverage", kind="stable")
    return [f"{row.scene} ({row.coverage:.0%})" for row in worst.itertuples()]


@check(f"The test split's share of these classes is more than {UNEVEN_SHARE:.0%} off its share of the scans.")
def classes_balanced(published: Published) -> list[str]:
    """The test split has its share of each common class."""
    spread, test_share = published.spread, (published.dataset.scenes.split == "test").mean()
    common = spread[(spread.rooms >= ROOMS_TO_BALANCE) & ~spread.index.duplicated()]
    shares = common.test / common[list(SPLITS)].sum(axis=1)
    return [f"{name} ({share:.0%})" for name, share in shares[(shares - test_share).abs() > UNEVEN_SHARE].items()]


@check("These classes have no voxel in a split, so they cannot be learnt or scored there.")
def classes_in_every_set(published: Published) -> list[str]:
    """Every class occurs in every split."""
    spread, filled = published.spread, set(published.dataset.scenes.split)
    absent = spread.loc[~spread.index.duplicated(), [name for name in SPLITS if name in filled]] == 0
    return [f"{name} ({', '.join(row.index[row])})" for name, row in absent.iterrows() if row.any()]


@stage(
    after=["voxels"],
    key=lambda published: published.dataset.version,
    checks=[furniture_labelled, classes_balanced, classes_in_every_set],
    kinds=["zarr", "parquet"],
)
def dataset(
    context: Context, catalog: Catalog, taxonomy: Taxonomy, split: Split, taxonomy_settings: TaxonomyPlan
) -> Published:
    """An immutable version: a manifest of the artifacts above, published if no check blocks it."""
    request, plan = context.request, split.plan
    settings = context.sources.settings.model_copy(
        update={"split": plan.recorded, "taxonomy": taxonomy_settings.recorded}
    )
    digests = context.tables["sources"].frame.set_index("id")  # retrieval has added its library
    manifest = Manifest(
        settings=_shaping(settings, exclude_defaults=False),
        sources={name: digest_values(digests.digest[digests.source == name].to_dict()) for name in catalog.digests},
        tables={kind: table.record.name for kind, table in sorted(context.tables.items())},
        taxonomy=taxonomy.to_json(),
        scannet_labels=any(scan.ref.has_label_file for scan in catalog.scans.values()),
        simulated=catalog.simulated,
    )
    version = replace(manifest, settings=_shaping(settings, exclude_defaults=True)).id
    if not request.overrides:
        RoomSplits(context.store, plan.rules_key).write(split.rooms)
    home = str(context.sources.home.path)
    publication = Publication(version, code_revision(), home, request.run_id, dict(request.overrides))
    draft = Published(Dataset(context.store, version, manifest), publication, new=False)
    publication = replace(publication, warnings=context.warnings(draft))
    return Published(draft.dataset, publication, context.versions.publish(manifest, publication))


def _shaping(settings: Settings, *, exclude_defaults: bool) -> dict[str, Any]:
    """The settings that shape the data. They hold no path."""
    sections = {"sources": {"scenes", "exclude"}, "placement": None, "voxels": None, "taxonomy": None, "split": None}
    return {
        section: getattr(settings, section).model_dump(mode="json", include=keys, exclude_defaults=exclude_defaults)
        for section, keys in sections.items()
    }
