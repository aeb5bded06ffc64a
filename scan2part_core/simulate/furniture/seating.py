"""Chairs, stools, armchairs and sofas: PartNet's Chair."""

from collections.abc import Iterator

import numpy as np

from scan2part_core.simulate.furniture.design import CORNERS, SIDES, Design, Piece, under
from scan2part_core.simulate.solids import Solid, about, box, cushion, lathe, slab, tube

_SEAT = "chair_seat/seat_surface/seat_single_surface"
_BACK = "back_surface/back_single_surface"


def office_chair(d: Design) -> Iterator[Piece]:
    width, depth, height, thick = d.size(0.44, 0.56), d.size(0.43, 0.53), d.size(0.43, 0.56), d.size(0.05, 0.11)
    yield _SEAT, _seat(d, width, depth, height, thick)
    yield "chair_seat/seat_support", box(about(0, 0.2), about(0, 0.26), (height - thick - 0.04, height - thick))
    yield from under("chair_base/star_leg_base", _star_base(d.branch(), height - thick - 0.04))
    yield from _leaning(d, _padded_back(d.branch(), width, d.size(0.4, 0.68), spine=True), depth, height)
    if d.has_detail(0.65):
        yield from _arms(d.branch(), width, depth, height, ("tee", "tee", "loop", "posts"))


def side_chair(d: Design) -> Iterator[Piece]:
    width, depth, height = d.size(0.4, 0.55), d.size(0.4, 0.53), d.size(0.42, 0.5)
    wooden = d.chance(0.4)
    thick = d.size(0.025, 0.06 if wooden else 0.1)
    yield _SEAT, _seat(d, width, depth, height, thick)
    if wooden:
        for side in SIDES:
            apron = (height - thick - 0.05, height - thick)
            yield "chair_seat/seat_support", box(about(side * (width / 2 - 0.04), 0.02), about(0, depth - 0.08), apron)
            yield "chair_seat/seat_support", box(about(0, width - 0.08), about(side * (depth / 2 - 0.04), 0.02), apron)
    base = _legs if wooden else d.detail(_legs, _legs, _sled)
    yield from under("chair_base/regular_leg_base", base(d.branch(), width, depth, height - thick, wooden))
    rise = d.size(0.33, 0.55)
    back = _framed_back(d.branch(), width, rise) if wooden else _padded_back(d.branch(), width, rise, spine=False)
    yield from _leaning(d, back, depth, height)
    if d.has_detail(0.25 if wooden else 0.5):
        yield from _arms(d.branch(), width, depth, height, ("posts",) if wooden else ("loop", "posts"))


def stool(d: Design) -> Iterator[Piece]:
    width, height, thick = d.size(0.32, 0.42), d.size(0.45, 0.76), d.size(0.03, 0.09)
    yield _SEAT, cushion(width, width, (height - thick, height), d.pick(2, 2, 6))
    if d.has_detail(0.35):
        yield from under("chair_base/pedestal_base", pedestal(d, width + 0.05, height - thick))
    else:
        yield from under("chair_base/regular_leg_base", _legs(d, width * 0.85, width * 0.85, height - thick, True))


def armchair(d: Design, seats: int = 1, chaise_m: float = 0) -> Iterator[Piece]:
    """With `chaise_m`, the seat at one end is that much deeper."""
    each, depth, height = d.size(0.48, 0.72), d.size(0.5, 0.72), d.size(0.38, 0.5)
    clear, arm, arm_top = d.pick(0.3, 0.3, 1) * d.size(0.08, 0.26), d.size(0.06, 0.28), height + d.size(0.1, 0.28)
    back, back_top, square, width = d.size(0.1, 0.32), d.size(0.68, 1.02), d.size(4, 14), seats * each
    lean, pads, end = d.size(0.02, 0.3), d.detail(seats, seats, 1), d.pick(*SIDES)
    curve = d.pick(0, 0, 1) * d.size(0.3, 1.2) if seats == 1 else 0
    yield "chair_seat/seat_support", box(about(0, width), about(0, depth), (clear, height - 0.11))
    for x in (np.arange(pads) - (pads - 1) / 2) * each:
        yield _SEAT, cushion(width / pads, depth + 0.04, (height - 0.14, height), square + 2).shifted(x, 0.02)
        pad = _upright(cushion(width / pads + 0.1, back_top - clear, about(0, back), square + 2)).bowed(1, curve)
        yield f"chair_back/{_BACK}", pad.turned(0, lean).shifted(x, -(depth + back) / 2 + 0.04, (back_top + clear) / 2)
    if chaise_m:
        chaise = cushion(each + 0.1, chaise_m + 0.1, (clear, height), 14)
        yield _SEAT, chaise.shifted(end * (width - each) / 2, (depth + chaise_m) / 2)
    arms, open_arms = d.detail("padded", "padded", "padded", "padded", "open", "none"), d.branch()
    if arms == "open":
        yield from _arms(open_arms, width, depth, height, ("loop", "posts"))
    elif arms == "padded":
        for side in SIDES:
            pad = cushion(arm_top - clear, depth + back, about(0, arm), square + 2).turned(1, np.pi / 2)
            place = side * (width + arm) / 2, -back / 2, (arm_top + clear) / 2
            yield f"chair_arm#{side}/arm_sofa_style", pad.shifted(*place)
    for x, y in CORNERS:
        foot = slab(0.05, 0.05, (0, clear + 0.02), sides=8).shifted(x * (width / 2 - 0.03), y * (depth / 2 - 0.03))
        yield "chair_base/foot_base/foot", foot


