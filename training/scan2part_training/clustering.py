"""Mean-shift with scikit-learn's rules, as matrix products on the points' device."""

import torch
from torch import Tensor

MAX_STEPS = 300
SETTLED = 1e-3
"""A seed stops once it moves by no more than this share of the bandwidth."""


@torch.no_grad()
def mean_shift(points: Tensor, bandwidth: float, *, bin_seeding: bool = False, every: int = 1) -> Tensor:
    """Cluster one set of points (N, D), or each of a batch (B, N, D): int64 (N,) or (B, N), 0 for the fullest mode.

    Each seed moves to the mean of the points within `bandwidth` until it settles. Fuller modes suppress others
    within `bandwidth`, and a point takes the nearest that is left. Every point is a seed, or with `bin_seeding`
    each occupied cell of a grid as wide as the bandwidth. `every` takes only each so many points for that.
    """
    if points.ndim == 2:
        return mean_shift(points[None], bandwidth, bin_seeding=bin_seeding, every=every)[0]
    if not points.numel():
        return points.new_zeros(points.shape[:2], dtype=torch.int64)
    points = points.float() / bandwidth
    middle = points.mean(1, keepdim=True)  # distances come from products, which are most exact near the origin
    seeds = (points.round() if bin_seeding else points)[:, ::every] - middle
    owner = torch.arange(len(points), device=points.device).repeat_interleave(seeds.shape[1])
    points = points - middle
    modes, counts = _climb(points, *_distinct(seeds.flatten(0, 1), owner))
    kept, live = _suppress(modes, counts)
    nearness = (kept.square().sum(2) / -2).where(live, -torch.inf)[:, None]
    rows = _rows_at_once(kept)
    return torch.cat([torch.baddbmm(nearness, some, kept.mT).argmax(2) for some in points.split(rows, 1)], 1)


def _rows_at_once(others: Tensor) -> int:
    """How many rows to compare with `others` (B, N, D) together: a table that fits a CPU's cache, or fills a GPU."""
    return max(16, (1 << 18 if others.is_cpu else 1 << 27) // (len(others) * others.shape[1]))


def _distinct(seeds: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
    """Seeds that meet never part again, so one can go on for all. `owner` (S,), each seed's set, stays sorted."""
    mix = torch.arange(2, seeds.shape[1] + 2, device=seeds.device, dtype=torch.float64).sin()
    order = (seeds * mix).sum(1).argsort()
    order = order[owner[order].argsort(stable=True)]
    seeds, owner = seeds[order], owner[order]
    new = torch.ones_like(owner, dtype=torch.bool)
    new[1:] = (seeds[1:] != seeds[:-1]).any(1) | (owner[1:] != owner[:-1])
    return seeds[new], owner[new]


def _by_set(rows: Tensor, owner: Tensor, sets: int) -> tuple[Tensor, Tensor]:
    """Rows (S, D) of sorted owners as (sets, most, D), padded with zeros, and each row's place in its set."""
    place = torch.arange(len(owner), device=owner.device) - torch.searchsorted(owner, owner)
    table = rows.new_zeros(sets, int(place.max()) + 1, rows.shape[1])
    table[owner, place] = rows
    return table, place


def _climb(points: Tensor, seeds: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
    """Where seeds settle under a bandwidth of 1, (B, M, D), and how many points lie around each, (B, M); 0 pads."""
    ones = torch.ones_like(points[..., :1])
    summed = torch.cat([points, ones], 2)
    compared = torch.cat([summed, points.square().sum(2, keepdim=True) / -2], 2).mT.contiguous()
    settled, owners = [], []
    for step in range(MAX_STEPS + 1):
        slack = (1 - seeds.square().sum(1, keepdim=True)) / 2
        asking, place = _by_set(torch.cat([seeds, slack, torch.ones_like(slack)], 1), owner, len(points))
        busy = owner.unique_consecutive()
        every = slice(None) if len(busy) == len(points) else busy
        theirs, sums = compared[every], summed[every]
        # asking @ compared is (1 - distance²) / 2
        within = [(some @ theirs).ge_(0) @ sums for some in asking[every].split(_rows_at_once(sums), 1)]
        totals = torch.cat(within, 1)[torch.searchsorted(busy, owner), place]
        counts = totals[:, -1:]
        moved = (totals[:, :-1] / counts).where(counts > 0, seeds)
        done = ((moved - seeds).norm(dim=1) <= SETTLED) | (step == MAX_STEPS)
        settled.append(torch.cat([moved, counts], 1)[done])
        owners.append(owner[done])
        seeds, owner = _distinct(moved[~done], owner[~done])
        if not len(seeds):
            break
    owner, order = torch.cat(owners).sort(stable=True)
    table = _by_set(*_distinct(torch.cat(settled)[order], owner), len(points))[0]
    return table[..., :-1], table[..., -1]


def _suppress(modes: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The modes that no fuller one suppresses, fullest first, (B, K, D), and which of them are no padding, (B, K)."""
    order = modes[..., 0].argsort(dim=1, descending=True)  # scikit-learn's tie rule
    modes, counts = modes.take_along_dim(order[..., None], 1), counts.gather(1, order)
    kept, live = list[Tensor](), list[Tensor]()
    while not kept or counts.any():
        count, fullest = counts.max(1, keepdim=True)
        mode = modes.take_along_dim(fullest[..., None], 1)
        counts = counts * ((modes - mode).square().sum(2) > 1)
        kept.append(mode)
        live.append(count > 0)
    return torch.cat(kept, 1), torch.cat(live, 1)
