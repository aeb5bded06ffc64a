"""An export's folder. It holds one recipe, and no file in it is ever replaced."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from scan2part_core.base.errors import InputError, InputErrors, Scan2PartError
from scan2part_core.base.executor import Executor
from scan2part_core.base.output import existing_bytes, write_whole
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset
from scan2part_core.export.formats import FORMATS, Job, Recipe
from scan2part_core.labels.labelled import View
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures.colours import class_colours, hex_colours

RECORD, LEGEND = "scan2part-export.json", "classes.json"


def export(
    home: Home,
    dataset: Dataset,
    format: str,
    folder: Path,
    *,
    level: int = BENCHMARK_LEVELS,
    size_cm: int | None = None,
    view: View | None = None,
    sets: Sequence[str] = (),
    scans: Sequence[str] = (),
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write the chosen scans, by default all at the finest size, and return the recipe with counts.

    A bad scan stops no other; `InputErrors` lists them at the end. Running it again adds what is missing.
    """
    if format not in FORMATS:
        raise Scan2PartError(f"There is no format {format!r}; there are {', '.join(FORMATS)}.")
    views = FORMATS[format].views
    if view and view not in views:
        raise Scan2PartError(f"The {format} format has no view {view!r}; it has {' and '.join(views)}.")
    recipe = Recipe(dataset.version, format, level, size_cm or min(dataset.sizes_cm), view or views[0])
    chosen, settings = _choose(dataset, recipe.size_cm, sets, scans), home.settings()
    unread = Dataset(dataset.store, dataset.version)  # without its tables, which workers would be sent
    job = Job(unread, recipe, home.source_folder(settings.sources, "scannet"))
    _claim(folder, job)
    with Executor(1 if dataset.store.private else settings.compute.workers, progress) as executor:
        results = executor.map("Exporting scans", partial(_export_scan, job, folder), chosen, batch=16)
    if faults := [result for result in results if isinstance(result, InputError)]:
        raise InputErrors(faults)
    written = sum(result for result in results if isinstance(result, int))
    empty = [scene for (scene, _), result in zip(chosen, results, strict=True) if result is None]
    counts = {"scans": len(chosen) - len(empty), "files_written": written, "skipped_as_empty": empty}
    return {"path": str(folder), **asdict(recipe), **counts}


def _choose(dataset: Dataset, size_cm: int, sets: Sequence[str], scans: Sequence[str]) -> list[tuple[str, str]]:
    """Each scan with its split."""
    splits = dict(zip(dataset.scenes.scene, dataset.scenes.split, strict=True))
    scans = sorted(set(scans or splits))
    for scene in scans:
        dataset.zarr_url(scene, size_cm)  # refuses an unknown scan or size
    if not (chosen := [(scene, splits[scene]) for scene in scans if not sets or splits[scene] in sets]):
        raise Scan2PartError(f"None of the chosen scans of version {dataset.version} is in {' or '.join(sets)}.")
    return chosen


def _claim(folder: Path, job: Job) -> None:
    """Write the recipe and the legend, unless the folder holds another export."""
    record = _json({**asdict(job.recipe), "simulated": job.dataset.simulated})
    if existing_bytes(folder / RECORD, len(record) + 1) not in (None, record):
        cause = f"it holds an export of another version, format, level, size or view, as its {RECORD} says"
        raise InputError(folder, cause, "export into another folder")
    entries = enumerate(
        zip(job.classes, hex_colours(class_colours(len(job.classes))), strict=True), FORMATS[job.recipe.format].first_id
    )
    legend = [{"id": number, "name": name, "colour": colour} for number, (name, colour) in entries]
    _add(folder, {RECORD: record, LEGEND: _json(legend)} | FORMATS[job.recipe.format].shared_files(job))


def _export_scan(job: Job, folder: Path, scan: tuple[str, str]) -> int | None:
    """How many files were new; None if the scan is empty in this format."""
    files = FORMATS[job.recipe.format].files(job, *scan)
    return _add(folder, files) if files else None


def _add(folder: Path, files: dict[str, bytes]) -> int:
    """Write the files that are missing, and count them. If any is there with other bytes, write none."""
    missing = {}
    for name, data in files.items():
        if (present := existing_bytes(folder / name, len(data) + 1)) is None:
            missing[name] = data
        elif present != data:
            cause = "it exists, and is not what this export writes"
            raise InputError(folder / name, cause, "move it away, or export into another folder")
    for name, data in missing.items():
        write_whole(folder / name, data)
    return len(missing)


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
