"""What the UI shows beside each stage's asset. A stage without a report of its own shows its table."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import dagster as dg
import numpy as np
import pandas as pd

from scan2part_assets.metadata import chart, of_table, preview
from scan2part_core.config.home import Home
from scan2part_core.dataset.point_set import PointSet
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.split import SPLITS
from scan2part_core.labels.spread import class_spread
from scan2part_core.labels.taxonomy import LEVELS, node_counts
from scan2part_core.pictures.charts import bars, histogram
from scan2part_core.sources.base import Source
from scan2part_core.stages.align_shape import DOUBTFUL_RESIDUAL, REJECTED_RESIDUAL
from scan2part_core.stages.build import Build
from scan2part_core.stages.catalog import LABELLED, catalog
from scan2part_core.stages.dataset import dataset
from scan2part_core.stages.library import library
from scan2part_core.stages.occurrences import POOR_FIT, occurrences
from scan2part_core.stages.retrieval import retrieval
from scan2part_core.stages.settings import SETTINGS_STAGES
from scan2part_core.stages.shape_alignments import shape_alignments
from scan2part_core.stages.split import split
from scan2part_core.stages.stage import Stage
from scan2part_core.stages.taxonomy import taxonomy
from scan2part_core.stages.voxels import asset_name, voxels
from scan2part_core.store.artifacts import Damaged
from scan2part_core.store.tables import Table
from scan2part_core.store.versions import Publication, Versions
from scan2part_core.upkeep.diff import diff
from scan2part_core.voxels.columns import COLUMNS

Metadata = dict[str, Any]


def report(build: Build, stage: Stage, asset: str) -> Metadata:
    result, sections = build.result(stage), {one.name: section for section, one in SETTINGS_STAGES.items()}
    if stage.name in _REPORTS:
        metadata = _REPORTS[stage.name](build, asset)
    elif stage.name in sections:
        metadata = _settings(build, sections[stage.name])
    elif isinstance(result, Source):
        metadata = _source(result)
    elif isinstance(table := getattr(result, "table", result), Table):
        metadata = of_table(table)
    else:
        metadata = {}
    if build.request.overrides:
        metadata = {"overrides": dg.MetadataValue.json(dict(build.request.overrides))} | metadata
    return metadata


def _settings(build: Build, section: str) -> Metadata:
    values = build.settings.model_dump(mode="json")[section]
    return (values if isinstance(values, dict) else {section: dg.MetadataValue.json(values)}) | {
        "file": build.home.settings_file
    }


def _source(source: Source) -> Metadata:
    if not source.in_use:
        return {"in use": False, "folder": source.folder}
    return {
        "dagster/row_count": len(source.digests),
        "bad files": len(source.faults),
        "folder": source.folder,
        "files downloaded": source.fetched.files,
        "bytes downloaded": source.fetched.bytes,
        **preview("faults", pd.DataFrame(map(vars, source.faults))),
        **preview("digests", pd.DataFrame(source.digests.items(), columns=["id", "digest"])),
    }


def _catalog(build: Build, asset: str) -> Metadata:
    joined = build.result(catalog)
    objects = [one for listed in joined.objects.values() for one in listed]
    statuses, columns = (
        Counter(one.status for one in objects),
        ["scene", "object", "model_id", "anno_id", "category", "status"],
    )
    return {
        "scans": len(joined.scenes),
        "shapes": len(joined.shapes),
        "objects": statuses.pop(LABELLED, 0),
        "objects left out": dg.MetadataValue.json(dict(statuses)),
        **preview(
            "preview", pd.DataFrame([[getattr(one, key) for key in columns] for one in objects], columns=columns)
        ),
    }


def _shape_alignments(build: Build, asset: str) -> Metadata:
    shapes = build.result(shape_alignments)
    table, marks = shapes.table.frame, np.log10([DOUBTFUL_RESIDUAL, REJECTED_RESIDUAL]).tolist()
    residuals = np.log10(table.residual.dropna().clip(1e-9))
    return {
        **asdict(shapes.counts),
        "rejected": int((table.residual > REJECTED_RESIDUAL).sum()),
        "methods": table.method.value_counts().to_dict(),
        "residuals": chart(
            build.home, shapes.table.key, lambda: histogram(residuals, "log10 of the residual", "shapes", marks)
        ),
        **of_table(shapes.table, table.sort_values("residual", ascending=False)),
    }


def _library(build: Build, asset: str) -> Metadata:
    libraries = build.result(library)
    rows = [(category, len(index.meta["shapes"]), index.name) for category, index in libraries.indexes.items()]
    return {
        **asdict(libraries.counts),
        "shapes": sum(count for _, count, _ in rows),
        "shapes left out": len(libraries.left_out),
        **preview("indexes", pd.DataFrame(rows, columns=["category", "shapes", "artifact"])),
    }


def _retrieval(build: Build, asset: str) -> Metadata:
    found, columns = build.result(retrieval), ["scene", "object", "category", "anno_id", "status"]
    statuses = Counter(one.status for one in found.objects)
    objects = pd.DataFrame([[getattr(one, key) for key in columns] for one in found.objects], columns=columns)
    objects["confidence"] = [one.placement.confidence for one in found.objects]
    return {
        **asdict(found.counts),
        "objects": statuses.pop(LABELLED, 0),
        "objects left out": dg.MetadataValue.json(dict(statuses)),
        **preview("least confident objects", objects.sort_values("confidence")),
    }


def _voxels(build: Build, asset: str) -> Metadata:
    made = build.result(voxels)
    stores = made.table.frame[made.table.frame.size_cm.map(asset_name) == asset]
    return {
        **asdict(made.counts),
        "dagster/row_count": int(stores.rows.sum()),
        "dagster/column_schema": dg.TableSchema([dg.TableColumn(name, *about) for name, about in COLUMNS.items()]),
        "dagster/uri": build.store.locate("voxels"),
        "observed voxels": int(stores.observed.sum()),
        "labelled voxels": int(stores.labelled.sum()),
        "size (MB)": round(float(stores.bytes.sum()) / 1e6, 1),
        "frames without a pose": sum(survey.meta["lost_frames"] for survey in made.surveys.values()),
        **preview("stores", stores),
    }


def _occurrences(build: Build, asset: str) -> Metadata:
    found = build.result(occurrences)
    objects, label = found.objects.frame.dropna(subset="fit"), "share of the object that the scan shows"
    return {
        "voxels at 5 cm": int(found.table.frame.voxels.sum()),
        "paths": found.table.frame.path.nunique(),
        **preview("worst-fitting objects", objects.sort_values("fit")),
        "fit": chart(build.home, found.objects.key, lambda: histogram(objects.fit, label, "objects", [POOR_FIT])),
        **of_table(found.table),
    }


def _taxonomy(build: Build, asset: str) -> Metadata:
    counts = node_counts(build.result(taxonomy).class_map.apply_to_counts(build.result(occurrences).voxels_by_path()))
    levels = {f"level {level}": build.result(taxonomy).classes(level) for level in LEVELS}
    categories = pd.DataFrame({"voxels": {node: count for node, count in counts.most_common() if "/" not in node}})
    threshold = build.result("taxonomy_settings").recorded.threshold
    return {
        **{f"classes at {level}": len(classes) for level, classes in levels.items()},
        "classes": dg.MetadataValue.json(levels),
        "categories": chart(
            build.home,
            [categories.to_dict(), threshold],
            lambda: bars(categories, "voxels at 5 cm", [threshold]),
        ),
    }


def _split(build: Build, asset: str) -> Metadata:
    table = build.result(split).table
    return {f"{name} scans": int((table.frame.split == name).sum()) for name in SPLITS} | of_table(table)


def _dataset(build: Build, asset: str) -> Metadata:
    published = build.result(dataset)
    return {"new": published.new} | version_report(build.home, published.dataset, published.publication)


def version_report(home: Home, version: Dataset, publication: Publication) -> Metadata:
    """An event cannot know how long its version stays the latest, so it does not say."""
    spread = class_spread(version.scenes, version.occurrences, version.taxonomy)
    categories = spread[spread.level == 1][list(SPLITS)]
    shares = categories.div(categories.sum(axis=1), axis=0).fillna(0)
    return {
        "version": version.version,
        **_changes(version),
        "scans": len(version.scenes),
        **{f"{name} scans": int((version.scenes.split == name).sum()) for name in SPLITS},
        **{f"classes at level {level}": len(version.taxonomy.classes(level)) for level in LEVELS},
        "simulated": version.simulated,
        "settings": dg.MetadataValue.json(version.manifest.settings),
        "source digests": dg.MetadataValue.json(version.manifest.sources),
        "code revision": publication.code,
        "dagster/uri": version.store.locate(f"versions/{version.version}.json"),
        **preview("voxels at 5 cm by class and split", spread.reset_index()),
        "balance": chart(home, ["balance", version.version], lambda: bars(shares, "share of the class's voxels")),
    }


def _changes(version: Dataset) -> Metadata:
    """What `diff` says of this version and the one that was the latest before it."""
    with suppress(Damaged):  # `gc` has removed that one
        if before := Versions(version.store).latest(other_than=version.version):
            sections = diff(Dataset(version.store, before.version), version).sections()
            rows = [(title, len(lines), "; ".join(lines[:10])) for title, lines in sections.items()]
            table = pd.DataFrame(rows, columns=["what", "changes", "the first ten"])
            return {"version before": before.version} | preview("changes since the version before", table)
    return {}


def point_sets_report(sets: list[PointSet]) -> Metadata:
    rows = [
        (
            one.name,
            sum(len(entry.items) for entry in one.entries),
            one.simulated,
            " ".join(map(str, one.about.values())),
        )
        for one in sets
    ]
    return {
        **preview("sets", pd.DataFrame(rows, columns=["set", "rooms or shapes", "simulated", "about"])),
        "remarks": dg.MetadataValue.json([remark for one in sets for remark in one.remarks()]),
    }


_REPORTS: dict[str, Callable[[Build, str], Metadata]] = {
    catalog.name: _catalog,
    shape_alignments.name: _shape_alignments,
    library.name: _library,
    retrieval.name: _retrieval,
    voxels.name: _voxels,
    occurrences.name: _occurrences,
    taxonomy.name: _taxonomy,
    split.name: _split,
    dataset.name: _dataset,
}
