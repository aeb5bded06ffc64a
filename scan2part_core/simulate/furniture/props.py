"""What stands in real rooms and has no PartNet label. Sizes and heights are the usual ones of ScanNet's objects."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from scan2part_core.simulate.furniture import clutter, fixtures
from scan2part_core.simulate.furniture.clutter import block, heap
from scan2part_core.simulate.furniture.design import Design, Piece
from scan2part_core.simulate.solids import Span

Spot = Literal["row", "free", "wall", "beside", "before", "open", "above", "hung", "seat", "loose", "top"]
"""Where a thing goes, in the order of furnishing.

row: along a wall, next to a neighbour if one is there. free: at a wall or in the open. wall: against a wall.
beside, before, above: by a neighbour. open: away from the walls. hung: on a wall. seat: at a table.
loose: anywhere on the floor. top: on furniture.
"""

KITCHEN_ROW = ("kitchen cabinet", "stove", "refrigerator", "dishwasher")
BATHROOM_ROW = ("bathroom vanity", "toilet", "bathtub")


@dataclass(frozen=True)
class Prop:
    label: str  # ScanNet's name for it
    nyu40: int
    build: Callable[[Design], Iterable[Piece]]
    spot: Spot = "wall"
    neighbours: tuple[str, ...] = ()  # the labels of what it goes next to
    lift_m: Span = (0, 0)  # how high it hangs on a wall


_BOX = Prop("box", 29, block((0.15, 0.55), (0.15, 0.42), (0.08, 0.42)))
_CLOTHES = Prop("clothes", 21, heap((0.25, 0.6), (0.06, 0.3)))
_BOOKS = Prop("books", 23, clutter.books)
_OBJECT = Prop("object", 40, clutter.jumble((0.12, 0.35)))
_PILLOW = Prop("pillow", 18, clutter.pillow)

FIXTURES = {
    "door": Prop("door", 8, fixtures.door),
    "open door": Prop("door", 8, fixtures.open_door),
    "closet doors": Prop("closet doors", 8, fixtures.closet_doors),
    "pier": Prop("wall", 1, block((0.25, 1.4), (0.12, 0.7), (2.6, 2.6))),
    "partition": Prop("wall", 1, block((0.1, 0.16), (0.6, 1.5), (2.6, 2.6))),
    "niche": Prop("wall", 1, fixtures.niche),
    "soffit": Prop("wall", 1, block((1.2, 3.0), (0.25, 0.65), (0.4, 0.4)), "hung", lift_m=(2.1, 2.2)),
    "window": Prop("window", 9, fixtures.window, "hung", lift_m=(0.6, 1.1)),
    "whiteboard": Prop("whiteboard", 30, fixtures.whiteboard, "hung", lift_m=(0.7, 1.0)),
    "picture": Prop("picture", 11, block((0.3, 1.0), (0.02, 0.07), (0.3, 0.9)), "hung", lift_m=(1.0, 1.6)),
    "mirror": Prop("mirror", 19, block((0.5, 1.3), (0.02, 0.1), (0.5, 1.1)), "above", BATHROOM_ROW, (1.0, 1.15)),
    "curtain": Prop("curtain", 16, fixtures.curtain, "hung", lift_m=(0.02, 0.5)),
    "radiator": Prop("radiator", 39, fixtures.radiator, lift_m=(0, 0.15)),
    "pipe": Prop("pipe", 38, fixtures.pipe),
    "refrigerator": Prop("refrigerator", 24, fixtures.refrigerator, "row", KITCHEN_ROW),
    "stove": Prop("stove", 38, fixtures.stove, "row", KITCHEN_ROW),
    "range hood": Prop("range hood", 38, block((0.6, 0.8), (0.4, 0.5), (0.1, 0.2)), "above", ("stove",), (1.4, 1.6)),
    "copier": Prop("copier", 40, fixtures.copier),
    "toilet": Prop("toilet", 33, fixtures.toilet, "row"),
    "bathtub": Prop("bathtub", 36, fixtures.bathtub, "row"),
    "shower curtain": Prop("shower curtain", 28, fixtures.curtain, "before", ("bathtub",)),
    "sink": Prop("sink", 34, fixtures.sink, "hung", lift_m=(0.55, 0.7)),
    "towel": Prop("towel", 27, clutter.hanging((0.25, 0.5), (0.06, 0.16), (0.3, 0.8)), "hung", lift_m=(0.5, 1.1)),
    "coats": Prop("clothes", 21, clutter.hanging((0.4, 1.2), (0.2, 0.5), (0.6, 1.1)), "hung", lift_m=(0.5, 0.9)),
    "dispenser": Prop("paper towel dispenser", 40, heap((0.15, 0.35), (0.15, 0.45), 8), "hung", lift_m=(0.5, 1.3)),
    "boxes": Prop("box", 29, clutter.boxes, "loose"),
    "bicycle": Prop("bicycle", 40, clutter.bicycle, "loose"),
    "person": Prop("person", 31, clutter.hanging((0.4, 0.6), (0.25, 0.4), (1.0, 1.7)), "loose"),
    "printer": Prop("printer", 40, block((0.4, 0.55), (0.35, 0.48), (0.2, 0.45)), "top"),
}
FLOOR_CLUTTER = (
    _BOX,
    _CLOTHES,
    Prop("shoes", 40, heap((0.15, 0.35), (0.07, 0.14))),
    Prop("suitcase", 40, heap((0.25, 0.65), (0.25, 0.65), 9)),
    Prop("computer tower", 40, block((0.18, 0.24), (0.4, 0.5), (0.38, 0.5))),
    Prop("object", 40, clutter.jumble((0.25, 0.8))),
)
SOFT_CLUTTER = (_CLOTHES, _PILLOW, _PILLOW)
SHELF_CLUTTER = (_BOOKS, _BOOKS, _BOX, _OBJECT)
TOP_CLUTTER = (
    _BOX,
    _BOOKS,
    _OBJECT,
    _OBJECT,
    Prop("bottle", 40, clutter.bottle),
    Prop("paper", 26, block((0.2, 0.32), (0.2, 0.3), (0.004, 0.05))),
)
