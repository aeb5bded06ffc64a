"""Arrays from an HDF5 file."""

import re
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError

_MOST_BYTES = 2 * limits.FILE_BYTES  # unpacked; PartNet's masks take 2 GB a file
_NO_BLOCK = 1


def read_hdf5(stream: BinaryIO, axes: Mapping[str, str]) -> tuple[list[np.ndarray], set[str]]:
    """The named arrays, and the names of the file's attributes.

    Each array has a letter for each of its axes, and axes with one letter must be equally long. A digit is a length.
    """
    import h5py

    _check_heaps(stream.read())
    arrays, lengths = [], {"3": 3}
    try:
        with h5py.File(stream, "r") as file:
            for name, letters in axes.items():
                array = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
                if not isinstance(array, h5py.Dataset) or array.dtype.kind not in "biuf" or array.external:
                    raise FormatError(f"it has no array of numbers named `{name}`")
                if array.ndim != len(letters) or array.shape != tuple(map(lengths.setdefault, letters, array.shape)):
                    raise FormatError(f"`{name}` has the shape {array.shape}, which does not fit the other arrays")
                if array.nbytes > _MOST_BYTES:
                    raise FormatError(f"`{name}` is past the limit of {_MOST_BYTES:,} bytes")
                arrays.append(array[...])
            return arrays, set(file.attrs)
    except FormatError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError, TypeError, OverflowError) as error:
        raise FormatError(f"it is cut off or is not HDF5: {error}") from None


def _check_heaps(data: bytes) -> None:
    """The HDF5 library follows a group's list of free blocks until memory runs out, if damage has made it a loop."""

    def number(at: int) -> int:
        return int.from_bytes(data[at : at + 8], "little")

    for heap in re.finditer(b"HEAP\0", data):
        size, block, start = (number(heap.start() + offset) for offset in (8, 16, 24))
        seen = set()
        while block != _NO_BLOCK and block < size and start + block < len(data):
            if block in seen:
                raise FormatError("it is damaged: the names of a group cannot be read")
            seen.add(block)
            block = number(start + block)
