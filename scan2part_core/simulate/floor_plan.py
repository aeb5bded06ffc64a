"""A floor plan being filled, by trying random places until one is free."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from scan2part_core.geometry.transforms import apply
from scan2part_core.simulate.furniture.design import plain_path
from scan2part_core.simulate.room import Item

_TRIES = 40
_TABLES = ("table", "round table", "desk")

Proposal = tuple[Item, Item | None]
"""An item in a possible place, and the item that it stands on or is tucked under."""
Way = Callable[[Item], Proposal | None]
Ledge = tuple[Item, np.ndarray]
"""An item, and the bounds of one of its parts."""


@dataclass(frozen=True)
class Wall:
    middle_m: np.ndarray  # (2,)
    yaw: float  # of a thing that has its back to it
    length_m: float


class FloorPlan:
    def __init__(self, size_m: np.ndarray, rng: np.random.Generator) -> None:
        self.size_m, self.rng = size_m, rng
        self.items: list[Item] = []
        self.walls = _sides(size_m / 2, size_m, inward=True)

    def add(self, item: Item, *ways: Way, tries: int = _TRIES) -> None:
        """Put it in the first free place that the ways propose, if there is one."""
        for way in ways:
            for _ in range(tries):
                if (proposal := way(item)) and self._is_free(*proposal):
                    self.items.append(proposal[0])
                    return

    def fill_corner(self, block: Item) -> None:
        """Make the room an L, with a block in the corner at the origin."""
        size_m = block.shape.size_m[:2]
        self.items.append(replace(block, position_m=(size_m[0] / 2, size_m[1] / 2, 0)))
        self.walls += [wall for wall in _sides(size_m / 2, size_m, inward=False) if wall.middle_m.min() > 0.01]

    def at_wall(self, item: Item, lift_m: float = 0, gap_m: float = 0.07, askew: float = 0) -> Proposal:
        """With its back to a wall."""
        wall, (width, depth, _) = self.walls[self.rng.integers(len(self.walls))], item.shape.size_m
        along = np.clip(self.rng.uniform(-0.65, 0.65), -0.5, 0.5) * (wall.length_m - width - 0.02)  # favours corners
        x, y = wall.middle_m + _rotated((along, depth / 2 + 0.002 + self.rng.uniform(0.2, 1) * gap_m), wall.yaw)
        return replace(item, position_m=(x, y, lift_m), yaw=wall.yaw + self.rng.normal(0, askew + gap_m / 5)), None

    def near_wall(self, item: Item) -> Proposal:
        return self.at_wall(item, gap_m=0.35, askew=0.3)

    def beside(self, item: Item, labels: tuple[str, ...], gap_m: float) -> Proposal | None:
        """Next to a neighbour, with their backs in line."""
        if not (other := self._any(labels)):
            return None
        along = (other.shape.size_m[0] + item.shape.size_m[0]) / 2 + 0.002 + self.rng.uniform(0, gap_m)
        return _by(other, item, along * self.rng.choice([-1, 1]), (item.shape.size_m - other.shape.size_m)[1] / 2)

    def before(self, item: Item, labels: tuple[str, ...]) -> Proposal | None:
        if not (other := self._any(labels)):
            return None
        out = (other.shape.size_m + item.shape.size_m)[1] / 2 + self.rng.uniform(0.02, 0.5) * item.shape.size_m[1]
        return _by(other, item, self.rng.uniform(-0.25, 0.25) * other.shape.size_m[0], out)

    def above(self, item: Item, labels: tuple[str, ...], lift_m: float) -> Proposal | None:
        if not (other := self._any(labels)):
            return None
        along = self.rng.uniform(-0.6, 0.6) * other.shape.size_m[0]
        return _by(other, item, along, (item.shape.size_m - other.shape.size_m)[1] / 2, lift_m)

    def in_open(self, item: Item) -> Proposal:
        x, y = self.size_m * self.rng.uniform(0.22, 0.78, 2)
        yaw = self.rng.integers(4) * np.pi / 2 + self.rng.normal(0, 0.05)
        return replace(item, position_m=(x, y, 0), yaw=yaw), None

    def anywhere(self, item: Item) -> Proposal:
        x, y = self.size_m * self.rng.random(2)
        return replace(item, position_m=(x, y, 0), yaw=self.rng.uniform(0, 2 * np.pi)), None

    def at_table(self, chair: Item) -> Proposal | None:
        """Facing a table, from pushed in under it to pulled well out."""
        if not (table := self._any(_TABLES)):
            return None
        side = 2 if table.label == "desk" else self.rng.integers(4)
        length, across = table.shape.size_m[[1, 0] if side % 2 else [0, 1]]
        along = self.rng.uniform(-0.5, 0.5) * max(length - 0.55, 0.1)
        out = (across + chair.shape.size_m[1]) / 2 + self.rng.uniform(-0.42, 0.2)
        yaw = table.yaw + side * np.pi / 2
        x, y = table.position_m[:2] + _rotated((along, -out), yaw)
        chair = replace(chair, position_m=(x, y, 0), yaw=yaw + self.rng.normal(0, self.rng.choice([0.1, 0.55])))
        return None if _pierces(chair, table) else (chair, table)

    def on(self, item: Item, ledges: list[Ledge]) -> Proposal | None:
        if not ledges:
            return None
        host, (low, high) = ledges[self.rng.integers(len(ledges))]
        slack = (high - low - item.shape.size_m)[:2]
        if slack.min() < -0.05:
            return None
        spot = (low + high)[:2] / 2 + slack * self.rng.uniform(-0.45, 0.45, 2)
        x, y, z = apply(host.room_from_model, np.array([*spot, high[2] + 0.001]))
        return replace(item, position_m=(x, y, z), yaw=host.yaw + self.rng.normal(0, min(0.3, abs(slack[1])))), host

    def ledges(self, parts: tuple[str, ...], below_m: float = math.inf) -> list[Ledge]:
        """The parts with one of these names, of furniture that is lower than `below_m`."""
        return [
            (item, solid.bounds)
            for item in self.items
            if item.model and item.model.kind.spot != "top" and item.top_m < below_m
            for path, solid in item.shape.pieces
            if plain_path(path).endswith(parts)
        ]

    def _any(self, labels: tuple[str, ...]) -> Item | None:
        found = [item for item in self.items if item.label in labels]
        return found[self.rng.integers(len(found))] if found else None

    def _is_free(self, item: Item, host: Item | None) -> bool:
        inside = (item.footprint > -0.005).all() and (item.footprint < self.size_m + 0.005).all()
        return bool(inside) and not any(_overlap(item, other) for other in self.items if other is not host)


def _sides(middle_m: np.ndarray, size_m: np.ndarray, inward: bool) -> list[Wall]:
    """The four sides of a rectangle, as walls that face its inside or its outside."""
    walls = []
    for quarter in range(4):
        yaw, (length, across) = quarter * np.pi / 2, size_m[::-1] if quarter % 2 else size_m
        walls.append(Wall(middle_m + _rotated((0, -across / 2 if inward else across / 2), yaw), yaw, length))
    return walls


def _by(other: Item, item: Item, along: float, out: float, lift_m: float = 0) -> Proposal:
    """The item facing the same way as the other, this far from its middle."""
    x, y = other.position_m[:2] + _rotated((along, out), other.yaw)
    return replace(item, position_m=(x, y, lift_m), yaw=other.yaw), None


def _overlap(a: Item, b: Item) -> bool:
    """Whether their boxes meet: no edge of either footprint separates them."""
    if a.position_m[2] >= b.top_m or b.position_m[2] >= a.top_m:
        return False
    if math.dist(a.position_m[:2], b.position_m[:2]) > a.radius_m + b.radius_m:
        return False
    edges = np.vstack([np.diff(a.footprint[:3], axis=0), np.diff(b.footprint[:3], axis=0)]).T
    first, second = a.footprint @ edges, b.footprint @ edges
    return bool(((first.max(axis=0) > second.min(axis=0)) & (second.max(axis=0) > first.min(axis=0))).all())


def _pierces(chair: Item, table: Item) -> bool:
    """Whether the box of any part of the chair meets the box of a part of the table."""
    table_from_chair = np.linalg.inv(table.room_from_model) @ chair.room_from_model
    ours = np.array([solid.mapped(lambda p: apply(table_from_chair, p)).bounds for _, solid in chair.shape.pieces])
    theirs = np.array([solid.bounds for _, solid in table.shape.pieces])
    return bool(((ours[:, None, 0] < theirs[:, 1]) & (ours[:, None, 1] > theirs[:, 0])).all(axis=2).any())


def _rotated(point: tuple[float, float], yaw: float) -> np.ndarray:
    rotated = complex(*point) * np.exp(1j * yaw)
    return np.array([rotated.real, rotated.imag])
