"""The losses of the instance-aware module. A label or instance of -1 takes no part, and none waits for the device."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from scan2part_training.losses import discriminative_loss

MIN_SIDE_M = 0.02
"""Boxes are padded to this, so that a flat floor has a volume."""


class Members(NamedTuple):
    instance: Tensor  # int64 (B, N), counted within each block
    slots: int  # more than any instance's number


def focal_loss(logits: Tensor, labels: Tensor, gamma: float = 2, alpha: float = 0.25) -> Tensor:
    """The mean over labelled points. With `gamma` 0 and `alpha` 1 it is the cross-entropy."""
    cross_entropy = F.cross_entropy(logits.flatten(0, -2), labels.flatten(), ignore_index=-1, reduction="none")
    weighted = cross_entropy * (-cross_entropy).expm1().neg().pow(gamma) if gamma else cross_entropy
    return alpha * weighted.sum() / (labels >= 0).sum().clamp(min=1)


def box_loss(boxes: Tensor, points: Tensor, members: Members) -> Tensor:
    """The mean of 1 - IoU between each point's box (B, N, 2, 3) and the box of its instance's points in the block."""
    slot = (members.instance + 1)[..., None].expand(-1, -1, 3)
    table = points.new_zeros(len(points), members.slots + 1, 3)
    corners = [
        table.scatter_reduce(1, slot, points, end, include_self=False).gather(1, slot) for end in ("amin", "amax")
    ]
    (low, high), (true_low, true_high) = _padded(*boxes.unbind(2)), _padded(*corners)
    common = _volume((high.minimum(true_high) - low.maximum(true_low)).relu())
    ious = common / (_volume(high - low) + _volume(true_high - true_low) - common)
    known = members.instance >= 0
    return ((1 - ious) * known).sum() / known.sum().clamp(min=1)


def centroid_loss(centroids: Tensor, members: Members, margin: float) -> Tensor:
    """Pulls the centroids (B, N, 3) that an instance's points predict to within `margin` of their mean."""
    return _discriminative(centroids, members, pull_margin=margin, push_weight=0, centre_weight=0)


def embedding_loss(embedding: Tensor, members: Members) -> Tensor:
    return _discriminative(embedding, members)


def _discriminative(values: Tensor, members: Members, **terms: float) -> Tensor:
    """As ASIS has it: L1 distances, and each instance of a block weighs the same."""
    blocks, count = members.instance.shape
    block = torch.arange(blocks * count, device=values.device) // count
    rows, instance = values.flatten(0, 1), members.instance.flatten()
    return discriminative_loss(rows, instance, block, (blocks, members.slots), norm=1, pull_per_instance=True, **terms)


def _padded(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    margin = (MIN_SIDE_M - (high - low)).relu() / 2
    return low - margin, high + margin


def _volume(sides: Tensor) -> Tensor:
    x, y, z = sides.unbind(-1)  # the gradient of `prod` would wait for the device
    return x * y * z
