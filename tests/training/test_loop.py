import numpy as np
import pytest
import torch

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_training.batches import Batch, collate, jitter_colours, rotate_and_shift
from scan2part_training.data.sample import pack
from scan2part_training.loop import Schedule, fit, trainer
from scan2part_training.voxels.segmentation import Batching
from tests.training.scenes import empty, ignored, sample, task

TRAIN, VAL = [sample(seed) for seed in range(6)], [sample(10), sample(11)]


def weights(learner):
    return {name: tensor.clone() for name, tensor in learner.model.state_dict().items()}


def test_it_learns_and_skips_scans_with_nothing_to_learn_from():
    learner = task([empty(), *TRAIN, ignored(7), sample(8).rows(np.arange(1))], [*VAL, empty()])
    history = fit(learner, Schedule(30, 0.02))
    assert learner.statistics.usable == [1, 2, 3, 4, 5, 6, 8]
    assert history.curves[history.best_epoch - 1]["val_miou_3"] > 0.9
    assert all(tensor.isfinite().all() for tensor in weights(learner).values())


def test_training_on_one_voxel_stays_finite():
    learner = task([sample(8).rows(np.arange(1))])
    assert fit(learner, Schedule(2, 0.01)).best_epoch == 2  # with no validation, the last
    assert all(tensor.isfinite().all() for tensor in weights(learner).values())


def test_nothing_to_learn_from_is_refused():
    with pytest.raises(Scan2PartError, match="No training scan"):
        task([empty(), ignored(0)])


def test_a_resumed_run_is_the_uninterrupted_one(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SHARE", np.inf)
    schedule, batching = (
        Schedule(5, 0.01, 1e-4, milestones=(3,)),
        Batching(300, crop_voxels=100, augment=True, warp=0.5, mix=0.5),
    )
    whole = task(TRAIN, VAL, batching=batching)
    want = fit(whole, schedule)

    def interrupt(label, done, total):
        if label.startswith("epoch 3") and done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(task(TRAIN, VAL, batching=batching), schedule, tmp_path / "checkpoint", interrupt)
    labels, resumed = [], task(TRAIN, VAL, batching=batching, keep_bytes=0)
    got = fit(resumed, schedule, tmp_path / "checkpoint", lambda label, *_: labels.append(label))
    assert labels[0].startswith("epoch 3")
    assert [epoch["loss"] for epoch in got.curves] == [epoch["loss"] for epoch in want.curves]
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"half a file")
    with pytest.raises(InputError, match="checkpoint"):
        fit(task(TRAIN), Schedule(1, 0.01), tmp_path / "checkpoint")


def test_it_stops_early_and_keeps_the_best_epoch():
    learner, scores, seen = task(TRAIN), iter([0.1, 0.5, 0.4, 0.5, 0.3, 0.9]), []

    def validate():
        seen.append(weights(learner))
        return {"score": next(scores)}

    learner.validate = validate
    history = fit(learner, Schedule(10, 0.01, patience=3))
    assert (len(history.curves), history.best_epoch) == (5, 2)
    torch.testing.assert_close(weights(learner), seen[1], rtol=0, atol=0)


def test_the_schedule_reaches_the_optimiser():
    stopped, once = task(TRAIN), task(TRAIN)
    history = fit(stopped, Schedule(3, 0.01, milestones=(1,), decay=0))
    fit(once, Schedule(1, 0.01))
    assert [epoch["learning_rate"] for epoch in history.curves] == [0.01, 0, 0]
    torch.testing.assert_close(list(stopped.parameters()), list(once.parameters()), rtol=0, atol=0)


def test_one_cycle_rises_over_a_tenth_of_the_epochs_and_falls_to_nothing():
    schedule = Schedule(20, 0.5, milestones=(1,), one_cycle=True)
    assert [schedule.rate(epoch) for epoch in (0, 2, 11, 20)] == pytest.approx([0.02, 0.5, 0.25, 0])


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(Scan2PartError, match="learning_rate"):
        fit(task(TRAIN), Schedule(3, 1e30))


def test_a_level_with_no_loss_follows_a_trained_one():
    for loss_weights, fine_from_coarse in ((1, 0, 0), True), ((0, 1, 0), False):
        learner = task(TRAIN, loss_weights=loss_weights)
        fit(learner, Schedule(5, 0.02))
        coarse, middle, fine = learner.model.predict(collate(VAL), learner.engine).T
        assert set(coarse) == {0, 1}
        assert np.array_equal(middle, fine)
        assert np.array_equal(middle, 2 * coarse) if fine_from_coarse else np.array_equal(coarse, middle // 2)


def test_batches_hold_at_most_their_voxels_and_every_sample():
    assert pack(range(6), [4, 6, 1, 25, 0, 3], 10) == [[0, 1], [2], [3], [4, 5]]


def test_augmentation_moves_each_sample_rigidly_and_upright_in_all_eight_ways():
    one = sample(0, 4)
    batch = collate([one] * 100)
    moved = rotate_and_shift(batch, 100, torch.Generator().manual_seed(0))
    assert torch.equal(moved.coords[:, 0], batch.coords[:, 0])
    before, turns = one.coords - one.coords[0], set()
    for coords in moved.coords[:, 1:].view(100, -1, 3).numpy():
        turn = np.linalg.lstsq(before, coords - coords[0])[0].round().astype(int)
        assert np.array_equal(before @ turn, coords - coords[0])
        assert np.array_equal(turn @ turn.T, np.eye(3))
        assert turn[2, 2] == 1
        turns.add(turn.tobytes())
    assert len(turns) == 8


def test_colour_jitter_draws_brightness_apart_from_the_order_of_the_channels():
    count = 4000
    coords = torch.arange(count).repeat_interleave(2)[:, None].expand(-1, 4)
    grey_then_red = torch.tensor([[0, 0, 0, 0], [0, 0.2, 0, 0]]).repeat(count, 1)
    jittered = jitter_colours(Batch(coords, grey_then_red, coords), count, torch.Generator().manual_seed(0))
    grey, red = jittered.features[:, 1:].view(count, 2, 3).unbind(1)
    red_became = (red - grey).argmax(1)
    assert [grey[red_became == channel].mean() for channel in range(3)] == pytest.approx([0, 0, 0], abs=0.02)
    assert grey.mean(1).std() == pytest.approx(0.176, abs=0.01)


@pytest.mark.parametrize("clip_grad", [0, 0.05])
def test_accumulation_and_clipping_are_torchs(clip_grad):
    learner, plain = (task(TRAIN[:5], batching=Batching(1)) for _ in range(2))
    fit(learner, Schedule(1, 0.01, 0.1, clip_grad=clip_grad, gradient_accumulation_steps=3))

    rng, optimiser = np.random.default_rng([0, 0]), torch.optim.Adam(plain.parameters(), 0.01, weight_decay=0.1)
    rng.integers(1 << 63)  # the loop's seed for torch
    batches = list(plain.epoch(rng)[1])
    for group in batches[:3], batches[3:]:
        torch.stack([plain(batch) for batch in group]).mean().backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), clip_grad or np.inf)
        optimiser.step()
        optimiser.zero_grad()
    torch.testing.assert_close(list(learner.parameters()), list(plain.parameters()), atol=1e-4, rtol=0)
