"""What is built into a room, and its appliances: none has a PartNet label. Paths here only choose colours."""

from collections.abc import Iterator

import numpy as np

from scan2part_core.simulate.furniture.design import SIDES, Design, Piece
from scan2part_core.simulate.solids import about, box, crumpled, cushion, lathe, slab, tube


def door(d: Design, swing: float = 0) -> Iterator[Piece]:
    width, height, jamb = d.size(0.72, 1.0), d.size(1.95, 2.15), d.size(0.03, 0.14)
    yield "frame", box(about(0, width + 0.14), (0, jamb), (height, height + 0.07))
    for side in SIDES:
        yield "frame", box(about(side * (width / 2 + 0.035), 0.07), (0, jamb), (0, height))
    leaf = box((0, width), (0, 0.04), (0, height))
    knob = box(about(width - 0.11, 0.12), (-0.05 if swing else 0, 0.09), about(1.0, 0.04))
    for path, solid in [("leaf", leaf), ("knob", knob)]:
        yield path, solid.turned(2, swing).shifted(-width / 2)


def open_door(d: Design) -> Iterator[Piece]:
    return door(d, swing=d.size(0.4, 2.0))


def closet_doors(d: Design) -> Iterator[Piece]:
    width, height = d.size(0.5, 0.9), d.size(1.95, 2.2)
    for n in range(2):
        yield "leaf", box(about(n * (width - 0.05), width), (0, 0.03 + 0.05 * n), (0, height))


def niche(d: Design) -> Iterator[Piece]:
    """A thick stretch of wall with a recess, as round a window or a doorway."""
    width, deep, sill, lintel = (
        d.size(0.8, 1.8),
        (0, d.size(0.12, 0.45)),
        d.pick(0.01, d.size(0.4, 1.1)),
        d.size(1.9, 2.4),
    )
    yield "body", box(about(0, width), deep, (0, sill))
    yield "body", box(about(0, width), deep, (lintel, 2.6))
    for side in SIDES:
        yield "body", box((side * width / 2, side * (width / 2 + d.size(0.1, 0.5))), deep, (0, 2.6))


def window(d: Design) -> Iterator[Piece]:
    width, height, frame = d.size(0.7, 2.2), d.size(0.7, 1.4), d.size(0.03, 0.1)
    yield "pane", box(about(0, width), (0, 0.012), (0, height))
    yield "frame", box(about(0, width + 0.1), (0, d.size(0.05, 0.25)), about(0, 0.04))
    for x in np.linspace(-width / 2, width / 2, d.pick(2, 3)):
        yield "frame", box(about(x, 0.06), (0, frame), (0, height))
    if d.chance(0.5):
        for z in np.arange(height * d.size(0, 0.7), height, 0.08):
            yield "blind", box(about(0, width), (frame, frame + d.size(0.01, 0.05)), (z, z + 0.07))


def whiteboard(d: Design) -> Iterator[Piece]:
    width = d.size(1.0, 2.8)
    yield "board", box(about(0, width), (0, d.size(0.02, 0.06)), (0, d.size(0.8, 1.3)))
    yield "tray", box(about(0, width * 0.9), (0, 0.1), about(0, 0.025))


def curtain(d: Design) -> Iterator[Piece]:
    x, height, gap = 0.0, d.size(1.4, 2.05), d.size(0.02, 0.22)
    yield "rail", box((0, 0.03), (-gap - 0.07, 0), about(height, 0.02))
    for _ in range(d.pick(4, 6, 10, 14, 20)):
        fold = d.size(0.07, 0.18)
        cloth = slab(fold * 1.4, d.size(0.04, 0.16), (0, height), sides=8).shifted(x, d.size(-0.03, 0.03))
        yield "cloth", crumpled(cloth, d.rng(), 0.012, 0.5)
        x += fold


