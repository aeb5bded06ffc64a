"""Makes a researcher's own network a `Backbone`."""

import torch
from torch import Tensor, nn

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines import Engine
from scan2part_training.engines.rows import Rows
from scan2part_training.networks.backbone import Backbone


class OwnBackbone(Backbone):
    """`network(coords, features)` takes int32 (N, 4) of (scan, x, y, z) and float32 (N, in_channels)."""

    sparse = False

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        out_channels = getattr(network, "out_channels", None)
        if not isinstance(network, nn.Module) or not isinstance(out_channels, int):
            raise Scan2PartError(
                f"The network {type(network).__name__} must be a torch.nn.Module with an attribute `out_channels`: "
                "the number of features that it gives each voxel."
            )
        self.network, self.out_channels = network, out_channels

    def encode(self, rows: Rows, engine: Engine) -> Tensor:
        out = self.network(torch.column_stack([rows.scan.int(), rows.coords.int()]), rows.features.float())
        if (given := tuple(out.shape) if isinstance(out, Tensor) else type(out)) != (len(rows.keys), self.out_channels):
            raise Scan2PartError(
                f"The network {type(self.network).__name__} returned {given} for {len(rows.keys)} voxels. It must "
                f"return a tensor with a row for each voxel, in the same order, and {self.out_channels} columns."
            )
        return out
