"""Tables and desks: PartNet's Table."""

from collections.abc import Iterator

import numpy as np

from scan2part_core.simulate.furniture.casework import BOARD_M, drawers
from scan2part_core.simulate.furniture.design import CORNERS, SIDES, Design, Piece, under
from scan2part_core.simulate.furniture.seating import pedestal
from scan2part_core.simulate.solids import about, box, slab, tube


def dining_table(d: Design) -> list[Piece]:
    size = d.size(0.8, 2.5), d.size(0.6, 1.3), d.size(0.68, 0.8)
    return _table(d, *size, d.pick(0, 0, 0, 8, 3), d.detail("legs", "legs", "legs", "trestle", "panels"))


def round_table(d: Design) -> list[Piece]:
    width = d.size(0.65, 1.35)
    base = d.detail("legs", "pedestal", "star", "star")
    return _table(d, width, width, d.size(0.68, 0.77), d.pick(2, 2, 2, 2, 10), base)


def desk(d: Design) -> list[Piece]:
    size = d.size(1.0, 2.1), d.size(0.5, 0.9), d.size(0.69, 0.8)
    return _table(d, *size, 0, d.detail("drawers", "drawers", "panels", "legs", "legs", "trestle"))


def coffee_table(d: Design) -> list[Piece]:
    return _low_table(d, d.size(0.65, 1.35), d.size(0.5, 0.95), d.size(0.34, 0.52))


def end_table(d: Design) -> list[Piece]:
    return _low_table(d, d.size(0.45, 0.75), d.size(0.42, 0.68), d.size(0.4, 0.66))


def _low_table(d: Design, width: float, depth: float, height: float) -> list[Piece]:
    squareness = d.pick(0, 0, 2)
    return _table(d, width, depth, height, squareness, d.detail("legs", "legs", "pedestal" if squareness else "panels"))


def _table(d: Design, width: float, depth: float, height: float, squareness: float, base: str) -> list[Piece]:
    """`squareness` is that of a rounded top, or 0 for a rectangle."""
    clear = height - d.size(0.022, 0.07)
    if squareness:
        top = slab(width, depth, (clear, height), squareness, sides=40)
    else:
        top = box(about(0, width), about(0, depth), (clear, height))
    inset = 2 ** (-1 / squareness) if squareness else 1
    frame = width * inset - d.size(0.05, 0.16), depth * inset - d.size(0.05, 0.12), clear
    pieces = [("tabletop/tabletop_surface/board", top)]
    if base == "legs":
        if d.chance(0.6):
            pieces += under("tabletop/tabletop_frame", _apron(d.size(0.04, 0.09), *frame))
        pieces += under("table_base/regular_leg_base", _legs(d.branch(), *frame))
    elif base == "trestle":
        pieces += under("table_base/regular_leg_base", _trestles(d, *frame))
    elif base == "pedestal":
        pieces += under("table_base/pedestal_base", pedestal(d, depth * d.size(0.45, 0.65), clear))
    elif base == "star":
        pieces += under("table_base/star_leg_base", _star(d, depth * d.size(0.33, 0.44), clear))
    else:
        pieces += under("table_base/drawer_base", _panels(d, *frame, with_drawers=base == "drawers"))
    return under("regular_table", pieces)


def _apron(drop: float, width: float, depth: float, height: float) -> Iterator[Piece]:
    for side in SIDES:
        yield "bar", box(about(0, width), about(side * depth / 2, BOARD_M), (height - drop, height))
        yield "bar", box(about(side * width / 2, BOARD_M), about(0, depth), (height - drop, height))


def _legs(d: Design, width: float, depth: float, height: float) -> Iterator[Piece]:
    rod, taper, sides, rung = d.size(0.028, 0.075), d.size(0.65, 1), d.pick(4, 4, 8), d.size(0.1, 0.25)
    corners = np.array(CORNERS) * [width / 2, depth / 2]
    for x, y in corners:
        yield "leg", tube([(x, y, height), (x, y, 0)], (rod, rod * taper), sides)
    for n in d.detail((), (), (), (1, 3), (0, 1, 3)):
        yield "bar_stretcher", tube([(*corners[n], rung), (*corners[(n + 1) % 4], rung)], rod * 0.6, sides)


def _trestles(d: Design, width: float, depth: float, height: float) -> Iterator[Piece]:
    post, reach, beam = d.size(0.05, 0.14), width / 2 - d.size(0, 0.15), d.size(0.3, 0.9) * height
    for side in SIDES:
        x = about(side * reach, 0.05)
        yield "leg", box(x, about(0, post), (0.04, height - 0.03))
        yield "runner", box(x, about(0, depth), (0, 0.04))
        yield "tabletop_connector", box(x, about(0, depth * 0.85), (height - 0.03, height))
    yield "bar_stretcher", box((-reach, reach), about(0, 0.03), about(beam, 0.06))


def _star(d: Design, reach: float, height: float) -> Iterator[Piece]:
    hub, rod, count = d.size(0.03, 0.16), d.size(0.035, 0.06), d.pick(3, 4, 4, 4)
    yield "central_support", tube([(0, 0, hub), (0, 0, height)], d.size(0.06, 0.12))
    for n in range(count):
        leg = tube([(0, 0, hub), (reach, 0, rod / 2)], rod, sides=4)
        yield "star_leg_set/leg", leg.turned(2, 2 * np.pi * n / count)


def _panels(d: Design, width: float, depth: float, height: float, with_drawers: bool) -> Iterator[Piece]:
    deep, tall = about(0, depth), (0, height)
    for side in SIDES:
        yield "vertical_side_panel", box(about(side * width / 2, 0.028), deep, tall)
    if height < 0.67:
        yield "shelf", box(about(0, width), deep, about(d.size(0.08, 0.22), BOARD_M))
    else:
        yield "back_panel", box(about(0, width), about(0.03 - depth / 2, BOARD_M), (d.size(0.05, 0.45), height))
    if with_drawers:
        bay, low = d.size(0.32, 0.42), d.pick(0.05, 0.05, 0.3)
        for side in d.pick((-1,), (1,), SIDES if d.chance(0.5) else (1,)):
            inner, outer = side * (width / 2 - bay), side * (width / 2 - 0.014)
            x = (min(inner, outer), max(inner, outer))
            yield "vertical_divider_panel", box(about(inner, BOARD_M), deep, (low, height))
            yield "bottom_panel", box(x, deep, (low - BOARD_M, low))
            yield from drawers(d.branch(), x, depth, (low, height), str(side))
