"""Beds and bunks: PartNet's Bed."""

from collections.abc import Iterator

import numpy as np

from scan2part_core.simulate.furniture.design import CORNERS, SIDES, Design, Piece, under
from scan2part_core.simulate.solids import about, box, crumpled, cushion, tube


def bed(d: Design) -> Iterator[Piece]:
    width, length, deck = d.pick(0.95, 1.05, 1.4, 1.6, 1.85) + d.size(-0.05, 0.08), d.size(1.9, 2.1), d.size(0.22, 0.42)
    yield from under("bed_unit", _berth(d.branch(), width, length, deck))
    frame = "bed_unit/bed_frame"
    if d.has_detail(0.5):
        plinth = box(about(0, width - 0.06), about(0, length - 0.06), (0, deck - 0.03))
        yield f"{frame}/bed_frame_base/surface_base", plinth
    else:
        for x, y in np.array(CORNERS) * [width / 2, length / 2]:
            yield f"{frame}/bed_frame_base/regular_leg_base/leg", tube([(x, y, 0), (x, y, deck)], 0.06, sides=4)
    if d.chance(0.85):
        head = box(about(0, width + 0.06), about(-length / 2 - 0.03, d.size(0.03, 0.09)), (0.15, d.size(0.8, 1.25)))
        yield f"{frame}/headboard", head
    if d.has_detail(0.3):
        foot = box(about(0, width + 0.06), about(length / 2 + 0.03, 0.04), (0.15, deck + d.size(0.15, 0.35)))
        yield f"{frame}/bed_side_surface/bed_side_surface_panel", foot


def bunk_bed(d: Design) -> Iterator[Piece]:
    width, length, upper = d.size(0.9, 1.05), d.size(1.9, 2.05), d.size(1.15, 1.35)
    for n, (floor, deck) in enumerate([(0, 0.3), (upper - 0.2, upper)]):
        unit, top = f"bed_unit#{n}", upper + 0.4 if n else upper - 0.2
        yield from under(unit, _berth(d.branch(), width, length, deck))
        for x, y in np.array(CORNERS) * [width / 2, length / 2]:
            yield f"{unit}/bed_frame/bed_post", tube([(x, y, floor), (x, y, top)], 0.06, sides=4)
        for side in SIDES:
            rail = box(about(0, width), about(side * length / 2, 0.025), about(deck + 0.32, 0.08))
            yield f"{unit}/bed_frame/bed_side_surface/bed_side_surface_horizontal_bar", rail
    x, rails = width / 2 + 0.05, (length / 2 - 0.5, length / 2 - 0.1)
    for y in rails:
        yield "ladder/ladder_vertical_bar", tube([(x, y, 0), (x, y, upper + 0.2)], 0.04, sides=4)
    for z in np.linspace(0.3, upper, 4):
        yield "ladder/rung", tube([(x, y, z) for y in rails], 0.035)


def _berth(d: Design, width: float, length: float, deck: float) -> Iterator[Piece]:
    top, folds = deck + d.size(0.15, 0.28), d.rng()
    board = box(about(0, width), about(0, length), (deck - 0.03, deck))
    yield "bed_frame/bed_frame_horizontal_surface/frame_horizontal_hard_surface", board
    for side in SIDES:
        rail = box(about(side * width / 2, 0.03), about(0, length), (deck - 0.1, deck + 0.02))
        yield "bed_frame/bed_side_surface/bed_side_surface_panel", rail
    yield "bed_sleep_area/mattress", cushion(width, length, (deck, top), 14)
    count = 1 + (width > 1.25)
    for x in (np.arange(count) - (count - 1) / 2) * width / 2:
        pillow = cushion(d.size(0.5, 0.68), d.size(0.35, 0.45), (0, d.size(0.1, 0.17)), 4).turned(0, -d.size(0, 0.6))
        yield "bed_sleep_area/pillow", crumpled(pillow, folds, 0.012, 0.3).shifted(x, 0.26 - length / 2, top)
    if d.chance(0.8):
        covered = length * d.size(0.45, 0.85)
        blanket = cushion(width + 0.1, covered, (top - d.size(0.1, top - 0.05), top + 0.05), 10)
        yield (
            "bed_sleep_area/blanket",
            crumpled(blanket, folds, d.size(0.01, 0.04), 0.35).shifted(0, (length - covered) / 2 + 0.04),
        )
