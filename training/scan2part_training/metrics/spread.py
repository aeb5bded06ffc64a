"""The mean and standard deviation of scores over seeds."""

import statistics
from collections.abc import Sequence
from typing import Any, Self


class Mean(float):
    """A mean that knows its sample standard deviation."""

    std: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        mean = cls(statistics.fmean(values))
        mean.std = statistics.stdev(values)
        return mean


def over_seeds(values: Sequence[Any]) -> Any:
    """Join nested lists or dicts of one form. Each float becomes a `Mean`, or None if any seed lacks it."""
    first = values[0]
    if len(values) == 1:
        return first
    if any(value is None for value in values):
        return None
    if isinstance(first, float):
        return Mean.of(values)
    if isinstance(first, dict):
        return {key: over_seeds([value.get(key) for value in values]) for key in first}
    if isinstance(first, list):
        return [over_seeds(items) for items in zip(*values, strict=False)]
    return first


def deviations(value: Any) -> Any:
    """The same form, with each `Mean`'s standard deviation, and None for anything else."""
    if isinstance(value, dict):
        return {key: deviations(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(deviations, value))
    return value.std if isinstance(value, Mean) else None


def as_text(cell: Any) -> str:
    """A cell of a table of scores."""
    if isinstance(cell, Mean):
        return f"{cell:.3f} ± {cell.std:.3f}"
    return "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
