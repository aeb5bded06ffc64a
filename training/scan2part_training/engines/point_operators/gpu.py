"""The point operators in Triton. They compile when first used, and never wait for the host."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from scan2part_training.engines.point_operators.plain import KernelOperators

_CENTRES, _CANDIDATES, _QUERIES, _ROWS, _CHANNELS = 8, 256, 128, 32, 64  # the sides of tiles


class TritonOperators(KernelOperators):
    name = "triton"

    def farthest(self, points: Tensor, count: int) -> Tensor:
        blocks, total, _ = points.shape
        taken, padded = points.new_zeros(blocks, count, dtype=torch.int64), triton.next_power_of_2(total)
        _farthest[blocks,](points.contiguous(), taken, total, count, padded, num_warps=min(max(padded // 512, 1), 16))
        return taken

    def ball(self, points: Tensor, centres: Tensor, radius: float, count: int) -> Tensor:
        blocks, asked, _ = centres.shape
        index = points.new_empty(blocks, asked, count, dtype=torch.int64)
        sizes = points.shape[1], count, triton.next_power_of_2(count), _CENTRES, _CANDIDATES
        _ball[triton.cdiv(asked, _CENTRES), blocks](
            points.contiguous(), centres.contiguous(), index, radius**2, asked, *sizes
        )
        return index

    def nearest(self, points: Tensor, queries: Tensor) -> Tensor:
        blocks, asked, _ = queries.shape
        index = points.new_empty(blocks, asked, 3, dtype=torch.int64)
        _nearest[triton.cdiv(asked, _QUERIES), blocks](
            points.contiguous(), queries.contiguous(), index, asked, points.shape[1], _QUERIES
        )
        return index

    def collect(self, features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        out = features.new_empty(*index.shape[:2], features.shape[2])
        _launch_blend(features, out, index, weights, backward=False)
        return out

    def spread(self, gradient: Tensor, index: Tensor, weights: Tensor, rows: int) -> Tensor:
        out = gradient.new_zeros(len(gradient), rows, gradient.shape[2])
        _launch_blend(out, gradient, index, weights, backward=True)
        return out


def _launch_blend(coarse: Tensor, fine: Tensor, index: Tensor, weights: Tensor, *, backward: bool) -> None:
    blocks, asked, width = fine.shape
    grid = triton.cdiv(asked, _ROWS), triton.cdiv(width, _CHANNELS), blocks
    _blend[grid](coarse, fine, index, weights, coarse.shape[1], asked, width, backward, _ROWS, _CHANNELS)


@triton.jit
def _load_points(points, rows, count):  # type: ignore[no-untyped-def]
    live = rows < count
    x = tl.load(points + 3 * rows, live, 0.0)
    y = tl.load(points + 3 * rows + 1, live, 0.0)
    return x, y, tl.load(points + 3 * rows + 2, live, 0.0)


@triton.jit
def _squared_from(point, x, y, z):  # type: ignore[no-untyped-def]
    dx, dy, dz = x - tl.load(point), y - tl.load(point + 1), z - tl.load(point + 2)
    return dx * dx + dy * dy + dz * dz


@triton.jit
def _farthest(points, taken, TOTAL: tl.constexpr, COUNT: tl.constexpr, PADDED: tl.constexpr):  # type: ignore[no-untyped-def]
    """One program for each block, which keeps all its points in registers from the first step to the last."""
    points += tl.program_id(0) * TOTAL * 3
    rows = tl.arange(0, PADDED)
    x, y, z = _load_points(points, rows, TOTAL)
    gaps = tl.where(rows < TOTAL, float("inf"), -1.0)
    last = tl.zeros((), tl.int32)
    for step in range(1, COUNT):
        gaps = tl.minimum(gaps, _squared_from(points + 3 * last, x, y, z))
        last = tl.argmax(gaps, 0, tie_break_left=True).to(tl.int32)
        tl.store(taken + tl.program_id(0) * COUNT + step, last)


@triton.jit
def _ball(  # type: ignore[no-untyped-def]
    points,
    centres,
    index,
    limit,
    asked,
    TOTAL: tl.constexpr,
    COUNT: tl.constexpr,
    PADDED: tl.constexpr,
    CENTRES: tl.constexpr,
    CANDIDATES: tl.constexpr,
):
    """A running count of the points inside gives each its place in the group."""
    block, rows = tl.program_id(1), tl.program_id(0) * CENTRES + tl.arange(0, CENTRES)
    cx, cy, cz = _load_points(centres + block * asked * 3, rows, asked)
    groups, live = index + (block * asked + rows)[:, None] * COUNT, (rows < asked)[:, None]
    found, first = tl.zeros((CENTRES,), tl.int32), tl.full((CENTRES,), TOTAL - 1, tl.int32)
    for start in range(0, TOTAL, CANDIDATES):
        candidates = start + tl.arange(0, CANDIDATES)
        x, y, z = _load_points(points + block * TOTAL * 3, candidates, TOTAL)
        dx, dy, dz = x[None, :] - cx[:, None], y[None, :] - cy[:, None], z[None, :] - cz[:, None]
        inside = (dx * dx + dy * dy + dz * dz < limit) & (candidates < TOTAL)[None, :] & live
        place = found[:, None] + tl.cumsum(inside.to(tl.int32), 1) - 1
        tl.store(groups + place, tl.broadcast_to(candidates[None, :], place.shape), inside & (place < COUNT))
        first = tl.minimum(first, tl.min(tl.where(inside, candidates[None, :], TOTAL), 1))
        found += tl.sum(inside.to(tl.int32), 1)
    slots = tl.arange(0, PADDED)[None, :]
    empty = live & (slots >= found[:, None]) & (slots < COUNT)
    tl.store(groups + slots, tl.broadcast_to(first[:, None], empty.shape), empty)


@triton.jit(do_not_specialize=["asked"])
def _nearest(points, queries, index, asked, TOTAL: tl.constexpr, QUERIES: tl.constexpr):  # type: ignore[no-untyped-def]
    """Each thread has a query, and keeps its best three while the points go by."""
    block, rows = tl.program_id(1), tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    x, y, z = _load_points(queries + block * asked * 3, rows, asked)
    one = tl.full((QUERIES,), float("inf"), tl.float32)
    two, three = one, one
    first = tl.zeros((QUERIES,), tl.int32)
    second, third = first, first
    for at in tl.range(0, TOTAL, loop_unroll_factor=4):
        new = _squared_from(points + (block * TOTAL + at) * 3, x, y, z)
        third = tl.where(new < two, second, tl.where(new < three, at, third))
        second = tl.where(new < one, first, tl.where(new < two, at, second))
        first = tl.where(new < one, at, first)
        three = tl.minimum(tl.maximum(new, two), three)
        two = tl.minimum(tl.maximum(new, one), two)
        one = tl.minimum(new, one)
    out = index + (block * asked + rows) * 3
    tl.store(out, first, rows < asked)
    tl.store(out + 1, second, rows < asked)
    tl.store(out + 2, third, rows < asked)


@triton.jit
def _blend(  # type: ignore[no-untyped-def]
    coarse,
    fine,
    index,
    weights,
    total,
    asked,
    width,
    BACKWARD: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    """Sum three coarse rows into each fine one; or backward, add each fine row to its three."""
    block, rows = tl.program_id(2).to(tl.int64), tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    channels = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    live, query = (rows < asked) & (channels < width), block * asked + rows
    values = tl.zeros((ROWS, CHANNELS), tl.float32)
    if BACKWARD:
        values = tl.load(fine + query * width + channels, live, 0.0)
    for corner in tl.static_range(3):
        weight = tl.load(weights + query * 3 + corner, rows < asked, 0.0)
        source = coarse + (block * total + tl.load(index + query * 3 + corner, rows < asked, 0)) * width + channels
        if BACKWARD:
            tl.atomic_add(source, values * weight, live, sem="relaxed")
        else:
            values += tl.load(source, live, 0.0) * weight
    if not BACKWARD:
        tl.store(fine + query * width + channels, values, live)
