"""Each loss against a case worked by hand, and what the network's switches do."""

import math

import pytest
import torch

from scan2part_training.engines.point_operators import Operators
from scan2part_training.networks.iam import Network
from scan2part_training.networks.pointnet import SHAPES
from scan2part_training.points.losses import Members, box_loss, centroid_loss, embedding_loss, focal_loss
from scan2part_training.points.task import Batch, HalvingSchedule, InstanceTask, TrainConfig
from tests.points.test_task import TINY


def members(*blocks):
    return Members(torch.tensor(blocks), 4)


def test_focal_loss():
    logits, labels = torch.tensor([[[0.8, 0.2], [0.5, 0.5], [0.9, 0.1]]]).log(), torch.tensor([[0, 1, -1]])
    by_hand = 0.25 * (0.2**2 * -math.log(0.8) + 0.5**2 * -math.log(0.5)) / 2
    assert focal_loss(logits, labels).item() == pytest.approx(by_hand)
    assert focal_loss(logits, labels, gamma=0, alpha=1).item() == pytest.approx(-math.log(0.8 * 0.5) / 2)


def test_box_loss():
    """Instance 0 fills the unit cube, and instance 2 is flat. The last point is no one's."""
    points = torch.tensor([[[0.0, 0, 0], [1, 1, 1], [3, 0, 0], [4, 1, 0], [9, 9, 9]]])
    boxes = [
        [[0, 0, 0], [1, 1, 1]],  # IoU 1
        [[0.5, 0, 0], [1.5, 1, 1]],  # 1/3
        [[3, 0, 0], [4, 1, 0]],  # 1, once both are padded to 2 cm
        [[3, 0, -0.04], [4, 1, 0.04]],  # 1/4
        [[0, 0, 0], [0, 0, 0]],
    ]
    found = box_loss(torch.tensor([boxes]), points, members([0, 0, 2, 2, -1]))
    assert found.item() == pytest.approx((0 + 2 / 3 + 0 + 3 / 4) / 4)


def test_centroid_loss():
    """Both points of instance 0 lie 1 + 0.5 from their mean. Instance 1 is tight, and nothing is pushed."""
    centroids = torch.tensor([[[0.0, 0, 0], [2, 1, 0], [1, 0.5, 0], [1, 0.7, 0], [1, 0.6, 0]]])
    assert centroid_loss(centroids, members([0, 0, 1, 1, 1]), 0.5).item() == pytest.approx((1.5 - 0.5) ** 2 / 2)


def test_embedding_loss():
    """The centres are (1, 0) and (2, 1). The second block has no instance, and does not count."""
    embedding = torch.tensor([[[0.0, 0], [2, 0], [2, 1]], [[5, 5], [6, 6], [7, 7]]])
    pull, push, drift = ((1 - 0.5) ** 2 + 0) / 2, (3 - 2) ** 2, (1 + 3) / 2
    found = embedding_loss(embedding, members([0, 0, 1], [-1, -1, -1]))
    assert found.item() == pytest.approx(pull + push + 0.001 * drift)


def test_a_wholly_ignored_batch_gives_zero_and_finite_gradients():
    network, inputs = Network(TINY, 3, Operators(), context=True, geometry=True), torch.zeros(1, 20, 9)
    (logits, embedding, boxes), nobody = network(inputs), members([-1] * 20)
    loss = focal_loss(logits, nobody.instance) + embedding_loss(embedding, nobody)
    loss = loss + box_loss(boxes, inputs[..., :3], nobody) + centroid_loss(network.centroids(boxes), nobody, 0.5)
    assert loss == 0
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, list(network.parameters())))


def test_the_module_starts_from_a_box_and_feeds_the_embedding():
    network, inputs = Network(TINY, 3, Operators(), context=True, geometry=True), torch.rand(2, 30, 9)
    _, embedding, boxes = network(inputs)
    assert embedding.shape == (2, 30, 8) and embedding[..., 5:].equal(boxes.mean(2))
    assert (boxes[:, :, 1] - boxes[:, :, 0]).mean().item() == pytest.approx(0.25, abs=0.06)
    [through_context] = torch.autograd.grad(embedding[..., :5].square().sum(), network.reach[-1].bias)
    assert through_context.ne(0).all()  # every coordinate of all 18 points
    plain = Network(TINY, 3, Operators(), context=False, geometry=False)(inputs)
    assert plain.embedding.shape == (2, 30, 5) and plain.boxes is None


def test_the_full_network_has_the_published_layers():
    def layers(*widths):
        return sum((before + 2) * after for before, after in zip(widths, widths[1:], strict=False))  # noqa: RUF007

    encoder = layers(12, 32, 32, 64) + layers(67, 64, 64, 128) + layers(131, 128, 128, 256) + layers(259, 256, 256, 512)
    decoder = layers(768, 256, 256) + layers(384, 256, 256) + layers(320, 256, 128) + layers(137, 128, 128, 128)
    heads = 3 * layers(128, 128) + 129 * (13 + 5 + 54)
    network = Network(SHAPES["pointnet2"], 13, Operators(), context=True, geometry=True)
    assert sum(parameter.numel() for parameter in network.parameters()) == encoder + 2 * decoder + heads


def test_the_rate_halves_down_to_a_floor():
    schedule = HalvingSchedule(100, 0.01, epochs_per_halving=1.5)
    assert [schedule.rate(epoch) for epoch in (0, 1.4, 1.5, 3.2, 99)] == [0.01, 0.01, 0.005, 0.0025, 1e-5]


def test_a_step_never_reads_from_the_device():
    """So it can be a CUDA graph. The meta device has no values to read."""
    network = Network(TINY, 3, Operators(), context=True, geometry=True).to("meta")
    ids = torch.zeros(2, 20, dtype=torch.int64, device="meta")
    InstanceTask(network, [], TrainConfig())(Batch(torch.zeros(2, 20, 9, device="meta"), ids, ids, 16, 0.5)).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
