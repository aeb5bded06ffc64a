"""A furnished room: exact geometry, before any camera has seen it.

The room frame is in metres, with Z up and the origin in a corner of the floor.
"""

import colorsys
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scan2part_core.geometry.transforms import affine, apply
from scan2part_core.simulate.furniture.design import CORNERS, Shape, plain_path
from scan2part_core.simulate.inventory import Model
from scan2part_core.simulate.solids import Solid, join, rotation

WALL, FLOOR, CEILING = 1, 2, 22  # NYU40

# The shares of dark, pale, wood, grey and dyed finishes.
_PAINT, _FLOORING = (0.02, 0.75, 0.06, 0.13, 0.04), (0.08, 0.12, 0.3, 0.45, 0.05)
_PALETTES, _ANY_FINISH = {WALL: _PAINT, CEILING: _PAINT, FLOOR: _FLOORING}, (0.27, 0.17, 0.27, 0.17, 0.12)


@dataclass(frozen=True, eq=False)
class Item:
    """Anything in the room that ScanNet would call an object, walls and floor included."""

    label: str
    nyu40: int
    shape: Shape
    colour_seed: int
    position_m: tuple[float, float, float] = (0, 0, 0)
    yaw: float = 0
    model: Model | None = None  # set for furniture

    @cached_property
    def room_from_model(self) -> np.ndarray:
        return affine(rotation(2, self.yaw), self.position_m)

    @cached_property
    def footprint(self) -> np.ndarray:
        """The corners of its box on the floor plan, (4, 2)."""
        corners = np.column_stack([np.array(CORNERS) * self.shape.size_m[:2] / 2, np.zeros(4)])
        return apply(self.room_from_model, corners)[:, :2]

    @cached_property
    def radius_m(self) -> float:
        return float(np.hypot(*self.shape.size_m[:2])) / 2

    @property
    def top_m(self) -> float:
        return self.position_m[2] + self.shape.size_m[2]

    def encloses(self, points_room: np.ndarray, margin_m: float) -> np.ndarray:
        """bool [N]: whether each point is inside its box, or within the margin of it."""
        points, (low, high) = (points_room - self.position_m) @ self.room_from_model[:3, :3], self.shape.whole.bounds
        return np.all((points > low - margin_m) & (points < high + margin_m), axis=1)


@dataclass(frozen=True)
class Surfaces:
    """All of a room's triangles in one mesh. A piece is one part of one item."""

    mesh: Solid
    piece_of_face: np.ndarray  # int [F]
    item_of_piece: np.ndarray  # int [P]
    paths: list[str]  # [P]: the PartNet path; empty for what is not furniture
    albedo: np.ndarray  # float32 [P, 3], from 0 to 1
    grain: np.ndarray  # float32 [P]: the strength of its pattern
    gloss: np.ndarray  # float32 [P]: from 0, matt, to 1, which a depth camera cannot see


@dataclass(frozen=True)
class Room:
    size_m: tuple[float, float, float]
    items: tuple[Item, ...]

    @property
    def furniture(self) -> list[tuple[Item, Model]]:
        return [(item, item.model) for item in self.items if item.model]

    @cached_property
    def surfaces(self) -> Surfaces:
        pieces = [(n, item, *piece) for n, item in enumerate(self.items) for piece in item.shape.pieces]
        finishes = np.array([_finish(item, path) for _, item, path, _ in pieces], np.float32)
        return Surfaces(
            mesh=join(solid.moved(item.room_from_model) for _, item, _, solid in pieces),
            piece_of_face=np.repeat(np.arange(len(pieces)), [len(solid.faces) for *_, solid in pieces]),
            item_of_piece=np.array([n for n, *_ in pieces]),
            paths=[
                f"{item.model.category.name}/{plain_path(path)}".rstrip("/") if item.model else ""
                for _, item, path, _ in pieces
            ],
            albedo=finishes[:, :3],
            grain=finishes[:, 3],
            gloss=np.array([_gloss(item, path) for _, item, path, _ in pieces], np.float32),
        )


def _gloss(item: Item, path: str) -> float:
    """Some chairs and tables stand on chrome, which leaves their tops floating in a scan. Panes are hardly seen."""
    path = plain_path(path)
    stand = any(base in path for base in ("leg_base", "pedestal_base"))
    rng = np.random.default_rng([item.colour_seed, 0 if stand else zlib.crc32(path.encode()), 1])
    share = 0.25 if stand else 0.6 if path.endswith(("pane", "glass", "screen")) else 0.04
    glossy = item.nyu40 not in _PALETTES and rng.random() < share
    return min(1, rng.uniform(0.5, 1.3) if stand else rng.uniform(0.3, 0.7)) if glossy else 0


def _finish(item: Item, path: str) -> tuple[float, ...]:
    """Red, green, blue and grain. Every category draws from one palette, so colour says nothing of class."""
    seed = [item.colour_seed]
    own = np.random.default_rng([item.colour_seed, zlib.crc32(plain_path(path).encode())])
    if item.model is None or own.random() < 0.3:
        seed.append(int(own.integers(2 if item.model else 1000)) + 1)
    rng = np.random.default_rng(seed)
    family = rng.choice(5, p=_PALETTES.get(item.nyu40, _ANY_FINISH))
    dark, pale, wood, grey, dyed = (
        np.full(3, rng.uniform(0.07, 0.25)),
        np.array([1, 0.97, rng.uniform(0.8, 1)]) * rng.uniform(0.72, 0.95),
        np.array([1, rng.uniform(0.58, 0.85), 0.55]) ** [1, 1, rng.uniform(0.7, 2.2)] * rng.uniform(0.28, 0.8),
        np.array([1, 0.92, 0.82]) ** rng.uniform(-0.4, 1.5) * rng.uniform(0.3, 0.65),
        np.array(colorsys.hsv_to_rgb(rng.choice([0, 0.1, 0.3, 0.6, 0.62]), *rng.uniform((0.2, 0.3), (0.8, 0.75)))),
    )
    colour = (dark, pale, wood, grey, dyed)[family] * rng.normal(1, 0.012, 3)
    return (*colour, rng.uniform(0.01, 0.03) if family == 1 else rng.uniform(0.02, 0.13))
