"""A stage whose output changes must raise its revision, or users would go on reading what the old code stored.

`revisions.json` has each stage's revision, and a summary of what it stores for a small home. After raising a revision,
or changing that home, run `python -m tests.stages.test_revisions` to record them anew.
"""

import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from scan2part_core.dataset.point_set import CLOUDS
from scan2part_core.stages.build import Build
from scan2part_core.stages.point_sets import OWN, DatasetSpec, point_stage
from scan2part_core.store.arrays import read_array
from scan2part_core.store.tables import Table
from tests import tiny
from tests.retrieval import rooms

RECORDED = Path(__file__).with_name("revisions.json")
KINDS = ("shapes", "libraries", "retrievals", "voxels", "vertices", "surveys", "tables", "versions", CLOUDS)
DIGEST = re.compile(r"[0-9a-f]{12,}")


def leaves(value, name):
    """Each number or text in a JSON value, named by the keys above it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{name}.{key}")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from leaves(inner, name)
    elif value is not None:
        yield name, value


def values_of(store, record):
    kind = record.name.partition("/")[0]
    if kind == "tables":
        kind = record.name.partition("/")[2].rpartition("-")[0]
        yield from leaves(Table(store, kind, record).arrow.to_pydict(), kind)
    else:
        yield from leaves(record.meta, kind)
    for array in (file.removesuffix("/zarr.json") for file in record.files if file.endswith("/zarr.json")):
        yield f"{kind}.{array}", np.nansum(np.abs(read_array(store, record, array), dtype=float))


def summary(store, names):
    """The sum of each column or array, which another processor's rounding hardly moves. Text counts by its bytes."""
    sums = defaultdict(float)
    for record in map(store.require, names):
        for name, value in values_of(store, record):
            if not name.endswith(".bytes") and not name.startswith("versions.settings"):
                sums[name] += sum(DIGEST.sub("", value).encode()) if isinstance(value, str) else abs(value)
    return {name: float(f"{total:.5g}") for name, total in sorted(sums.items()) if total > 1e-3}


def stage_outputs(folder):
    """Every stage's revision, and a summary of what each stores."""
    home = tiny.make_home(folder, tiny.SCENES[1:4])
    rooms.add_shapes(home.path / "sources", rooms.variant(tiny.CHAIR, "102", [1.1, 0.92, 1.05]))
    rooms.write_room(home.path / "sources", "lab", rooms.make_room([(tiny.CHAIR, -1, 0, 200)]))
    summaries, known = {}, set()
    with Build(home, more_stages=[point_stage(OWN, lambda: [DatasetSpec(OWN)])]) as build:
        for stage in build.stages:
            build.result(stage)
            new = {name for kind in KINDS for name in build.store.names(kind)} - known
            summaries |= {f"{stage}: {name}": total for name, total in summary(build.store, sorted(new)).items()}
            known |= new
    return {"revisions": {name: stage.revision for name, stage in build.stages.items()}, "summaries": summaries}


def changed(now, recorded):
    now, recorded = now["summaries"], recorded["summaries"]
    return [name for name in now | recorded if now.get(name) != pytest.approx(recorded.get(name), rel=3e-3)]


def test_no_output_changes_without_a_revision(tmp_path):
    now, recorded = stage_outputs(tmp_path), json.loads(RECORDED.read_text())
    assert now["revisions"] == recorded["revisions"], "run `python -m tests.stages.test_revisions`"
    assert not changed(now, recorded), "raise the revision of the first of these stages"


def test_a_changed_rule_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr("scan2part_core.voxels.voxelize.NYU40_STRUCTURE", {tiny.CHAIR.nyu40: "chair"})
    assert "voxels: voxels.part" in changed(stage_outputs(tmp_path), json.loads(RECORDED.read_text()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        RECORDED.write_text(json.dumps(stage_outputs(scratch), indent=1) + "\n")
