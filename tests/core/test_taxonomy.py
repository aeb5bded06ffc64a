import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scan2part_core import Scan2PartError, Taxonomy, prune_taxonomy
from scan2part_core.labels.paper_classes import paper_taxonomy

COUNTS = {
    "Chair/back/surface": 10,
    "Chair/back/frame/bar": 10,
    "Chair/back": 1,
    "Chair/head/rest": 10,
    "Chair/head/connector": 9,
    "Chair/arm/left": 5,
    "Chair/arm/right": 5,
    "Chair/backrest": 1,
    "Table/top/board": 10,
    "Bowl/container": 9,
}


@pytest.fixture
def authors_counts(samples):
    return pd.read_csv(samples / "tables/leaf_voxel_counts.csv", index_col="path").voxels.to_dict()


def names(taxonomy, path):
    return [[*taxonomy.classes(level), None][taxonomy.label(path, level)] for level in (1, 2, 3)]


def test_pruning_by_hand():
    taxonomy = prune_taxonomy(COUNTS, 10)
    assert taxonomy.classes(1) == ["Chair", "Table"]
    assert taxonomy.classes(2) == ["Chair/arm", "Chair/back", "Chair/head/rest", "Table/top/board"]
    assert taxonomy.classes(3) == [
        "Chair/arm",
        "Chair/back/frame/bar",
        "Chair/back/surface",
        "Chair/head/rest",
        "Table/top/board",
    ]
    assert taxonomy.classes(9) == taxonomy.classes(3)
    assert taxonomy.parents(3) == [0, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("Chair/back/frame/bar", ["Chair", "Chair/back", "Chair/back/frame/bar"]),
        ("Chair/back", ["Chair", "Chair/back", None]),
        ("Chair/head/connector", ["Chair", None, None]),
        ("Chair/arm/left", ["Chair", "Chair/arm", "Chair/arm"]),
        ("Chair/backrest", ["Chair", None, None]),
        ("Bowl/container", [None, None, None]),
    ],
)
def test_a_part_with_no_class_at_a_level_keeps_its_coarser_ones(path, expected):
    assert names(prune_taxonomy(COUNTS, 10), path) == expected


def test_levels_count_from_one():
    with pytest.raises(Scan2PartError, match="from 1"):
        prune_taxonomy(COUNTS, 10).classes(0)


@pytest.mark.parametrize("threshold", [500, 1800])
def test_the_authors_counts_give_the_expected_classes(samples, authors_counts, threshold):
    expected = json.loads((samples / "tables/expected_classes.json").read_text())[str(threshold)]
    assert [prune_taxonomy(authors_counts, threshold).classes(level) for level in (1, 2, 3)] == expected


def test_the_paper_preset_has_the_published_classes(samples, authors_counts):
    taxonomy = paper_taxonomy(authors_counts)
    published = [(samples / f"tables/published_classes_{level}.txt").read_text().split() for level in (1, 2, 3)]
    assert taxonomy.classes(1) == sorted(name.split("/")[0] for name in published[0])
    for level in 2, 3:
        assert taxonomy.classes(level) == sorted(published[level - 1]) == paper_taxonomy([]).classes(level)
        assert {taxonomy.label(path, level) for path in authors_counts} >= set(range(len(published[level - 1])))
    assert names(taxonomy, "Table/desk/hutch/top_panel") == ["Table", "Table/desk", "Table/hutch"]
    assert names(taxonomy, "Keyboard/key") == ["Keyboard", "Keyboard/key", "Keyboard/key"]


PATHS = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=5).map("/".join)


@given(st.dictionaries(PATHS, st.integers(0, 20), max_size=30), st.integers(1, 40))
def test_laws(counts, threshold):
    taxonomy = Taxonomy(**json.loads(json.dumps(prune_taxonomy(counts, threshold).to_json())))
    for level in range(1, 7):
        classes, parents = taxonomy.classes(level), taxonomy.parents(level)
        assert classes == sorted(classes) == prune_taxonomy(dict(reversed(counts.items())), threshold).classes(level)
        for label, name in enumerate(classes):
            under = [path for path in counts if f"{path}/".startswith(f"{name}/")]
            assert under == [path for path in counts if taxonomy.label(path, level) == label]
            assert sum(counts[path] for path in under) >= threshold
            assert level == 1 or {taxonomy.label(path, level - 1) for path in under} == {parents[label]} != {-1}
            if level > 2 and name != taxonomy.classes(level - 1)[parents[label]]:
                assert parents.count(parents[label]) > 1  # no only child is left
