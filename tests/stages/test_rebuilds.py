"""What is built again after a change, and what a version's id depends on."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.base.errors import InputErrors
from scan2part_core.io.files import LooseFile
from scan2part_core.stages import dag
from scan2part_core.stages.fan_out import ItemCounts
from scan2part_core.stages.voxels import voxels
from scan2part_core.store.artifacts import Store
from tests import tiny

SCENE = tiny.SCENES[2]


@pytest.fixture
def first(home):
    return tiny.build(home)[1]


@pytest.fixture
def touched(monkeypatch):
    """Every source file that is read, and every artifact that is read or written, from now on."""
    names = []
    for owner, method, name_of in (
        (LooseFile, "read", lambda file: file.name),
        (Store, "read", lambda store, record, file: record.name),
        (Store, "put", lambda store, name, files, meta: name),
    ):
        real = getattr(owner, method)

        def spy(*arguments, real=real, name_of=name_of):
            names.append(name_of(*arguments))
            return real(*arguments)

        monkeypatch.setattr(owner, method, spy)
    return names


def nudge(records):
    records[2]["aligned_models"][0]["trs"]["translation"][0] += 0.05


def test_a_second_build_does_no_work(home, first, touched):
    build, second = tiny.build(home)
    assert (second.version, build.result("shape_alignments").counts, build.result("voxels").counts) == (
        first.version,
        ItemCounts(0, 2, 0, 0),
        ItemCounts(0, 5, 0, 0),
    )
    assert {name.partition("/")[0] for name in touched} == {"tables", "builds"}


def test_a_new_threshold_opens_no_voxel_store_and_moves_no_room(home, first, touched):
    home.update("taxonomy", threshold=700)
    second = tiny.build(home)[1]
    assert {name.partition("/")[0] for name in touched} == {"tables", "versions", "builds"}
    assert second.manifest.tables == first.manifest.tables
    old = open_dataset(home, first.version)
    assert old.voxels(SCENE, 5).labels(3).max() > open_dataset(home).voxels(SCENE, 5).labels(3).max()


def test_an_edited_annotation_rebuilds_only_its_scan(home, sources, first):
    tiny.edit_annotations(sources, nudge)
    build, second = tiny.build(home)
    assert (build.result("shape_alignments").counts.built, build.result("voxels").counts.built) == (0, 1)
    assert set(second.stores.scene[second.stores.artifact != first.stores.artifact]) == {SCENE}


def test_an_edit_that_keeps_size_and_mtime_is_seen(home, sources, first):
    file = tiny.labels_file(sources, SCENE)
    status, data = file.stat(), bytearray(file.read_bytes())
    data[data.index(b"end_header\n") + 11 + 16] = 9
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert 9 in tiny.build(home)[1].voxels(SCENE, 5).nyu40


def test_a_new_size_reuses_the_others_and_counts_stay_at_5_cm(home, first):
    home.update("voxels", sizes_cm=[2, 10])
    second = tiny.build(home)[1]
    assert set(second.stores.query("size_cm == 2").artifact) == set(first.stores.query("size_cm == 2").artifact)
    assert second.occurrences.equals(first.occurrences)
    assert len(second.voxels(SCENE, 10)) < len(first.voxels(SCENE, 5))


def test_a_new_revision_of_the_algorithm_rebuilds(home, first, monkeypatch):
    revised = replace(voxels, revision=voxels.revision + 1)
    monkeypatch.setattr(dag, "STAGES", [revised if stage is voxels else stage for stage in dag.STAGES])
    assert tiny.build(home)[0].result("voxels").counts.built == 5


def test_the_id_depends_on_no_folder_order_worker_count_or_store(tmp_path):
    scenes = [f"scene{room:04}_00" for room in range(10)]
    one, other = tiny.make_home(tmp_path / "one", scenes), tiny.make_home(tmp_path / "öther [2]", scenes[::-1])
    other.update("compute", workers=2)
    version = tiny.build(one)[1].version
    assert tiny.build(other)[1].version == version
    other.update("store", url=f"memory:/{tmp_path}")
    in_memory = tiny.build(other)[1]
    assert in_memory.version == version
    np.testing.assert_equal(in_memory.voxels(scenes[3], 2).columns(), open_dataset(one).voxels(scenes[3], 2).columns())
    in_memory.store.fs.store.clear()


def test_an_override_is_recorded_and_does_not_move_the_latest(home, first):
    build, once = tiny.build(home, {"taxonomy": {"threshold": 700}})
    assert (once.settings.taxonomy.threshold, open_dataset(home).version) == (700, first.version)
    assert build.versions.history()[-1].overrides == {"taxonomy.threshold": 700}


def test_keep_holds_rooms_and_places_only_new_ones(home, sources, first):
    tiny.write_sources(sources, [*tiny.SCENES, "scene0003_01", *(f"scene001{room}_00" for room in range(5))])
    home.update("split", keep=first.version, seed=7)
    before, after = (dataset.scenes.set_index("scene").split for dataset in (first, tiny.build(home)[1]))
    assert after[before.index].equals(before)
    assert after["scene0003_01"] == before["scene0003_00"]


def test_a_list_of_test_scans_counts_by_its_content(home, first):
    tiny.write(home.path / "list.txt", "\ufeffSCENE0000_00\r\n\r\nscene0000_01\r\nscene0999_00")
    home.update("split", preset="scannet", test_list="list.txt")
    listed = tiny.build(home)[1]
    assert listed.scenes.query("split == 'test'").scene.tolist() == ["scene0000_00", "scene0000_01"]
    tiny.write(home.path / "other.txt", "scene0999_00\nscene0000_01\nscene0000_00\n")
    home.update("split", test_list="other.txt")
    assert tiny.build(home)[1].version == listed.version


@pytest.mark.parametrize("harm", ["delete", "flip"])
def test_a_damaged_chunk_names_the_scan_and_the_next_build_repairs_it(home, first, harm):
    chunk, whole = home.path / first.zarr_url(SCENE, 2) / "part/c.0", first.voxels(SCENE, 2)
    data = chunk.read_bytes()
    chunk.unlink() if harm == "delete" else chunk.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    with pytest.raises(Scan2PartError, match=SCENE):
        first.voxels(SCENE, 2)
    build, fixed = tiny.build(home)
    assert (fixed.version, build.result("voxels").counts.built) == (first.version, 1)
    np.testing.assert_equal(fixed.voxels(SCENE, 2).columns(), whole.columns())


def test_every_bad_file_is_listed_and_the_sound_scans_are_kept(home, sources):
    cut, missing = tiny.mesh_file(sources, tiny.SCENES[0]), tiny.mesh_file(sources, tiny.SCENES[1])
    cut.write_bytes(cut.read_bytes()[:-100])
    shutil.rmtree(missing.parent)
    with pytest.raises(InputErrors) as raised:
        tiny.build(home)
    assert {fault.file for fault in raised.value.faults} == {str(cut), str(missing)}
    assert not home.store().names("versions")
    home.update("sources", exclude=list(tiny.SCENES[:2]))
    build, dataset = tiny.build(home)
    assert (build.result("voxels").counts, dataset.scenes.scene.tolist()) == (
        ItemCounts(0, 3, 0, 0),
        list(tiny.SCENES[2:]),
    )


def test_excluding_a_broken_model_leaves_it_unlabelled(home, sources):
    tiny.model_file(sources, tiny.CHAIR).write_text("")
    with pytest.raises(InputErrors, match=tiny.CHAIR.model_id):
        tiny.build(home)
    home.update("sources", exclude=[tiny.CHAIR.model_id])
    assert tiny.build(home)[1].objects.status[:2].tolist() == ["excluded", "labelled"]


def test_scans_without_any_part_are_a_dataset_too(home):
    home.update("sources", exclude=[tiny.CHAIR.model_id, tiny.TABLE.model_id])
    dataset = tiny.build(home)[1]
    assert (len(dataset.parts), len(dataset.scenes), dataset.taxonomy.classes(1)) == (0, 5, [])
    assert set(dataset.voxels(SCENE, 5).labels(1)) == {-1}


def test_the_paper_protocol_is_one_choice(home, first):
    home.update("split", preset="scannet", test_list=str(tiny.write(home.path / "authors.txt", "scene0000_01")))
    home.update(protocol="paper")
    paper = tiny.build(home)[1]
    assert (first.follows_paper, paper.follows_paper, len(paper.taxonomy.classes(3))) == (False, True, 79)
    ours, theirs = (dataset.voxels(SCENE, 2).view("objects") for dataset in (first, paper))
    assert (2 in ours.nyu40, 2 in theirs.nyu40) == (False, True)
    assert not tiny.build(home, {"voxels": {"reach_m": 0.1}})[1].follows_paper
