"""The paper's library behind our interface: the reference for parity."""

import collections
import collections.abc

import torch
from torch import Tensor

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines.interface import SIDES, Engine, Grid, Kind
from scan2part_training.engines.keys import Sizes, key_coords

collections.Sequence = collections.abc.Sequence  # type: ignore[attr-defined]  # 0.5.4 imports the name of Python 3.9

import MinkowskiEngine as ME  # noqa: E402
from MinkowskiEngineBackend._C import ConvolutionMode  # noqa: E402


class MinkowskiGrid(Grid):
    def __init__(self, keys: Tensor, depth: int) -> None:
        coords = key_coords(keys, depth).int()
        voxels = ME.SparseTensor(torch.zeros(len(keys), 1, device=keys.device), coords)
        if not torch.equal(voxels.C, coords):
            raise Scan2PartError('This build of MinkowskiEngine reorders its input. Set engine = "torch".')
        self.manager, self.levels = voxels.coordinate_manager, [voxels.coordinate_map_key]
        for _ in range(depth - 1):
            self.levels.append(self.manager.stride(self.levels[-1], 2))

    def conv(self, x: Tensor, weight: Tensor, kind: Kind, level: int) -> Tensor:
        down, up = kind == "down", kind == "up"
        kernel = ME.KernelGenerator(
            SIDES[kind], stride=2 if down or up else 1, dilation=1, is_transpose=up, dimension=3
        )
        function = ME.MinkowskiConvolutionTransposeFunction if up else ME.MinkowskiConvolutionFunction
        source, target = self.levels[level + up], self.levels[level + down]
        return function.apply(x, weight, kernel, ConvolutionMode.DEFAULT, source, target, self.manager)


class MinkowskiEngine(Engine):
    name = "minkowski"

    def __init__(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(device if ME.is_cuda_available() else torch.device("cpu"), dtype)

    def grid(self, keys: Tensor, sizes: Sizes) -> Grid:
        return MinkowskiGrid(keys, len(sizes))
