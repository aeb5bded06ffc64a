"""The light assets: counts, taxonomy, split and the published version. None opens a voxel store."""

from collections.abc import Sequence

import dagster as dg
import pandas as pd

from scan2part_assets.geometry import voxels_name
from scan2part_assets.metadata import chart, of_table, preview
from scan2part_assets.stage import Made, stage
from scan2part_core.base.digest import digest_values
from scan2part_core.labels.split import SPLITS
from scan2part_core.labels.taxonomy import LEVELS, node_counts
from scan2part_core.pictures.charts import bars, histogram
from scan2part_core.stages import split_plan
from scan2part_core.stages.build import Build
from scan2part_core.stages.checks import POOR_FIT
from scan2part_core.stages.review import publish


def occurrences(sizes_cm: Sequence[int]) -> dg.AssetsDefinition:
    @stage([voxels_name(size_cm) for size_cm in sizes_cm], kinds=["parquet"])
    def occurrences(build: Build) -> Made:
        """How many voxels each part path has in each scan, at 5 cm. Bad files stop a build here, all listed."""
        table, objects = build.occurrences, build.objects
        metadata = {
            "voxels": int(table.frame.voxels.sum()),
            "paths": table.frame.path.nunique(),
            "worst-fitting objects": preview(objects.frame.dropna(subset="fit").sort_values("fit")),
            "fit": chart(
                build.home,
                objects.record.name,
                lambda: histogram(objects.frame.fit, "share of the object that the scan shows", "objects", [POOR_FIT]),
            ),
        }
        return Made(build.scans.key(), metadata | of_table(table))

    return occurrences


@stage(["occurrences", "taxonomy_settings"])
def taxonomy(build: Build) -> Made:
    """The classes at each level: the part tree, less nodes with too few voxels and nodes with an only child."""
    counts = node_counts(build.occurrences.frame.groupby("path").voxels.sum().to_dict())
    levels = {f"level {level}": build.taxonomy.classes(level) for level in LEVELS}
    categories = pd.DataFrame({"voxels": {node: count for node, count in counts.most_common() if "/" not in node}})
    threshold = build.settings.taxonomy.threshold
    metadata = {f"classes at {level}": len(classes) for level, classes in levels.items()} | {
        "classes": dg.MetadataValue.json(levels),
        "categories": chart(
            build.home, [build.scans.key(), threshold], lambda: bars(categories, "voxels at 5 cm", [threshold])
        ),
    }
    return Made(digest_values(build.taxonomy.to_json()), metadata)


@stage(["occurrences", "split_settings"], kinds=["parquet"], revision=split_plan.REVISION)
def split(build: Build) -> Made:
    """Each scan's set. Rescans of a room stay together, and every unpruned class gets its share."""
    scenes = build.scenes.frame
    metadata = {f"{name} scans": int((scenes.split == name).sum()) for name in SPLITS}
    return Made(digest_values(scenes.set_index("scene").split.to_dict()), metadata | of_table(build.scenes))


@stage(["taxonomy", "split"], kinds=["zarr", "parquet"])
def dataset(build: Build) -> Made:
    """An immutable version: a manifest of the artifacts above, published if no check blocks it."""
    publication, new = publish(build)
    spread = build.class_spread[build.class_spread.level == 1][list(SPLITS)]
    metadata = {
        "version": publication.version,
        "new": new,
        "latest": not publication.overrides,
        "overrides": dg.MetadataValue.json(publication.overrides),
        "simulated": build.manifest.simulated,
        "settings": dg.MetadataValue.json(build.manifest.settings),
        "source digests": dg.MetadataValue.json(build.manifest.sources),
        "code revision": publication.code,
        "dagster/uri": build.store.locate(f"versions/{publication.version}.json"),
        "classes by set": preview(build.class_spread.reset_index()),
        "balance": chart(
            build.home,
            [build.scenes.record.name, list(spread.index)],
            lambda: bars(spread.div(spread.sum(axis=1), axis=0).fillna(0), "share of the class's voxels"),
        ),
    }
    return Made(publication.version, metadata)
