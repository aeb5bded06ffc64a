import json

import pytest

from scan2part_core.base.errors import FormatError
from scan2part_core.sources.partnet.meshes import read_shape
from scan2part_core.sources.partnet.shapes import TREE, choose, parse_index, parse_meta
from scan2part_core.sources.partnet.tree import parse_parts
from scan2part_core.sources.protocols import Annotation
from tests.sources.test_scannet import pinned

INDEX = "10 2 Chair abc alice\n9 1 Chair abc bob\n300 1 StorageFurniture 0de carol\n"


def node(name, objs, *children):
    return {"id": 0, "name": name, "text": "Something Else", "objs": objs.split(), "children": list(children)}


def parts(root):
    return parse_parts(json.dumps([root]).encode(), "Vase")


def test_parts_are_leaves_and_inner_nodes_with_meshes_of_their_own():
    found = parts(
        node("pot", "a b c d e", node("base", "a b c", node("foot", "a"), node("foot", "b")), node("lid", "d"))
    )
    assert [(part.path, part.pieces) for part in found] == [
        ("Vase", ("e",)),
        ("Vase/base", ("c",)),
        ("Vase/base/foot", ("a",)),
        ("Vase/base/foot", ("b",)),
        ("Vase/lid", ("d",)),
    ]
    assert found[2].nodes[:2] == found[3].nodes[:2] == found[1].nodes  # though every `id` is the same
    assert len({part.nodes for part in found}) == 5


def test_a_name_is_one_step_in_any_letter_case():
    found = parts(node("pot", "", node(" Lid ", "a"), node("in/out", "b")))
    assert found[0].path == "Vase/lid" and found[1].path.count("/") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"name": "pot", "objs": ["a"]', "cut off"),
        ("[]", "one root"),
        ('[{"name": "pot"}]', "lists a mesh"),
        ('[{"name": "pot", "children": [{"objs": ["a"]}]}]', "a node under Vase has no name"),
        ('[{"name": "pot", "objs": "a"}]', "not lists"),
        ('[{"name": "a", "children": ' * 40 + "[]" + "}]" * 40, "deeper than the limit"),
    ],
    ids=range(6),
)
def test_a_bad_tree_is_refused(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_parts(text.encode(), "Vase")


def test_every_listed_mesh_of_a_real_shape_is_in_one_part(samples):
    with_inner_parts = 0
    for path in [*samples.glob(f"shapes/*/{TREE}"), samples / "room/partnet/data_v0/2490" / TREE]:
        found = parse_parts(path.read_bytes(), "Any")
        assert sorted(piece for part in found for piece in part.pieces) == sorted(
            json.loads(path.read_text())[0]["objs"]
        )
        with_inner_parts += any(a.nodes == b.nodes[: len(a.nodes)] for a in found for b in found if a is not b)
    assert with_inner_parts == 8


@pytest.mark.parametrize(
    "text",
    [
        INDEX,
        "\ufeffanno_id version category model_id annotator\r\n" + INDEX.replace("\n", "\r\n\r\n"),
        INDEX.upper().replace(" ", "\t"),
        "\n".join(reversed(INDEX.splitlines())),
    ],
)
def test_the_lowest_annotation_number_is_chosen(text):
    expected = {"abc": ("9", "Chair", "abc"), "0de": ("300", "StorageFurniture", "0de")}
    assert choose(parse_index(text.encode())) == expected


@pytest.mark.parametrize(
    ("text", "cause"), [(INDEX[:-9], "line 3"), ("\n", "no annotation"), ("1 1 Chair ../x a", "characters other than")]
)
def test_a_bad_index_is_refused(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_index(text.encode())


def test_a_meta_file_gives_one_row_of_the_index():
    assert parse_meta(b'{"anno_id": 9, "model_cat": "trashcan", "model_id": "ABC"}') == ("9", "TrashCan", "abc")
    with pytest.raises(FormatError, match="model_id"):
        parse_meta(b'{"anno_id": "9", "model_cat": "Chair"}')


def test_the_real_index_joins_scan2cad_as_in_the_paper(samples):
    annotations = parse_index((samples / "tables/all_valid_anno_info.txt").read_bytes())
    scans = json.loads((samples / "tables/cad_appearances.json").read_text())
    placed, index = {name.split("_")[1] for models in scans.values() for name in models}, choose(annotations)
    assert (len(annotations), len(index), len(placed & index.keys())) == (32_537, 26_671, 2_477)


def test_a_desks_drawer_base_is_under_table_base_like_any_others(samples):
    paths = {}
    for anno_id in "22339", "23782":
        folder = samples / "shapes" / anno_id
        files = {file.name: pinned(file) for file in [folder / TREE, *folder.glob("objs/*.obj")]}
        parts = [
            part for part in read_shape(Annotation(anno_id, "Table", "m"), files).parts if "drawer_base" in part.path
        ]
        assert {tuple(part.path.split("/")[2:4]) for part in parts} == {("table_base", "drawer_base")}
        assert all(len(set(part.nodes)) == part.path.count("/") + 1 for part in parts)
        assert len({part.nodes[2] for part in parts}) == 1
        paths[anno_id] = parts[0].original_path
    assert paths["22339"].startswith("Table/regular_table/drawer_base")  # what the paper's preset looks up
