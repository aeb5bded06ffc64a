"""PointNet++ with a semantic and an instance decoder, and the instance-aware module between them."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn

from scan2part_training.engines.point_operators import Operators
from scan2part_training.engines.point_operators.plain import gather
from scan2part_training.networks.pointnet import Decoder, Encoder, Shape, build_stages, head

FEATURES = 9
"""Position in the block, colour, and position in the room."""
EMBEDDING = 5
REPRESENTATIVES = 18
_FIRST_OFFSET_M = 0.1


class Output(NamedTuple):
    logits: Tensor  # (B, N, classes)
    embedding: Tensor  # (B, N, 5); with the geometric embedding, 8
    boxes: Tensor | None  # (B, N, 2, 3): the low and high corner of each point's representative points


class Network(nn.Module):
    """`context` adds the instance-aware module. `geometry`, which needs it, adds each box's centre to the embedding."""

    def __init__(
        self, shape: Shape, classes: int, operators: Operators, *, context: bool, geometry: bool, side_m: float = 1
    ) -> None:
        super().__init__()
        self.shape, self.operators, self.geometry, self.side_m = shape, operators, geometry, side_m
        self.encoder, width = Encoder(FEATURES, shape), shape.up[0][-1]
        self.semantic, self.instance = Decoder(self.encoder.widths, shape), Decoder(self.encoder.widths, shape)
        self.classify, self.embed = head(width, classes, shape.dropout), head(width, EMBEDDING, shape.dropout)
        self.reach = _offset_head(width) if context else None

    def forward(self, inputs: Tensor) -> Output:
        """`inputs` is float32 (B, N, 9)."""
        points, operators, boxes = inputs[..., :3].contiguous(), self.operators, None
        stages = build_stages(points, self.shape, operators)
        encoded = self.encoder(inputs, stages)
        semantic = self.semantic(encoded, stages, operators)
        if self.reach:
            offsets, bottleneck = self.reach(semantic), stages[-1]
            by_axis = offsets.unflatten(2, (3, REPRESENTATIVES))
            boxes = points[:, :, None] + torch.stack([by_axis.min(3).values, by_axis.max(3).values], 2)
            theirs = gather(offsets, bottleneck.rows).unflatten(2, (3, REPRESENTATIVES)).mT
            representatives = (bottleneck.points[:, :, None] + theirs).flatten(1, 2)
            found = operators.three_interpolate(encoded[-1], *operators.neighbours(bottleneck.points, representatives))
            encoded[-1] = encoded[-1] + found.unflatten(1, (-1, REPRESENTATIVES)).mean(2)
        embedding = self.embed(self.instance(encoded, stages, operators))
        if self.geometry and boxes is not None:
            embedding = torch.cat([embedding, self.centroids(boxes)], 2)
        return Output(self.classify(semantic), embedding, boxes)

    def centroids(self, boxes: Tensor) -> Tensor:
        """(B, N, 3): each box's centre, in sides of a block."""
        return boxes.mean(2) / self.side_m


def _offset_head(width: int) -> nn.Sequential:
    """Its points start on the faces and edges of a small box, since the IoU of an empty box has no gradient."""
    layers = head(width, 3 * REPRESENTATIVES, 0)
    corners = torch.tensor([corner for corner in product((-1, 0, 1), repeat=3) if corner.count(0) in (1, 2)])
    with torch.no_grad():
        layers.get_parameter("3.bias").copy_(_FIRST_OFFSET_M * corners.T.flatten())
        layers.get_parameter("3.weight").mul_(0.1)
    return layers
