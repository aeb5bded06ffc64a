import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from scan2part_training.losses import (
    discriminative_loss,
    lovasz_softmax,
    median_frequency_weights,
    offset_loss,
    scan_cross_entropy,
    sibling_cross_entropy,
)
from scan2part_training.metrics.semantic import confusion_matrix, score_level


def test_class_weights_use_the_lower_median_of_the_classes_present():
    assert median_frequency_weights(np.array([10, 0, 40, 20, 80])).tolist() == [2, 0, 0.5, 1, 0.25]
    assert median_frequency_weights(np.array([0, 0])).tolist() == [0, 0]


def test_loss_worked_by_hand():
    logits = torch.tensor([[0.5, 0.5], [0.75, 0.25], [0.9, 0.1], [0.2, 0.8]]).log()
    loss = scan_cross_entropy(logits, torch.tensor([0, 1, -1, 1]), torch.tensor([1.0, 3.0]), torch.tensor([0, 0, 0, 1]))
    assert loss.item() == pytest.approx((math.log(2) + 3 * math.log(4)) / 4 + math.log(1.25))


def test_loss_is_torchs_scan_by_scan_and_an_ignored_scan_adds_nothing():
    logits, weights = torch.randn(300, 5, requires_grad=True), torch.rand(5)
    scan, labels = torch.tensor([0, 1, 4]).repeat_interleave(100), torch.randint(-1, 5, (300,))
    labels[scan == 1] = -1
    want = sum(F.cross_entropy(logits[scan == i], labels[scan == i], weights, ignore_index=-1) for i in (0, 4))
    got = scan_cross_entropy(logits, labels, weights, scan)
    torch.testing.assert_close([got, torch.autograd.grad(got, logits)], [want, torch.autograd.grad(want, logits)])


def test_the_top_down_loss_compares_only_siblings():
    """Parent 0 has the classes 0 and 1, and parent 1 the classes 2 and 3."""
    logits = torch.tensor([[1.0, 1, 90, 9], [3, 1, 5, 5], [7, 7, 1, 4], [1, 2, 3, 4]]).log()
    weights = torch.tensor([[1.0, 3, 0, 0], [0, 0, 1, 1]])
    loss = sibling_cross_entropy(logits, torch.tensor([0, 1, 3, -1]), torch.tensor([0, 0, 1, 1]), weights)
    assert loss.item() == pytest.approx((math.log(2) + 3 * math.log(4)) / 4 + math.log(1.25))


def test_the_lovasz_loss_of_certain_answers_is_one_less_their_miou():
    truth, given = torch.randint(-1, 4, (200,)), torch.randint(5, (200,))
    miou = score_level(confusion_matrix(truth.numpy(), given.numpy(), 5), []).miou
    assert lovasz_softmax(100.0 * F.one_hot(given), truth).item() == pytest.approx(1 - miou)
    assert lovasz_softmax(torch.randn(3, 5), torch.full((3,), -1)).item() == 0


def sorted_lovasz(logits, labels):
    """Berman et al.'s algorithm."""
    probs, labels, losses = logits[labels >= 0].softmax(1), labels[labels >= 0], []
    for label in labels.unique():
        errors, order = ((labels == label).double() - probs[:, label]).abs().sort(descending=True)
        truth = (labels == label)[order].double()
        one_less_iou = 1 - (truth.sum() - truth.cumsum(0)) / (truth.sum() + (1 - truth).cumsum(0))
        losses.append(errors @ one_less_iou.diff(prepend=truth.new_zeros(1)))
    return torch.stack(losses).mean()


@pytest.mark.parametrize(("classes", "skill"), [(5, 0), (5, 4), (40, 0), (40, 6), (40, 12)])
def test_the_lovasz_loss_and_its_gradient_are_those_found_by_sorting(classes, skill):
    labels = (torch.rand(5000) ** 3 * classes).long() - 1  # some ignored, some rare, one absent
    logits = (2 * torch.randn(5000, classes) + skill * F.one_hot(labels.clamp(min=0), classes)).requires_grad_()
    got, want = lovasz_softmax(logits, labels), sorted_lovasz(logits, labels)
    assert got.item() == pytest.approx(want.item(), abs=5e-4)
    got, want = (torch.autograd.grad(loss, logits)[0] for loss in (got, want))
    assert (got - want).norm() < 0.05 * want.norm()


def test_the_lovasz_loss_of_a_diverged_network_is_nan():
    assert lovasz_softmax(torch.full((3, 2), torch.nan), torch.tensor([0, 1, 1])).isnan()


def test_the_lovasz_loss_worked_by_hand():
    """Either class has the errors 0.6 and 0.1. The larger costs class 0 half its IoU, and class 1 all of it."""
    loss = lovasz_softmax(torch.tensor([[0.9, 0.1], [0.6, 0.4]]).log(), torch.tensor([0, 1]))
    assert loss.item() == pytest.approx((0.6 / 2 + 0.1 / 2 + 0.6) / 2)


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({}, (2 * 4.5**2 / 3 + (3 - 2**0.5) ** 2 + 0.001 * 2**0.5 / 2 + 0.005) / 2),
        ({"norm": 1, "pull_per_instance": True}, (6.5**2 / 2 + 1 + 0.001 + 0.007) / 2),
    ],
)
def test_the_discriminative_loss_worked_by_hand(options, want):
    """Scene 0 has centres at (0, 0) and (1, 1); scene 2 has one, at (3, 4); scene 1 has only an ignored row."""
    embedding = torch.tensor([[3.0, 4], [-3, -4], [1, 1], [9, 9], [3, 4]], requires_grad=True)
    instance, scene = torch.tensor([0, 0, 2, -1, 1]), torch.tensor([0, 0, 0, 1, 2])
    loss = discriminative_loss(embedding, instance, scene, (3, 4), **options)
    assert loss.item() == pytest.approx(want)
    assert torch.autograd.grad(loss, embedding)[0].isfinite().all()


def test_the_offset_loss_worked_by_hand():
    coords, offsets = (
        torch.tensor([[0.0, 0, 0], [2, 0, 0], [5, 5, 5]]),
        torch.tensor([[1.0, 0, 0], [0, 2, 0], [9, 9, 9]]),
    )
    loss = offset_loss(offsets, coords, torch.tensor([1, 1, -1]), torch.tensor([0, 0, 0]), (1, 2))
    assert loss.item() == pytest.approx((0 + 3 + 1) / 2)


def test_scores_worked_by_hand():
    truth, predicted = np.array([0, 0, 0, 0, 1, 1, -1]), np.array([0, 0, 1, 2, 1, 1, 0])
    scores = score_level(confusion_matrix(truth, predicted, 3), ["a", "b", "absent"])
    assert scores.confusion == [[2, 1, 1], [0, 2, 0], [0, 0, 0]]
    assert (scores.iou, scores.accuracy) == ([2 / 4, 2 / 3, None], [2 / 4, 1, None])
    assert (scores.miou, scores.balanced_accuracy) == pytest.approx((7 / 12, 3 / 4))
    assert scores.baseline_miou == score_level(confusion_matrix(truth, 0 * truth, 3), []).miou == pytest.approx(1 / 3)


def test_nothing_to_score_gives_no_score():
    scores = score_level(np.zeros((2, 2), int), ["a", "b"])
    assert (scores.miou, scores.balanced_accuracy, scores.baseline_miou) == (None, None, None)


def test_many_classes_do_not_overflow_small_labels():
    labels = np.array([299], np.int16)
    assert confusion_matrix(labels, labels, 300)[299, 299] == 1
