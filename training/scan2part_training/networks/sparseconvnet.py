"""SparseConvNet's U-Net, one of the Scan2Part paper's baselines."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from scan2part_training.engines.interface import SIDES, Grid, Kind
from scan2part_training.networks.backbone import Backbone


def _kernel(width_in: int, width: int, kind: Kind) -> nn.Parameter:
    volume = SIDES[kind] ** 3
    return nn.Parameter(torch.randn(volume, width_in, width) * (2 / (volume * width_in)) ** 0.5)


class NormConv(nn.Module):
    """Normalisation, ReLU, convolution. `level` is the finer side's."""

    def __init__(self, width_in: int, width: int, kind: Kind, level: int) -> None:
        super().__init__()
        self.kind: Kind = kind
        self.level, self.bn, self.kernel = level, nn.BatchNorm1d(width_in, eps=1e-4), _kernel(width_in, width, kind)

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        return grid.conv(grid.norm(x, self.bn, self.level + (self.kind == "up")), self.kernel, self.kind, self.level)


class SparseConvNet(Backbone):
    """Input channels (rows, channels) to features (rows, widths[0]), with no residuals and no biases."""

    def __init__(self, channels: int, widths: Sequence[int] = range(32, 225, 32)) -> None:
        super().__init__()
        self.depth, self.out_channels = len(widths), widths[0]
        steps = list(enumerate(pairwise(widths)))
        self.stem = _kernel(channels, widths[0], "same")
        self.first = nn.ModuleList(NormConv(width, width, "same", level) for level, width in enumerate(widths))
        self.down = nn.ModuleList(NormConv(fine, coarse, "down", level) for level, (fine, coarse) in steps)
        self.up = nn.ModuleList(NormConv(coarse, fine, "up", level) for level, (fine, coarse) in steps)
        self.last = nn.ModuleList(NormConv(2 * fine, fine, "same", level) for level, (fine, _) in steps)
        self.bn = nn.BatchNorm1d(widths[0], eps=1e-4)

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        return grid.norm(self._from(0, grid.conv(x, self.stem, "same", 0), grid), self.bn, 0)

    def _from(self, level: int, x: Tensor, grid: Grid) -> Tensor:
        x = self.first[level](x, grid)
        if level == self.depth - 1:
            return x
        below = self.up[level](self._from(level + 1, self.down[level](x, grid), grid), grid)
        return self.last[level](torch.cat([x, below], 1), grid)
