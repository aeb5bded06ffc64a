"""ScanNet's instances, PartNet's HDF5, and the life of a point set in the store."""

import json

import numpy as np
import pytest

from scan2part_core.base.errors import FormatError, Scan2PartError
from scan2part_core.base.ids import room_of
from scan2part_core.base.progress import silent
from scan2part_core.io.text import parse_scan_list
from scan2part_core.labels.benchmark_classes import PARTNET_LEVELS, SCANNET
from scan2part_core.sources.partnet import points as partnet
from scan2part_core.sources.scannet import instances as scannet
from scan2part_core.sources.scannet import layout
from scan2part_core.stages.point_sets import DatasetSpec, prepare
from scan2part_core.upkeep.gc import collect
from scan2part_core.upkeep.verify import verify
from scan2part_training.points import data
from scan2part_training.points.recipes import PointExperiment
from tests.points import files
from tests.sources import zips

SCAN = "scannet/scans/scene0011_00/scene0011_00"
SEGMENTS, GROUPS = f"{SCAN}_vh_clean_2.0.010000.segs.json", f"{SCAN}.aggregation.json"
INSTANCES, CHAIRS = DatasetSpec("scannet"), DatasetSpec("partnet", "Chair")


def first_tested(path, sources, wanted=INSTANCES, level="1"):
    home = files.new_home(path, sources)
    points = prepare(home, wanted)
    return points, next(points.clouds(home.store(), points.items("test"), level))[1]


def groups(*pairs):
    return {GROUPS: json.dumps({"segGroups": [{"label": label, "segments": ids} for label, ids in pairs]})}


def test_vertices_are_labelled_through_their_segments(tmp_path):
    points, cloud = first_tested(tmp_path, files.scannet())
    names, some = [*points.classes["1"], None], [0, 150, 299, 300, 450, 451]
    assert [names[label] for label in cloud.label[some]] == ["floor", "chair", "chair", "chair", None, None]
    assert cloud.instance[some].tolist() == [0, 1, 1, 2, -1, -1]
    assert "bathtub" in points.remarks()[0] and "floor" not in points.remarks()[0]


def test_doubled_objects_the_tables_spelling_and_unknown_names(tmp_path):
    listed = groups(("refrigerator", [3]), ("gizmo", [17]), ("refrigerator", [3]))
    points, cloud = first_tested(tmp_path, files.scannet() | listed)
    assert set(cloud.label) == {-1, points.classes["1"].index("refrigerator")} and len(set(cloud.instance)) == 2
    assert points.notes == [
        "scene0011_00: the label table lacks 'gizmo'",
        "scene0011_00: 1 objects are listed twice, and keep their later number",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({SEGMENTS: '{"segIndices": [1, 2]}'}, r"segs.json\n.*2 entries, but .*_vh_clean_2.ply has 452"),
        (groups(("floor", [1, 2, 4])), r"aggregation.json\n.*most of its segments are not in .*segs.json"),
        (groups(("gizmo", [3])), "lacks the names of most of its objects, such as 'gizmo'"),
        ({GROUPS: '{"segGroups": [{"lab'}, "cut off"),
        ({"scannet/scannetv2_val.txt": "scene0011_00\nscene0012_00"}, "scene0012_00_vh_clean_2.ply\n.*missing"),
        ({"scannet/scannetv2_val.txt": "scene0001_01"}, "lists a scan of scene0001 too"),
        (
            {"scannet/scannetv2_val.txt": "scene0707_00", "scannet/scans_test/scene0707_00/scene0707_00.txt": "a"},
            "test scans, which have no labels",
        ),
    ],
)
def test_faults_of_scannet(tmp_path, change, message):
    with pytest.raises(Scan2PartError, match=message):
        first_tested(tmp_path, files.scannet() | change)


def test_scans_that_the_settings_leave_out_make_the_set_partial(tmp_path):
    home = files.new_home(tmp_path, files.scannet() | {"scannet/scannetv2_val.txt": "scene0011_00\nscene0012_00"})
    home.update("sources", scenes="present")
    assert prepare(home, INSTANCES).missing == ["scene0012_00"]


def test_validation_takes_whole_rooms_from_training(tmp_path):
    home = files.new_home(tmp_path, files.scannet())
    sets = data.split(prepare(home, INSTANCES), PointExperiment())
    assert sets["test"] == ["scene0011_00"]
    assert sorted([sets["train"], sets["val"]]) == [["scene0000_00", "scene0000_01"], ["scene0001_00"]]


