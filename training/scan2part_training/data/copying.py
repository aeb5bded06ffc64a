"""Copying between arrays of short rows."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def copy_rows(source: np.ndarray, target: np.ndarray) -> None:
    """NumPy is several times as slow on short rows that are not contiguous."""
    if source.shape != target.shape:
        raise ValueError("samples must have the same columns")
    for row in range(len(source)):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]
