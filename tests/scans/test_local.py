"""The `local` source, on tiny scans."""

import json
import shutil

import numpy as np
import pytest

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.ids import folded
from scan2part_core.geometry.scan import MarkedObject
from scan2part_core.geometry.transforms import affine, apply
from scan2part_core.sources.local.source import Local
from scan2part_core.sources.registry import open_sources
from scan2part_core.stages.build import Build
from scan2part_pipelines import automation
from scan2part_pipelines.instance import open_instance
from scan2part_training.scoring.leakage import rooms_of
from tests import tiny
from tests.pipelines.commands import answer, run
from tests.pipelines.deployment import Deployment
from tests.scans import files

CHAIR_AT, TABLE_AT = (-0.8, 0, 0), (0.7, 0.2, 0)
OWN_FROM_PARTNET = affine(np.diag([-0.5, 0.5, -0.5]), [0.05, 0.4, 0.15])  # undoes `tiny.write_shape`
Z_UP = files.Y_UP.T
ODD_IDS = ["Küche 2.v1", "<b>&amp; 'x' #1%20?", "会议室", "-n", "0012"]


def tiny_room():
    """A floor, a chair and a table, as instances 1, 4 and 7."""
    floor = np.array([[-2, -2, 0], [2, -2, 0], [2, 2, 0], [-2, 2, 0.0]]), np.array([[0, 1, 2], [0, 2, 3]])
    meshes = [floor]
    for shape, at in (tiny.CHAIR, CHAIR_AT), (tiny.TABLE, TABLE_AT):
        vertices, faces = tiny.joined(shape.meshes())
        meshes.append((vertices @ Z_UP.T + at, faces))
    sizes = [len(vertices) for vertices, _ in meshes]
    label, instance = (np.repeat(np.array(ids, "u1"), sizes) for ids in ([2, 5, 7], [1, 4, 7]))
    return files.Room(*tiny.joined(meshes), np.stack([30 * label] * 3, axis=1), label), instance


def placed(room, shape=tiny.CHAIR, at=CHAIR_AT):
    pose = room.file_from_clean @ affine(Z_UP, at) @ OWN_FROM_PARTNET
    return {"shape": shape.anno_id, "scan_from_partnet": pose.ravel().tolist()}


def add_scan(home, name, linear=((1, 0, 0), (0, 1, 0), (0, 0, 1)), **described):
    clean, instance = tiny_room()
    room, path = clean.moved(linear), home.path / "sources/local" / f"{name}.ply"
    colours = dict(zip(("red", "green", "blue"), room.rgb.T, strict=True))
    tiny.write(path, files.ply(room, **colours, label=room.label, instance=instance))
    keys = {"up": "+z", "unit_m": 1, "objects": [placed(room) | {"instance": 4}]} | described
    tiny.write(path.with_name(path.stem + ".json"), json.dumps(keys))
    return path


@pytest.fixture
def own(tmp_path):
    """A home whose sources are only local/ and partnet/."""
    home = tiny.make_home(tmp_path / "home", tiny.SCENES[:1])
    for source in "scannet", "scan2cad", "shapenet":
        shutil.rmtree(home.path / "sources" / source)
    home.update("voxels", sizes_cm=[5])
    add_scan(home, "lab")
    return home


def local_source(home):
    return open_sources(home, home.settings()).get(Local)


def marked(home, scene):
    return local_source(home).marked[scene]


def test_a_scan_in_other_axes_and_units_is_voxelized_upright_and_answered_in_its_own_frame(own):
    linear = 1000 * files.Y_UP
    room = tiny_room()[0].moved(linear)
    add_scan(own, "phone", linear, up="Y", unit_m=0.001, objects=[placed(room) | {"instance": 4}])
    _, ds = tiny.build(own)
    users = ds.objects[ds.objects.placed_by == "user"]
    assert users[["scene", "object", "instance"]].values.tolist() == [["lab", 4, 4], ["phone", 4, 4]]
    for scene in "lab", "phone":
        voxels = ds.voxels(scene, 5)
        seat = voxels.centres_m[np.isin(voxels.part, [0]) & (voxels.nyu40 == 5)]
        np.testing.assert_allclose(seat.mean(axis=0), np.add(CHAIR_AT, [0, 0, 0.45]), atol=0.04)
    phone = ds.vertices("phone")
    np.testing.assert_allclose(apply(phone.scan_from_file, room.vertices), tiny_room()[0].vertices, atol=1e-6)
    assert (phone.part[room.label == 5] >= 0).all() and (phone.part[room.label == 2] == -1).all()


