"""Two surfaces that should coincide, and how far apart a transform leaves them."""

import itertools
from typing import NamedTuple

import numpy as np

from scan2part_core.geometry.surface import Surface
from scan2part_core.geometry.transforms import affine, apply

HALF_TURN = np.diag([-1.0, 1.0, -1.0])
"""PartNet's usual turn into ShapeNet v2."""

_SIGNED_PERMUTATIONS = (
    np.eye(3)[list(order)] * signs
    for order in itertools.permutations(range(3))
    for signs in itertools.product([1, -1], repeat=3)
)
AXIS_TURNS = sorted(
    (turn for turn in _SIGNED_PERMUTATIONS if np.linalg.det(turn) > 0),
    key=lambda turn: (-turn[1, 1], np.abs(turn - HALF_TURN).sum()),
)
"""All 24, likeliest first: the usual half turn, then the other upright ones."""


class Matches(NamedTuple):
    """Points of the two surfaces that lie nearest each other, each in its own frame."""

    source: np.ndarray
    target: np.ndarray
    target_faces: np.ndarray  # for the first half, which was sampled on the source
    source_faces: np.ndarray  # for the second half, which was sampled on the target


class Pair:
    def __init__(self, source: Surface, target: Surface) -> None:
        self.source, self.target = source, target
        low, high = target.box()
        self.diagonal = float(np.linalg.norm(high - low))
        self._samples: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def boxes_matched(self, frame: np.ndarray, turns: list[np.ndarray]) -> list[np.ndarray]:
        """For each axis turn, the `target_from_source` that rotates by `frame @ turn` and makes the boxes equal."""
        (source_low, source_high), (low, high) = self.source.box(), self.target.box(frame.T)
        source_size, transforms = source_high - source_low, []
        for turn in turns:
            size = np.abs(turn.T @ (high - low))
            solid = (source_size > 1e-5 * source_size.max()) & (size > 1e-5 * size.max())
            scale = np.divide(size, source_size, where=solid, out=np.ones(3))
            scale[~solid] = scale[solid].mean() if solid.any() else 1
            linear = frame @ turn * scale
            transforms.append(affine(linear, (frame @ (low + high) - linear @ (source_low + source_high)) / 2))
        return transforms

    def samples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        if count not in self._samples:
            self._samples[count] = self.source.sample(count)[0], self.target.sample(count)[0]
        return self._samples[count]

    def match(self, target_from_source: np.ndarray, count: int) -> Matches:
        """Match `count` samples of each surface to the other."""
        on_source, on_target = self.samples(count)
        near_target, target_faces = self.target.nearest(apply(target_from_source, on_source))
        near_source, source_faces = self.source.nearest(apply(np.linalg.inv(target_from_source), on_target))
        return Matches(
            np.vstack([on_source, near_source]), np.vstack([near_target, on_target]), target_faces, source_faces
        )

    def residual(self, target_from_source: np.ndarray, count: int) -> float:
        """The mean distance between the surfaces, both ways, over the target's box diagonal.

        The way back is searched in the source's frame, so under unequal scales this can be a little too high.
        """
        matches = self.match(target_from_source, count)
        gaps = apply(target_from_source, matches.source) - matches.target
        return float(np.linalg.norm(gaps, axis=1).mean()) / self.diagonal
