"""Train, validation and test splits that share no room and in which every class has its share."""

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
_ROOMS_AT_ONCE, _ROOMS_IN_A_BATCH = 1000, 300  # the search is cubic, so many rooms are placed a batch at a time


def balanced_split(
    counts: pd.DataFrame,
    test: float = 0.2,
    val: float = 0.05,
    seed: int = 0,
    *,
    keep: Mapping[str, str] | None = None,
    rooms: Mapping[str, str] | None = None,
) -> pd.Series:
    """Assign each scan, a row of `counts` with a column per class, to "train", "val" or "test".

    `test` and `val` are shares of the whole. The rooms of the scans in `keep` stay in the splits given there.
    `rooms` gives each scan's room, if its id does not. A room with no count at all goes to train.
    """
    if not (test >= 0 and val >= 0 and test + val < 1):
        raise Scan2PartError(f"test = {test} and val = {val} must be shares that leave something to train on.")
    return _assign(counts, np.array([1 - test - val, val, test]), seed, keep or {}, rooms or {})


def listed_split(
    counts: pd.DataFrame,
    test_scans: Collection[str],
    val: float,
    seed: int,
    *,
    keep: Mapping[str, str] | None = None,
    rooms: Mapping[str, str] | None = None,
) -> pd.Series:
    """Test on the listed scans. `val`, a share of the whole, is taken by room from the others."""
    tested = counts.index.isin(list(test_scans))
    val = min(val / max((~tested).mean(), 1e-9), 0.5)
    rest = _assign(counts[~tested], np.array([1 - val, val, 0]), seed, keep or {}, rooms or {})
    return rest.reindex(counts.index, fill_value=SPLITS[_TEST])


def _assign(
    counts: pd.DataFrame, shares: np.ndarray, seed: int, keep: Mapping[str, str], room_names: Mapping[str, str]
) -> pd.Series:
    def room(scene: str) -> str:
        return room_names.get(scene) or room_of(str(scene))

    rooms, room_of_scan = np.unique([room(scene) for scene in counts.index], return_inverse=True)
    values = counts.sort_index(axis=1).fillna(0).to_numpy(float)
    if (values < 0).any() or not np.isfinite(values).all():
        raise Scan2PartError("Counts must be finite and not negative.")
    by_room = np.zeros((len(rooms), values.shape[1] + 1))
    np.add.at(by_room, room_of_scan, np.column_stack([values, np.ones(len(values))]))

    kept = {room(scene): SPLITS.index(name) for scene, name in keep.items()}
    splits = np.array([kept.get(name, -1) for name in rooms], int)
    labelled = by_room[:, :-1].any(axis=1) | (not values.any())
    splits[labelled] = _place(by_room[labelled], splits[labelled], shares, np.random.default_rng(seed))
    splits[splits < 0] = _TRAIN
    return pd.Series(np.array(SPLITS)[splits[room_of_scan]], index=counts.index, name="split", dtype=str)


def _place(by_room: np.ndarray, splits: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Fill in the splits that are -1."""
    if not len(free := np.flatnonzero(splits < 0)):
        return splits
    batches = [free]
    if len(free) > _ROOMS_AT_ONCE:
        batches = np.array_split(random.permutation(free), math.ceil(len(free) / _ROOMS_IN_A_BATCH))
    features = _features(by_room, _UNIT * math.ceil(len(by_room) / _ROOMS_AT_ONCE))
    for batch in batches:
        placed = splits >= 0
        sizes = np.bincount(splits[placed], minlength=3)
        excess = features[placed].T @ (splits[placed, None] == np.arange(3))
        excess -= np.round(features[placed].sum(axis=0)[:, None] * shares)  # [features, splits]
        gram, offset = features[batch] @ features[batch].T, features[batch] @ excess
        tries = [
            _descend(gram, offset, sizes, shares, _deal(len(batch), sizes, shares, random)) for _ in range(_RESTARTS)
        ]
        splits[batch] = min(tries, key=lambda found: found[0])[1]
    return splits


def _features(by_room: np.ndarray, unit: int) -> np.ndarray:
    """Each room's weighted share of each class, and in the last column of the scans."""
    weights = np.minimum((by_room > 0).sum(axis=0) / _ROOMS_FOR_FULL_WEIGHT, 1) ** 2
    weights[-1] = max(np.sqrt((weights[:-1] ** 2).sum()), 1)  # as much as all classes together
    return np.round(by_room / np.maximum(by_room.sum(axis=0), 1e-300) * weights * unit)


def _deal(rooms: int, sizes: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random start. Given enough rooms, every split with a share gets at least one: train first, then test."""
    splits, order = np.empty(rooms, int), random.permutation(rooms)
    empty = [at for at in (_TRAIN, _TEST, _VAL) if shares[at] > 0 and not sizes[at]][:rooms]
    splits[order] = [*empty, *random.choice(3, rooms - len(empty), p=shares)]
    return splits


def _descend(
    gram: np.ndarray, offset: np.ndarray, sizes: np.ndarray, shares: np.ndarray, splits: np.ndarray
) -> tuple[float, np.ndarray]:
    """Move or swap the rooms that help most until none does. The cost is the squared error of every split's shares.

    The rooms that were placed before number `sizes`, and pull on these by `offset` [rooms, splits].
    """
    own = np.diag(gram)
    apart = own[:, None] + own - 2 * gram
    pull = offset + gram @ (splits[:, None] == np.arange(3)) - np.round(gram.sum(axis=1)[:, None] * shares)
    while True:
        best_change, best_moves = -0.5, []
        for a in range(3):
            for b in (b for b in range(3) if b != a and shares[b] > 0):
                from_a, from_b = np.flatnonzero(splits == a), np.flatnonzero(splits == b)
                towards_b = pull[:, b] - pull[:, a]
                if len(from_a) and len(from_a) + sizes[a] > 1:
                    change = towards_b[from_a] + own[from_a]
                    if change.min() < best_change:
                        best_change, best_moves = change.min(), [(from_a[change.argmin()], b)]
                if a < b and len(from_a) and len(from_b):
                    change = towards_b[from_a, None] - towards_b[from_b] + apart[np.ix_(from_a, from_b)]
                    if change.min() < best_change:
                        i, j = np.unravel_index(change.argmin(), change.shape)
                        best_change, best_moves = change[i, j], [(from_a[i], b), (from_b[j], a)]
        if not best_moves:
            excess = (splits[:, None] == np.arange(3)) - shares
            return math.fsum((excess * (pull + offset)).ravel()), splits
        for room, target in best_moves:
            pull[:, splits[room]] -= gram[room]
            pull[:, target] += gram[room]
            splits[room] = target
