"""Train, validation and test sets that share no room and in which every class has its share."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.ids import room_of

SPLITS = ("train", "val", "test")
_TRAIN, _VAL, _TEST = range(3)
_UNIT = 1 << 14  # shares are whole numbers of this, so sums are exact and no machine rounds another way
_ROOMS_FOR_FULL_WEIGHT = 10  # a class in fewer rooms cannot be balanced, and must not unbalance the others
_RESTARTS = 4


def balanced_split(
    counts: pd.DataFrame, test: float = 0.2, val: float = 0.05, seed: int = 0, *, keep: Mapping[str, str] | None = None
) -> pd.Series:
    """Assign each scan, a row of `counts` with a column per class, to "train", "val" or "test".

    `test` and `val` are shares of the whole. The rooms of the scans in `keep` stay in the sets given there.
    """
    if not (test >= 0 and val >= 0 and test + val < 1):
        raise Scan2PartError(f"test = {test} and val = {val} must be shares that leave something to train on.")
    kept = {room_of(scene): SPLITS.index(name) for scene, name in (keep or {}).items()}
    return _assign(counts, np.array([1 - test - val, val, test]), seed, kept)


def listed_split(counts: pd.DataFrame, test_scans: Collection[str], val: float, seed: int) -> pd.Series:
    """Test on the listed scans. `val`, a share of the whole, is taken by room from the others."""
    tested = counts.index.isin(list(test_scans))
    val = min(val / max((~tested).mean(), 1e-9), 0.5)
    rest = _assign(counts[~tested], np.array([1 - val, val, 0]), seed, {})
    return rest.reindex(counts.index, fill_value=SPLITS[_TEST])


def _assign(counts: pd.DataFrame, shares: np.ndarray, seed: int, kept: Mapping[str, int]) -> pd.Series:
    rooms, room_of_scan = np.unique([room_of(str(scene)) for scene in counts.index], return_inverse=True)
    values = counts.sort_index(axis=1).fillna(0).to_numpy(float)
    if (values < 0).any() or not np.isfinite(values).all():
        raise Scan2PartError("Counts must be finite and not negative.")
    by_room = np.zeros((len(rooms), values.shape[1] + 1))
    np.add.at(by_room, room_of_scan, np.column_stack([values, np.ones(len(values))]))
    fixed = np.array([kept.get(room, -1) for room in rooms], int)

    features, random = _features(by_room), np.random.default_rng(seed)
    gram = features @ features.T
    tries = [_descend(gram, shares, _deal(fixed, shares, random), fixed < 0) for _ in range(_RESTARTS)]
    sets = min(tries, key=lambda found: found[0])[1]
    return pd.Series(np.array(SPLITS)[sets[room_of_scan]], index=counts.index, name="split", dtype=str)


def _features(by_room: np.ndarray) -> np.ndarray:
    """Each room's weighted share of each class, and in the last column of the scans."""
    weights = np.minimum((by_room > 0).sum(axis=0) / _ROOMS_FOR_FULL_WEIGHT, 1) ** 2
    weights[-1] = max(np.sqrt((weights[:-1] ** 2).sum()), 1)  # as much as all classes together
    return np.round(by_room / np.maximum(by_room.sum(axis=0), 1e-300) * weights * _UNIT)


def _deal(fixed: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random start. Given enough rooms, every set with a share gets at least one: train first, then test."""
    sets, free = fixed.copy(), random.permutation(np.flatnonzero(fixed < 0))
    empty = [at for at in (_TRAIN, _TEST, _VAL) if shares[at] > 0 and at not in fixed][: len(free)]
    sets[free] = [*empty, *random.choice(3, len(free) - len(empty), p=shares)]
    return sets


def _descend(gram: np.ndarray, shares: np.ndarray, sets: np.ndarray, free: np.ndarray) -> tuple[float, np.ndarray]:
    """Move or swap the rooms that help most until none does. The cost is the squared error of every set's shares."""
    own = np.diag(gram)
    apart = own[:, None] + own - 2 * gram
    pull = gram @ (sets[:, None] == np.arange(3)) - np.round(gram.sum(axis=1)[:, None] * shares)  # [rooms, sets]
    while True:
        best_change, best_moves = -0.5, []
        for a in range(3):
            for b in (b for b in range(3) if b != a and shares[b] > 0):
                from_a, from_b = np.flatnonzero(free & (sets == a)), np.flatnonzero(free & (sets == b))
                towards_b = pull[:, b] - pull[:, a]
                if len(from_a) and (sets == a).sum() > 1:
                    change = towards_b[from_a] + own[from_a]
                    if change.min() < best_change:
                        best_change, best_moves = change.min(), [(from_a[change.argmin()], b)]
                if a < b and len(from_a) and len(from_b):
                    change = towards_b[from_a, None] - towards_b[from_b] + apart[np.ix_(from_a, from_b)]
                    if change.min() < best_change:
                        i, j = np.unravel_index(change.argmin(), change.shape)
                        best_change, best_moves = change[i, j], [(from_a[i], b), (from_b[j], a)]
        if not best_moves:
            excess = (sets[:, None] == np.arange(3)) - shares
            return math.fsum((excess * pull).ravel()), sets
        for room, target in best_moves:
            pull[:, sets[room]] -= gram[room]
            pull[:, target] += gram[room]
            sets[room] = target
