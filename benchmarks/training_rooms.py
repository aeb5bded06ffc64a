"""Rooms of boxes, made with NumPy alone. Like a scan's, their surfaces are two voxels thick and lie at any angle."""

import numpy as np

from scan2part_training.data.cache import SampleCache
from scan2part_training.data.sample import Sample
from scan2part_training.data.tree import Tree


def _tree(branches):
    counts = np.max(branches, 0) + 1
    return Tree({str(at + 1): list(map(str, range(count))) for at, count in enumerate(counts)}, branches)


# Floor and wall; top and leg; seat and back; cabinet.
TREE = _tree([(part // 2, part, part) for part in range(7)])
FULL_TREE = _tree([(fine * 37 // 80 * 14 // 37, fine * 37 // 80, fine) for fine in range(80)])
"""As many classes as the paper's, and the background. The cost of the losses grows with them."""


def _boxes(rng):
    """(part, low corner, high corner), in metres."""
    width, depth = rng.uniform(1.6, 3.2, 2)
    yield 0, (0, 0, 0), (width, depth, 0)
    yield 1, (0, 0, 0), (width, 0, 2)
    yield 1, (0, 0, 0), (0, depth, 2)
    for kind in rng.integers(3, size=4):
        (w, d), h = rng.uniform(0.4, 0.8, 2), rng.uniform(0.9, 1.1)
        x, y = rng.uniform(0.1, (width - w, depth - d))
        if kind == 0:
            yield 2, (x, y, 0.75 * h), (x + w, y + d, 0.75 * h)
            for u, v in (x, y), (x + w, y), (x, y + d), (x + w, y + d):
                yield 3, (u, v, 0), (u + 0.04, v + 0.04, 0.75 * h)
        elif kind == 1:
            yield 4, (x, y, 0.4 * h), (x + w, y + d, 0.45 * h)
            yield 5, (x, y, 0.45 * h), (x + w, y, h)
        else:
            yield 6, (x, y, 0), (x + w, y + d / 2, h)


def room(seed, size_cm):
    rng, size_m = np.random.default_rng(seed), size_cm / 100
    boxes, angle = list(_boxes(rng)), rng.uniform(0, np.pi / 2)
    grid_from_room = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    coords, distances, numbers = [], [], []
    for number, (_, low, high) in enumerate(boxes):
        middle, half = np.add(low, high) / 2, np.subtract(high, low) / 2
        centre, reach = grid_from_room @ middle / size_m, np.abs(grid_from_room) @ half / size_m + 2
        cells = np.mgrid[tuple(map(slice, (centre - reach).astype(int), (centre + reach).astype(int)))].reshape(3, -1).T
        beyond = np.abs((cells + 0.3) * size_m @ grid_from_room - middle) - half
        distance = np.linalg.norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(1), 0)
        near = np.abs(distance) < size_m
        coords.append(cells[near])
        distances.append(distance[near])
        numbers.append(np.full(near.sum(), number))
    coords, first = np.unique(np.concatenate(coords), axis=0, return_index=True)
    box = np.concatenate(numbers)[first]
    features = np.column_stack([5 * np.concatenate(distances)[first], rng.normal(0, 0.1, (len(first), 3))])
    labels = np.array([TREE.branches[part] for part, _, _ in boxes], np.int16)[box]
    return Sample(coords.astype(np.int32), features.astype(np.float32), labels, np.int32(box)[:, None].repeat(3, 1))


def rooms_of(voxels, size_cm):
    """Rooms with exactly this many voxels in all, the last one cropped."""
    samples = []
    while (missing := voxels - sum(map(len, samples))) > 0:
        samples.append(SampleCache([room(len(samples), size_cm)]).crop(0, missing, np.random.default_rng(0)))
    return samples
