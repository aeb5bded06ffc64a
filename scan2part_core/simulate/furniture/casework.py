"""Cabinets and shelves: PartNet's StorageFurniture."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from scan2part_core.simulate.furniture.design import CORNERS, SIDES, Design, Piece, under
from scan2part_core.simulate.solids import Span, about, box

BOARD_M = 0.02


def bookcase(d: Design) -> list[Piece]:
    return _cabinet(d, d.size(0.6, 1.9), d.size(0.26, 0.5), d.size(0.75, 2.15), ("shelves",) * 4 + ("split",))


def cupboard(d: Design) -> list[Piece]:
    return _cabinet(d, d.size(0.55, 1.8), d.size(0.38, 0.65), d.size(1.0, 2.2), ("door", "door", "split"))


def dresser(d: Design) -> list[Piece]:
    return _cabinet(d, d.size(0.7, 1.6), d.size(0.4, 0.6), d.size(0.5, 1.2), ("drawers", "drawers", "door", "shelves"))


def nightstand(d: Design) -> list[Piece]:
    return _cabinet(d, d.size(0.42, 0.72), d.size(0.36, 0.52), d.size(0.48, 0.75), ("drawers", "door", "shelves"))


def file_cabinet(d: Design) -> list[Piece]:
    return _cabinet(d, d.size(0.38, 0.9), d.size(0.45, 0.66), d.size(0.6, 1.35), ("drawers",))


def kitchen_unit(d: Design) -> list[Piece]:
    width, depth, height = d.size(0.5, 1.9), d.size(0.5, 0.64), d.size(0.78, 0.92)
    top = box(about(0, width + 0.03), about(0.02, depth + 0.04), (height, height + 0.035))
    return [*_cabinet(d, width, depth, height, ("door", "door", "drawers")), ("cabinet/countertop", top)]


def wall_unit(d: Design) -> list[Piece]:
    return _cabinet(d, d.size(0.6, 2.0), d.size(0.28, 0.42), d.size(0.5, 1.0), ("door",) * 5 + ("shelves",), base=False)


def drawers(d: Design, x: Span, depth: float, z: Span, tag: str = "") -> Iterator[Piece]:
    """A stack of drawers that fills an opening."""
    count = max(1, round((z[1] - z[0]) / d.pick(0.17, 0.22, 0.32)))
    grip, inner = d.size(0.08, 0.2), (x[0] + 0.015, x[1] - 0.015)
    for n, (low, high) in enumerate(pairwise(np.linspace(*z, count + 1))):
        front = depth / 2 + (d.size(0.02, 0.15) if d.detail(*[False] * 11, True) else 0)
        run, wall = (front - depth + 0.04, front), (low + 0.015, high - 0.03)
        pieces = [
            ("drawer_box/drawer_front", box(x, (front, front + BOARD_M), (low + 0.004, high - 0.004))),
            ("drawer_box/drawer_back", box(inner, about(run[0], 0.01), wall)),
            ("drawer_box/drawer_bottom", box(inner, run, about(wall[0], 0.01))),
            *(("drawer_box/drawer_side", box(about(edge, 0.01), run, wall)) for edge in inner),
            ("handle", box(about(sum(x) / 2, grip), (front + BOARD_M, front + 0.045), about(high - 0.07, 0.018))),
        ]
        yield from under(f"drawer#{tag}.{n}", pieces)


def _cabinet(
    d: Design, width: float, depth: float, height: float, fillings: tuple[str, ...], base: bool = True
) -> list[Piece]:
    clear = d.size(0.04, 0.11) if base else 0
    across, deep, tall = about(0, width - 2 * BOARD_M), about(0, depth), (clear, height)
    opening = (clear + BOARD_M, height - BOARD_M)
    edges = np.linspace(*across, max(1, round(width / d.detail(0.45, 0.55, 0.8))) + 1)
    frame = [
        ("top_panel", box(across, deep, (opening[1], height))),
        ("bottom_panel", box(across, deep, (clear, opening[0]))),
        *(("vertical_side_panel", box(about(side * (width - BOARD_M) / 2, BOARD_M), deep, tall)) for side in SIDES),
        *(("vertical_divider_panel", box(about(x, BOARD_M), deep, opening)) for x in edges[1:-1]),
    ]
    if d.chance(0.9):
        frame.append(("back_panel", box(across, about(0.005 - depth / 2, 0.01), opening)))
    pieces = under("cabinet_frame", frame)
    if base:
        pieces += under("cabinet_base", _base(d.branch(), width, depth, clear))
    usual = d.detail(*fillings)
    for n, bay in enumerate(pairwise(edges)):
        pieces += _fill(d.branch(), d.pick(usual, usual, d.pick(*fillings)), bay, depth, opening, str(n))
    return under("cabinet", pieces)


def _fill(d: Design, filling: str, x: Span, depth: float, z: Span, tag: str) -> Iterator[Piece]:
    if filling == "drawers":
        yield from drawers(d, x, depth, z, tag)
    elif filling == "split":
        waist = z[0] + d.size(0.3, 0.5) * (z[1] - z[0])
        yield "shelf", box(x, about(0, depth), about(waist, BOARD_M))
        yield from _fill(d.branch(), d.pick("door", "drawers"), x, depth, (z[0], waist), tag)
        yield from _fill(d.branch(), "shelves", x, depth, (waist, z[1]), tag)
    else:
        gaps = max(2, round((z[1] - z[0]) / d.detail(0.3, 0.35, 0.42)))
        for level in np.linspace(*z, gaps + 1)[1:-1]:
            yield "shelf", box(x, about(0, depth - 0.02), about(level, BOARD_M))
    if filling == "door":
        face = depth / 2 + BOARD_M
        yield f"cabinet_door#{tag}/cabinet_door_surface", box((x[0] + 0.003, x[1] - 0.003), (depth / 2, face), z)
        grip = about(min(z[1] - 0.14, 1.0), d.size(0.04, 0.2))
        yield (
            f"cabinet_door#{tag}/handle",
            box(about(d.pick(x[0] + 0.05, x[1] - 0.05), 0.018), (face, face + 0.03), grip),
        )


def _base(d: Design, width: float, depth: float, height: float) -> Iterator[Piece]:
    z = (0, height)
    if d.detail(True, True, False):
        for side in SIDES:
            yield "panel_base/base_side_panel", box(about(0, width), about(side * (depth / 2 - 0.03), BOARD_M), z)
            yield (
                "panel_base/base_side_panel",
                box(about(side * (width / 2 - 0.01), BOARD_M), about(0, depth - 0.08), z),
            )
    else:
        for x, y in CORNERS:
            yield "foot_base/foot", box(about(x * (width / 2 - 0.04), 0.05), about(y * (depth / 2 - 0.04), 0.05), z)
