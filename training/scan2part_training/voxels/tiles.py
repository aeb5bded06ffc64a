"""Labelling a large scan tile by tile, so that memory does not grow with it."""

from collections.abc import Iterator

import numpy as np

from scan2part_training.data.grouping import instance_means, renumber
from scan2part_training.data.prediction import Model, Prediction
from scan2part_training.data.sample import Sample

TILE_VOXELS = 300_000
"""The most that are labelled at once, not counting a tile's margin."""
MARGIN_M = 2.0


def margin_voxels(size_cm: int) -> int:
    return round(100 * MARGIN_M / size_cm)


def label_in_tiles(sample: Sample, model: Model, margin: int) -> Prediction:
    """A tile is seen with `margin` voxels around it. It labels its own voxels, and the instances centred in it."""
    if len(sample) <= TILE_VOXELS:
        return model(sample)
    ground, whole = sample.coords[:, :2], Prediction({})
    for low, high in _tiles(ground, ground.min(0), ground.max(0) + 1):
        rows = np.flatnonzero(_within(ground, low - margin, high + margin))
        tile, own = model(sample.rows(rows)), _within(ground[rows], low, high)
        for target, source in (whole.labels, tile.labels), (whole.given_true_parent, tile.given_true_parent):
            for level, labels in source.items():
                target.setdefault(level, np.full(len(sample), -1))[rows[own]] = labels[own]
        for level, ids in tile.instances.items():
            centred = np.append(_within(instance_means(ids, ground[rows]), low, high), False)[ids]
            found = whole.instances.setdefault(level, np.full(len(sample), -1))
            found[rows[centred]] = ids[centred] + found.max() + 1
            confidence = whole.confidence.setdefault(level, np.zeros(len(sample), np.float32))
            confidence[rows[centred]] = tile.confidence[level][centred]
    for level, ids in whole.instances.items():
        whole.instances[level] = renumber(np.where(whole.labels[level] >= 0, ids, -1))
    return whole


def _within(ground: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.all((ground >= low) & (ground < high), axis=1)


def _tiles(ground: np.ndarray, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halve a rectangle, and the voxels (N, 2) in it, until none holds over `TILE_VOXELS`."""
    if len(ground) <= TILE_VOXELS or (high - low).max() == 1:
        yield from [(low, high)] if len(ground) else []
        return
    longer = np.arange(2) == (high - low).argmax()
    middle = (low + high) // 2
    first = ground[:, longer][:, 0] < middle[longer]
    yield from _tiles(ground[first], low, np.where(longer, middle, high))
    yield from _tiles(ground[~first], np.where(longer, middle, low), high)
