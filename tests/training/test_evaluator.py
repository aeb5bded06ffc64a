"""The benchmark's scores, on cases worked by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from scan2part_core import prune_taxonomy
from scan2part_core.labels.paper_classes import paper_taxonomy
from scan2part_training.data.levels import by_level
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.data.tree import Tree
from scan2part_training.metrics.instance import InstanceEvaluator, average_precision
from scan2part_training.scoring.evaluator import BenchmarkEvaluator

TAXONOMY = prune_taxonomy({"Chair/back": 9, "Chair/base/leg": 9, "Chair/base/bar": 9, "Table": 9}, 1)
BACK, BAR, LEG, TABLE, WALL = (0, 0, 0), (0, 1, 1), (0, 1, 2), (1, 2, 3), (2, 3, 4)


class Scans(list):
    dataset, split, size_cm, view = SimpleNamespace(version="v", simulated=True), "test", 50, "scene"
    tree, per_vertex = Tree.of(TAXONOMY, "scene"), False
    classes = tree.classes


def scores_of(labels, instances, answer):
    evaluator = BenchmarkEvaluator(Scans([None]))
    evaluator.add(
        Sample(np.zeros((len(labels), 3)), np.zeros(len(labels)), np.array(labels), np.array(instances)), answer
    )
    return evaluator.scores()


def test_a_tree_has_a_branch_for_each_leaf():
    assert Scans.tree.branches == [BACK, BAR, LEG, TABLE, WALL]
    assert list(map(len, Scans.tree.things.values())) == [2, 3, 4]


def test_the_papers_classes_may_have_two_parents_or_no_child():
    tree = Tree.of(paper_taxonomy(["Table/desk/tabletop", "Table/regular_table/tabletop", "Vase/base/foot"]), "objects")
    named = {
        tuple(names[i] if i >= 0 else None for names, i in zip(tree.classes.values(), way, strict=True))
        for way in tree.branches
    }
    assert {way for way in named if way[0] in ("Table", "Vase")} == {
        ("Table", "Table/desk", "Table/tabletop"),
        ("Table", "Table/regular_table", "Table/tabletop"),
        ("Vase", "Vase/base", None),
    }


def test_label_scores_worked_by_hand():
    truth = [BACK, BACK, LEG, LEG, TABLE, TABLE, WALL, (-1, -1, -1)]
    objects = [[owner] * 3 for owner in (0, 0, 0, 0, 1, 1, -1, -1)]
    given = [BACK, BACK, LEG, (0, 1, 0), TABLE, (1, 2, -1), TABLE, BACK]
    scores = scores_of(truth, objects, Prediction(by_level(np.array(given).T)))
    assert scores.levels["3"].iou == [2 / 3, None, 1 / 2, 1 / 3, 0]
    assert scores.miou == pytest.approx({"1": (1 + 2 / 3) / 3, "2": (2 + 2 / 3) / 4, "3": 1.5 / 4})
    assert scores.mean_miou == pytest.approx((5 / 9 + 2 / 3 + 3 / 8) / 3)
    assert scores.balanced_accuracy["3"] == (1 + 0.5 + 0.5) / 4
    assert scores.object_iou == pytest.approx({"1": 1, "2": 1, "3": (3 / 5 + 1 / 3) / 2})
    assert scores.agreement == 4 / 6
    assert scores.authors.miou_with_absent_classes_as_zero["3"] == pytest.approx(1.5 / 5)


def test_the_authors_precision_forgives_wrong_classes_and_merged_legs():
    truth, instances = [LEG] * 6 + [BACK] * 2, [(0, 0, leg // 2) for leg in range(6)] + [(0, 1, 3)] * 2
    clusters = {"3": np.array([0, 0, 0, 0, 0, 1, 2, 2])}
    scores = scores_of(truth, instances, Prediction(by_level(np.array([BAR] * 8).T), clusters, {"3": np.ones(8)}))
    assert scores.ap50 == {"3": 0}
    assert scores.instances["3"].true_instances == [1, 0, 3, 0]
    assert scores.authors.precision_given_true_classes == {"3": [1, None, 1, None]}  # cluster 1 is under a quarter


def test_average_precision_ranks_by_confidence_and_takes_ties_together():
    hit = np.array([1, 0, 0, 1, 1])
    assert average_precision(np.array([5, 4, 3, 2, 1]), hit, 4) == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    assert average_precision(np.ones(5), hit, 4) == pytest.approx(3 / 5 * 3 / 4)
    assert average_precision(np.empty(0), np.empty(0), 4) == 0


def test_instance_matching_worked_by_hand():
    rows = [  # true instance, true class, found instance, its class, confidence
        *[(0, 0, 10, 0, 0.9)] * 2,  # an IoU of exactly a half is a hit,
        *[(0, 0, 11, 0, 0.8)] * 2,  # but only once
        *[(1, 0, 12, 0, 0.7)] * 2,
        *[(-1, -1, 12, 0, 0.7)] * 2,  # voxels of unknown class do no harm
        *[(-1, 2, 12, 0, 0.7)] * 1,
        *[(2, 0, 13, 0, 0.6)] * 2,
        *[(-1, 2, 13, 0, 0.6)] * 3,  # the background does
        *[(-1, -1, 14, 0, 1.0)] * 3,  # this lies on nothing known
        *[(3, 0, 15, 0, 1.0)] * 1,  # this one is too small to be wanted
        *[(4, 1, 16, 0, 0.5)] * 2,  # the wrong class
    ]
    evaluator = InstanceEvaluator(2, min_size=2)
    *ids, confidence = np.array(rows).T
    evaluator.add(*np.array(ids, int), confidence)
    evaluator.add(*np.empty((4, 0), int), np.empty(0))
    scores = evaluator.scores(["a", "b", "background"])
    assert (scores.true_instances, scores.class_precision, scores.class_recall) == ([3, 1], [2 / 5, 0], [2 / 3, 0])
    assert [scores.ap, *scores.class_ap] == pytest.approx([5 / 18, 5 / 9, 0])
