"""PartNet's HDF5 files of predictions and truth."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.io.hdf5 import read_hdf5
from scan2part_training.protocols import partnet
from scan2part_training.protocols.masks import Masks
from scan2part_training.protocols.metrics import Metrics

MAX_CLASSES = 1000
_FIX = "write it again, as docs/scoring.md describes"


def semantic(pairs: Sequence[tuple[Path, Path]], classes: int | None) -> Metrics:
    shapes: list[tuple[np.ndarray, np.ndarray]] = []
    for predicted_file, truth_file in pairs:
        [truth], [predicted] = (_read(file, label_seg="sn") for file in (truth_file, predicted_file))
        _check_size(predicted_file, predicted.shape, truth_file, truth.shape)
        highest = classes or MAX_CLASSES
        shapes += zip(_labels(truth_file, truth, highest), _labels(predicted_file, predicted, highest), strict=True)
    return partnet.semantic(shapes, classes or int(max((max(map(np.max, shape)) for shape in shapes), default=0)) or 1)


def instance(pairs: Sequence[tuple[Path, Path]], classes: int | None) -> Metrics:
    shapes = [shape for pair in pairs for shape in _instance_shapes(*pair, (classes or MAX_CLASSES) - 1)]
    seen = max((int(np.max([0, *labels, *masks.labels])) for _, labels, masks in shapes), default=0)
    return partnet.instance(shapes, classes or seen + 1)


def _instance_shapes(
    predicted_file: Path, truth_file: Path, highest: int
) -> Iterator[tuple[np.ndarray, np.ndarray, Masks]]:
    true_masks, true_labels, true_valid = _read(truth_file, gt_mask="skn", gt_mask_label="sk", gt_mask_valid="sk")
    masks, labels, valid, scores = _read(predicted_file, mask="skn", label="sk", valid="sk", conf="sk")
    _check_size(predicted_file, masks.shape[::2], truth_file, true_masks.shape[::2])
    for shape, (true, kept) in enumerate(zip(true_valid.astype(bool), valid.astype(bool), strict=True)):
        if not np.isfinite(scores[shape, kept]).all():
            raise InputError(predicted_file, f"shape {shape} has a confidence that is not a number", _FIX)
        truth = np.full(masks.shape[2], -1, np.int16)
        for number, mask in enumerate(true_masks[shape, true]):
            truth[mask != 0] = number
        predicted = _labels(predicted_file, labels[shape, kept], highest), scores[shape, kept].astype(float)
        yield (
            truth,
            _labels(truth_file, true_labels[shape, true], highest),
            Masks.of_table(masks[shape, kept], *predicted),
        )


def _read(file: Path, **axes: str) -> list[np.ndarray]:
    with error_context(file, _FIX), file.open("rb") as stream:
        return read_hdf5(stream, axes)[0]


def _labels(file: Path, values: np.ndarray, highest: int) -> np.ndarray:
    with error_context(file, "correct it, or --classes"):
        if (wrong := values[~np.isin(values, range(highest + 1))]).size:
            raise FormatError(f"it holds the label {wrong[0]}, and labels are whole numbers from 0 to {highest}")
    return values.astype(np.int16)


def _check_size(file: Path, size: tuple[int, ...], truth_file: Path, true_size: tuple[int, ...]) -> None:
    if size != true_size:
        cause = "it has {:,} shapes of {:,} points, but {} has {:,} of {:,}".format(*size, truth_file, *true_size)
        raise InputError(file, cause, "predict every point of every shape, in the order of the truth")
