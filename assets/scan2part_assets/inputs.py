"""Where the graph begins: the sections of the settings, the four sources, and their join."""

from collections import Counter

import dagster as dg
import pandas as pd

from scan2part_assets.metadata import preview
from scan2part_assets.stage import Made, stage
from scan2part_core.base.digest import digest_values
from scan2part_core.config.settings import SOURCES
from scan2part_core.download import fetch_for_build
from scan2part_core.stages.build import Build
from scan2part_core.stages.catalog import LABELLED, CatalogObject

SETTINGS_ASSETS = {
    "sources": "source_settings",
    "voxels": "voxel_settings",
    "taxonomy": "taxonomy_settings",
    "split": "split_settings",
}


def _section(build: Build, section: str) -> Made:
    values = getattr(build.settings, section).model_dump()
    overridden = [key for key in build.overrides if key.startswith(f"{section}.")]
    return Made(build.fingerprint(section), values | {"overridden": overridden, "file": build.home.settings_file})


def _source(build: Build, source: str, counted: str) -> Made:
    fetched = fetch_for_build(build.sources, source, build.settings.download, attended=build.attended)
    digests, faults = build.sources.digests(source), build.sources.faults(source)
    metadata = {counted: len(digests), "bad files": len(faults), "folder": build.sources.folders[source]}
    metadata |= {"files downloaded": fetched.files, "bytes downloaded": fetched.bytes}
    return Made(
        digest_values(digests), metadata | {"digests": preview(pd.DataFrame(digests.items(), columns=["id", "digest"]))}
    )


@stage()
def source_settings(build: Build) -> Made:
    """The `[sources]` section of scan2part.toml: where the sources are, and which scans to build."""
    return _section(build, "sources")


@stage()
def voxel_settings(build: Build) -> Made:
    """The `[voxels]` section of scan2part.toml: the sizes, and how far a label reaches."""
    return _section(build, "voxels")


@stage()
def taxonomy_settings(build: Build) -> Made:
    """The `[taxonomy]` section of scan2part.toml: how many voxels make a class."""
    return _section(build, "taxonomy")


@stage()
def split_settings(build: Build) -> Made:
    """The `[split]` section of scan2part.toml: the shares of the three sets."""
    return _section(build, "split")


@stage(["source_settings"], kinds=["json"])
def scan2cad(build: Build) -> Made:
    """Scan2CAD's record of each chosen scan: which ShapeNet models stand in it, and where."""
    return _source(build, "scan2cad", "scans")


@stage(["scan2cad"], kinds=["file"])
def scannet(build: Build) -> Made:
    """ScanNet's mesh and labels of each chosen scan."""
    return _source(build, "scannet", "scans")


@stage(["scan2cad"], kinds=["file"])
def partnet(build: Build) -> Made:
    """PartNet's part tree and meshes for each placed model that it annotates."""
    return _source(build, "partnet", "shapes")


@stage(["scan2cad", "partnet"], kinds=["file"])
def shapenet(build: Build) -> Made:
    """ShapeNetCore v2's mesh of each placed model that PartNet annotates."""
    return _source(build, "shapenet", "models")


@stage(SOURCES)
def catalog(build: Build) -> Made:
    """Which model stands in which scan, and its PartNet annotation."""
    objects = [placed for scan in build.catalog.objects.values() for placed in scan]
    statuses = Counter(placed.status for placed in objects)
    metadata = {
        "scans": len(build.catalog.objects),
        "models": len(build.sources.annotations),
        "objects": statuses.pop(LABELLED, 0),
        "objects left out": dg.MetadataValue.json(dict(statuses)),
        "preview": preview(pd.DataFrame(objects, columns=CatalogObject._fields)),
    }
    return Made(build.catalog.key, metadata)
