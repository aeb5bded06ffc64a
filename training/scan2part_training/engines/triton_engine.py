"""The GPU engine. Levels are padded to a few recurring sizes, so that a whole step can be a CUDA graph."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines import triton_conv
from scan2part_training.engines.interface import Engine, Grid, Kind
from scan2part_training.engines.keys import Sizes
from scan2part_training.engines.tables import KernelMap, Link, TableGrid
from scan2part_training.engines.triton_norm import FusedNorm

MAX_VOXELS = 4_000_000
"""The kernels index with 32 bits."""


class TritonGrid(TableGrid):
    """No table names a padding row, so whatever such rows hold reaches no voxel."""

    def __init__(self, keys: Tensor, sizes: Sizes) -> None:
        super().__init__(keys, sizes)
        levels = [link.keys for link in self.links] + [self.coarsest_keys]
        self.counts = [(level >= 0).sum(dtype=torch.int32) for level in levels]

    def kernel_map(self, table: Tensor) -> KernelMap:
        return triton_conv.TritonMap(table)

    def neighbours(self, link: Link, coarse: Tensor, side: int) -> Tensor:
        return triton_conv.neighbours(link, coarse, side)

    def conv(self, x: Tensor, weight: Tensor, kind: Kind, level: int) -> Tensor:
        if weight.shape[2] % 16:
            raise ValueError(f"the triton engine needs a multiple of 16 output channels, not {weight.shape[2]}")
        if extra := -x.shape[1] % 16:
            x, weight = F.pad(x, (0, extra)), F.pad(weight, (0, 0, 0, extra))
        return super().conv(x, weight, kind, level)

    def norm(self, x: Tensor, bn: nn.BatchNorm1d, level: int, skip: Tensor | None = None, relu: bool = True) -> Tensor:
        if not bn.training:  # with running statistics each row is on its own, so padding does no harm
            return super().norm(x, bn, level, skip, relu)
        skip = None if skip is None else skip.contiguous()
        return FusedNorm.apply(x.contiguous(), skip, bn.weight, bn.bias, bn, self.counts[level], relu)


def activation_dtype(device: torch.device) -> torch.dtype:
    """Triton's interpreter, which runs the kernels on a CPU, has no bfloat16."""
    return torch.bfloat16 if device.type == "cuda" else torch.float32


def _bucket(count: int) -> int:
    """The next of eight sizes an octave. It is never quite full: padding rows need a padding parent."""
    step = max(512, 1 << count.bit_length() >> 4)
    return (count // step + 1) * step


class TritonEngine(Engine):
    """Activations have `dtype`; weights, statistics and sums are float32."""

    name = "triton"
    static_shapes = True

    def __init__(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(device, dtype)
        self._buckets: list[Sizes] = []

    def sizes(self, counts: Sizes) -> Sizes:
        """An earlier batch's sizes, if they fit with little to spare: each new set of sizes costs a graph."""
        if counts[0] > MAX_VOXELS:
            raise Scan2PartError(
                f"The triton engine takes {MAX_VOXELS:,} voxels at a time, and this batch has {counts[0]:,}. "
                'Lower batch_voxels, or set engine = "torch".'
            )
        fitting = [
            sizes
            for sizes in self._buckets
            if len(sizes) == len(counts)
            and all(count < size for count, size in zip(counts, sizes, strict=True))
            and sum(sizes) <= 1.25 * sum(counts) + 512 * len(counts)
        ]
        if fitting:
            return min(fitting, key=sum)
        # Coarse levels vary more from batch to batch, and their padding costs less.
        sizes = tuple(_bucket(count + count * level // 32) for level, count in enumerate(counts))
        self._buckets.append(sizes)
        return sizes

    def grid(self, keys: Tensor, sizes: Sizes) -> Grid:
        return TritonGrid(keys, sizes)
