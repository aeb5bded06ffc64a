"""A dense residual U-Net, one of the Scan2Part paper's baselines."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scan2part_training.engines.interface import Engine
from scan2part_training.engines.rows import Rows
from scan2part_training.networks.backbone import Backbone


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


class DenseUNet(Backbone):
    """Sees each scan as cubes of `cube_side` voxels. One more input channel tells observed voxels from empty ones."""

    sparse = False
    settings = ("cube_side",)
    CUBES_AT_ONCE = 4

    def __init__(self, channels: int, cube_side: int = 64, widths: Sequence[int] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()
        self.side, self.out_channels = cube_side, widths[0]
        rising = list(pairwise(widths[::-1]))
        self.down = nn.ModuleList(DenseBlock(*pair) for pair in pairwise([channels + 1, *widths]))
        self.widen = nn.ModuleList(nn.ConvTranspose3d(*pair, 3, 2, padding=1, output_padding=1) for pair in rising)
        self.up = nn.ModuleList(DenseBlock(fine, fine) for _, fine in rising)

    def encode(self, rows: Rows, engine: Engine) -> Tensor:
        return self(rows.features, rows.scan, rows.coords)

    def forward(self, x: Tensor, scan: Tensor, coords: Tensor) -> Tensor:
        """Channels (N, channels) of the voxels at `coords` (N, 3) of each `scan` (N,) to features (N, widths[0])."""
        coords, owner = coords.long(), scan[:, None].expand(-1, 3)
        corners = coords.new_zeros(int(scan.max()) + 1, 3).scatter_reduce(0, owner, coords, "amin", include_self=False)
        coords = coords - corners[scan]
        shifts = torch.tensor([0, 16, 32], device=x.device)
        cubes, cube = ((coords // self.side << shifts).sum(1) + (scan << 48)).unique(return_inverse=True)
        x, out = F.pad(x, (0, 1), value=1), x.new_zeros(len(x), self.out_channels)
        for first in range(0, len(cubes), self.CUBES_AT_ONCE):
            count = min(self.CUBES_AT_ONCE, len(cubes) - first)
            rows = ((cube >= first) & (cube < first + count)).nonzero()[:, 0]
            cells = (cube[rows] - first, *(coords[rows] % self.side).T)
            volume = x.new_zeros(count, *[self.side] * 3, x.shape[1]).index_put_(cells, x[rows])
            out[rows] = self._convolve(volume.movedim(4, 1)).movedim(1, 4)[cells]
        return out

    def _convolve(self, x: Tensor) -> Tensor:
        skips = []
        for index, block in enumerate(self.down):
            skips.append(x := block(F.max_pool3d(x, 2) if index else x))
        for widen, block, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = block(widen(x) + skip)
        return x
