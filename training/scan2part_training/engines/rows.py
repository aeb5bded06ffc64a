"""A batch sorted and padded for an engine."""

from typing import NamedTuple

from torch import Tensor

from scan2part_training.batches import Batch
from scan2part_training.engines.interface import Engine
from scan2part_training.engines.keys import SCAN_SHIFT, Sizes, pad_rows, sort_voxels


class Rows(NamedTuple):
    """A batch in an engine's order and sizes. Padding rows have key -1 and label -1."""

    keys: Tensor
    features: Tensor
    labels: Tensor
    sizes: Sizes
    coords: Tensor
    """float32 (rows, 3): the voxel's x, y, z."""
    instances: Tensor | None = None
    """int64 (rows, levels), counted within a sample; -1 for none."""
    instance_shape: tuple[int, int] = (0, 0)
    """No fewer than there are samples, and instances in a sample."""

    @property
    def scan(self) -> Tensor:
        """Each row's sample, ascending; padding comes last, as a sample of its own."""
        return self.keys >> SCAN_SHIFT & 0xFFFF


def arrange(batch: Batch, engine: Engine, depth: int) -> tuple[Rows, Tensor]:
    """The rows of a batch that is on the engine's device, and the batch's row for each that is no padding."""
    keys, order, counts = sort_voxels(batch.coords, depth)
    sizes = engine.sizes(counts)
    coords, features, labels = (tensor.index_select(0, order) for tensor in batch)
    features, coords = (pad_rows(tensor, sizes[0]) for tensor in (features.to(engine.dtype), coords[:, 1:].float()))
    return Rows(pad_rows(keys, sizes[0], -1), features, pad_rows(labels, sizes[0], -1), sizes, coords), order
