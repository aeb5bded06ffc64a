"""What each operator means, in plain torch. Points are float32 (B, N, 3), and indices int64."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

_PAIRS_AT_ONCE = 1 << 26


def gather(values: Tensor, index: Tensor) -> Tensor:
    """Rows of (B, N, C) by an index (B, ...): (B, ..., C)."""
    first_rows = torch.arange(len(values), device=index.device)[:, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (index.flatten(1) + first_rows).flatten()).view(*index.shape, -1)


class Operators:
    """Of equally good points, every search takes the one with the lowest index."""

    name = "torch"

    def farthest(self, points: Tensor, count: int) -> Tensor:
        """(B, count): point 0, and then each time the point farthest from those taken."""
        taken = [points.new_zeros(len(points), 1, dtype=torch.int64)]
        gaps = points.new_full(points.shape[:2], torch.inf)
        for _ in range(count - 1):
            gaps = gaps.minimum((points - points.take_along_dim(taken[-1][..., None], 1)).square().sum(2))
            taken.append(gaps.argmax(1, keepdim=True))
        return torch.cat(taken, 1)

    def ball(self, points: Tensor, centres: Tensor, radius: float, count: int) -> Tensor:
        """(B, S, count): the first points nearer than `radius` to each centre, padded with the very first.

        The centres (B, S, 3) are among the points.
        """
        total = points.shape[1]
        index = torch.arange(total, device=points.device).where(_squared(centres, points) < radius**2, total)
        first = torch.nn.functional.pad(index, (0, count), value=total).topk(count, largest=False).values
        return first.where(first < total, first[..., :1])

    def nearest(self, points: Tensor, queries: Tensor) -> Tensor:
        """(B, Q, 3): the three points nearest to each query (B, Q, 3), the nearest first."""
        found = []
        for some in queries.split(max(_PAIRS_AT_ONCE // points[..., 0].numel(), 1), 1):
            squared, three = _squared(some, points), list[Tensor]()
            for _ in range(3):
                three.append(squared.argmin(2, keepdim=True))
                squared.scatter_(2, three[-1], torch.inf)
            found.append(torch.cat(three, 2))
        return torch.cat(found, 1)

    def three_interpolate(self, features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        """(B, Q, C): for each query, the weighted sum of three rows of (B, N, C). The others are (B, Q, 3)."""
        return (gather(features, index) * weights[..., None]).sum(2)

    def neighbours(self, points: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        """The index and weights with which `three_interpolate` interpolates by inverse squared distance."""
        index = self.nearest(points.detach(), queries.detach())
        weights = 1 / (gather(points, index) - queries[:, :, None]).square().sum(3).clamp(min=1e-10)
        return index, weights / weights.sum(2, keepdim=True)


class KernelOperators(Operators, ABC):
    """Blends without a table of all the gathered rows."""

    def three_interpolate(self, features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        return _Blend.apply(self, features.contiguous(), index.contiguous(), weights.contiguous())

    @abstractmethod
    def collect(self, features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        """`three_interpolate`, without gradients."""

    @abstractmethod
    def spread(self, gradient: Tensor, index: Tensor, weights: Tensor, rows: int) -> Tensor:
        """The transpose of `collect`: from (B, Q, C) to (B, rows, C)."""


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operators: KernelOperators, features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        ctx.operators = operators
        ctx.save_for_backward(features, index, weights)
        return operators.collect(features, index, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, index, weights = ctx.saved_tensors
        of_features = ctx.operators.spread(gradient.contiguous(), index, weights, features.shape[1])
        of_weights = (gather(features, index) * gradient[:, :, None]).sum(3) if ctx.needs_input_grad[3] else None
        return None, of_features, None, of_weights


def _squared(queries: Tensor, points: Tensor) -> Tensor:
    x, y, z = ((queries[:, :, None, axis] - points[:, None, :, axis]).square() for axis in range(3))
    return x + y + z
