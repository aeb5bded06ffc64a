"""MinkowskiNet's residual U-Net, written once for every engine. It computes in the dtype of its input."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scan2part_training.engines.interface import SIDES, Grid, Kind
from scan2part_training.networks.backbone import Backbone


@dataclass(frozen=True)
class UNetShape:
    """Widths are multiples of 16. Stages go down level by level, then up again."""

    stem: int
    widths: tuple[int, ...]
    blocks: tuple[int, ...]
    features: int = 32
    stem_kind: Kind = "same"


RES16UNET34C = UNetShape(32, widths=(32, 64, 128, 256, 256, 128, 96, 96), blocks=(2, 3, 4, 6, 2, 2, 2, 2))
SMALL = UNetShape(16, widths=(32, 48, 64, 96, 64, 48, 32, 32), blocks=(1, 1, 1, 1, 1, 1, 1, 0))


class Linear(nn.Linear):
    """Float32 weights for features of any dtype."""

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight.to(x.dtype), None if self.bias is None else self.bias.to(x.dtype))


class ConvNorm(nn.Module):
    """Convolution, normalisation, residual and ReLU. Kind None is a shortcut's 1x1x1, which has no ReLU."""

    def __init__(self, width_in: int, width: int, kind: Kind | None, level: int, momentum: float = 0.05) -> None:
        super().__init__()
        self.kind, self.level = kind, level
        volume = SIDES[kind] ** 3 if kind else 1
        bound = (volume * (width if kind == "up" else width_in)) ** -0.5
        shape = (volume, width_in, width) if kind else (width_in, width)
        self.kernel = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bn = nn.BatchNorm1d(width, momentum=momentum)

    def forward(self, x: Tensor, grid: Grid, skip: Tensor | None = None) -> Tensor:
        x = grid.conv(x, self.kernel, self.kind, self.level) if self.kind else x @ self.kernel.to(x.dtype)
        return grid.norm(x, self.bn, self.level + (self.kind == "down"), skip, relu=self.kind is not None)


class Block(nn.Module):
    def __init__(self, width_in: int, width: int, level: int) -> None:
        super().__init__()
        self.conv1 = ConvNorm(width_in, width, "same", level, momentum=0.1)
        self.conv2 = ConvNorm(width, width, "same", level, momentum=0.1)
        self.shortcut = ConvNorm(width_in, width, None, level) if width_in != width else None

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        return self.conv2(self.conv1(x, grid), grid, self.shortcut(x, grid) if self.shortcut else x)


class Stage(nn.Module):
    """A change of level, the join with the encoder's features on the way up, and residual blocks."""

    def __init__(self, entry: ConvNorm, skip_width: int, width: int, blocks: int, level: int) -> None:
        super().__init__()
        widths = [entry.bn.num_features + skip_width] + [width] * blocks
        self.entry, self.width = entry, widths[-1]
        self.blocks = nn.ModuleList(Block(width_in, width, level) for width_in in widths[:-1])

    def forward(self, x: Tensor, grid: Grid, skip: Tensor | None = None) -> Tensor:
        x = self.entry(x, grid)
        x = x if skip is None else torch.cat([x, skip], 1)
        for block in self.blocks:
            x = block(x, grid)
        return x


class UNet(Backbone):
    """Input channels (rows, channels) to features (rows, shape.features), on a grid of `depth` levels."""

    def __init__(self, channels: int, shape: UNetShape = RES16UNET34C) -> None:
        super().__init__()
        self.depth, self.out_channels = len(shape.widths) // 2 + 1, shape.features
        self.stem = ConvNorm(channels, shape.stem, shape.stem_kind, 0)
        self.stages = nn.ModuleList()
        width_in, skips = shape.stem, []
        for index, (width, blocks) in enumerate(zip(shape.widths, shape.blocks, strict=True)):
            if index < self.depth - 1:
                skips.append(width_in)
                stage = Stage(ConvNorm(width_in, width_in, "down", index), 0, width, blocks, index + 1)
            else:
                level = len(skips) - 1
                stage = Stage(ConvNorm(width_in, width, "up", level), skips.pop(), width, blocks, level)
            self.stages.append(stage)
            width_in = stage.width
        self.final = Linear(width_in, shape.features)

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        x, skips = self.stem(x, grid), []
        for index, stage in enumerate(self.stages):
            if index < self.depth - 1:
                skips.append(x)
                x = stage(x, grid)
            else:
                x = stage(x, grid, skips.pop())
        return self.final(x)


class SmallUNet(UNet):
    """1.5 million parameters, for a CPU."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, SMALL)


def from_minkowski(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The state dict of a Res16UNet from MinkowskiEngine 0.5, renamed for `UNet.load_state_dict`."""

    def entry(number: str) -> str:
        return "stem" if number == "0" else f"stages.{int(number) - 1}.entry"

    def rename(name: str) -> str:
        name = re.sub(r"^(?:conv(\d)p\ds\d|bn(\d))", lambda m: entry(m[1] or m[2]), name)
        name = re.sub(r"^(?:convtr(\d)p\d+s2|bntr(\d))", lambda m: f"stages.{m[1] or m[2]}.entry", name)
        name = re.sub(r"^block(\d)", lambda m: f"stages.{int(m[1]) - 1}.blocks", name)
        return re.sub(r"downsample\.\d", "shortcut", name).replace(".norm", ".conv")

    renamed = {rename(name): tensor for name, tensor in state.items()}
    renamed["final.weight"], renamed["final.bias"] = renamed.pop("final.kernel").T, renamed["final.bias"].flatten()
    return renamed
