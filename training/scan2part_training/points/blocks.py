"""A room as overlapping columns, and a column as the network's input."""

import numpy as np

MIN_POINTS = 100
"""A block with fewer is not learnt from, and is labelled only if it has a point that no fuller block holds."""


class Blocks:
    """Columns `side_m` wide, half that apart, in snake order. Only those that hold a point exist.

    With `side_m` 0 the points are one shape: a single block, fitted into the unit sphere.
    """

    def __init__(self, xyz: np.ndarray, rgb: np.ndarray | None, side_m: float) -> None:
        low, high = (end(np.ascontiguousarray(xyz.T), axis=1) for end in (np.min, np.max))
        self.side_m, self.rgb = side_m, rgb
        self.xyz = (xyz - low).astype(np.float32)
        self.extent = np.maximum(high - low, 1e-6).astype(np.float32)
        if side_m:
            self._divide()
        else:
            self._scale = 1 / max(float(np.linalg.norm(self.xyz - self.extent / 2, axis=1).max()), 1e-9)
            self._order, self._runs = np.arange(len(xyz), dtype=np.int32), np.array([[0, len(xyz), 0, 0]])
            self._origins = self.extent[None] / 2

    def _divide(self) -> None:
        """Sort the points into cells of half a side. A block is two by two cells, and so two runs of that order."""
        cells = (self.xyz[:, :2] // (self.side_m / 2)).astype(np.int64)
        counts = cells.max(0) + 1
        stride = counts[1] + 2
        keys = cells[:, 0] * stride + cells[:, 1]
        self._order = np.argsort(keys, kind="stable").astype(np.int32)
        keys = keys[self._order]
        occupied = np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], stride))
        corners = (occupied[:, None] - [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
        x, y = np.unique(corners.clip(0, np.maximum(counts - 2, 0)), axis=0).T
        snake = np.lexsort([np.where(x % 2, -y, y), x])
        x, y = x[snake], y[snake]
        self._runs = np.searchsorted(keys, (x * stride + y)[:, None] + [0, 2, stride, stride + 2])
        self._origins = (np.column_stack([x + 1, y + 1, 0 * x]) * self.side_m / 2).astype(np.float32)
        self._scale = 1

    def __len__(self) -> int:
        return len(self._runs)

    def rows(self, block: int) -> np.ndarray:
        """Its points."""
        first, end, second, last = self._runs[block]
        return np.concatenate([self._order[first:end], self._order[second:last]])

    def count(self, flags: np.ndarray | None = None) -> np.ndarray:
        """For each block, how many points it holds; or how many of those that are flagged in bool [N]."""
        before = self._runs if flags is None else np.r_[0, flags[self._order].cumsum()][self._runs]
        return before @ [-1, 1, -1, 1]

    def covering(self) -> list[int]:
        """Blocks that together hold every point: the full ones in order, then those with a point that these lack."""
        full, left = self.count() >= MIN_POINTS, np.ones(len(self.xyz), bool)
        chosen = np.flatnonzero(full).tolist()
        for block in chosen:
            left[self.rows(block)] = False
        return chosen + np.flatnonzero(self.count(left)).tolist()

    def positions(self, block: int, rows: np.ndarray) -> np.ndarray:
        """float32 [n, 3], from the middle of the block's floor."""
        return (self.xyz.take(rows, axis=0) - self._origins[block]) * np.float32(self._scale)

    def features(self, block: int, rows: np.ndarray) -> np.ndarray:
        """float32 [n, 9]: position in the block, colour, and position as shares of the room's extent."""
        features = np.zeros((len(rows), 9), np.float32)
        features[:, :3], features[:, 6:] = self.positions(block, rows), self.xyz.take(rows, axis=0) / self.extent
        if self.rgb is not None:
            features[:, 3:6] = self.rgb.take(rows, axis=0) / np.float32(255)
        return features


def draw(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of `rows` in random order. If there are too few, all come first, and then some again."""
    return np.resize(rng.choice(rows, min(count, len(rows)), replace=False), count)
