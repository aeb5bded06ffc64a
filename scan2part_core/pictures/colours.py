"""The colours of classes, instances and distances, the same in the viewer, the card and the exports."""

from functools import cache

import numpy as np

_FIRST = "3b7dd8 f28e2b 43a85b e0484e 9467d0 2cbfc4 f0cb35 ee82bd 9c6234 a9d44f 24489b 0f7a6c a8256f 94bdf7"
_DISTINCT = 160

FAR_M = 0.1
"""Where the scale of distances ends."""
_NEAR_TO_FAR, _STEPS = "2f6fe0 35c4d8 f5dc4a f28e2b d92b3a", 50


def class_colours(count: int) -> np.ndarray:
    """uint8 [count, 3]. A class has the colour of its index, whatever the count; none is grey."""
    return _palette()[np.arange(count) % _DISTINCT]


def paint(labels: np.ndarray, colours: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """uint8 [N, 3]: each label's colour, and a pale grey version of the scan's `rgb` where the label is -1."""
    painted = faded(rgb)
    painted[labels >= 0] = colours[labels[labels >= 0]]
    return painted


def faded(rgb: np.ndarray) -> np.ndarray:
    return (165 + rgb.sum(axis=1, keepdims=True) // 13).astype(np.uint8).repeat(3, axis=1)


def distance_scale() -> np.ndarray:
    """uint8 [steps, 3]: blue at no distance, through yellow, to red at FAR_M."""
    stops = _from_hex(_NEAR_TO_FAR)
    at = np.linspace(0, len(stops) - 1, _STEPS + 1)
    return np.column_stack([np.interp(at, range(len(stops)), channel) for channel in stops.T]).astype(np.uint8)


def distance_steps(distances_m: np.ndarray) -> np.ndarray:
    """The row of `distance_scale` for each distance up to FAR_M."""
    return np.rint(distances_m * (_STEPS / FAR_M)).astype(np.uint8)


def hex_colours(colours: np.ndarray) -> list[str]:
    return [f"#{colour.tobytes().hex()}" for colour in colours]


def _from_hex(colours: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(colours), np.uint8).reshape(-1, 3)


@cache
def _palette() -> np.ndarray:
    """After the first few, each colour is the vivid one that looks least like all before it."""
    chosen = list(_from_hex(_FIRST))
    candidates = np.mgrid[45:241:15, 45:241:15, 45:241:15].reshape(3, -1).T
    candidates = candidates[(np.ptp(candidates, axis=1) >= 105) & (candidates.sum(axis=1) > 250)]
    gaps = np.full(len(candidates), np.inf)
    for number in range(_DISTINCT):
        if number == len(chosen):
            chosen.append(candidates[gaps.argmax()].astype(np.uint8))
        gaps = np.minimum(gaps, (candidates - chosen[number]) ** 2 @ [3, 4, 2])  # the eye's weights, roughly
    return np.array(chosen)