def test_the_real_tables(samples):
    tables = samples / "tables"
    table = scannet.parse_table((tables / layout.TABLE).read_bytes())
    assert (len(table), table["office chair"]) == (606, 5) and SCANNET.keys() <= set(table.values())
    train, val = (parse_scan_list((tables / name).read_bytes()) for name in layout.LISTS.values())
    assert (len(train), len(val)) == (1201, 312) and not set(map(room_of, train)) & set(map(room_of, val))
    levels = {file.stem: partnet.parse_level(file.read_bytes()) for file in tables.glob("partnet_levels/*-level-*")}
    assert levels.keys() == {f"{name}-level-{level}" for name, some in PARTNET_LEVELS.items() for level in some}
    assert [len(levels[f"Chair-level-{level}"]) for level in (1, 2, 3)] == [5, 29, 38]
    [segments] = samples.glob("scans/*/*.segs.json")
    assert len(scannet.parse_segments(segments.read_bytes())) == 81_369


@pytest.mark.parametrize(
    ("level", "labels", "instances"), [("1", [-1, 0, 1, 1], [-1, 0, 1, 1]), ("3", [-1, 1, 0, 0], [-1, 0, 1, 2])]
)
def test_a_partnet_class_is_its_line_in_the_level_file(tmp_path, level, labels, instances):
    points, cloud = first_tested(tmp_path, files.partnet(), CHAIRS, level)
    assert (points.items("train"), points.items("test"), len(cloud)) == (["01", "02"], ["11", "12"], 450)
    assert (cloud.label[[0, 10, 150, 300]].tolist(), cloud.instance[[0, 10, 150, 300]].tolist()) == (labels, instances)


def test_partnet_in_its_zip_and_with_files_missing(tmp_path):
    loose = first_tested(tmp_path / "loose", files.partnet(), CHAIRS)[0]
    packed = zips.whole(zips.tree(tmp_path / "loose/sources/partnet/ins_seg_h5", "ins_seg_h5/ins_seg_h5/"))
    assert first_tested(tmp_path / "zip", files.partnet([]) | {"partnet/ins_seg_h5.zip": packed}, CHAIRS)[0] == loose
    assert first_tested(tmp_path / "gap", files.partnet(["train-01", "test-00"]), CHAIRS)[0].missing == ["train-00.h5"]
    with pytest.raises(Scan2PartError, match=r"test-00.h5\n.*cut off or is not HDF5"):
        first_tested(tmp_path / "cut", files.partnet() | {"partnet/ins_seg_h5/Chair/test-00.h5": b"\x89HDF"}, CHAIRS)
    with pytest.raises(Scan2PartError, match=r"(?s)download partnet-instances.*Chair-level-3.txt"):
        first_tested(tmp_path / "none", {}, CHAIRS)


def test_only_what_changed_is_made_again_and_gc_keeps_what_models_use(tmp_path):
    home = files.new_home(tmp_path, files.scannet())
    store, told = home.store(), []
    first = prepare(home, INSTANCES)
    files.write(tmp_path, {"models/a/model.json": json.dumps({"dataset": first.id})})
    later = []
    for label in "floor", "office chair":
        files.write(tmp_path / "sources", groups((label, [3])))
        later.append(prepare(home, INSTANCES, lambda *step: told.append(step)))
    assert {total for label, _, total in told if label.startswith("Preparing")} == {1}
    assert collect(home).artifacts.keys() == later[0].artifacts() - first.artifacts()
    assert {*store.names("points"), *store.names("pointsets")} == first.artifacts() | later[1].artifacts()
    assert data.open_points(home, PointExperiment(), first.id, silent) == first


def test_a_damaged_chunk_is_found_and_made_again(tmp_path):
    points, cloud = first_tested(tmp_path, files.scannet())
    home = files.new_home(tmp_path, {})
    (tmp_path / "store" / points.entries[-1].artifact / "xyz/c.0.0").unlink()
    [fault] = verify(home, sources=False).faults
    assert "scene0011_00" in fault.file and "prepares them again" in fault.fix
    assert data.open_points(home, PointExperiment(), points.id, silent) == points
    assert np.array_equal(next(points.clouds(home.store(), ["scene0011_00"], "1"))[1].xyz, cloud.xyz)


def test_a_label_table_may_write_its_ids_as_decimals():
    assert scannet.parse_table(b"raw_category\tnyu40id\nchair\t5.0\nbin\t39\n") == {"chair": 5, "bin": 39}
    with pytest.raises(FormatError, match="line 2"):
        scannet.parse_table(b"raw_category\tnyu40id\nchair\t5.5\n")
