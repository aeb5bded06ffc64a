"""Folders of predictions, from any model: writing them, and scoring them.

SCAN.npz            coords, label_1 to label_3, and perhaps instance_N and confidence_N;
                    without coords, a row for each vertex
predictions.json    optional: the version, split, size_cm and view that they are for, and what the model has seen
"""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError, InputError, InputErrors, Scan2PartError, error_context, some
from scan2part_core.base.ids import folded
from scan2part_core.base.output import require_empty, write_whole
from scan2part_core.base.progress import Notify, Progress, silent, to_stderr
from scan2part_core.config.home import Home
from scan2part_core.config.section import validate
from scan2part_core.dataset.version import Dataset, open_dataset
from scan2part_core.io.text import parse_json
from scan2part_core.labels.labelled import LabelledVertices, View
from scan2part_core.store.versions import Versions
from scan2part_core.voxels.grid import at_rows, rows_at
from scan2part_training.data.levels import LEVELS, by_level
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.data.scans import ScanSet, VertexSet
from scan2part_training.data.tree import Tree
from scan2part_training.protocols.origin import HEADING
from scan2part_training.scoring.evaluator import BenchmarkEvaluator, BenchmarkScores
from scan2part_training.scoring.leakage import TrainingData, rooms_of, scan_rooms

_FIX = "write it as docs/benchmark.md describes"

Locate = Callable[[np.ndarray | None, int], np.ndarray]
"""From a file's coords, if it has them, and its number of rows, to its row for each row of the truth."""


class Heading(BaseModel, extra="forbid"):
    format: Literal[1] = 1
    version: str | None = None
    split: Literal["train", "val", "test"] = "test"
    size_cm: int = 5
    view: View = "objects"
    vertices: bool = False
    model: TrainingData | None = None


def tests_on_rescans(dataset: Dataset) -> bool:
    return dataset.settings.split.preset == "authors"


def require_scans(scans: ScanSet) -> ScanSet:
    if not scans.scenes:
        version, split = scans.dataset.version, scans.split
        raise Scan2PartError(f"Version {version} has no {split} scans. Add rooms, or raise [split] {split}.")
    return scans


class PredictionWriter:
    """Fills a new or empty folder, so that two models' predictions can never be scored as one's."""

    def __init__(self, folder: Path, scans: ScanSet, model: TrainingData) -> None:
        require_empty(folder)
        self.folder = folder
        heading = Heading.model_validate(
            {
                "version": scans.dataset.version,
                "split": scans.split,
                "size_cm": scans.size_cm,
                "view": scans.view,
                "model": model,
            }
        )
        write_whole(folder / HEADING, heading.model_dump_json(indent=1, exclude={"vertices"}).encode())

    def add(self, scene: str, coords: np.ndarray, prediction: Prediction) -> None:
        unlabelled = np.full(len(coords), -1)
        arrays: dict[str, Any] = {"coords": coords}
        arrays |= {f"label_{level}": prediction.labels.get(level, unlabelled).astype(np.int16) for level in LEVELS}
        for level, ids in prediction.instances.items():
            arrays |= {f"instance_{level}": ids, f"confidence_{level}": prediction.confidence[level]}
        np.savez_compressed(data := io.BytesIO(), **arrays)
        write_whole(self.folder / f"{scene}.npz", data.getvalue())


def score_folder(
    predictions: str | os.PathLike[str],
    home: str | os.PathLike[str] | Home | None = None,
    *,
    version: str | None = None,
    split: str | None = None,
    size_cm: int | None = None,
    view: str | None = None,
    vertices: bool = False,
    progress: Progress = silent,
    notify: Notify = to_stderr,
) -> BenchmarkScores:
    """Score a folder against one split of a home's version, exactly as `evaluate` would.

    What is not given comes from the folder's predictions.json; else it is the latest, test, 5 and objects.
    With `vertices`, the scans' vertices are scored, from predictions for them or for voxels of any size.
    """
    folder = Path(predictions)
    given = {"version": version, "split": split, "size_cm": size_cm, "view": view, "vertices": vertices}
    with error_context(folder, "name the folder that holds a SCAN.npz for each scan"):
        files = {folded(file.name): file for file in folder.iterdir()}
    with error_context(folder / HEADING, _FIX):
        stored = parse_json(files[HEADING].read_bytes()) if HEADING in files else {}
    asked = validate(Heading, stored, folder / HEADING).model_dump()
    heading = validate(Heading, asked | {key: value for key, value in given.items() if value}, "the arguments")
    dataset = open_dataset(home, heading.version)
    kind = VertexSet if heading.vertices else ScanSet
    scans = require_scans(kind(dataset, heading.split, size_cm=heading.size_cm, view=heading.view))
    seen = heading.model or _presumed_training_data(dataset, asked["version"], notify)
    rooms = scan_rooms(scans.scenes, dataset)
    seen.refuse_leak(dataset.version, scans.split, rooms, rescans_allowed=tests_on_rescans(dataset))
    if missing := [scene for scene in scans.scenes if folded(f"{scene}.npz") not in files]:
        cause = f"it lacks {len(missing)} of the {len(scans)} {scans.split} scans of {dataset.version}: {some(missing)}"
        raise InputError(folder, cause, "add a SCAN.npz for each, or name the version and split that these are for")

    evaluator, faults, levels_with_instances = BenchmarkEvaluator(scans), list[InputError](), None
    assumed = f"--version {dataset.version} --size-cm {heading.size_cm} --view {heading.view}"
    for done, scene in enumerate(scans.scenes, 1):
        (truth, locate), file = _truth(scans, scene), files[folded(f"{scene}.npz")]
        try:
            with error_context(file, f"it was read as {assumed}; name others, or {_FIX}"):
                prediction = _prediction(_read_arrays(file), locate, scans.tree)
                if levels_with_instances not in (None, prediction.instances.keys()):
                    raise FormatError("it has instances at other levels than the scans before it")
            levels_with_instances = prediction.instances.keys()
            evaluator.add(truth, prediction)
        except InputError as fault:
            faults.append(fault)
        progress("Scoring scans", done, len(scans))
    if faults:
        raise InputErrors(faults)
    shared_rooms = seen.shared_rooms(rooms, notify)
    return evaluator.scores().model_copy(update={"run": seen.run, "shared_rooms": shared_rooms})


