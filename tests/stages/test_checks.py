"""Each check passes on sound data and fails, naming the offenders, on data broken for it."""

import json
import shutil

import pytest

from scan2part_core import Scan2PartError
from scan2part_core.stages.build import Build
from scan2part_core.stages.dag import build_stages
from tests import oracle, real, tiny
from tests.retrieval import rooms

SCENE = tiny.SCENES[2]
CHECKS = {check.name: (stage.name, check) for stage in build_stages().values() for check in stage.checks}


def displace(sources, objects):
    def move(records):
        for number in objects:
            records[2]["aligned_models"][number]["trs"]["translation"][1] += 3

    tiny.edit_annotations(sources, move)


def no_label_files(home, sources):
    for scene in tiny.SCENES:
        tiny.labels_file(sources, scene).unlink()


def a_missing_scan(home, sources):
    tiny.mesh_file(sources, SCENE).unlink()


def a_mistyped_exclusion(home, sources):
    home.update("sources", exclude=["scene0001_0", tiny.UNANNOTATED])


def a_shrunken_index(home, sources):
    tiny.build(home)
    index = sources / "partnet/all_valid_anno_info.txt"
    index.write_text(index.read_text().splitlines()[0])


def a_chair_without_its_arm(home, sources):
    tiny.write(
        tiny.model_file(sources, tiny.CHAIR),
        tiny.obj_text(*tiny.joined(tiny.CHAIR.meshes()[:3] + tiny.CHAIR.meshes()[4:])),
    )


def a_piece_that_is_no_mesh(home, sources):
    tiny.write(sources / "partnet/data_v0/202/objs/new-1.obj", "v 0 0")


def a_tiny_piece_missing(home, sources):
    tree = sources / "partnet/data_v0/101/result_after_merging.json"
    [root] = json.loads(tree.read_text())
    root["children"].append({"name": "chair_head", "objs": ["never-published"]})
    tiny.write(tree, json.dumps([root]))


def a_floating_table(home, sources):
    displace(sources, [1])


def another_frame(home, sources):
    tiny.write_sources(sources, shapes=(tiny.CHAIR, tiny.TABLE, tiny.CHAIR))
    displace(sources, [0, 1, 2])


def a_huge_threshold(home, sources):
    home.update("taxonomy", threshold=10**9)


def a_part_that_no_chair_has(home, sources):
    home.update("taxonomy", merge=["Chair/chair_head"])


def a_new_threshold_beside_keep(home, sources):
    home.update("taxonomy", keep=tiny.build(home)[1].version, threshold=700)


def the_paper_without_result_json(home, sources):
    home.update("taxonomy", preset="paper")


def half_a_room_for_testing(home, sources):
    tiny.write(home.path / "test.txt", "scene0000_01")
    home.update("split", preset="scannet", test_list="test.txt")


def one_room(home, sources):
    home.update("sources", scenes=[SCENE])


def no_models_in_a_scan(home, sources):
    tiny.edit_annotations(sources, lambda records: records[2]["aligned_models"].clear())


def no_table_in_the_test_set(home, sources):
    tiny.write_sources(sources, [f"scene{room:04}_00" for room in range(14)])
    tiny.edit_annotations(sources, lambda records: [record["aligned_models"].pop(1) for record in records[:3]])
    tiny.write(home.path / "test.txt", "scene0000_00\nscene0001_00\nscene0002_00")
    home.update("split", preset="scannet", test_list="test.txt")


def a_grey_local_scan_and_a_note(home, sources):
    tiny.write(sources / "local/notes.txt", "scanned on Monday")
    tiny.write(sources / "local/lab.obj", tiny.obj_text(*tiny.box((0, 0, 0), (500, 500, 700))))
    tiny.write(sources / "local/lab.json", '{"up": "+z", "unit_m": 0.001}')


def a_local_scan_with_a_bed_and_an_odd_table(home, sources):
    room = rooms.make_room([(rooms.BED, -1, 0, 0), (rooms.CROSS, 1, 0, 0)])
    rooms.write_room(sources, "lab", room)
    rooms.add_shapes(sources, rooms.variant(tiny.TABLE, "203", 1))
    tiny.write(sources / "partnet/data_v0/203/objs/new-1.obj", "v 0 0")


def a_library_that_lost_its_bed(home, sources):
    rooms.write_room(sources, "lab", rooms.make_room([(rooms.BED, 0, 0, 0)]))
    rooms.add_shapes(sources, rooms.BED)
    tiny.build(home)
    shutil.rmtree(sources / "partnet/data_v0" / rooms.BED.anno_id)
    with pytest.raises(Scan2PartError, match="library_kept"):
        tiny.build(home, attended=False)


def a_corrected_box_that_another_replaced(home, sources):
    def write_box(x):
        chair = {"category": "Chair", "box": {"center": [x, 0, 0.9], "size": [0.7, 0.7, 1]}}
        rooms.write_room(sources, "lab", rooms.make_room(), annotated=False, objects=[chair])

    write_box(-1)
    with home.settings_file.open("a") as file:
        file.write('\n[[corrections]]\nscene = "lab"\nobject = 0\nreason = "no chair"\ndrop = true\n')
    tiny.build(home)
    write_box(0.6)


