"""The Triton engine's layers and their gradients, against the torch engine's in float32."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from scan2part_training.engines.interface import SIDES, Grid, Kind
from scan2part_training.engines.keys import pad_rows, sort_voxels
from scan2part_training.engines.probe import relative_error, require_within
from scan2part_training.engines.torch_engine import TorchGrid
from scan2part_training.engines.triton_engine import TritonEngine, activation_dtype

LIMITS = {torch.bfloat16: 2e-2, torch.float32: 1e-4}
_RUBBISH = 7  # in the padding rows


class Conv(NamedTuple):
    kind: Kind
    level: int
    inputs: int
    outputs: int


class Norm(NamedTuple):
    level: int
    width: int
    residual: bool
    relu: bool
    training: bool = True


# On a GPU, level 0 is large enough to be sorted, and level 3 small enough to be split among programs.
_LAYERS: list[Conv | Norm] = [
    Conv("down", 0, 4, 16),
    Norm(0, 32, residual=True, relu=True),
    Conv("same", 0, 128, 96),
    Conv("same", 1, 64, 64),
    Conv("up", 1, 256, 128),
    Conv("same", 3, 256, 256),
    Norm(3, 256, residual=False, relu=False),
]


def check(device: torch.device) -> None:
    """On a CPU, Triton's interpreter is slow, so it gets less."""
    side, depth, layers = (56, 4, _LAYERS) if device.type == "cuda" else (5, 2, _LAYERS[:2])
    engine = TritonEngine(device, activation_dtype(device))
    comparison = Comparison(engine, (torch.rand(2, side, side, side) < 0.2).nonzero(), depth)
    for layer in layers:
        require_within(comparison.errors(layer), LIMITS[engine.dtype])


class Comparison:
    """Both engines on the voxels `coords` (N, 4), with the same random inputs."""

    def __init__(self, engine: TritonEngine, coords: Tensor, depth: int) -> None:
        keys, _, self.counts = sort_voxels(coords.to(engine.device), depth)
        self.engine, self.sizes = engine, engine.sizes(self.counts)
        self.grid = engine.grid(pad_rows(keys, self.sizes[0], -1), self.sizes)
        self.reference = TorchGrid(keys, self.counts)

    def errors(self, layer: Conv | Norm) -> dict[str, float]:
        """Of each result, relative to its norm."""
        got, want = self._conv(layer) if isinstance(layer, Conv) else self._norm(layer)
        return {f"the {name} of {layer}": relative_error(got[name], want[name]) for name in want}

    def _random(self, *shape: int, mean: float = 0) -> Tensor:
        """Float32 values that the engine's dtype holds exactly."""
        return torch.randn(shape, device=self.engine.device).add(mean).to(self.engine.dtype).float().requires_grad_()

    def _rows(self, grid: Grid, x: Tensor, level: int) -> Tensor:
        return pad_rows(x, self.sizes[level], _RUBBISH).to(self.engine.dtype) if grid is self.grid else x

    def _conv(self, layer: Conv) -> list[dict[str, Tensor]]:
        source, target = layer.level + (layer.kind == "up"), layer.level + (layer.kind == "down")
        x, dy = self._random(self.counts[source], layer.inputs), self._random(self.counts[target], layer.outputs)
        weight, results = self._random(SIDES[layer.kind] ** 3, layer.inputs, layer.outputs), []
        for grid in self.grid, self.reference:
            y = grid.conv(self._rows(grid, x, source), weight, layer.kind, layer.level)
            dx, dw = torch.autograd.grad(y, [x, weight], self._rows(grid, dy, target))
            results.append({"output": y[: len(dy)], "input gradient": dx, "weight gradient": dw})
        return results

    def _norm(self, layer: Norm) -> list[dict[str, Tensor]]:
        level, results = layer.level, []
        x, skip, dy = (self._random(self.counts[level], layer.width, mean=mean) for mean in (3, 0, 0))
        for grid in self.grid, self.reference:
            bn = nn.BatchNorm1d(layer.width, momentum=0.05, device=x.device).train(layer.training)
            bn.weight.data = torch.linspace(0.5, 2, layer.width, device=x.device)
            bn.bias.data = torch.linspace(-1, 1, layer.width, device=x.device)
            inputs = {"input gradient": x, "weight gradient": bn.weight, "bias gradient": bn.bias}
            inputs |= {"residual gradient": skip} if layer.residual else {}
            residual = self._rows(grid, skip, level) if layer.residual else None
            y = grid.norm(self._rows(grid, x, level), bn, level, residual, layer.relu)[: len(x)]
            gradients = torch.autograd.grad(y, list(inputs.values()), dy.to(y.dtype))
            results.append({"output": y, **dict(bn.named_buffers()), **dict(zip(inputs, gradients, strict=True))})
        return results