def test_a_room_is_one_however_it_is_typed():
    assert len({folded(room) for room in ("Küche 1", "ku\u0308che 1", "KÜCHE\xa01 ")}) == 1


def test_rooms_are_explicit_and_stay_in_one_split(home):
    for name, described in {
        "Lab/monday": {},
        "Lab/tuesday": {},
        "friday": {"room": "lab"},
        "Lab/elsewhere": {"room": "hall"},
        "scene0001_07": {},
        "alone": {},
    }.items():
        add_scan(home, name, **described)
    home.update("voxels", sizes_cm=[10])
    _, ds = tiny.build(home)
    rooms = {room.lower(): sorted(scenes) for room, scenes in ds.scenes.groupby("room").scene}
    assert rooms["lab"] == ["friday", "monday", "tuesday"] and rooms["hall"] == ["elsewhere"]
    assert rooms["scene0001"] == ["scene0001_00", "scene0001_07"] and rooms["alone"] == ["alone"]
    assert ds.scenes.groupby("room").split.nunique().max() == 1
    assert len(rooms_of(["friday", "monday"], ds)) == 1

    add_scan(home, "alone", room="hall")
    build, ds = tiny.build(home)
    assert build.result("voxels").counts.built == 0 and (ds.scenes.room == "hall").sum() == 2
    assert ds.scenes.groupby("room").split.nunique().max() == 1


def test_free_form_ids_work_everywhere(own, tmp_path):
    for scene in ODD_IDS:
        add_scan(own, scene.replace("ü", "u\u0308"))  # as macOS stores it
    tiny.write(own.path / "test.txt", "KÜCHE 2.V1\n")
    own.update("split", preset="scannet", test_list="test.txt")
    own.update("sources", exclude=["LAB"])
    _, ds = tiny.build(own)
    assert sorted(ds.scenes.scene) == sorted(ODD_IDS)
    assert ds.scenes.scene[ds.scenes.split == "test"].tolist() == ODD_IDS[:1]
    assert all(name.isascii() and not set(name) & set(" #%?<") for name in ds.artifacts())
    assert answer(own, "trace", "küche 2.v1", "0")["scene"] == ODD_IDS[0]
    for command in ("view", ODD_IDS[1], "--no-open"), ("report",):
        run(own, *command, "--out", str(tmp_path / "page.html"))
        assert "<b>&amp;" not in (tmp_path / "page.html").read_text("utf-8")
    run(own, "export", "ply", str(tmp_path / "ply"))
    assert sorted(path.stem for path in (tmp_path / "ply").glob("*.ply")) == sorted(ODD_IDS)


def test_adding_a_file_triggers_the_sensor_and_builds_only_that_scan(own, monkeypatch):
    monkeypatch.setattr(automation, "SETTLE_S", 0)
    own.update("schedule", poll_sources_s=0.001)
    with open_instance(own.path / ".dagster") as instance:
        dagster = Deployment(own, instance)
        assert dagster.materialize().is_success and not dagster.tick()
        add_scan(own, "new room")
        assert {"local", "voxels_5cm", "dataset"} <= dagster.tick()
        assert [dagster.metadata("voxels_5cm")[key] for key in ("built", "reused")] == [1, 1]
        assert dagster.metadata("dataset")["scans"] == 2 and not dagster.tick()


