"""The paper's two other networks: SparseConvNet's U-Net on our engines, and a dense residual U-Net."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scan2part_training.engines.interface import SIDES, Grid, Kind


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


class SparseConvNet(nn.Module):
    """Input channels (rows, channels) to features (rows, widths[0]), with no residuals and no biases."""

    def __init__(self, channels: int, widths: Sequence[int] = range(32, 225, 32)) -> None:
        super().__init__()
        self.depth, self.features = len(widths), widths[0]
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


class DenseBlock(nn.Module):
    """A convolution, and two more as its residual."""

    def __init__(self, width_in: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv3d(inputs, width, 3, padding=1, bias=False), nn.GroupNorm(8, width))
            for inputs in (width_in, width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = F.elu(self.layers[0](x))
        return F.elu(x + self.layers[2](F.elu(self.layers[1](x))))


class DenseUNet(nn.Module):
    """Sees each scan as cubes of `side` voxels. One more input channel tells observed voxels from empty ones."""

    depth = 1
    CUBES_AT_ONCE = 4

    def __init__(self, channels: int, side: int = 64, widths: Sequence[int] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()
        self.side, self.features = side, widths[0]
        rising = list(pairwise(widths[::-1]))
        self.down = nn.ModuleList(DenseBlock(*pair) for pair in pairwise([channels + 1, *widths]))
        self.widen = nn.ModuleList(nn.ConvTranspose3d(*pair, 3, 2, padding=1, output_padding=1) for pair in rising)
        self.up = nn.ModuleList(DenseBlock(fine, fine) for _, fine in rising)

    def forward(self, x: Tensor, scan: Tensor, places: Tensor) -> Tensor:
        """Channels (N, channels) of the voxels at `places` (N, 3) of each `scan` (N,) to features (N, widths[0])."""
        places, owner = places.long(), scan[:, None].expand(-1, 3)
        corners = places.new_zeros(int(scan.max()) + 1, 3).scatter_reduce(0, owner, places, "amin", include_self=False)
        places = places - corners[scan]
        shifts = torch.tensor([0, 16, 32], device=x.device)
        cubes, cube = ((places // self.side << shifts).sum(1) + (scan << 48)).unique(return_inverse=True)
        x, out = F.pad(x, (0, 1), value=1), x.new_zeros(len(x), self.features)
        for first in range(0, len(cubes), self.CUBES_AT_ONCE):
            count = min(self.CUBES_AT_ONCE, len(cubes) - first)
            rows = ((cube >= first) & (cube < first + count)).nonzero()[:, 0]
            cells = (cube[rows] - first, *(places[rows] % self.side).T)
            volume = x.new_zeros(count, *[self.side] * 3, x.shape[1]).index_put_(cells, x[rows])
            out[rows] = self._convolve(volume.movedim(4, 1)).movedim(1, 4)[cells]
        return out

    def _convolve(self, x: Tensor) -> Tensor:
        across = []
        for index, block in enumerate(self.down):
            across.append(x := block(F.max_pool3d(x, 2) if index else x))
        for widen, block, skip in zip(self.widen, self.up, across[-2::-1], strict=True):
            x = block(widen(x) + skip)
        return x