def _presumed_training_data(scored: Dataset, stated_version: str | None, notify: Notify) -> TrainingData:
    """For a folder that does not list its model's rooms: those of the version that it names, or else is scored on."""
    dataset = scored
    with suppress(InputError):  # the version may be another home's
        dataset = Dataset(scored.store, Versions(scored.store).resolve(stated_version or scored.version))
    notify(f"The folder does not say what its model has seen. It is taken to be trained on version {dataset.version}.")
    train, val = (list(dataset.scenes.scene[dataset.scenes.split == split]) for split in ("train", "val"))
    return TrainingData(
        dataset=dataset.version,
        train_rooms=rooms_of(train, dataset),
        val_rooms=rooms_of(val, dataset),
        scans=train + val,
    )


def _read_arrays(file: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.FILE_BYTES:
                raise FormatError(f"it holds more than the limit of {limits.FILE_BYTES:,} bytes")
        with np.load(file, allow_pickle=False) as stored:
            return {name.lower(): np.asarray(stored[name]) for name in stored}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise FormatError(f"it is not an .npz of plain arrays: {error}") from None


def _truth(scans: ScanSet, scene: str) -> tuple[Sample, Locate]:
    if isinstance(scans, VertexSet):
        vertices = scans.dataset.vertices(scene)
        return scans.sample(vertices), partial(_match_vertices, vertices, scans)
    truth = scans.read(scene)
    return truth, lambda coords, _: _match(coords, truth.coords)


def _prediction(arrays: Mapping[str, np.ndarray], locate: Locate, tree: Tree) -> Prediction:
    """The prediction for the truth's rows, in their order."""

    def array(name: str, shape: tuple[int, ...], whole: bool = True) -> np.ndarray:
        if (values := arrays.get(name)) is None:
            raise FormatError(f"it has no array {name}")
        if values.shape != shape:
            raise FormatError(f"{name} has the shape {values.shape}, not {shape}")
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all() or (whole and (values % 1).any()):
            raise FormatError(f"{name} must hold {'whole' if whole else 'finite'} numbers")
        return values.astype(np.int64 if whole else np.float32)

    count = np.shape(arrays.get("coords", arrays.get("label_1", ())))[:1] or (0,)
    labels = [array(f"label_{level}", count) for level in LEVELS]
    rows = locate(array("coords", (*count, 3)) if "coords" in arrays else None, count[0])
    labels = [at_rows(values, rows) for values in labels]
    for level, values, classes in zip(LEVELS, labels, tree.sizes, strict=True):
        if len(wrong := values[(values < -1) | (values >= classes)]):
            raise FormatError(f"label_{level} holds {wrong[0]}, but this version and view have -1 to {classes - 1}")
    instances, confidence = {}, {}
    for level in LEVELS:
        if f"instance_{level}" in arrays:
            instances[level], name = at_rows(array(f"instance_{level}", count), rows), f"confidence_{level}"
            confidence[level] = at_rows(array(name, count, False), rows) if name in arrays else np.ones(len(rows))
    return Prediction(by_level(labels), instances, confidence)


def _match_vertices(vertices: LabelledVertices, scans: ScanSet, coords: np.ndarray | None, count: int) -> np.ndarray:
    """A vertex takes its own row or, given `coords`, that of the voxel which holds it; -1 if there is none."""
    wanted = vertices.rows_in(scans.view)
    if coords is None:
        if count != len(vertices):
            raise FormatError(f"it has {count:,} rows and no coords, but the scan has {len(vertices):,} vertices")
        return wanted
    rows = rows_at(coords, scans.size_cm, vertices.positions_m[wanted])
    if 2 * np.count_nonzero(rows < 0) > len(rows):
        raise FormatError(f"as voxels of {scans.size_cm} cm, its coords hold under half of the vertices in the view")
    return rows


def _match(coords: np.ndarray | None, wanted: np.ndarray) -> np.ndarray:
    """The row of `coords` for each of `wanted`. Other voxels may be there too, in any order."""
    if coords is None:
        raise FormatError("it has no array coords; if its rows are vertices, add --vertices")
    if np.array_equal(coords, wanted):
        return np.arange(len(wanted))
    distinct, number = np.unique(np.concatenate([coords, wanted]), axis=0, return_inverse=True)
    theirs, ours = np.split(number.ravel(), [len(coords)])
    if repeats := len(theirs) - len(np.unique(theirs)):
        raise FormatError(f"{repeats:,} rows of coords repeat another")
    row = np.full(len(distinct), -1)
    row[theirs] = np.arange(len(theirs))
    if absent := np.count_nonzero(row[ours] < 0):
        raise FormatError(
            f"coords lacks {absent:,} of the {len(wanted):,} voxels that this version, size and view have"
        )
    return row[ours]
