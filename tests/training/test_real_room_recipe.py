"""Heights, clutter and degraded samples: what carries a model from simulated rooms to real ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from scan2part_training.batches import collate, jitter_colours
from scan2part_training.data.sample import Sample
from scan2part_training.data.scans import ScanSet
from scan2part_training.voxels.degrade import degrade
from scan2part_training.voxels.height import with_height
from tests import tiny


def floor_and_table(floor_z):
    """A floor of 2 by 2 m, and a table top 15 voxels above it. Each voxel's label is its row."""
    ground = np.argwhere(np.ones((40, 40, 1)))
    coords = np.vstack([ground, ground[:400] + np.array([0, 0, 15])]).astype(np.int32)
    coords[:, 2] += floor_z
    rows = np.arange(len(coords))[:, None].repeat(3, axis=1)
    features = np.random.default_rng(0).uniform(-0.2, 0.2, (len(coords), 4)).astype(np.float32)
    return Sample(coords, features, rows.astype(np.int16), np.where(rows < 1600, -1, 0).astype(np.int32))


@pytest.mark.parametrize("floor_z", [-70, 0, 300])
def test_height_counts_from_the_floor_whatever_lies_below_it(floor_z):
    sample = floor_and_table(floor_z)
    sample.coords[:5, 2] -= 30
    height = with_height(sample, size_cm=5).features[:, -1]
    np.testing.assert_allclose(height[[0, 5, -1]], [-1.5, 0, 0.75], atol=1e-5)


def test_height_follows_a_floor_that_drift_has_bent():
    coords = np.argwhere(np.ones((200, 40, 1))).astype(np.int32)
    coords[:, 2] = coords[:, 0] // 25  # 35 cm in 10 m
    unknown = np.full((len(coords), 3), -1)
    height = with_height(Sample(coords, np.empty((len(coords), 0)), unknown, unknown), size_cm=5).features
    assert np.abs(height).max() < 0.11


def test_colour_jitter_leaves_the_height_alone():
    batch = collate([with_height(floor_and_table(0), size_cm=5)])
    changed = jitter_colours(batch, 1, torch.Generator().manual_seed(0)).features != batch.features
    assert changed.any(0).tolist() == [False, True, True, True, False]


def test_a_degraded_sample_keeps_each_voxels_labels_and_most_of_its_furniture():
    sample = with_height(floor_and_table(0), size_cm=5)
    before, kept = sample.features.copy(), []
    for seed in range(30):
        degraded = degrade(sample, 5, True, np.random.default_rng(seed))
        rows = degraded.labels[:, 0]
        np.testing.assert_array_equal(degraded.coords, sample.coords[rows])
        np.testing.assert_array_equal(degraded.features[:, 1:4], before[rows, 1:4])
        assert (degraded.features[:, 0] != before[rows, 0]).any()
        assert np.abs(degraded.features[:, 4] - before[rows, 4]).max() < 0.55
        kept.append([(rows < 1600).sum() / 1600, (rows >= 1600).sum() / 400])
    floor, table = np.mean(kept, axis=0)
    assert floor < 0.85 < table < 0.99
    np.testing.assert_array_equal(sample.features, before)


def test_clutter_becomes_background_and_furniture_without_a_model_stays_unknown(tmp_path, monkeypatch):
    dataset = tiny.build(tiny.make_home(tmp_path))[1]
    scene = dataset.scenes.scene[0]
    voxels = dataset.voxels(scene, 5).view("scene")
    nyu40, part = voxels.nyu40.copy(), voxels.part.copy()
    door, stove, chair, unlabelled = rows = np.flatnonzero(part < 0)[:4]
    nyu40[rows] = 8, 38, 5, 0
    nyu40[with_part := np.flatnonzero(voxels.labels(1) >= 0)[0]] = 40
    monkeypatch.setattr(type(dataset), "voxels", lambda *_: replace(voxels, nyu40=nyu40))

    scans = ScanSet(dataset, view="scene")
    usual, wider = scans.read(scene).labels, scans.read_with_clutter(scene).labels
    background = [names.index("background") for names in scans.classes.values()]
    assert (usual[rows] == -1).all()
    assert wider[[door, stove]].tolist() == [background, background]
    assert (wider[[chair, unlabelled]] == -1).all()
    assert wider[with_part].tolist() == usual[with_part].tolist() != background
