"""What every network on voxels offers to the heads and the training loop."""

from typing import ClassVar

from torch import Tensor, nn

from scan2part_training.engines import Engine
from scan2part_training.engines.rows import Rows


class Backbone(nn.Module):
    """`Class(in_channels)` turns each voxel's input features into `out_channels` features.

    A sparse network defines `forward(x, grid)`. Any other overrides `encode`, and sets `sparse` to False.
    """

    out_channels: int
    depth: int = 1
    """How many resolutions it uses, each half as fine as the last."""
    sparse: ClassVar[bool] = True
    """If not, it runs on the torch engine, without padding rows or CUDA graphs."""
    settings: ClassVar[tuple[str, ...]] = ()
    """Keys of the experiment that its constructor also takes."""

    def encode(self, rows: Rows, engine: Engine) -> Tensor:
        """Features (rows, out_channels)."""
        return self(rows.features, engine.grid(rows.keys, rows.sizes))
