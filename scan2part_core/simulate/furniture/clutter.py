"""Loose things with no PartNet label. Paths here only choose colours."""

from collections.abc import Callable, Iterator

import numpy as np

from scan2part_core.simulate.furniture.design import SIDES, Design, Piece
from scan2part_core.simulate.solids import Span, about, box, crumpled, cushion, lathe, tube

Builder = Callable[[Design], Iterator[Piece]]


def block(width: Span, depth: Span, height: Span) -> Builder:
    def build(d: Design) -> Iterator[Piece]:
        yield "body", box(about(0, d.size(*width)), about(0, d.size(*depth)), (0, d.size(*height)))

    return build


def heap(width: Span, height: Span, squareness: float = 3) -> Builder:
    def build(d: Design) -> Iterator[Piece]:
        solid = cushion(d.size(*width), d.size(*width), (0, d.size(*height)), squareness)
        yield "cloth", crumpled(solid, d.rng(), 0.07 / squareness, 0.18)

    return build


def hanging(width: Span, depth: Span, height: Span) -> Builder:
    """Upright bundles of cloth, side by side."""

    def build(d: Design) -> Iterator[Piece]:
        across, deep, tall = d.size(*width), d.size(*depth), d.size(*height)
        count = max(1, round(across / 0.25))
        for n in range(count):
            bundle = cushion(1.2 * across / count, deep * d.size(0.6, 1), (tall * d.size(0, 0.2), tall), 3)
            yield f"cloth{n}", crumpled(bundle, d.rng(), 0.015, 0.2).shifted(n * across / count)

    return build


def jumble(size: Span) -> Builder:
    """A few solids stuck together at random. It stands for the many things that rooms hold once."""

    def build(d: Design) -> Iterator[Piece]:
        reach, rng = d.size(*size), d.rng()
        width, depth = rng.uniform(0.3, 0.8, 2) * reach
        yield "foot", cushion(width, depth, (0, rng.uniform(0.1, 0.7) * reach), d.size(2, 9))
        for n in range(d.pick(1, 2, 3, 4)):
            width, depth, height = rng.uniform(0.12, 0.7, 3) * reach
            solid = cushion(width, depth, about(0, height), d.size(2, 9)).turned(0, rng.normal(0, 0.7))
            yield (
                f"lump{n}",
                solid.turned(2, rng.uniform(0, 3)).shifted(*rng.uniform((-0.2, -0.2, 0.3), (0.2, 0.2, 0.9)) * reach),
            )

    return build


def books(d: Design) -> Iterator[Piece]:
    x = 0.0
    for n in range(d.pick(2, 3, 4, 5)):
        thick = d.size(0.04, 0.11)
        yield f"book{n}", box((x, x + thick), (0, d.size(0.16, 0.25)), (0, d.size(0.16, 0.27)))
        x += thick


def bottle(d: Design) -> Iterator[Piece]:
    width, height = d.size(0.06, 0.13), d.size(0.1, 0.3)
    yield "body", lathe([(1, 0), (1, height * 0.7), (d.pick(0.4, 1), height), (0, height)], width, width, sides=8)


def pillow(d: Design) -> Iterator[Piece]:
    solid = cushion(d.size(0.35, 0.55), d.size(0.3, 0.45), (0, d.size(0.1, 0.17)), 4)
    yield "cloth", crumpled(solid, d.rng(), 0.015, 0.25).turned(0, -d.size(0, 1.2))


def boxes(d: Design) -> Iterator[Piece]:
    z = 0.0
    for n in range(d.pick(1, 2, 2, 3)):
        height = d.size(0.2, 0.42)
        solid = box(about(0, d.size(0.3, 0.62)), about(0, d.size(0.25, 0.48)), (z, z + height))
        yield f"box{n}", solid.turned(2, d.size(-0.4, 0.4)).shifted(d.size(-0.06, 0.06))
        z += height


def bicycle(d: Design) -> Iterator[Piece]:
    radius, angles = d.size(0.28, 0.35), np.linspace(0, 2 * np.pi, 15)
    for side in SIDES:
        rim = np.column_stack([side * 0.52 + radius * np.cos(angles), 0 * angles, radius * (1 + np.sin(angles))])
        yield "wheel", tube(rim, 0.06)
    corners = [(-0.52, radius), (-0.2, 0.85), (0.38, 0.85), (-0.05, 0.3), (-0.25, 1.0)]
    yield "frame", tube([(x, 0, z) for x, z in corners], 0.06)
    yield "frame", tube([(0.52, 0, radius), (0.35, 0, 1.0)], 0.05)
    yield "frame", tube([(0.35, -0.26, 1.0), (0.35, 0.26, 1.0)], 0.05)
