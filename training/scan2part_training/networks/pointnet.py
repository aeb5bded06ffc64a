"""PointNet++ with single-scale grouping. Features are (B, N, C), so every layer is one matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scan2part_training.engines.point_operators import Operators
from scan2part_training.engines.point_operators.plain import gather

Widths = tuple[int, ...]


@dataclass(frozen=True)
class Shape:
    """Each tuple has an entry for each stage, the finest first."""

    centres: tuple[int, ...]
    radii_m: tuple[float, ...]
    group: int
    down: tuple[Widths, ...]
    up: tuple[Widths, ...]  # from a stage back to its input
    dropout: float


SHAPES = {
    "pointnet2": Shape(
        centres=(1024, 256, 64, 16),
        radii_m=(0.1, 0.2, 0.4, 0.8),
        group=32,
        down=((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)),
        up=((128, 128, 128), (256, 128), (256, 256), (256, 256)),
        dropout=0.5,
    ),
    "small": Shape(
        centres=(128, 48, 16),
        radii_m=(0.15, 0.35, 0.8),
        group=12,
        down=((16, 32), (32, 64), (64, 128)),
        up=((48,), (64,), (96,)),
        dropout=0,
    ),
}


class Stage(NamedTuple):
    """The geometry between a stage's centres and the finer points that they are taken from."""

    points: Tensor  # (B, S, 3)
    rows: Tensor  # (B, S): which input points they are
    members: Tensor  # (B, S, K): each one's group among the finer points
    offsets: Tensor  # (B, S, K, 3): from it to its members
    neighbours: tuple[Tensor, Tensor]  # what interpolates from them to the finer points


@torch.no_grad()
def build_stages(points: Tensor, shape: Shape, operators: Operators) -> list[Stage]:
    """All the searches, once for the encoder and both decoders."""
    stages: list[Stage] = []
    for count, radius_m in zip(shape.centres, shape.radii_m, strict=True):
        taken = operators.farthest(points, count)
        centres = gather(points, taken)
        members = operators.ball(points, centres, radius_m, shape.group)
        rows = stages[-1].rows.gather(1, taken) if stages else taken
        offsets = gather(points, members) - centres[:, :, None]
        stages.append(Stage(centres, rows, members, offsets, operators.neighbours(centres, points)))
        points = centres
    return stages


class Layers(nn.Sequential):
    """Batch normalisation and ReLU of what comes in; then, for each further width, a linear map and those two again."""

    def __init__(self, widths: Widths) -> None:
        super().__init__(nn.BatchNorm1d(widths[0]), nn.ReLU(inplace=True))
        for before, after in pairwise(widths):
            self.extend([nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU(inplace=True)])

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.flatten(0, -2)).view(*features.shape[:-1], -1)


class Abstraction(nn.Module):
    """A first layer over [offset, features] is the sum of two maps, and the features' is applied before grouping."""

    def __init__(self, inputs: int, widths: Widths, radius_m: float) -> None:
        super().__init__()
        self.of_offsets, self.of_features = (
            nn.Linear(3, widths[0], bias=False),
            nn.Linear(inputs, widths[0], bias=False),
        )
        self.layers, self.radius_m = Layers(widths), radius_m

    def forward(self, features: Tensor, stage: Stage) -> Tensor:
        grouped = gather(self.of_features(features), stage.members) + self.of_offsets(stage.offsets / self.radius_m)
        image = self.layers(grouped).permute(0, 3, 1, 2)  # pooling an image is faster than `max` over an inner axis
        return F.max_pool2d(image, (1, image.shape[3]))[..., 0].mT


class Propagation(nn.Module):
    """Likewise over [interpolated, skip]: the coarse features are mapped while they are few."""

    def __init__(self, coarse: int, skip: int, widths: Widths) -> None:
        super().__init__()
        self.of_coarse, self.of_skip = nn.Linear(coarse, widths[0], bias=False), nn.Linear(skip, widths[0], bias=False)
        self.layers = Layers(widths)

    def forward(self, coarse: Tensor, skip: Tensor, stage: Stage, operators: Operators) -> Tensor:
        return self.layers(operators.three_interpolate(self.of_coarse(coarse), *stage.neighbours) + self.of_skip(skip))


class Encoder(nn.Module):
    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.widths = [inputs, *(widths[-1] for widths in shape.down)]
        self.steps = nn.ModuleList(map(Abstraction, self.widths, shape.down, shape.radii_m))

    def forward(self, features: Tensor, stages: Sequence[Stage]) -> list[Tensor]:
        """The features of the input and of each stage."""
        found = [features]
        for step, stage in zip(self.steps, stages, strict=True):
            found.append(step(found[-1], stage))
        return found


class Decoder(nn.Module):
    def __init__(self, skips: Sequence[int], shape: Shape) -> None:
        super().__init__()
        coarse = [*(widths[-1] for widths in shape.up[1:]), skips[-1]]
        self.steps = nn.ModuleList(map(Propagation, coarse, skips, shape.up))

    def forward(self, encoded: Sequence[Tensor], stages: Sequence[Stage], operators: Operators) -> Tensor:
        features = encoded[-1]
        for at in reversed(range(len(stages))):
            features = self.steps[at](features, encoded[at], stages[at], operators)
        return features


def head(width: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, width, bias=False), Layers((width,)), nn.Dropout(dropout), nn.Linear(width, outputs)
    )
