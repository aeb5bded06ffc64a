"""Samples, predictions and the class tree, as plain arrays. Only `PartDataset` needs torch."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "PartDataset":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from scan2part_training.data.torch_dataset import PartDataset

    return PartDataset
