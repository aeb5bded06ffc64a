"""Retrieval in a build."""

import shutil

import numpy as np
import pytest

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.config.home import Home
from scan2part_core.upkeep import gc
from scan2part_core.upkeep.diff import diff
from scan2part_core.upkeep.pack import pack
from scan2part_core.upkeep.verify import verify
from scan2part_pipelines import automation
from scan2part_pipelines.instance import open_instance
from tests import tiny
from tests.pipelines.deployment import Deployment
from tests.retrieval import rooms

ROOM = rooms.make_room()
WIDE_CHAIR = rooms.variant(tiny.CHAIR, "102", [1.1, 0.92, 1.05])


@pytest.fixture
def own(tmp_path):
    home = rooms.make_home(tmp_path / "own")
    rooms.write_room(home.path / "sources", "lab", ROOM)
    return home


def stored(home, kind):
    return set(home.store().names(kind))


def test_instances_get_shapes_and_the_right_parts(own):
    _, ds = tiny.build(own)
    columns = ["object", "instance", "anno_id", "placed_by", "status"]
    assert ds.objects[columns].to_numpy().tolist() == [
        [1, 1, "101", "retrieval", "labelled"],
        [2, 2, "202", "retrieval", "labelled"],
    ]
    assert ds.objects.confidence.min() > 0.7 and rooms.degrees_off(ds.objects.scan_from_partnet[0], 200) < 3
    assert min(rooms.main_part_accuracy(ds, "lab", ROOM, instance) for instance in (1, 2)) > 0.85
    furniture, mesh = ROOM.vertices[ROOM.instance > 0], ds.cad_mesh("lab")[0]
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx(np.ptp(furniture, axis=0), abs=0.05)
    traced = ds.trace("lab", 0)
    assert traced["placed_by"] == "retrieval" and traced["digests"].keys() == {"local", "partnet"}


def test_boxes_alone_are_enough(own):
    box = {"center": [-1, 0, rooms.FLOOR_M + 0.46], "size": [0.6, 0.72, 0.92], "heading_deg": 20}
    objects = [{"category": "armchair", "box": box}, {"category": "Table", "box": box | {"center": [9, 9, 9]}}]
    rooms.write_room(own.path / "sources", "lab", ROOM, annotated=False, objects=objects)
    _, ds = tiny.build(own)
    assert ds.objects.status.tolist() == ["labelled", "too few points"] and ds.objects.instance.tolist() == [-1, -1]
    assert rooms.main_part_accuracy(ds, "lab", ROOM, 1) > 0.85
    assert (ds.vertices("lab").part[ROOM.instance != 1] >= 0).mean() < 0.01


def test_a_box_that_is_left_out_takes_no_part_of_its_neighbour(own):
    room, objects = rooms.make_room([(tiny.TABLE, 0, 0, 90), (rooms.BED, 1.07, 0, 90)]), []
    for instance, category in enumerate(["Table", "Bed"], 1):
        low, high = np.quantile(room.vertices[room.instance == instance], [0, 1], axis=0)
        objects.append({"category": category, "box": {"center": list((low + high) / 2), "size": list(high - low)}})
    rooms.write_room(own.path / "sources", "lab", room, annotated=False, objects=objects)
    part = tiny.build(own)[1].vertices("lab").part
    assert (part[room.instance == 1] >= 0).mean() > 0.9
    assert (part[(room.instance == 2) & (room.vertices[:, 0] > 0.59)] == -1).all()


def test_what_is_left_out_is_listed_and_ignored_in_training(own):
    room = rooms.make_room([(tiny.CHAIR, -1.4, 0, 0), (rooms.BED, 0, 0, 90), (rooms.CROSS, 1.4, 0, 0)])
    rooms.write_room(own.path / "sources", "lab", room)
    build, ds = tiny.build(own)
    assert ds.objects[["instance", "category", "status"]].to_numpy().tolist() == [
        [1, "Chair", "labelled"],
        [2, "Bed", "not in library"],
        [3, "Table", "nothing fits"],
    ]
    assert build.findings["library_complete"].ids == ["Bed (1 object)"]
    assert build.findings["objects_retrieved"].ids == ["lab object 3 (Table, nothing fits)"]
    voxels = ds.voxels("lab", 5).view("scene")
    left_out = np.isin(voxels.nyu40, [rooms.BED.nyu40, rooms.CROSS.nyu40])
    assert left_out.any() and (voxels.targets(1)[left_out] == -1).all()