def radiator(d: Design) -> Iterator[Piece]:
    width, depth, height = d.size(0.7, 1.9), d.size(0.08, 0.28), d.size(0.28, 0.72)
    if d.chance(0.6):
        yield "body", box((0, width), (0, depth), (0, height))
    else:
        for x in np.arange(0, width, 0.09):
            yield "body", slab(0.07, depth, (0, height), sides=6).shifted(x)


def pipe(d: Design) -> Iterator[Piece]:
    yield "pipe", tube([(0, 0, 0), (0, 0, 2.5)], d.size(0.04, 0.3))


def refrigerator(d: Design) -> Iterator[Piece]:
    width, depth, height = d.size(0.62, 0.92), d.size(0.64, 0.76), d.size(1.45, 1.8)
    waist, x = height * d.size(0.35, 0.7), d.pick(*SIDES) * (width / 2 - 0.06)
    yield "body", box(about(0, width), (-depth, 0), (0, height))
    for low, high in [(0.06, waist - 0.01), (waist + 0.01, height)]:
        panel = cushion(width, high - low, (0, d.size(0.05, 0.08)), 16).turned(0, -np.pi / 2)
        yield "body", panel.shifted(z=(low + high) / 2)
    yield "grip", box(about(x, 0.035), (0.05, 0.12), about(waist, d.size(0.4, 0.9)))


def stove(d: Design) -> Iterator[Piece]:
    width, depth, height = d.size(0.58, 0.8), d.size(0.62, 0.7), d.size(0.88, 0.93)
    yield "body", box(about(0, width), (0, depth), (0, height))
    yield "body", box(about(0, width), (0, 0.09), (height, height + d.size(0.1, 0.28)))
    yield "grip", box(about(0, width * 0.85), (depth, depth + 0.06), about(height - 0.17, 0.035))
    for side in SIDES:
        for y in (0.25, 0.5):
            yield "burner", slab(0.2, 0.2, (height, height + 0.025), sides=8).shifted(side * width / 4, y)


def copier(d: Design) -> Iterator[Piece]:
    width, depth, height = d.size(0.55, 0.75), d.size(0.58, 0.75), d.size(1.0, 1.2)
    yield "body", box(about(0, width), (0, depth), (0.04, height - 0.35))
    yield "body", box(about(0.1, width - 0.2), (0, depth - 0.1), (height - 0.35, height - 0.15))
    yield "lid", cushion(width + 0.05, depth, (height - 0.17, height), 9).shifted(0, depth / 2)
    yield (
        "tray",
        box((0, 0.35), (0.15, depth - 0.15), (0, 0.03)).turned(1, -0.4).shifted(width / 2, 0, d.size(0.5, 0.9)),
    )


def toilet(d: Design) -> Iterator[Piece]:
    bowl = [(0.6, 0), (0.55, 0.2), (1, 0.38), (1, 0.42), (0.7, 0.43), (0, d.pick(0.2, 0.44))]
    yield "china", lathe(bowl, 0.38, d.size(0.46, 0.54))
    yield "china", cushion(d.size(0.38, 0.5), 0.2, (0.35, d.size(0.68, 0.85)), 8).shifted(0, -0.33)


def bathtub(d: Design) -> Iterator[Piece]:
    height = d.size(0.36, 0.58)
    profile = [(1, 0), (1, height), (0.86, height), (0.72, 0.08), (0, 0.06)]
    yield "china", lathe(profile, d.size(1.35, 1.65), d.size(0.7, 0.82), 16, sides=32)


def sink(d: Design) -> Iterator[Piece]:
    depth = d.size(0.36, 0.52)
    profile = [(0, 0), (0.6, 0), (1, 0.14), (1, 0.2), (0.8, 0.2), (0.5, 0.06), (0, 0.05)]
    yield "china", lathe(profile, d.size(0.42, 0.7), depth, d.size(2.5, 9))
    yield "tap", tube([(0, 0.04 - depth / 2, 0.2), (0, 0.05 - depth / 2, 0.33), (0, 0.17 - depth / 2, 0.3)], 0.04)