BROKEN = {
    "corrections_on_target": (a_corrected_box_that_another_replaced, "lab object 0", True),
    "library_kept": (a_library_that_lost_its_bed, "Bed", False),
    "library_readable": (a_local_scan_with_a_bed_and_an_odd_table, "new-1.obj", False),
    "library_complete": (a_local_scan_with_a_bed_and_an_odd_table, "Bed", False),
    "objects_retrieved": (a_local_scan_with_a_bed_and_an_odd_table, "lab object 2", False),
    "local_files_used": (a_grey_local_scan_and_a_note, "notes.txt", False),
    "local_scans_as_saved": (a_grey_local_scan_and_a_note, "lab (it has no colours", False),
    "scannet_labels_present": (no_label_files, SCENE, False),
    "sources_complete": (a_missing_scan, SCENE, True),
    "exclusions_known": (a_mistyped_exclusion, "scene0001_0", False),
    "index_complete": (a_shrunken_index, tiny.TABLE.anno_id, False),
    "nothing_vanished": (a_shrunken_index, tiny.TABLE.model_id, False),
    "shapes_readable": (a_piece_that_is_no_mesh, "new-1.obj", False),
    "shapes_whole": (a_tiny_piece_missing, f"shape {tiny.CHAIR.anno_id} (lacks 1)", False),
    "shapes_match": (a_chair_without_its_arm, tiny.CHAIR.model_id, False),
    "objects_fit": (a_floating_table, f"{SCENE} object 1", False),
    "scans_fit": (another_frame, SCENE, True),
    "classes_kept": (a_huge_threshold, "1000000000", True),
    "class_map_matches": (a_part_that_no_chair_has, "Chair/chair_head", False),
    "kept_classes_agree": (a_new_threshold_beside_keep, "threshold", False),
    "original_names_present": (the_paper_without_result_json, tiny.TABLE.anno_id, False),
    "rooms_in_one_set": (half_a_room_for_testing, "scene0000", True),
    "sets_filled": (one_room, "test", False),
    "furniture_labelled": (no_models_in_a_scan, SCENE, False),
    "classes_balanced": (no_table_in_the_test_set, "Table (0%)", False),
    "classes_in_every_set": (no_table_in_the_test_set, "Table (test)", False),
}


def test_every_check_passes_on_sound_data(home):
    with Build(home) as build:
        assert {name: build.finding(*CHECKS[name]).ids for name in CHECKS} == {name: [] for name in BROKEN}


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_fails_on_data_broken_for_it(home, sources, name):
    harm, offender, blocks = BROKEN[name]
    harm(home, sources)
    with Build(home) as build:
        finding, builds = build.finding(*CHECKS[name]), len(build.versions.history())
    assert finding.blocking == blocks
    assert any(offender in listed for listed in finding.ids)
    if stopped := blocks or name == "shapes_readable":  # `sources_complete` stops that build
        with pytest.raises(Scan2PartError, match=offender):
            tiny.build(home)
    else:
        tiny.build(home)
    assert len(build.versions.history()) == builds + (not stopped)


def test_the_authors_split_may_share_rooms(home, sources):
    half_a_room_for_testing(home, sources)
    home.update("split", preset="authors")
    assert tiny.build(home)[1].scenes.split[:2].tolist() != ["test", "test"]


def a_model_cut_short(home, sources):
    file = tiny.model_file(sources, tiny.CHAIR)
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:70]))


@pytest.mark.parametrize(("harm", "lost"), [(no_label_files, "label files"), (a_model_cut_short, tiny.CHAIR.model_id)])
def test_an_automatic_build_never_loses_labels(home, sources, harm, lost):
    tiny.build(home)
    harm(home, sources)
    with pytest.raises(Scan2PartError, match=lost):
        tiny.build(home, attended=False)


def test_two_objects_that_both_miss_their_scan_block(home, sources):
    displace(sources, [0, 1])
    with pytest.raises(Scan2PartError, match="scans_fit"):
        tiny.build(home)


def test_an_automatic_build_never_shrinks_the_dataset(home, sources):
    home.update("sources", scenes="present")
    tiny.build(home)
    shutil.rmtree(tiny.mesh_file(sources, SCENE).parent)
    with pytest.raises(Scan2PartError, match=SCENE):
        tiny.build(home, attended=False)
    home.update("sources", exclude=[SCENE])
    assert len(tiny.build(home, attended=False)[1].scenes) == 4


@pytest.mark.parametrize(("degrees", "shift"), [(20, [-1.2, -2.2, 0]), (90, [1.5, -1.7, 0]), (170, [1.9, 1.1, -0.05])])
def test_an_axis_aligned_copy_of_the_real_scan_is_refused(samples, home, sources, degrees, shift):
    shutil.rmtree(sources)
    real.copy_shapes(samples, sources)
    real.write_moved(
        sources, real.ROOM, oracle.read_scan(samples / "room", real.ROOM), real.room_record(samples), degrees, shift
    )
    tiny.write(tiny.annotations_file(sources), tiny.annotations_file(samples / "room").read_bytes())
    with pytest.raises(Scan2PartError, match="different frames"):
        tiny.build(home)
