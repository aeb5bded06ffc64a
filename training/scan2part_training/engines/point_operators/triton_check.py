"""The Triton point operators against plain torch."""

import torch
from torch import Tensor

from scan2part_training.engines.point_operators.gpu import TritonOperators
from scan2part_training.engines.point_operators.plain import Operators, gather
from scan2part_training.engines.probe import relative_error, require_within


def check(device: torch.device) -> None:
    """Points lie on a lattice, so distances are exact and indices must be equal. Triton's interpreter gets fewer."""
    total, taken = (4096, 1024) if device.type == "cuda" else (40, 8)
    points = torch.randint(-32, 33, (2, total, 3), device=device) / 64
    features = torch.randn(2, taken, 96, device=device, requires_grad=True)
    dy = torch.randn(2, total, 96, device=device)

    def results(operators: Operators) -> dict[str, Tensor]:
        farthest = operators.farthest(points, taken)
        centres = gather(points, farthest)
        nearest, weights = operators.neighbours(centres, points)
        y = operators.three_interpolate(features, nearest, weights)
        return {
            "farthest point sampling": farthest,
            "the ball query": operators.ball(points, centres, 0.125, 32),
            "the neighbour search": nearest,
            "interpolation": y,
            "the gradient of interpolation": torch.autograd.grad(y, features, dy)[0],
        }

    got, want = results(TritonOperators()), results(Operators())
    for name, tensor in want.items():
        require_within({name: relative_error(got[name], tensor)}, 1e-4 if tensor.is_floating_point() else 0)
