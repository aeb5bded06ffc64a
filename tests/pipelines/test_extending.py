"""docs/extending.md's scan source and stage, each as a new file and one line."""

import re
import sys
from types import ModuleType

import numpy as np

from scan2part_core import open_dataset
from scan2part_core.sources import registry
from scan2part_core.stages import dag
from scan2part_core.upkeep.gc import collect
from tests import tiny
from tests.test_docs import ROOT


def example(section, monkeypatch):
    text = (ROOT / "docs/extending.md").read_text("utf-8").partition(f"## {section}\n")[2]
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    exec(re.search(r"(?ms)^```python\n(.*?)^```", text)[1], vars(module))
    return module


def test_a_scan_source(home, sources, unbuilt, monkeypatch):
    registry.SOURCES.append(example("A scan source", monkeypatch).Archives)
    try:
        vertices, faces = tiny.box((0.01, 0.01, 0.01), (0.29, 0.29, 0.29))
        (sources / "archives").mkdir()
        np.savez(sources / "archives/attic.npz", vertices=vertices, faces=faces, rgb=np.full((8, 3), 9))
        home.update("schedule", poll_sources_s=0.001)
        unbuilt.reload()
        assert unbuilt.materialize().is_success
        assert set(open_dataset(home).voxels("attic", 5).rgb.ravel()) == {9}

        np.savez(sources / "archives/cellar.npz", vertices=vertices, faces=faces, rgb=np.zeros((8, 3)))
        assert {"archives", "dataset"} < unbuilt.tick()
        assert (unbuilt.metadata("voxels_5cm")["built"], len(open_dataset(home).scenes)) == (1, 7)
    finally:
        registry.SOURCES.pop()


def test_a_stage(home, unbuilt, monkeypatch):
    monkeypatch.setattr(dag, "STAGES", [*dag.STAGES, example("A stage", monkeypatch).crowding])
    unbuilt.reload()
    assert unbuilt.materialize().is_success
    assert unbuilt.check("crowding", "scans_furnished").passed
    assert unbuilt.metadata("crowding")["dagster/row_count"] == 5
    assert "crowding" in unbuilt.graph.parents["dataset"]
    home.update("voxels", reach_m=0.05)
    assert "crowding" in unbuilt.tick()
    collect(home)
    assert open_dataset(home).table("crowding").frame.furniture.tolist() == [2] * 5
