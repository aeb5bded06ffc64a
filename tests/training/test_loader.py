"""The sample cache, its crops and warps against brute force, and what the loader makes of them."""

import itertools
import os
import tracemalloc
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from scan2part_core.base.errors import InputError
from scan2part_training.batches import collate
from scan2part_training.data import cache
from scan2part_training.data.cache import SampleCache
from scan2part_training.data.sample import Sample
from scan2part_training.runs import train
from scan2part_training.voxels import augment, tiles
from scan2part_training.voxels.segmentation import Batching
from tests import tiny
from tests.training.scenes import empty, sample, task

EITHER_PLACE = pytest.mark.parametrize("limit_bytes", [1 << 30, 0], ids=["in memory", "on disk"])


def rows_of(one):
    return set(map(tuple, np.column_stack([one.coords, one.features, one.labels, one.instances]).tolist()))


def floor(side):
    coords = np.argwhere(np.ones((side, side, 1))).astype(np.int32)
    zeros = np.zeros_like(coords)
    return Sample(coords, coords.astype(np.float32), zeros.astype(np.int16), zeros)


def labelled_only_at(whole, row):
    labels = np.full_like(whole.labels, -1)
    labels[row] = 0
    return replace(whole, labels=labels)


@EITHER_PLACE
def test_samples_come_back_whole(limit_bytes, tmp_path):
    samples = [sample(0), empty(), sample(1, 12)]
    assert list(map(rows_of, SampleCache(samples, limit_bytes, tmp_path))) == list(map(rows_of, samples))
    assert not list(tmp_path.iterdir())


@EITHER_PLACE
@pytest.mark.parametrize("spread", [1, 37])
def test_a_crop_is_the_voxels_nearest_to_a_labelled_one(limit_bytes, spread):
    rng = np.random.default_rng(0)
    for row in range(12):
        whole = labelled_only_at(sample(row, 20), row)
        whole = replace(whole, coords=whole.coords * np.int32(spread))
        voxels = int(rng.integers(1, len(whole)))
        part = SampleCache([whole], limit_bytes).crop(0, voxels, rng)
        got, want = (np.sort(np.square(one.coords - whole.coords[row])[:, :2].sum(1)) for one in (part, whole))
        assert np.array_equal(got, want[:voxels])
        assert len(rows_of(part) & rows_of(whole)) == voxels


def test_crops_centre_on_a_rare_class_as_often_as_on_a_common_one():
    whole, rng = floor(60), np.random.default_rng(0)
    whole.labels[77] = 1
    scans = SampleCache([whole])
    assert np.mean([scans.crop(0, 1, rng).labels[0, 0] for _ in range(400)]) == pytest.approx(0.5, abs=0.08)


def test_a_crop_reads_about_its_own_size_however_large_the_scan(monkeypatch):
    scans, read, preadv = SampleCache([floor(400)], 0), [], os.preadv
    monkeypatch.setattr(cache.os, "preadv", lambda *args: read.append(preadv(*args)))
    assert 0 < scans.crop(0, 2000, np.random.default_rng(0)).nbytes < sum(read) < 3 * 2000 * 44


def test_memory_stays_within_the_limit():
    whole = floor(200)
    tracemalloc.start()
    scans = SampleCache(itertools.repeat(whole, 20), 3 * whole.nbytes)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert whole.nbytes < held < 3.5 * whole.nbytes
    assert len(scans[19]) == len(whole)


def test_a_folder_that_cannot_hold_the_rest_is_named(tmp_path):
    with pytest.raises(InputError, match=r"(?s)absent.*cache_gb"):
        SampleCache([sample(0)], 0, tmp_path / "absent")


def test_resampling_is_trilinear_splatting():
    whole, shift = sample(0, 10), np.array([0.3, 0.6, 0.2])
    new_from_old = np.array([[0.9, -0.5, 0], [0.45, 1.0, 0], [0, 0, 0.85]])
    received = defaultdict(list)
    for row, point in enumerate(whole.coords @ new_from_old.T + shift):
        for voxel in np.floor(point) + np.array(list(np.ndindex(2, 2, 2))):
            received[tuple(voxel)].append((np.prod(1 - abs(point - voxel)), row))
    least = 0.5 / np.linalg.det(new_from_old)
    kept = {voxel: shares for voxel, shares in received.items() if sum(share for share, _ in shares) >= least}
    moved = augment.resample(whole, new_from_old, shift)
    assert sorted(map(tuple, moved.coords.tolist())) == sorted(kept)
    for at, voxel in enumerate(moved.coords.tolist()):
        shares, rows = map(list, zip(*kept[tuple(voxel)], strict=True))
        assert moved.features[at] == pytest.approx(np.average(whole.features[rows], 0, shares), abs=1e-5)
        assert np.array_equal(moved.labels[at], whole.labels[rows[np.argmax(shares)]])


def test_collate_gives_instance_ids_when_asked():
    samples = [replace(one, instances=one.instances + 5) for one in (sample(0), empty(), sample(1))]
    coords, features, labels, instances = collate(samples, instances=True)
    assert len(collate(samples)) == 3
    for number, one in enumerate(samples):
        own = coords[:, 0] == number
        assert rows_of(Sample(coords[own, 1:], features[own], labels[own], instances[own])) == rows_of(one)


def test_instance_heads_add_few_shapes_to_those_that_graphs_are_recorded_for():
    samples = [replace(one := sample(seed, 3 + seed % 6), instances=one.instances << seed % 7) for seed in range(40)]
    learner = task(samples, instances="offsets", batching=Batching(160))
    learner.static_shapes, rng = True, np.random.default_rng(0)
    list(learner.epoch(rng)[1])
    batches = list(learner.epoch(rng)[1])
    assert len({rows.instance_shape for rows in batches}) <= 2
    assert all(rows.instances.max() < rows.instance_shape[1] for rows in batches)


def test_validation_labels_a_large_scan_in_tiles(monkeypatch):
    learner, sizes = task([sample(0)], [sample(1, 24)], size_cm=25).eval(), []
    whole = learner.validate()
    monkeypatch.setattr(tiles, "TILE_VOXELS", 400)
    learner.model.backbone.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    assert learner.validate() == pytest.approx(whole, abs=1e-3)
    assert len(sizes) > 4
    assert min(sizes) < learner.val.sizes[0] / 2


def test_the_cache_setting_changes_no_weight_and_the_update_settings_do(home):
    home.update("voxels", sizes_cm=[10])
    tiny.build(home)

    def weights(name, **keys):
        home.update("experiments", name, preset="demo", size_cm=10, epochs=1, batch_voxels=600, **keys)
        return train(home, name).weights_digest

    plain = weights("plain")
    assert weights("on_disk", cache_gb=0) == plain
    assert len({plain, weights("clipped", clip_grad=0.01), weights("accumulated", gradient_accumulation_steps=2)}) == 3
