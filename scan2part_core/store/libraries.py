"""The index of one category's library shapes, as an artifact."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from scan2part_core.store.arrays import put_arrays, read_array
from scan2part_core.store.artifacts import Record, Store

if TYPE_CHECKING:
    from scan2part_core.labels.retrieval.library import Library

_BY_SHAPE = "points", "normals", "path", "size", "area", "unit_from_partnet"


def put_library(store: Store, name: str, library: "Library", meta: dict[str, Any]) -> Record:
    arrays: dict[str, np.ndarray] = {key: getattr(library, key) for key in (*_BY_SHAPE, "misfit")}
    return put_arrays(store, name, arrays, {}, meta | {"paths": library.paths})


def read_library(store: Store, name: str) -> "Library":
    """A worker reads each index once, however many scans it serves."""
    return _read(store.url, name)


@lru_cache(maxsize=24)  # PartNet's categories
def _read(url: str, name: str) -> "Library":
    from scan2part_core.labels.retrieval.library import Library  # loads Numba

    record = (store := Store(url)).require(name)
    return Library(record.meta["paths"], **{key: read_array(store, record, key) for key in (*_BY_SHAPE, "misfit")})
