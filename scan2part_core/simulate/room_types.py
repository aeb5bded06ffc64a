"""What each type of room holds: for each thing, the mean number in such a room."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RoomType:
    furniture: Mapping[str, float]  # by the keys of `KINDS`
    fixtures: Mapping[str, float]  # by the keys of `FIXTURES`, in place of those of `_ANY_ROOM`


_ANY_ROOM = {
    **{"door": 0.7, "open door": 0.55, "closet doors": 0.15, "pier": 0.6, "partition": 0.25, "niche": 0.45},
    **{"soffit": 0.2, "window": 0.6, "picture": 0.7, "radiator": 0.3, "pipe": 0.15, "boxes": 0.4, "dispenser": 0.3},
}
_DESK_TOP = {"monitor": 2, "keyboard": 0.5, "laptop": 0.3}
_KITCHEN_UNITS = {"kitchen cabinet": 2.6, "cabinets": 2.6, "dishwasher": 0.3, "microwave": 0.6, "trash can": 0.8}
_APPLIANCES = {"refrigerator": 1, "stove": 0.8, "range hood": 0.5, "soffit": 0.7}

_OFFICE = RoomType(
    {
        "desk": 1.8,
        "round table": 0.3,
        "table": 0.3,
        "office chair": 2.2,
        "chair": 1.4,
        "file cabinet": 1,
        "bookshelf": 0.9,
    }
    | {"cabinet": 0.5, "cabinets": 0.4, "trash can": 1.2, "backpack": 0.5, **_DESK_TOP},
    {"whiteboard": 0.6, "printer": 0.5, "copier": 0.4, "coats": 0.3, "person": 0.15},
)
_MEETING_ROOM = RoomType(
    {
        "table": 1.2,
        "round table": 0.7,
        "chair": 4.5,
        "office chair": 2.5,
        "cabinet": 0.3,
        "trash can": 1,
        "monitor": 0.3,
    },
    {"whiteboard": 1, "curtain": 0.2, "person": 0.1},
)
_LOUNGE = RoomType(
    {
        "couch": 1.6,
        "armchair": 1.8,
        "coffee table": 1.1,
        "end table": 1.3,
        "round table": 0.3,
        "chair": 1,
        "dresser": 0.5,
    }
    | {"bookshelf": 0.6, "lamp": 1, "plant": 0.7, "monitor": 0.4},
    {"curtain": 0.8, "picture": 1.5, "bicycle": 0.3},
)
_BEDROOM = RoomType(
    {"bed": 1.15, "bunk bed": 0.08, "nightstand": 1.2, "dresser": 0.8, "cabinet": 0.5, "desk": 0.7, "bookshelf": 0.3}
    | {
        "office chair": 0.5,
        "chair": 0.5,
        "armchair": 0.5,
        "end table": 0.3,
        "lamp": 1.2,
        "backpack": 0.7,
        "monitor": 0.4,
    }
    | {"trash can": 0.6},
    {"curtain": 1, "closet doors": 0.4, "coats": 0.8, "towel": 0.3, "bicycle": 0.1},
)
_KITCHEN = RoomType(
    {"table": 0.4, "round table": 0.3, "chair": 1.8, "stool": 0.7, "cabinet": 0.3, **_KITCHEN_UNITS},
    {"towel": 0.5, "dispenser": 0.6, **_APPLIANCES},
)
_BATHROOM = RoomType(
    {"bathroom vanity": 0.65, "trash can": 1, "cabinets": 0.2},
    {"toilet": 1, "bathtub": 0.8, "shower curtain": 0.6, "sink": 0.6, "mirror": 1, "towel": 2, "dispenser": 1.5}
    | {"partition": 0.6, "window": 0.2, "boxes": 0.1},
)
_ROUND = (
    _OFFICE,
    _LOUNGE,
    _KITCHEN,
    _BEDROOM,
    _MEETING_ROOM,
    _BATHROOM,
    _LOUNGE,
    _OFFICE,
    _BEDROOM,
    _KITCHEN,
    _MEETING_ROOM,
)


def room_type(room: int) -> RoomType:
    """Types take turns, so that any run of rooms holds them all."""
    return _ROUND[room % len(_ROUND)]


def draw_furniture(kind: RoomType, rng: np.random.Generator) -> list[str]:
    return _draw(kind.furniture, rng)


def draw_fixtures(kind: RoomType, rng: np.random.Generator) -> list[str]:
    return _draw(_ANY_ROOM | dict(kind.fixtures), rng)


def _draw(means: Mapping[str, float], rng: np.random.Generator) -> list[str]:
    """Each name, once for each copy. A thing whose mean is 1 or more is never absent."""
    counts = (rng.random() < mean if mean < 1 else 1 + rng.poisson(mean - 1) for mean in means.values())
    return [name for name, count in zip(means, counts, strict=True) for _ in range(int(count))]
