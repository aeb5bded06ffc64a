"""Samples, read once and kept so that a crop costs its own size and not that of its scan.

A sample's voxels are sorted into upright columns of 4 by 4, which are in order of x and then y. So all that lies near a
point is a few runs of rows, whether the rows are in memory or in a file.
"""

import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numba
import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_training.data.copying import copy_rows
from scan2part_training.data.sample import Sample

_COLUMN_SIDE = 4
_COLUMN_DIAGONAL = 5
_CENTRES_PER_CLASS = 512
_FIELDS = [field.name for field in fields(Sample)]


@dataclass(frozen=True)
class _Entry:
    columns: np.ndarray
    """int64 (C,), ascending: the key of each column that has a voxel."""
    starts: np.ndarray
    """int32 (C + 1,): each column's first row."""
    centres: list[np.ndarray]
    """For each level-1 class, int32 (n, 3): an even selection of its voxels."""
    dtype: np.dtype
    rows: np.ndarray | int
    """One record for each voxel, or where they start in the file."""


class SampleCache:
    """Holds samples in memory up to `limit_bytes`, and the rest in a file in `folder` that vanishes with it."""

    def __init__(self, samples: Iterable[Sample], limit_bytes: float = math.inf, folder: Path | None = None) -> None:
        self.free_bytes, self._folder = limit_bytes, folder
        self._entries = [self._store(sample) for sample in samples]
        self.sizes = [int(entry.starts[-1]) for entry in self._entries]

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Sample:
        """A whole sample, with its voxels in another order."""
        return _as_sample(self._read(self._entries[index], np.array([[0, self.sizes[index]]])))

    def crop(self, index: int, voxels: int, rng: np.random.Generator) -> Sample:
        """The `voxels` nearest to an upright line through a labelled voxel."""
        if self.sizes[index] <= voxels:
            return self[index]
        entry = self._entries[index]
        x, y, _ = _draw_centre(entry, rng).tolist()
        radius = _radius_reaching(entry.columns, entry.starts, x, y, voxels) + _COLUMN_DIAGONAL
        rows = self._read(entry, _runs_within(entry.columns, entry.starts, x, y, radius))
        squared = _squared_distances(rows["coords"], x, y)
        return _as_sample(rows.take(_least(squared, np.partition(squared, voxels - 1)[voxels - 1], voxels)))

    def crop_cube(self, index: int, side: int, rng: np.random.Generator) -> Sample:
        """The voxels in a cube that holds a labelled voxel."""
        entry = self._entries[index]
        corner = _draw_centre(entry, rng) - rng.integers(side // 4, side - side // 4, 3)
        x, y, _ = (corner + side // 2).tolist()
        rows = self._read(entry, _runs_within(entry.columns, entry.starts, x, y, math.ceil(0.71 * side) + 1))
        within = rows["coords"] - corner
        return _as_sample(rows[((within >= 0) & (within < side)).all(1)])

    def _store(self, sample: Sample) -> _Entry:
        x, y = (sample.coords[:, axis].astype(np.int64) // _COLUMN_SIDE for axis in (0, 1))
        keys = (x << 32) + y
        order = keys.argsort(kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
        columns = keys[starts]
        arrays = {name: getattr(sample, name) for name in _FIELDS}
        dtype = np.dtype([(name, array.dtype, array.shape[1:]) for name, array in arrays.items()], align=True)
        rows = np.zeros(len(sample), dtype)
        for name, array in arrays.items():
            copy_rows(array.take(order, axis=0), rows[name])
        starts, centres = np.append(starts, len(rows)).astype(np.int32), _centres(rows)
        if rows.nbytes > self.free_bytes:
            return _Entry(columns, starts, centres, dtype, self._write(rows))
        self.free_bytes -= rows.nbytes
        return _Entry(columns, starts, centres, dtype, rows)

    @cached_property
    def _file(self) -> int:
        file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115 - it lasts as long as the cache
        weakref.finalize(self, file.close)
        return file.fileno()

    def _write(self, rows: np.ndarray) -> int:
        try:
            with open(self._file, "ab", closefd=False) as file:
                start = file.tell()
                file.write(rows.view(np.uint8).data)
        except OSError as error:
            cause = f"the scans that do not fit in memory cannot be written there: {error.strerror}"
            raise InputError(self._folder or tempfile.gettempdir(), cause, "make room, or raise cache_gb") from None
        return start

    def _read(self, entry: _Entry, runs: np.ndarray) -> np.ndarray:
        """A copy of the rows in runs (R, 2) of first and end."""
        rows, size = np.empty(int(np.diff(runs).sum()), entry.dtype), entry.dtype.itemsize
        rest = rows.view(np.uint8).data
        for first, end in (runs * np.int64(size)).tolist():
            part, rest = rest[: end - first], rest[end - first :]
            if isinstance(entry.rows, int):
                os.preadv(self._file, [part], entry.rows + first)
            else:
                part[:] = entry.rows.view(np.uint8).data[first:end]
        return rows


def _as_sample(rows: np.ndarray) -> Sample:
    return Sample(*(rows[name] for name in _FIELDS))


def _centres(rows: np.ndarray) -> list[np.ndarray]:
    coarse = np.ascontiguousarray(rows["labels"][:, 0])
    order = coarse.argsort(kind="stable")
    _unlabelled, *members = np.split(order, np.bincount(coarse + 1, minlength=1).cumsum()[:-1])
    members = [own for own in members if len(own)]
    members = members or [np.arange(len(rows))]
    return [rows["coords"][own[:: len(own) // _CENTRES_PER_CLASS + 1]] for own in members]


def _draw_centre(entry: _Entry, rng: np.random.Generator) -> np.ndarray:
    """A labelled voxel, each level-1 class being as likely."""
    centres = entry.centres[rng.integers(len(entry.centres))]
    return centres[rng.integers(len(centres))]


@numba.njit(cache=True, nogil=True)
def _runs_within(columns: np.ndarray, starts: np.ndarray, x: int, y: int, radius: int) -> np.ndarray:
    """The rows of the columns that a disc touches, as (R, 2) of first and end."""
    strips = np.arange((x - radius) // _COLUMN_SIDE, (x + radius) // _COLUMN_SIDE + 1)
    runs = np.empty((len(strips), 2), np.int64)
    for at in range(len(strips)):
        strip = int(strips[at])
        dx = max(strip * _COLUMN_SIDE - x, x - (strip + 1) * _COLUMN_SIDE + 1, 0)
        dy = int(math.sqrt(radius * radius - dx * dx))
        runs[at, 0] = starts[np.searchsorted(columns, (strip << 32) + (y - dy) // _COLUMN_SIDE)]
        runs[at, 1] = starts[np.searchsorted(columns, (strip << 32) + (y + dy) // _COLUMN_SIDE + 1)]
    return runs


@numba.njit(cache=True, nogil=True)
def _radius_reaching(columns: np.ndarray, starts: np.ndarray, x: int, y: int, voxels: int) -> int:
    """A radius, at most an eighth too large, at which a disc touches columns with this many voxels."""
    radius = 1
    while True:
        runs = _runs_within(columns, starts, x, y, radius)
        if runs[:, 1].sum() - runs[:, 0].sum() >= voxels:
            return radius
        radius += 1 + radius // 8


@numba.njit(cache=True, nogil=True)
def _squared_distances(coords: np.ndarray, x: int, y: int) -> np.ndarray:
    squared = np.empty(len(coords), np.int64)
    for row in range(len(coords)):
        squared[row] = (coords[row, 0] - x) ** 2 + (coords[row, 1] - y) ** 2
    return squared


@numba.njit(cache=True, nogil=True)
def _least(values: np.ndarray, limit: int, count: int) -> np.ndarray:
    """The rows of the `count` least values, ascending. `limit` is the greatest of those values."""
    rows, found, ties = np.empty(count, np.int64), 0, count - (values < limit).sum()
    for row in range(len(values)):
        if values[row] < limit or (values[row] == limit and ties > 0):
            ties -= values[row] == limit
            rows[found] = row
            found += 1
    return rows
