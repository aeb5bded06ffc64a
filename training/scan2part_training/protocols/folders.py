"""Scoring a folder of predictions against a folder of truth, each in a benchmark's own files."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.base.ids import room_of
from scan2part_core.io.files import find_file, parse_file
from scan2part_core.io.text import parse_lines
from scan2part_core.labels.benchmark_classes import S3DIS, SCANNET
from scan2part_training.protocols import columns, origin, partnet_files, s3dis, scannet
from scan2part_training.protocols.masks import Masks
from scan2part_training.protocols.metrics import Metrics

Parsed = TypeVar("Parsed")
Pairs = list[tuple[Path, Path]]
"""Each prediction's file, with that of its truth."""

_FIX = "write it again, as docs/scoring.md describes"
_REPORTS = ("semantic_label_evaluation.txt", "semantic_instance_evaluation.txt")  # left there by ScanNet's scripts


def _scannet_semantic(pairs: Pairs, classes: int | None) -> Metrics:
    def scan(predicted_file: Path, truth_file: Path) -> tuple[np.ndarray, np.ndarray]:
        truth, predicted = (_read(file, columns.parse_integers) for file in (truth_file, predicted_file))
        _check_length(predicted_file, len(predicted), truth_file, len(truth))
        if truth.max() >= scannet.PER_CLASS:
            raise InputError(truth_file, "it holds instance ids, not classes", "score it with scannet-instance")
        return truth, predicted

    return scannet.semantic((scan(*pair) for pair in pairs), range(1, classes + 1) if classes else scannet.CLASSES)


def _scannet_instance(pairs: Pairs, classes: int | None) -> Metrics:
    ids = range(1, classes + 1) if classes else scannet.INSTANCE_CLASSES

    def scan(predicted_file: Path, truth_file: Path) -> tuple[np.ndarray, Masks]:
        truth = _read(truth_file, columns.parse_integers)
        if 0 < truth.max() < scannet.PER_CLASS:
            fix = "give the truth as 1000 x class + instance, or score it with scannet-semantic"
            raise InputError(truth_file, "it holds classes, not instance ids", fix)
        with error_context(predicted_file, _FIX):
            listed = parse_mask_list(predicted_file.read_bytes())
        listed = {path: entry for path, entry in listed.items() if entry[0] in ids}
        members = []
        for path in listed:
            points, length = _read(file := predicted_file.parent / path, columns.parse_mask)
            _check_length(file, length, truth_file, len(truth))
            members.append(points)
        labels, scores = np.array(list(listed.values()), float).reshape(-1, 2).T
        return truth, Masks(members, labels.astype(int), scores)

    return scannet.instance((scan(*pair) for pair in pairs), ids)


def parse_mask_list(data: bytes) -> dict[str, tuple[int, float]]:
    """The class and confidence of each mask, by its path. Of a path listed twice, the later line counts."""
    listed = {}
    for number, line in parse_lines(data):
        try:
            written, label, confidence = line.rsplit(maxsplit=2)
            if not float(label).is_integer() or not math.isfinite(float(confidence)) or "\0" in written:
                raise ValueError
        except ValueError:
            raise FormatError(f"line {number} is not `mask_file class confidence`: {line[:80]!r}") from None
        path = Path(os.path.normpath(written.replace("\\", "/")))
        if path.is_absolute() or ".." in path.parts:
            raise FormatError(f"line {number} names a mask outside the folder of predictions: {written[:80]!r}")
        listed[str(path)] = int(float(label)), float(confidence)
    return listed


def _s3dis(pairs: Pairs, classes: int | None) -> Metrics:
    def parse(data: bytes) -> s3dis.Room:
        label, instance = columns.parse_last_two(data)
        if (wrong := label[(label < 0) | (label >= len(S3DIS))]).size:
            raise FormatError(f"it holds the class {wrong[0]}, and those of S3DIS run from 0 to {len(S3DIS) - 1}")
        return label, instance

    def rooms() -> Iterator[tuple[s3dis.Room, s3dis.Room]]:
        for predicted_file, truth_file in pairs:
            truth, predicted = _read(truth_file, parse), _read(predicted_file, parse)
            _check_length(predicted_file, len(predicted[0]), truth_file, len(truth[0]))
            yield truth, predicted

    return s3dis.score(rooms())


