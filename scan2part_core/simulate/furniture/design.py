"""What a piece of furniture is, and the stream of choices that designs one.

The model frame is in metres, with Z up from the floor, X across and the front towards +Y.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from scan2part_core.simulate.solids import Solid, join

T = TypeVar("T")

Piece = tuple[str, Solid]
"""A part: its path below the category, and its mesh. `#n` tells siblings of one name apart: `chair_arm#1/...`."""

SIDES = (-1, 1)
CORNERS = ((-1, -1), (1, -1), (1, 1), (-1, 1))

_LOOKALIKE_SPREAD = 0.2
_LOOKALIKE_SWAP = 0.25


@dataclass(frozen=True)
class Shape:
    """A mesh in parts."""

    pieces: tuple[Piece, ...]

    @classmethod
    def standing(cls, pieces: Iterable[Piece]) -> "Shape":
        """The pieces, centred on the origin and resting on the floor."""
        shape = cls(tuple(pieces))
        low, high = shape.whole.bounds
        foot = np.array([*(low + high)[:2] / 2, low[2]])
        return shape.mapped(lambda points: points - foot)

    @cached_property
    def whole(self) -> Solid:
        return join(solid for _, solid in self.pieces)

    @cached_property
    def size_m(self) -> np.ndarray:
        return np.ptp(self.whole.vertices, axis=0)

    def mapped(self, move: Callable[[np.ndarray], np.ndarray]) -> "Shape":
        return Shape(tuple((path, solid.mapped(move)) for path, solid in self.pieces))


class Design:
    """The choices that make one model.

    A second `Design` with the same seed and `lookalike=True` repeats them roughly: the same build, with other
    proportions and now and then another `detail`, such as other legs, no arms, or doors in place of drawers. That is
    the CAD model which Scan2CAD would pair with the first.
    """

    def __init__(self, seed: int, lookalike: bool = False) -> None:
        self._shared, self._own = np.random.default_rng(seed).spawn(2)
        self._lookalike = lookalike

    def branch(self) -> "Design":
        """Choices for one assembly, so that a swapped `detail` in it leaves the rest of the model alone."""
        return Design(int(self._shared.integers(2**62)), self._lookalike)

    def size(self, low: float, high: float) -> float:
        share = self._shared.random() + self._lookalike * self._own.normal(0, _LOOKALIKE_SPREAD)
        return low + min(max(share, 0), 1) * (high - low)

    def pick(self, *options: T) -> T:
        """One of the options, the same for the lookalike. Repeat an option to favour it."""
        return _choose(options, self._shared)

    def chance(self, probability: float) -> bool:
        return self._shared.random() < probability

    def detail(self, *options: T) -> T:
        """Like `pick`, but the lookalike may differ."""
        choice = self.pick(*options)
        return _choose(options, self._own) if self._lookalike and self._own.random() < _LOOKALIKE_SWAP else choice

    def has_detail(self, probability: float) -> bool:
        """Like `chance`, but the lookalike may differ."""
        return self.detail(*(np.arange(20) < 20 * probability).tolist())

    def rng(self) -> np.random.Generator:
        """For folds and heaps."""
        return np.random.default_rng(int(self.size(0, 1e9)))


def under(parent: str, pieces: Iterable[Piece]) -> list[Piece]:
    return [(f"{parent}/{path}".rstrip("/"), solid) for path, solid in pieces]


def plain_path(path: str) -> str:
    """The path without its sibling numbers."""
    return "/".join(name.partition("#")[0] for name in path.split("/"))


def _choose(options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.random() * len(options))]
