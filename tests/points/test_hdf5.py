import io
import struct

import numpy as np
import pytest

from scan2part_core.base.errors import FormatError
from scan2part_core.io.hdf5 import read_hdf5
from tests.points.files import hdf5


def test_a_free_block_that_leads_to_itself_is_refused():
    data = bytearray(hdf5(pts=np.arange(3)))
    assert read_hdf5(io.BytesIO(data), {"pts": "n"})[0][0].tolist() == [0, 1, 2]
    _, block, start = struct.unpack_from("<3Q", data, data.index(b"HEAP") + 8)
    struct.pack_into("<Q", data, start + block, block)
    with pytest.raises(FormatError, match="damaged"):
        read_hdf5(io.BytesIO(data), {"pts": "n"})


def test_numbers_that_spell_a_heap_are_only_numbers():
    values = np.frombuffer(b"HEAP\0\0\0\0" + bytes(24), np.uint8)
    assert read_hdf5(io.BytesIO(hdf5(pts=values)), {"pts": "n"})[0][0].tolist() == values.tolist()
