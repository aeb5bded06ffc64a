import json

import numpy as np
import pytest

from scan2part_core.base.errors import FormatError, InputError
from scan2part_core.io.files import LooseFile
from scan2part_core.sources.scan2cad.annotations import parse_annotations, read_record

FILE = LooseFile("full_annotations.json", 1, "")
HALF = 0.5**0.5


def entry(**model_trs):
    """The scan is turned a quarter about x and shifted; the model is scaled, turned a quarter about z and shifted."""
    trs = {"translation": [1, 2, 3], "rotation": [HALF, 0, 0, HALF], "scale": [2, 3, 4]} | model_trs
    return {
        "id_scan": "scene0000_00",
        "trs": {"translation": [10, 0, 0], "rotation": [HALF, HALF, 0, 0], "scale": [1, 1, 1]},
        "aligned_models": [{"catid_cad": "03001627", "id_cad": "0AB", "trs": trs, "center": [5, 5, 5]}],
    }


def record(data):
    return read_record(FILE, "scene0000_00", parse_annotations(data)["scene0000_00"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_point_reaches_the_scan_as_worked_by_hand(encoding):
    found = record(json.dumps([entry()], indent=1).encode(encoding))
    # (1, 1, 1) is scaled to (2, 3, 4), turned to (-3, 2, 4) and shifted to (-2, 4, 7) in the world.
    np.testing.assert_allclose(found.scan_from_shapenet()[0] @ [1, 1, 1, 1], [-12, 7, -4, 1])
    assert (found.objects[0].synset, found.objects[0].model_id) == ("03001627", "0ab")


@pytest.mark.parametrize(
    "trs",
    [{"scale": [1, 0, 1]}, {"rotation": [0] * 4}, {"rotation": [1, 0, 0]}, {"translation": [0, float("nan"), 0]}],
)
def test_a_bad_transform_is_the_fault_of_its_scan(trs):
    with pytest.raises(InputError, match=r'scene0000_00, object 0 .*\n.*add "scene0000_00"'):
        record(json.dumps([entry(**trs)]).encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([entry()])[:-1], "cut off"),
        ('{"scene0000_00": {}}', "not a list of scans"),
        ('[{"id_scan": "../up"}]', "entry 1"),
        (json.dumps([entry(), entry(scale=[1, 1, 1])]), "two different records"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_refused(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_annotations(text.encode())
