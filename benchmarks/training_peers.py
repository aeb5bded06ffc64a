"""What the engines are timed against."""

import torch
import torch.nn.functional as F
from torch import nn

from scan2part_training.engines.interface import SIDES, Engine, Grid
from scan2part_training.engines.torch_engine import TorchGrid
from scan2part_training.networks.unet import ConvNorm


class PlainTorchEngine(Engine):
    """index_select, a matrix product and index_add_ for each offset, on a CPU too."""

    name = "plain"

    def grid(self, keys, sizes):
        return TorchGrid(keys, sizes)


class SpconvUNet(nn.Module, Grid):
    """One of our networks with each sparse convolution done by spconv, which brings its own weights."""

    def __init__(self, network):
        import spconv.pytorch as spconv

        super().__init__()
        self.network, self.layers, self.layer_of, self.levels = network, nn.ModuleList(), {}, {}
        kinds = {"same": spconv.SubMConv3d, "wide": spconv.SubMConv3d, "up": spconv.SparseInverseConv3d}
        for module in network.modules():
            if isinstance(module, ConvNorm) and (kind := module.kind):
                key = f"{'down' if kind == 'up' else kind}{module.level}"
                make, stride = (spconv.SparseConv3d, {"stride": 2}) if kind == "down" else (kinds[kind], {})
                self.layers.append(make(*module.kernel.shape[1:], SIDES[kind], bias=False, indice_key=key, **stride))
                self.layer_of[id(module.kernel.requires_grad_(False))] = self.layers[-1]

    def conv(self, x, weight, kind, level):
        out = self.layer_of[id(weight)](self.levels[level + (kind == "up")].replace_feature(x))
        self.levels[level + (kind == "down")] = out  # it carries the kernel maps made so far
        return out.features

    def forward(self, batch):
        import spconv.pytorch as spconv

        coords = batch.coords - F.pad(batch.coords[:, 1:].amin(0) // 16 * 16, (1, 0))
        scans, *extent = (coords.amax(0) + 1).tolist()
        extent = [(side // 16 + 1) * 16 for side in extent]
        self.levels = {0: spconv.SparseConvTensor(batch.features, coords.to(torch.int32), extent, scans)}
        return self.network(batch.features, self)