def test_only_what_changed_is_done_again(own):
    sources = own.path / "sources"
    rooms.add_shapes(sources, rooms.BED)
    _, first = tiny.build(own)
    assert len(stored(own, "libraries")) == 2
    retrievals = stored(own, "retrievals")

    rooms.add_shapes(sources, WIDE_CHAIR)
    build, second = tiny.build(own)
    assert (build.result("library").counts.built, build.result("library").counts.reused) == (1, 1)
    assert [name.split("-")[1] for name in stored(own, "retrievals") - retrievals] == ["Chair"]
    assert second.objects.anno_id.tolist() == ["102", "202"]
    assert diff(first, second).sources["partnet"].added == [WIDE_CHAIR.model_id]

    rooms.write_room(sources, "hall", rooms.make_room([(tiny.CHAIR, 0, 0, 10)]))
    build, _ = tiny.build(own)
    assert [build.result(name).counts.built for name in ("library", "retrieval", "voxels")] == [0, 1, 1]


def test_a_library_has_at_most_its_size_and_no_bad_or_excluded_shape(own):
    sources = own.path / "sources"
    rooms.add_shapes(sources, *(rooms.variant(tiny.CHAIR, str(anno_id), 1) for anno_id in range(110, 115)))
    tiny.write(sources / "partnet/data_v0/110/objs/new-1.obj", "v 0 0")
    shutil.rmtree(sources / "partnet/data_v0/111/objs")
    shutil.rmtree(sources / "partnet/data_v0/112")  # as after a partial download, which is no fault
    own.update("sources", exclude=[tiny.CHAIR.model_id + "113"])
    build, _ = tiny.build(own)
    assert build.result("library").indexes["Chair"].meta["shapes"] == ["101", "114"]
    assert len(build.findings["library_readable"].ids) == 2
    elsewhere = Home.at(shutil.copytree(own.path, own.path.with_name("elsewhere")))
    assert tiny.build(elsewhere)[1].version == open_dataset(own).version  # the bad files' paths are no part of it
    own.update("sources", exclude=[tiny.CHAIR.model_id + anno_id for anno_id in ("110", "111")])
    own.update("placement", library_size=2)
    assert len(tiny.build(own)[0].result("library").indexes["Chair"].meta["shapes"]) == 2


def test_corrections_apply(own):
    tiny.build(own)
    corrections = 'scene = "lab"\nreason = "a test"\nobject = '
    with own.settings_file.open("a") as file:
        file.write(
            f"\n[[corrections]]\n{corrections}1\nrotate_deg = 90\n[[corrections]]\n{corrections}2\ndrop = true\n"
        )
    build, after = tiny.build(own)
    assert build.result("retrieval").counts.built == 0
    assert after.objects.status.tolist() == ["labelled", "dropped"]
    assert rooms.degrees_off(after.parts.scan_from_partnet[0], 290) < 3
    assert after.objects.confidence[0] < 0.7  # the fit's, and no longer the search's


def test_a_correction_does_not_pass_to_another_box(own):
    chair, table = ({"center": [x, 0, rooms.FLOOR_M + 0.46], "size": [1.3, 1.3, 0.92]} for x in (-1, 0.6))
    objects = [{"category": "Chair", "box": chair}, {"category": "Table", "box": table}]
    rooms.write_room(own.path / "sources", "lab", ROOM, annotated=False, objects=objects)
    with own.settings_file.open("a") as file:
        file.write('\n[[corrections]]\nscene = "lab"\nobject = 0\nreason = "no chair"\ndrop = true\n')
    assert tiny.build(own)[1].version == tiny.build(own)[1].version
    rooms.write_room(own.path / "sources", "lab", ROOM, annotated=False, objects=objects[1:])
    with pytest.raises(Scan2PartError, match="lab object 0"):
        tiny.build(own)
    own.settings_file.write_text(own.settings_file.read_text().replace("no chair", "no table"))
    assert tiny.build(own)[1].objects.status.tolist() == ["dropped"]


def test_a_category_that_partnet_lacks_overrides_the_label_too(own):
    rooms.write_room(own.path / "sources", "lab", ROOM, objects=[{"instance": 2, "category": "piano"}])
    assert tiny.build(own)[1].objects.status.tolist() == ["labelled", "not in library"]


def test_rooms_are_placed_once_they_have_labels_and_stay_whatever_their_case(own):
    sources, scenes = own.path / "sources", ["lab", "hall", "den", "loft"]
    for scene in scenes[1:]:
        rooms.write_room(sources, f"{scene.title()}/{scene}", ROOM, annotated=False)
    assert set(tiny.build(own)[1].scenes.split) == {"train"}
    for scene in scenes[1:]:
        rooms.write_room(sources, f"{scene.title()}/{scene}", ROOM)
    placed = tiny.build(own)[1].scenes.set_index("scene").split
    assert set(placed) == {"train", "val", "test"}
    for rescan in "abc":
        rooms.write_room(sources, f"{placed[placed == 'test'].index[0].upper()}/{rescan}", ROOM)
    assert tiny.build(own)[1].scenes.set_index("scene").split[placed.index].equals(placed)


