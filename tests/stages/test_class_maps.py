"""`[taxonomy] drop`, `merge`, `rename` and `keep`."""

import numpy as np
import pytest

from scan2part_core import Scan2PartError
from scan2part_training.data.tree import Tree
from tests import tiny

SCENE = tiny.SCENES[2]


@pytest.fixture
def first(home):
    return tiny.build(home)[1]


def names(dataset, level):
    return np.array([*dataset.taxonomy.classes(level), ""])[dataset.voxels(SCENE, 5).labels(level)]


def remapped(home, **keys):
    home.update("taxonomy", **keys)
    build, dataset = tiny.build(home)
    assert build.result("voxels").counts.built == 0
    return dataset


def test_dropped_parts_have_no_class_at_any_level(home, first):
    dataset, arm = remapped(home, drop=["table", "Chair/chair_arm/"]), names(first, 2) == "Chair/chair_arm"
    assert arm.any()
    for level in 1, 2, 3:
        expected = np.where(arm | (names(first, 1) == "Table"), "", names(first, level))
        np.testing.assert_array_equal(names(dataset, level), expected)


def test_all_below_a_merged_node_is_one_class_and_one_instance(home, first):
    dataset, back = remapped(home, merge=["Chair/chair_back"]), names(first, 2) == "Chair/chair_back"
    assert len(set(names(first, 3)[back])) == 2
    assert set(names(dataset, 3)[back]) == {"Chair/chair_back"}
    assert len(set(dataset.voxels(SCENE, 5).instances(3)[back])) == 1


def test_two_paths_may_take_one_name_and_are_pruned_together(home, first):
    voxels = first.occurrences.groupby("path").voxels.sum()
    threshold = int(max(voxels["Chair/chair_base/leg"], voxels["Table/table_base/leg"])) + 1
    rename = {"Chair/chair_base/leg": "Leg", "Table/table_base/leg": "Leg", "Chair": "Table", "Table": "Chair"}
    dataset, legs = remapped(home, rename=rename, threshold=threshold), np.char.endswith(names(first, 3), "/leg")
    swapped = np.array([{"Chair": "Table", "Table": "Chair"}.get(name, "") for name in names(first, 1)])
    np.testing.assert_array_equal(names(dataset, 1), np.where(legs, "Leg", swapped))
    assert len(set(dataset.voxels(SCENE, 5).instances(2)[legs])) == 8
    classes = [dataset.taxonomy.classes(level) for level in (1, 2)]
    assert [classes[0][parent] for parent in dataset.taxonomy.parents(2)] == [name.split("/")[0] for name in classes[1]]
    assert all(
        classes[1][below].startswith(classes[0][top]) for top, below, _ in Tree.of(dataset.taxonomy, "objects").branches
    )


def test_keep_leaves_the_classes_alone_when_the_data_changes(home, first):
    assert remapped(home, keep=first.version).version == first.version
    home.update("sources", exclude=[tiny.TABLE.model_id])
    dataset = tiny.build(home)[1]
    assert dataset.taxonomy.to_json() == first.taxonomy.to_json()
    assert "Table" not in names(dataset, 1)
    assert any("classes_in_every_set" in warning for warning in dataset.warnings)


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"drop": ["Tabel"]}, "did you mean Table"),
        ({"merge": [""]}, "a path such as"),
        ({"drop": ["Table"], "preset": "paper"}, "fixed"),
    ],
)
def test_a_mistyped_map_publishes_nothing(home, keys, told):
    home.update("taxonomy", **keys)
    with pytest.raises(Scan2PartError, match=told):
        tiny.build(home)