def sofa(d: Design) -> Iterator[Piece]:
    seats = d.pick(2, 2, 3, 3, 3, 4)
    return armchair(d, seats, d.size(0.5, 1.2) if seats > 2 and d.chance(0.4) else 0)


def pedestal(d: Design, width: float, height: float) -> Iterator[Piece]:
    """A column on a plate, as under a stool or a table."""
    plate = [(0, 0), (1, 0), (1, 0.015), (0.2, d.size(0.02, 0.08)), (0, 0.08)]
    yield "pedestal", lathe(plate, width, width, d.pick(2, 2, 12))
    yield "central_support", tube([(0, 0, 0.03), (0, 0, height)], d.size(0.1, 0.25) * width)


def _seat(d: Design, width: float, depth: float, height: float, thick: float) -> Solid:
    return cushion(width, depth, (height - thick, height), d.size(2.8, 8)).bowed(2, d.size(0, 0.4))


def _upright(plate: Solid) -> Solid:
    return plate.turned(0, np.pi / 2)


def _leaning(d: Design, back: Iterator[Piece], depth: float, height: float) -> list[Piece]:
    """Set a back, drawn upright from the origin, on the rear edge of the seat."""
    lean = d.size(0.03, 0.28)
    return under("chair_back", ((path, solid.turned(0, lean).shifted(0, -depth / 2, height)) for path, solid in back))


def _padded_back(d: Design, width: float, rise: float, spine: bool) -> Iterator[Piece]:
    gap = d.detail(0, 1, 1) * d.size(0.04, 0.35 * rise)
    thick, curve, taper = d.size(0.025, 0.12), d.size(0.2, 2.0), d.size(-0.15, 0.5)
    pad = _upright(cushion(width * d.size(0.85, 1.02), rise - gap + 0.03, about(0, thick), d.size(2.8, 7)))
    pad = pad.mapped(lambda points: points * (1 - taper * np.outer(points[:, 2], [1, 0, 0])))
    yield _BACK, pad.bowed(1, curve).shifted(0, -0.02, (rise + gap) / 2 - 0.015)
    if spine:
        line = [(0, 0.15, -0.13), (0, -0.06, -0.11), (0, -0.03 - thick / 2, rise * 0.55)]
        yield "back_support", tube(line, d.size(0.04, 0.07), sides=4, rounded=True)
    else:
        for side in SIDES:
            x = side * width * 0.42
            post = tube([(x, 0.02, -0.06), (x, curve * x**2 - 0.02 - thick / 2, rise * 0.7)], 0.026)
            yield "back_frame/back_frame_vertical_bar", post