def test_instances_and_boxes_are_marked_for_retrieval(own):
    linear = 100 * files.Y_UP
    table = {"category": "Table", "box": {"center": [70, 37.5, -20], "size": [100, 75, 60]}}
    bin_ = {"category": "TrashCan", "box": {"center": [0, 20, -150], "size": [30, 40, 20], "heading_deg": 30}}
    add_scan(own, "lab", linear, up="+y", unit_m=0.01, objects=[{"instance": 4, "category": "Chair"}, table, bin_])
    chair, table, bin_ = marked(own, "lab")
    assert chair == MarkedObject(4, "Chair", 5, 4)
    assert (table.number, table.name, bin_.number, bin_.instance) == (8, "Table", 9, -1)
    np.testing.assert_allclose(np.hstack(bin_.box), [0, 1.5, 0.2, 0.3, 0.2, 0.4, 30], atol=1e-9)

    add_scan(own, "lab")
    assert [one.number for one in marked(own, "lab")] == [7]


def test_a_changed_texture_changes_the_scan_and_no_file_outside_is_read(own, simulated_room):
    data, sidecars = files.textured_obj(simulated_room)
    folder = own.path / "sources/local/Flat"
    tiny.write(folder / "flat.obj", data)
    tiny.write(folder / "My Room.mtl", sidecars["my room.mtl"].replace(b"/", b"\\"))
    texture = tiny.write(folder / "textures/skin.png", sidecars["textures/skin.png"])
    source = local_source(own)
    assert source.summaries.items["flat"]["notes"] == () and source.listing.unused == []
    texture.write_bytes(texture.read_bytes() + b"\0")
    assert local_source(own).digests["flat"] != source.digests["flat"]

    texture.rename(own.path / "sources/skin.png")
    tiny.write(folder / "My Room.mtl", "newmtl skin\nmap_Kd ../../skin.png\n")
    assert "'../../skin.png' is missing" in local_source(own).summaries.items["flat"]["notes"][0]


def test_no_file_is_ignored_without_a_word(own):
    for name in "notes.txt", "lba.json", "lab.e57", ".hidden.ply", "photos/a.jpg", ".DS_Store", "._lab.ply":
        tiny.write(own.path / "sources/local" / name, "x")
    assert [entry.partition(" (")[0] for entry in local_source(own).listing.unused] == [
        ".hidden.ply",
        "lab.e57",
        "lba.json",
        "notes.txt",
        "photos/a.jpg",
    ]


BOX = {"center": [0, 0, 0], "size": [1, 1, 1]}
COLUMN_MAJOR = affine(np.eye(3), [1, 2, 3]).T.ravel().tolist()


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("hall.e57", "x", "e57 files are not read.*export it as"),
        ("a/b/hall.ply", "x", "more than one folder deep"),
        ("other/LAB.glb", "x", "has the same id"),
        ("hall.laz", "", "it is empty.*export or copy it again"),
        ("hall.glb", "<html>", "not a valid GLB"),
        ("hall.obj", tiny.obj_text(*tiny.box((0, 0, 0), (1, 1, 1))), r"state `up` in \S*hall.json"),
        ("lab.json", "{'up': 'z'}", "not JSON"),
        ("lab.json", {"units_m": 1}, "did you mean unit_m"),
        ("lab.json", {"objects": [{"box": BOX}]}, "a box needs a category"),
        ("lab.json", {"objects": [{"instance": 3}]}, "instance 3, which no vertex"),
        ("lab.json", {"objects": [{"shape": 101, "scan_from_partnet": COLUMN_MAJOR}]}, "row by row"),
        ("lab.json", {"objects": [placed(tiny_room()[0]) | {"shape": "999"}]}, "PartNet has no such shape"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_named_with_its_cause_and_the_others_are_built(own, name, content, told):
    add_scan(own, "sound")
    text = content if isinstance(content, str) else json.dumps({"up": "+z", "unit_m": 1} | content)
    tiny.write(own.path / "sources/local" / name, text)
    with Build(own) as build:
        assert "sound" in build.result("voxels").surveys
        with pytest.raises(Scan2PartError, match=f"(?s){told}"):
            build.publish()
    own.update("sources", exclude=["lab", "hall"])
    assert tiny.build(own)[1].scenes.scene.tolist() == ["sound"]
