"""Counting and averaging over the points of each class or instance."""

import numpy as np


def pair_counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """int [shape]: how often each pair of a row and a column occurs."""
    return np.bincount(rows.astype(np.int64) * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def known_pair_counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The same, leaving out the pairs that hold a -1."""
    known = (rows >= 0) & (columns >= 0)
    return pair_counts(rows[known], columns[known], shape)


def renumber(ids: np.ndarray) -> np.ndarray:
    """int32 (N,): the same instances, counted from 0 with no gaps. Any negative id becomes -1."""
    distinct, ranks = np.unique(ids, return_inverse=True)
    return np.maximum(ranks - np.count_nonzero(distinct < 0), -1).astype(np.int32)


def members(ids: np.ndarray) -> list[np.ndarray]:
    """For each instance, its rows, ascending. -1 is none."""
    return np.split(np.argsort(ids, kind="stable"), np.bincount(ids + 1, minlength=1).cumsum())[1:-1]


def majority_labels(instances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each instance, its most frequent label (the lowest on a tie), or -1. Both are (N,), and may hold -1."""
    votes = known_pair_counts(instances, labels, (int(instances.max(initial=-1)) + 1, int(labels.max(initial=0)) + 1))
    return np.where(votes.any(1), votes.argmax(1), -1)


def instance_means(instances: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each instance, the mean of `values` (N, D) over its rows; 0 if it has none."""
    slots = instances + 1
    sums = np.column_stack([np.bincount(slots, column, 1) for column in values.T])
    return (sums / np.bincount(slots, minlength=1).clip(1)[:, None])[1:]