def _framed_back(d: Design, width: float, rise: float) -> Iterator[Piece]:
    post, rail, curve, inner = d.size(0.028, 0.045), d.size(0.04, 0.1), d.size(0, 0.8), width - 0.06

    def slat(z: float, tall: float) -> Solid:
        return _upright(cushion(inner, tall, about(0, 0.022), 12)).bowed(1, curve).shifted(0, -curve * inner**2 / 4, z)

    for side in SIDES:
        x = side * inner / 2
        yield "back_frame/back_frame_vertical_bar", tube([(x, 0, -0.05), (x, 0, rise)], post, sides=4)
    yield "back_frame/back_frame_horizontal_bar", slat(rise - rail / 2, rail)
    filling, count = d.detail("ladder", "spindles", "panel"), d.detail(2, 3, 4, 5)
    if filling == "panel":
        yield _BACK, slat(rise * 0.6, rise * 0.55)
    elif filling == "ladder":
        for z in np.linspace(0, rise - rail / 2, count // 2 + 2)[1:-1]:
            yield "back_surface/back_surface_horizontal_bar", slat(z, 0.05)
    else:
        for x in np.linspace(-inner / 2, inner / 2, count + 2)[1:-1]:
            spindle = box(about(x, 0.12 / count), about(curve * (x**2 - inner**2 / 4), 0.016), (-0.02, rise - rail))
            yield "back_surface/back_surface_vertical_bar", spindle


def _arms(d: Design, width: float, depth: float, height: float, styles: tuple[str, ...]) -> Iterator[Piece]:
    top, rod, pad, front = height + d.size(0.16, 0.23), d.size(0.025, 0.04), d.size(0.045, 0.09), d.size(0.2, 0.45)
    style, low, rear, front = d.detail(*styles), height - 0.07, -depth / 2, front * depth
    for side in SIDES:
        x, arm = side * (width / 2 + 0.025), f"chair_arm#{side}"
        if style == "loop":
            line = [(x, front, low), (x, front + 0.03, top), (x, rear + 0.03, top + 0.02), (x, rear + 0.06, low)]
            yield f"{arm}/arm_holistic_frame", tube(line, rod + 0.008, rounded=True)
            continue
        y, start = (-0.03, -0.16) if style == "tee" else (front - 0.02, rear - 0.04)
        rest = cushion(pad, front - start, (top - 0.03, top)).shifted(x, (front + start) / 2)
        yield f"{arm}/arm_horizontal_bar", rest
        post = tube([(x * 0.7, y, low), (x, y, low + 0.02), (x, y, top - 0.02)], rod, rounded=True)
        yield f"{arm}/arm_near_vertical_bar", post


def _star_base(d: Design, height: float) -> Iterator[Piece]:
    reach, hub, rod, spin = d.size(0.27, 0.34), d.size(0.1, 0.18), d.size(0.035, 0.052), d.size(0, 2.5)
    yield "central_support", tube([(0, 0, hub - 0.03), (0, 0, height)], d.size(0.045, 0.07))
    yield "star_leg_set", slab(0.1, 0.1, about(hub, 0.06), sides=10)
    yield "mechanical_control/lever", tube([(0.05, 0.03, height), (0.26, 0.06, height - 0.01)], 0.014)
    count = d.pick(5, 5, 5, 5, 4)
    for n in range(count):
        spoke = [
            ("leg", tube([(0.03, 0, hub), (reach, 0, 0.085)], (rod, rod * 0.75), sides=4)),
            (f"caster#{n}/caster_stem", tube([(reach - 0.01, 0, 0.05), (reach - 0.01, 0, 0.08)], 0.018, sides=6)),
            (f"caster#{n}/wheel", tube([(reach, -0.025, 0.028), (reach, 0.025, 0.028)], 0.054)),
        ]
        yield from under("star_leg_set", ((path, s.turned(2, spin + 2 * np.pi * n / count)) for path, s in spoke))


def _legs(d: Design, width: float, depth: float, height: float, wooden: bool) -> Iterator[Piece]:
    rod, splay = d.size(0.03, 0.05) if wooden else d.size(0.018, 0.032), d.size(0, 0.03 if wooden else 0.07)
    sides, taper, rung = d.pick(4, 4, 8) if wooden else 8, d.size(0.7, 1), d.size(0.3, 0.55)
    tops = np.array([(x * (width / 2 - 0.035), y * (depth / 2 - 0.035), height + 0.01) for x, y in CORNERS])
    feet = (tops + splay * np.sign(tops)) * [1, 1, 0]
    for top, foot in zip(tops, feet, strict=True):
        yield "leg", tube([top, foot], (rod, rod * taper), sides)
    joints = feet + rung * (tops - feet)
    for n in d.detail((), (), (1, 3), (0, 1, 2, 3)):
        yield "bar_stretcher", tube(joints[[n, (n + 1) % 4]], rod * 0.7, sides)


def _sled(d: Design, width: float, depth: float, height: float, wooden: bool) -> Iterator[Piece]:
    rod, cantilever = d.size(0.02, 0.034), d.chance(0.5)
    front, rear, z = depth / 2 - 0.03, -depth / 2 - d.size(0, 0.08), rod / 2
    for side in SIDES:
        x = side * (width / 2 - 0.01)
        yield "leg", tube([(x, front - 0.04, height + 0.02), (x, front, z)], rod)
        yield "runner", tube([(x, front, z), (x, rear, z)], rod)
        if not cantilever:
            yield "leg", tube([(x, 0.05 - depth / 2, height + 0.02), (x, rear, z)], rod)
    yield "bar_stretcher", tube([(0.01 - width / 2, rear, z), (width / 2 - 0.01, rear, z)], rod)
