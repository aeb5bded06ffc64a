"""Blocks, and merging what is said of them."""

import numpy as np
import pytest

from scan2part_training.points.blocks import Blocks, draw
from scan2part_training.points.inference import BlockOutput, assemble
from scan2part_training.points.merging import Merger
from scan2part_training.points.sizes import instance_sizes


def filled(rng, low, high, count):
    return rng.uniform(low, high, (count, 3))


def long_room(rng):
    """90 m of corridor far from the origin: a floor, one wall all round, a U of desks, and 147 touching chairs."""
    chairs = [filled(rng, (0.6 * at, 0.3, 0), (0.6 * at + 0.6, 0.8, 1), 300) for at in range(147)]
    floor = filled(rng, (0, 0, 0), (90, 4, 0), 30_000)
    walls = [((0, 0, 0), (90, 0, 2)), ((0, 4, 0), (90, 4, 2)), ((90, 0, 0), (90, 4, 2))]
    wall = np.vstack([filled(rng, *corners, count) for corners, count in zip(walls, (9000, 9000, 500), strict=True)])
    arms = [((10, 1, 0.7), (14, 1.4, 0.7)), ((10, 3.3, 0.7), (14, 3.7, 0.7)), ((14, 1, 0.7), (14.4, 3.7, 0.7))]
    pieces = [floor, wall, np.vstack([filled(rng, *corners, 800) for corners in arms]), *chairs]
    instance = np.repeat(np.arange(150), list(map(len, pieces)))
    order = rng.permutation(len(instance))
    return np.vstack(pieces)[order] + (-500, 1200, 30), instance.clip(max=3)[order], instance[order]


def perfect(blocks, label, instance, rng):
    """Each block numbers its clusters its own way."""
    for block in blocks.covering():
        ids, cluster = np.unique(instance[rows := blocks.rows(block)], return_inverse=True)
        yield BlockOutput(rows, np.eye(4, dtype=np.float32)[label[rows]], rng.permutation(len(ids))[cluster])


@pytest.mark.parametrize("seed", range(3))
def test_perfect_blocks_merge_into_the_150_true_instances(seed):
    rng = np.random.default_rng(seed)
    xyz, label, instance = long_room(rng)
    blocks = Blocks(xyz, None, 1.0)
    found = assemble(blocks.xyz, perfect(blocks, label, instance, rng), [0] * 4)
    assert np.array_equal(found.labels["1"], label) and found.instances["1"].min() == 0
    assert (
        len(set(zip(found.instances["1"].tolist(), instance.tolist(), strict=True)))
        == len(found.instance_table("1")[1])
        == 150
    )
    assert (
        np.array_equal(found.instance_table("1")[0][found.instances["1"]], label) and (found.confidence["1"] == 1).all()
    )


def test_small_instances_and_classes_without_any_are_dropped():
    rng = np.random.default_rng(0)
    xyz, label, instance = long_room(rng)
    blocks, sizes = Blocks(xyz, None, 1.0), instance_sizes(xyz, instance)
    found = assemble(blocks.xyz, perfect(blocks, label, instance, rng), [np.inf, 0, 2 * sizes[2], 0])
    assert np.array_equal(found.instances["1"] < 0, np.isin(label, [0, 2])) and np.array_equal(found.labels["1"], label)


def test_one_wrong_block_does_not_join_what_another_told_apart():
    merger, rows, chair = Merger(300), np.arange(300), np.array([5, 5])
    merger.add(rows[:200], rows[:200] // 100, chair)
    merger.add(rows[40:], np.zeros(260, int), chair[:1])
    assert merger.instances()[[0, 150, 299]].tolist() == [0, 1, 1]


def test_a_cluster_joins_only_its_own_class_and_a_speck_founds_nothing():
    merger = Merger(1500)
    merger.add(np.arange(1000), np.zeros(1000, int), np.array([1]))
    merger.add(np.arange(500, 1500), (np.arange(1000) >= 997).astype(int), np.array([2, 2]))
    assert merger.instances()[[0, 999, 1000, 1499]].tolist() == [0, 0, 1, -1]


def test_blocks_are_the_overlapping_columns_in_snake_order():
    xyz = np.vstack([[0, 0, 0], filled(np.random.default_rng(0), (0, 0, 0), (2, 1.5, 3), 5000)]).astype(np.float32)
    blocks = Blocks(xyz, np.full((len(xyz), 3), 51, np.uint8), 1.0)
    corners = [(0, 0), (0, 0.5), (0.5, 0.5), (0.5, 0), (1, 0), (1, 0.5)]
    assert len(blocks) == len(corners)
    for block, corner in enumerate(np.array(corners)):
        rows = np.flatnonzero(((xyz[:, :2] >= corner) & (xyz[:, :2] < corner + 1)).all(1))
        assert sorted(blocks.rows(block)) == rows.tolist() and blocks.count()[block] == len(rows)
        assert blocks.count(xyz[:, 2] > 1)[block] == (xyz[rows, 2] > 1).sum()
        wanted = np.hstack([xyz[rows] - [*(corner + 0.5), 0], np.full((len(rows), 3), 0.2), xyz[rows] / xyz.max(0)])
        np.testing.assert_allclose(blocks.features(block, rows), wanted, atol=1e-6)


@pytest.mark.parametrize("strays", [[], [(150, -80, 1)], [(3.1, 0, 0), (3.2, 0, 0)]])
@pytest.mark.parametrize("count", [1, 50, 3000])
def test_every_point_is_in_a_chosen_block(count, strays):
    xyz = np.vstack([filled(np.random.default_rng(0), 0, 2, count), np.reshape(strays, (-1, 3))])
    blocks = Blocks(xyz, None, 1.0)
    assert len(blocks) < 30
    assert set(np.concatenate([blocks.rows(block) for block in blocks.covering()])) == set(range(len(xyz)))


def test_a_shape_is_one_block_in_the_unit_sphere():
    blocks = Blocks(filled(np.random.default_rng(0), 100, (400, 200, 900), 500), None, 0)
    positions = blocks.positions(0, blocks.rows(0))
    assert len(blocks) == 1 and np.linalg.norm(positions, axis=1).max() == pytest.approx(1)
    np.testing.assert_allclose(positions.min(0), -positions.max(0), atol=1e-6)


def test_drawing_keeps_all_of_a_small_block():
    rng, rows = np.random.default_rng(0), np.arange(10, 20)
    assert sorted(draw(rows, 25, rng)[:10]) == rows.tolist() and len(set(draw(rows, 7, rng))) == 7


@pytest.mark.parametrize(("count", "floor"), [(150, 0), (150, 4000), (1000, 0)])
def test_a_block_full_of_small_instances_keeps_them_all_and_the_next_block_joins_them(count, floor):
    instance = np.r_[np.arange(count).repeat(27), np.full(floor, count)]
    merger, labels = Merger(len(instance)), np.zeros(instance.max() + 1, int)
    for left_out in 0, 1:  # two blocks that share a third of each instance
        rows = np.flatnonzero(np.arange(len(instance)) % 3 != left_out)
        merger.add(rows, instance[rows], labels)
    assert np.array_equal(merger.instances(), instance)