@dataclass(frozen=True)
class Protocol:
    score: Callable[[Pairs, int | None], Metrics]
    predictions: str  # a file's name; its group is the name of the scene
    truths: str
    names: Mapping[int, str] = field(default_factory=dict)  # of the classes


_TEXT, _HDF5 = r"(.+)\.txt", r"(?!train-|val-)(.+)\.h5"
_ROOM = r"(?!output_filelist|.*_{}\.txt)(.+?)(?:_{})?\.txt"  # ASIS writes all three into one folder
PROTOCOLS = {
    "scannet-semantic": Protocol(_scannet_semantic, _TEXT, _TEXT, SCANNET),
    "scannet-instance": Protocol(_scannet_instance, _TEXT, _TEXT, SCANNET),
    "s3dis": Protocol(_s3dis, _ROOM.format("gt", "pred"), _ROOM.format("pred", "gt"), dict(enumerate(S3DIS))),
    "partnet-semantic": Protocol(partnet_files.semantic, _HDF5, _HDF5),
    "partnet-instance": Protocol(partnet_files.instance, _HDF5, _HDF5),
}


def score_folders(protocol: str, predictions: Path, truths: Path, classes: int | None = None) -> dict[str, Any]:
    """A protocol's metrics, with how many files were scored which of `truths` have no prediction, and
    which scored rooms the model is known to have been trained on.

    `classes` is the number of a PartNet level's classes; by default, the highest that the files hold.
    """
    chosen = PROTOCOLS[protocol]
    predicted, true = _files(predictions, chosen.predictions), _files(truths, chosen.truths)
    if unknown := [file for name, file in predicted.items() if name not in true]:
        cause = f"{truths} has no truth for it"
        if len(unknown) > 1:
            cause += f", nor for {len(unknown) - 1:,} more"
        fix = "add the truth, or take the prediction out; ScanNet's test scans have no public labels"
        raise InputError(unknown[0], cause, fix)
    class_names = chosen.names
    if protocol.startswith("scannet"):
        exported = origin.exported_classes(predictions, truths)
        class_names, classes = (exported, len(exported)) if exported else (class_names, None)
    metrics = chosen.score([(file, true[name]) for name, file in predicted.items()], classes)
    missing = [file.name for name, file in true.items() if name not in predicted]
    names = [class_names.get(number, str(number)) for number in metrics.classes]
    scored_rooms = {room_of(name.removeprefix("test-")) for name in predicted}
    trained_on = sorted(scored_rooms & origin.training_rooms(predictions))
    return metrics.as_json() | {
        "names": names,
        "files": len(predicted),
        "partial": bool(missing),
        "missing": missing,
        "training_rooms": trained_on,
    }


def _files(folder: Path, pattern: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    with error_context(folder, "name a folder that you can read"):
        for file in sorted(folder.iterdir()):
            match = re.fullmatch(pattern, file.name.lower())
            if not match or file.name.startswith(".") or file.name in _REPORTS:
                continue
            if found.setdefault(match[1], file) != file:
                raise InputError(file, f"it is for the same scene as {found[match[1]].name}", "remove one")
    if not found:
        suffix = pattern.rpartition("\\")[2]
        raise InputError(folder, f"it holds no {suffix} file to score", "name the folder that holds them directly")
    return found


def _read(path: Path, parse: Callable[[bytes], Parsed]) -> Parsed:
    if not (file := find_file(path)):
        raise InputError(path, "it is missing", _FIX)
    return parse_file(file, parse, _FIX)


def _check_length(file: Path, length: int, truth_file: Path, points: int) -> None:
    if length != points:
        cause = f"it has {length:,} lines, but {truth_file} has {points:,}"
        raise InputError(file, cause, "write one line for each point, in the order of the truth")