def test_the_library_is_a_source_like_any_other(own):
    first = tiny.build(own)[1]
    rooms.add_shapes(own.path / "sources", WIDE_CHAIR)
    own.update("sources", exclude=[tiny.CHAIR.model_id])
    build, second = tiny.build(own)
    assert second.manifest.sources["partnet"] != first.manifest.sources["partnet"]
    assert build.findings["exclusions_known"].passed
    bad = tiny.write(own.path / "sources/partnet/data_v0/102/objs/new-1.obj", "v 0 0")
    assert [fault.file for fault in verify(own).faults] == [str(bad)]


def test_gc_verify_and_pack_know_the_indexes(own, tmp_path):
    tiny.build(own)
    rooms.add_shapes(own.path / "sources", WIDE_CHAIR)
    _, ds = tiny.build(own)
    removed = {name.split("-")[0] for name in gc.collect(own).artifacts}
    assert "libraries/Chair" in removed and "libraries/Table" not in removed
    build, _ = tiny.build(own)
    assert build.result("library").counts.built == build.result("retrieval").counts.built == 0

    packed = type(own).at(pack(ds, tmp_path / "packed").path)
    assert not stored(packed, "libraries") and not verify(packed).faults
    assert len(open_dataset(packed).cad_mesh("lab")[1]) == 12 * 13

    chunk = next(own.path.glob("store/libraries/Chair*/misfit/c.*"))
    chunk.write_bytes(chunk.read_bytes()[::-1])
    assert [fault.file for fault in verify(own).faults] == [str(chunk)]
    assert tiny.build(own)[0].result("library").counts.built == 1


def test_the_sensor_places_a_new_shape_and_a_new_scan(own, monkeypatch):
    monkeypatch.setattr(automation, "SETTLE_S", 0)
    own.update("schedule", poll_sources_s=1e-6)
    with open_instance(own.path / ".dagster") as instance:
        dagster = Deployment(own, instance)
        assert dagster.materialize().is_success and not dagster.tick()
        assert dagster.metadata("retrieval")["objects"] == 2
        assert dagster.input_version("retrieval", "library") == dagster.version("library")
        rooms.add_shapes(own.path / "sources", WIDE_CHAIR)
        assert {"library", "retrieval", "dataset"} <= dagster.tick()
        assert open_dataset(own).objects.anno_id[0] == "102"
        rooms.write_room(own.path / "sources", "hall", ROOM)
        assert dagster.tick() and dagster.metadata("retrieval")["built"] == 1
        dagster.settle()
        assert set(dagster.colours().values()) == {"FRESH"}


SCENE = tiny.SCENES[0]


@pytest.fixture
def scannet(tmp_path):
    """Scan2CAD has left out the table."""
    home = tiny.make_home(tmp_path / "scannet", [SCENE])
    home.update("voxels", sizes_cm=[5])
    tiny.write_instances(home.path / "sources", SCENE)
    tiny.edit_annotations(home.path / "sources", lambda records: records[0]["aligned_models"].pop(1))
    return home


def labelled(ds):
    return ds.objects[ds.objects.status == "labelled"][["object", "instance", "placed_by"]].to_numpy().tolist()


def test_scannet_looks_at_no_library_unless_asked(scannet, monkeypatch):
    monkeypatch.delattr("scan2part_core.sources.partnet.library.loose_ids")
    assert labelled(tiny.build(scannet)[1]) == [[0, 2, "scan2cad"]]


def test_retrieve_missing_adds_only_what_scan2cad_lacks(scannet):
    scannet.update("placement", retrieve_missing=True)
    assert labelled(tiny.build(scannet)[1]) == [[0, 2, "scan2cad"], [1003, 3, "retrieval"]]
    with scannet.settings_file.open("a") as file:
        file.write(f'\n[[corrections]]\nscene = "{SCENE}"\nobject = 0\nreason = "a test"\ndrop = true\n')
    assert labelled(tiny.build(scannet)[1]) == [[1003, 3, "retrieval"]]


def test_retrieve_missing_needs_no_scan2cad_but_never_drops_it_unasked(scannet):
    scannet.update("placement", retrieve_missing=True)
    tiny.build(scannet)
    for source in "scan2cad", "shapenet":
        shutil.rmtree(scannet.path / "sources" / source)
    with pytest.raises(Scan2PartError, match=r"nothing_vanished.*\n.*scan2cad"):
        tiny.build(scannet, attended=False)
    assert labelled(tiny.build(scannet)[1]) == [[1002, 2, "retrieval"], [1003, 3, "retrieval"]]


def test_retrieve_missing_names_a_missing_instance_file(scannet):
    scannet.update("placement", retrieve_missing=True)
    next(scannet.path.rglob("*.aggregation.json")).unlink()
    with pytest.raises(Scan2PartError, match=r"(?s)aggregation.json.*retrieve_missing"):
        tiny.build(scannet)
