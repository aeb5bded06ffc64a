"""Furnishing a room. Rescans of a room keep its large furniture; chairs, bags and clutter have moved."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from scan2part_core.simulate.floor_plan import FloorPlan, Way
from scan2part_core.simulate.furniture import props
from scan2part_core.simulate.furniture.design import Design, Shape
from scan2part_core.simulate.furniture.props import Prop, Spot
from scan2part_core.simulate.inventory import Model
from scan2part_core.simulate.room import CEILING, FLOOR, WALL, Item, Room
from scan2part_core.simulate.room_types import RoomType, draw_fixtures
from scan2part_core.simulate.solids import about, box

_HEIGHT_M, _HIGHEST_TOP_M = 2.6, 1.4
_L_SHAPED_SHARE = 0.35
_TOPS = ("board", "glass", "countertop", "top_panel")
_SOFT = ("seat_single_surface", "blanket", "mattress")
_MOVABLE = ("seat", "loose", "top")


def furnish(
    kind: RoomType, furniture: Sequence[Model], room_rng: np.random.Generator, scan_rng: np.random.Generator
) -> Room:
    """Place the furniture, and the fixtures and clutter of such a room. What finds no free place is left out."""
    things: list[tuple[Prop, Item]] = [
        (model.kind, Item(model.kind.label, model.kind.nyu40, model.true, model.seed, model=model))
        for model in furniture
    ]
    fixtures = (props.FIXTURES[name] for name in draw_fixtures(kind, room_rng))
    things += [(prop, _prop_item(prop, room_rng)) for prop in fixtures]
    things = [things[n] for n in room_rng.permutation(len(things))]
    things.sort(key=lambda thing: get_args(Spot).index(thing[0].spot))

    footprint_m2 = sum(
        np.prod(item.shape.size_m[:2]) for prop, item in things if prop.spot != "top" and not prop.lift_m[1]
    )
    corner = room_rng.uniform(0.22, 0.42, 2) if room_rng.random() < _L_SHAPED_SHARE else np.zeros(2)
    area_m2, aspect = (room_rng.uniform(2, 5) + 1.7 * footprint_m2) / (1 - corner.prod()), room_rng.uniform(1, 1.6)
    width, depth = math.sqrt(area_m2 * aspect), math.sqrt(area_m2 / aspect)
    plan, shell = FloorPlan(np.array([width, depth]), room_rng), list(_shell(width, depth, room_rng))
    paint = shell[-1].colour_seed
    if corner.any():
        block = box(about(0, corner[0] * width), about(0, corner[1] * depth), (0, _HEIGHT_M))
        plan.fill_corner(Item("wall", WALL, Shape((("body", block),)), paint))
    for prop, item in things:
        plan.rng = scan_rng if prop.spot in _MOVABLE else room_rng
        plan.add(replace(item, colour_seed=paint) if item.nyu40 == WALL else item, *_ways(plan, prop, item))
    plan.rng = scan_rng
    _add_clutter(plan)
    return Room((width, depth, _HEIGHT_M), (*shell, *plan.items))


def _ways(plan: FloorPlan, prop: Prop, item: Item) -> list[Way]:
    """How to look for a place, the most usual way first."""
    lift_m, luck, labels = plan.rng.uniform(*prop.lift_m), plan.rng.random(), prop.neighbours
    flush = partial(plan.at_wall, lift_m=lift_m, gap_m=0)
    match prop.spot:
        case "row":
            return [partial(plan.beside, labels=labels, gap_m=0.01), flush]
        case "beside":
            return [partial(plan.beside, labels=labels, gap_m=0.15), plan.at_wall]
        case "before":
            return [partial(plan.before, labels=labels), plan.in_open]
        case "above":
            return [partial(plan.above, labels=labels, lift_m=lift_m), flush]
        case "wall" | "hung" if not item.model:
            return [flush]
        case "open" | "free" if luck < (0.75 if prop.spot == "open" else 0.35):
            return [plan.in_open, plan.at_wall]
        case "wall" | "open" | "free":
            return [plan.at_wall, plan.in_open]
        case "seat" if luck < 0.75:
            return [plan.at_table, plan.near_wall, plan.anywhere]
        case "top" if item.shape.size_m[2] < 1:
            return [partial(plan.on, ledges=plan.ledges(_TOPS, _HIGHEST_TOP_M)), plan.at_wall]
        case _:
            return [plan.near_wall, plan.anywhere]


def _add_clutter(plan: FloorPlan) -> None:
    rng = plan.rng
    mess = rng.uniform(0.15, 1.7)
    for choices, ledges, each in [
        (props.TOP_CLUTTER, plan.ledges(_TOPS, _HIGHEST_TOP_M), 2.5),
        (props.SHELF_CLUTTER, plan.ledges(("shelf",)), 1.5),
        (props.SOFT_CLUTTER, plan.ledges(_SOFT), 0.15),
    ]:
        for _ in range(rng.poisson(mess * each * len(ledges))):
            plan.add(_prop_item(choices[rng.integers(len(choices))], rng), partial(plan.on, ledges=ledges), tries=3)
    for _ in range(rng.poisson(4 * mess)):
        prop = props.FLOOR_CLUTTER[rng.integers(len(props.FLOOR_CLUTTER))]
        plan.add(_prop_item(prop, rng), plan.near_wall, plan.anywhere, tries=4)


def _prop_item(prop: Prop, rng: np.random.Generator) -> Item:
    seed = int(rng.integers(2**62))
    return Item(prop.label, prop.nyu40, Shape.standing(prop.build(Design(seed))), seed)


def _shell(width: float, depth: float, rng: np.random.Generator) -> Iterator[Item]:
    """The floor, the ceiling, and four walls with their skirting."""
    flooring, paint = map(int, rng.integers(2**62, size=2))
    x, y, skirting = (0, width), (0, depth), (0, rng.uniform(0.06, 0.14))
    yield Item("floor", FLOOR, Shape((("floor", box(x, y, (-0.1, 0))),)), flooring)
    yield Item("ceiling", CEILING, Shape((("body", box(x, y, (_HEIGHT_M, _HEIGHT_M + 0.1))),)), paint)
    for length, corner, quarter in [
        (width, (0, 0), 0),
        (depth, (width, 0), 1),
        (width, (width, depth), 2),
        (depth, (0, depth), 3),
    ]:
        wall = (
            ("body", box((0, length), (-0.1, 0), (0, _HEIGHT_M))),
            ("skirting", box((0, length), (0, 0.012), skirting)),
        )
        yield Item("wall", WALL, Shape(wall), paint, (*corner, 0), quarter * np.pi / 2)
