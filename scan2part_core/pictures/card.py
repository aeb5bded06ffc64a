"""The dataset card: an HTML file that describes a version, and beside it a viewer of the objects that it names."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np

from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures import statistics
from scan2part_core.pictures.colours import (
    FAR_M,
    class_colours,
    distance_scale,
    distance_steps,
    faded,
    hex_colours,
    paint,
)
from scan2part_core.pictures.objects import corrections, describe, view_command, worst_first
from scan2part_core.pictures.overlay import distances_to
from scan2part_core.pictures.pages import page_path, render, write_page
from scan2part_core.pictures.points import Points, best_azimuth, surface_points
from scan2part_core.pictures.scan_view import ScanView
from scan2part_core.pictures.thumbnails import Thumbnail
from scan2part_core.pictures.viewer import scenes_page
from scan2part_core.stages.catalog import LABELLED
from scan2part_core.stages.occurrences import POOR_FIT
from scan2part_core.store.versions import Versions

SHOWN_SCANS, SHOWN_OBJECTS, LINKED_CORRECTIONS = 6, 8, 8
_CAD_POINTS_PER_CELL, _MOST_CAD_POINTS = 2, 200_000  # enough that inner faces do not show through


def card_path(home: Home, dataset: Dataset) -> Path:
    """Where a version's card is kept unless the user says otherwise."""
    return home.path / "reports" / f"{dataset.version}.html"


def write_card(dataset: Dataset, path: Path) -> Path:
    """Write the card, and return its absolute path. It opens a few voxel stores, however many scans there are.

    The card links to `NAME.objects.html`, a viewer of its worst and its last corrected objects.
    """
    path = page_path(path)
    viewer_path = page_path(path.with_name(f"{path.stem}.objects.html"))
    worst = list(worst_first(dataset.objects[dataset.objects.status == LABELLED]).head(SHOWN_OBJECTS).itertuples())
    corrected = corrections(dataset)
    linked = [(row.scene, row.object) for row in worst]
    linked += [(one["scene"], one["object"]) for one in corrected[-LINKED_CORRECTIONS:]]

    excerpts, pictures = [], dict[int, str]()
    for scene in dict.fromkeys(scene for scene, _ in linked):
        view = ScanView(dataset, scene, min(dataset.sizes_cm), {number for of, number in linked if of == scene})
        note = f"Only the card's objects are here. For the whole scan, run: {view_command(dataset, scene)}"
        excerpts.append(view.packed(notes=[note]))
        pictures |= {row.Index: _object_picture(view, row.object) for row in worst if row.scene == scene}
    if excerpts:
        write_page(scenes_page(excerpts), viewer_path)

    page = render(
        "card.html",
        **_description(dataset),
        worst=[describe(row) | {"scene": row.scene, "picture": pictures[row.Index]} for row in worst],
        corrections=corrected,
        links={
            (scene, number): f"{quote(viewer_path.name)}#{urlencode({'scan': scene, 'object': number})}"
            for scene, number in linked
        },
        view_command=view_command,
        poor_fit=POOR_FIT,
        scale=hex_colours(distance_scale()),
        far_m=FAR_M,
    )
    return write_page(page, path)


def _description(dataset: Dataset) -> dict[str, Any]:
    versions, scenes = Versions(dataset.store), dataset.scenes.drop_duplicates("room")
    level = min(dataset.taxonomy.depth, BENCHMARK_LEVELS)
    shown = scenes.iloc[np.linspace(0, len(scenes) - 1, min(len(scenes), SHOWN_SCANS)).round().astype(int)]
    scans = [(scan, *_scan_pictures(dataset, scan.scene, level)) for scan in shown.itertuples()]
    classes = dataset.taxonomy.classes(level)
    return {
        "dataset": dataset,
        "level": level,
        "tags": [tag for tag, version in versions.tags().items() if version == dataset.version],
        "build": next((build for build in versions.history() if build.version == dataset.version), None),
        "settings": {
            f"{section}.{key}": _brief(value)
            for section, keys in dataset.manifest.settings.items()
            if isinstance(keys, dict)  # corrections have a section of their own
            for key, value in keys.items()
        },
        "levels": statistics.classes_by_level(dataset),
        "categories": statistics.categories(dataset),
        "sweep": statistics.sweep(dataset),
        "splits": statistics.splits(dataset),
        "tree": statistics.tree(dataset),
        "statuses": dataset.objects.status.value_counts().to_dict(),
        "scans": scans,
        "colours": dict(zip(classes, hex_colours(class_colours(len(classes))), strict=True)),
        "pictured": sorted({classes[label] for *_, labels in scans for label in labels}),
    }


def _brief(setting: Any) -> str:
    if isinstance(setting, list | dict) and len(setting) > 12:
        return f"{len(setting):,} entries"
    return json.dumps(setting, ensure_ascii=False)


def _scan_pictures(dataset: Dataset, scene: str, level: int) -> tuple[str, str, np.ndarray]:
    """In its own colours, and by class; then the classes that it has."""
    voxels = dataset.voxels(scene, min(dataset.sizes_cm))
    points, rows = surface_points(voxels)
    labels, colours = voxels.labels(level)[rows], class_colours(len(dataset.taxonomy.classes(level)))
    thumbnail = Thumbnail(points)
    by_class = thumbnail.data_url(paint(labels, colours, points.rgb))
    return thumbnail.data_url(points.rgb), by_class, np.unique(labels[labels >= 0])


def _object_picture(view: ScanView, number: int) -> str:
    """An object's CAD model, coloured by its distance to the scan around it, and drawn over that scan."""
    scan = view.points.take(view.around(number))
    model = view.model(number)
    area_m2 = np.linalg.norm(model.crosses(), axis=1).sum() / 2
    count = min(int(_CAD_POINTS_PER_CELL * area_m2 / scan.spacing_m**2), _MOST_CAD_POINTS)
    cad_m, cad_normals, _ = model.scatter(count, np.random.default_rng(0))
    is_cad = np.repeat([False, True], [len(scan.rgb), count])
    both = Points(
        np.vstack([scan.positions_m, cad_m]),
        np.vstack([scan.normals, cad_normals]),
        np.vstack([faded(scan.rgb), np.zeros((count, 3), np.uint8)]),
        np.concatenate([scan.solid, np.ones(count, bool)]),
        scan.spacing_m,
    )
    thumbnail = Thumbnail(both, 280, 210, best_azimuth(scan), on_top=is_cad)
    seen = thumbnail.visible[is_cad[thumbnail.visible]]
    both.rgb[seen] = distance_scale()[distance_steps(distances_to(scan, both.positions_m[seen]))]
    return thumbnail.data_url(both.rgb)
