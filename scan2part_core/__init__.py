"""Readers, alignment, voxels, taxonomy, split and store of the Scan2Part dataset."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.machine import relocate_caches

if TYPE_CHECKING:
    from scan2part_core.dataset.version import Dataset, open_dataset
    from scan2part_core.labels.labelled import LabelledVertices, LabelledVoxels
    from scan2part_core.labels.split import balanced_split
    from scan2part_core.labels.taxonomy import Taxonomy, prune_taxonomy

__all__ = [
    "Dataset",
    "LabelledVertices",
    "LabelledVoxels",
    "Scan2PartError",
    "Taxonomy",
    "balanced_split",
    "open_dataset",
    "prune_taxonomy",
]

# Loaded on first use: workers, `--help` and the networks import this package but need no pandas.
_MODULES = {
    "Dataset": "dataset.version",
    "LabelledVertices": "labels.labelled",
    "LabelledVoxels": "labels.labelled",
    "Taxonomy": "labels.taxonomy",
    "balanced_split": "labels.split",
    "open_dataset": "dataset.version",
    "prune_taxonomy": "labels.taxonomy",
}

relocate_caches()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
