"""Source folders as users have them: nested, partial or damaged."""

import os
import shutil

import pytest

from scan2part_core.base.errors import InputErrors
from scan2part_core.io.ply import parse_ply
from scan2part_core.stages.build import Build
from tests import tiny
from tests.sources.meshes import ply_file


@pytest.fixture
def home(tmp_path):
    return tiny.make_home(tmp_path / "Données [v2] (copy)")


@pytest.fixture
def root(home):
    return home.path / "sources"


def faults(home):
    with pytest.raises(InputErrors) as caught:
        tiny.build(home)
    return caught.value.faults


@pytest.mark.parametrize(
    "moves",
    [
        {"shapenet": "ShapeNetCore.v2/ShapeNetCore.v2", "scannet": "ScanNet", "partnet/data_v0": "partnet/data"},
        {"shapenet": "shapenet/ShapeNetCore.v2", "scannet/scans": "scannet/v2/scans"},
        {"shapenet/03001627": "shapenet/03001627/03001627", "partnet/data_v0": "partnet/data_v0_chunk/data_v0"},
        {"scan2cad": "scan2cad/Routines/Script", "partnet/data_v0/101": "partnet/101"},
        {"partnet/all_valid_anno_info.txt": "partnet/stats/all_valid_anno_info.txt"},
        {"partnet/all_valid_anno_info.txt": "partnet/no index, so meta.json serves"},
    ],
    ids=range(6),
)
def test_the_usual_nestings_give_the_same_version(home, root, loose_version, moves):
    for old, new in moves.items():
        moving = (root / old).rename(home.path / "moving")
        (root / new).parent.mkdir(parents=True, exist_ok=True)
        moving.rename(root / new)
    tiny.write(next(root.rglob("objs")) / "._new-0.obj", b"\0\5\26\7")
    assert tiny.build(home)[1].version == loose_version


def test_ascii_scans_and_windows_meshes_give_the_same_voxels(home, root):
    scene, before = tiny.SCENES[0], tiny.build(home)[1]
    for path in (tiny.mesh_file(root, scene), tiny.labels_file(root, scene)):
        ply = parse_ply(path.read_bytes())
        positions = ply.positions().tolist()
        tiny.write(path, ply_file(positions, ply.triangles(), ply.colours(), labels=ply.vertex.get("label")))
    for path in root.rglob("*.obj"):
        tiny.write(path, b"\xef\xbb\xbfmtllib absent.mtl\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    old, new = before.voxels(scene, 5), tiny.build(home)[1].voxels(scene, 5)
    for column in ("coords", "sdf", "rgb", "nyu40", "part"):
        assert getattr(old, column).tobytes() == getattr(new, column).tobytes()


def test_one_pass_lists_every_bad_scan_and_builds_the_sound_ones(home, root):
    missing, empty, cut = (tiny.mesh_file(root, scene) for scene in tiny.SCENES[:3])
    missing.unlink()
    os.truncate(empty, 0)
    os.truncate(cut, cut.stat().st_size - 5)
    (unlabelled := tiny.labels_file(root, tiny.SCENES[3])).unlink()
    causes = {fault.file: fault.cause[:13] for fault in faults(home)}
    assert causes == {
        **{str(missing): "it is missing", str(empty): "it is empty"},
        **{str(cut): "it is cut off", str(unlabelled): "it is missing"},
    }
    home.update("sources", exclude=list(tiny.SCENES[:4]))
    assert tiny.build(home)[0].result("voxels").counts.reused == 1


@pytest.mark.parametrize("damage", ["no models/", "empty", "no faces", "no piece", "no objs/", "no tree"])
def test_a_listed_model_with_bad_files_is_a_fault_that_exclude_repairs(home, root, damage):
    model, shape = tiny.model_file(root, tiny.TABLE), root / "partnet/data_v0/202"
    {
        "no models/": lambda: shutil.rmtree(model.parent),
        "empty": lambda: model.write_text(""),
        "no faces": lambda: model.write_text("# nothing\n"),
        "no piece": (shape / "objs/new-1.obj").unlink,
        "no objs/": lambda: shutil.rmtree(shape / "objs"),
        "no tree": (shape / "result_after_merging.json").unlink,
    }[damage]()
    (fault,) = faults(home)
    assert f'add "{tiny.TABLE.model_id}" to [sources] exclude' in fault.fix
    home.update("sources", exclude=[tiny.TABLE.model_id])
    assert set(tiny.build(home)[1].parts.model_id) == {tiny.CHAIR.model_id}


def test_a_model_that_partnet_lacks_is_counted(home):
    objects = Build(home).result("catalog").objects[tiny.SCENES[0]]
    assert [placed.status for placed in objects] == ["labelled", "labelled", "no annotation"]


def test_absent_sources_are_named_together_with_their_forms(home, root):
    shutil.rmtree(root / "shapenet")
    shutil.rmtree(root / "scannet/scans")
    scannet, shapenet = faults(home)
    assert "github.com/ScanNet" in scannet.fix and "datasets/ShapeNet/ShapeNetCore" in shapenet.fix


def test_a_folder_with_none_of_the_scans_is_one_fault(home, root):
    (root / "scannet/scans").rename(root / "scannet/elsewhere")
    (fault,) = faults(home)
    assert "all 5 that the build needs are missing" in fault.cause
