"""What users stored with a release opens in every later one.

Each zip is a home as a release wrote it: three generated rooms, and a model with rounded weights. `expected.json` holds
what that release read from it. `write_format.py` adds the zip of a new format. Never change an old one.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from scan2part_core import open_dataset
from scan2part_core.config.home import Home
from scan2part_core.pictures.card import write_card
from scan2part_core.upkeep.gc import find_garbage
from scan2part_core.upkeep.pack import pack
from scan2part_core.upkeep.verify import verify
from scan2part_training.runs import evaluate


def contents(dataset):
    voxels = dataset.voxels("scene0001_00", 5)
    return {
        "version": dataset.version,
        "threshold": dataset.settings.taxonomy.threshold,
        "split": dataset.scenes.split.tolist(),
        "classes": [dataset.taxonomy.classes(level) for level in (1, 2, 3)],
        "sums": {name: round(float(np.nansum(column, dtype=float)), 4) for name, column in voxels.columns().items()},
        "labels": [np.bincount(voxels.labels(level) + 1).tolist() for level in (1, 2, 3)],
        "instances": [np.bincount(voxels.instances(level) + 1).tolist() for level in (1, 2, 3)],
        "trace": {key: dataset.trace("scene0001_00", 3)[key] for key in ("path", "anno_id", "scan_from_partnet")},
        "cad_faces": len(dataset.cad_mesh("scene0001_00")[1]),
    }


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda file: file.stem)
def test_a_stored_home_opens_whole(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    home, expected = Home.at(tmp_path), json.loads((tmp_path / "expected.json").read_text())
    assert evaluate(home, "net").miou == pytest.approx(expected.pop("miou"), abs=0.01)
    assert contents(open_dataset(home)) == contents(open_dataset(home, "first")) == expected
    assert open_dataset(pack(open_dataset(home), tmp_path / "packed").path).settings == open_dataset(home).settings
    assert not verify(home, sources=False).faults
    assert not find_garbage(home).artifacts
    assert expected["version"] in write_card(open_dataset(home), tmp_path / "card.html").read_text()
