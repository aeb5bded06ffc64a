"""The dataset card: one HTML file that describes a version."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures import statistics
from scan2part_core.pictures.colours import class_colours, faded, paint
from scan2part_core.pictures.pages import render, write_page
from scan2part_core.pictures.points import Points, surface_points
from scan2part_core.pictures.thumbnails import Thumbnail
from scan2part_core.stages.occurrences import POOR_FIT
from scan2part_core.store.shapes import place_shapes
from scan2part_core.store.versions import Versions

SHOWN_SCANS, SHOWN_OBJECTS = 6, 8
_CAD_RGB, _CAD_POINTS = (255, 196, 61), 60_000
_SURROUNDINGS_M = 0.4


def card_path(home: Home, dataset: Dataset) -> Path:
    """Where a version's card is kept unless the user says otherwise."""
    return home.path / "reports" / f"{dataset.version}.html"


def write_card(dataset: Dataset, path: Path) -> Path:
    """Write the card, and return its absolute path. It opens a few voxel stores, however many scans there are."""
    versions, scenes = Versions(dataset.store), dataset.scenes.drop_duplicates("room")
    level = min(dataset.taxonomy.depth, BENCHMARK_LEVELS)
    shown = scenes.iloc[np.linspace(0, len(scenes) - 1, min(len(scenes), SHOWN_SCANS)).round().astype(int)]
    worst = dataset.objects.dropna(subset="fit").nsmallest(SHOWN_OBJECTS, "fit")
    page = render(
        "card.html",
        dataset=dataset,
        level=level,
        tags=[tag for tag, version in versions.tags().items() if version == dataset.version],
        build=next((build for build in versions.history() if build.version == dataset.version), None),
        settings={
            f"{section}.{key}": _brief(value)
            for section, keys in dataset.manifest.settings.items()
            for key, value in keys.items()
        },
        levels=statistics.classes_by_level(dataset),
        categories=statistics.categories(dataset),
        sweep=statistics.sweep(dataset),
        sets=statistics.sets(dataset),
        tree=statistics.tree(dataset),
        statuses=dataset.objects.status.value_counts().to_dict(),
        scans=[(scan, _scan_pictures(dataset, scan.scene, level)) for scan in shown.itertuples()],
        worst=[(placed, _object_picture(dataset, placed.scene, placed.object)) for placed in worst.itertuples()],
        poor_fit=POOR_FIT,
    )
    return write_page(page, path)


def _brief(setting: Any) -> str:
    if isinstance(setting, list | dict) and len(setting) > 12:
        return f"{len(setting):,} entries"
    return json.dumps(setting, ensure_ascii=False)


def _scan_pictures(dataset: Dataset, scene: str, level: int) -> tuple[str, str]:
    """In its own colours, and by class."""
    voxels = dataset.voxels(scene, min(dataset.sizes_cm))
    points, rows = surface_points(voxels)
    thumbnail, colours = Thumbnail(points), class_colours(len(dataset.taxonomy.classes(level)))
    return thumbnail.data_url(points.rgb), thumbnail.data_url(paint(voxels.labels(level)[rows], colours, points.rgb))


def _object_picture(dataset: Dataset, scene: str, number: int) -> str:
    """An object's CAD model, in the scan around it."""
    placed = dataset.parts[(dataset.parts.scene == scene) & (dataset.parts.object == number)].iloc[0]
    [artifact] = dataset.alignments.artifact[dataset.alignments.model_id == placed.model_id]
    mesh, _ = place_shapes(dataset.store, [(dataset.store.require(artifact), placed.scan_from_partnet.reshape(4, 4))])
    box = mesh.vertices.min(axis=0) - _SURROUNDINGS_M, mesh.vertices.max(axis=0) + _SURROUNDINGS_M
    scan, _ = surface_points(dataset.voxels(scene, min(dataset.sizes_cm), box))
    cad_m, cad_normals, _ = mesh.scatter(_CAD_POINTS, np.random.default_rng(0))
    both = Points(
        np.vstack([scan.positions_m, cad_m]),
        np.vstack([scan.normals, cad_normals]),
        np.vstack([faded(scan.rgb), np.tile(_CAD_RGB, (len(cad_m), 1))]),
        np.concatenate([scan.solid, np.ones(len(cad_m), bool)]),
        scan.spacing_m,
    )
    return Thumbnail(both, 280, 210).data_url(both.rgb)
