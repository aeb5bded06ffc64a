"""`shapenet_from_partnet`. The two meshes are one surface, so a right fit is all but exact."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.alignment.pair import AXIS_TURNS, HALF_TURN, Pair
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.surface import Surface

EXACT = 1e-4  # a plain cabinet that is turned wrongly can score as low as 2e-4
_SAMPLES = 4096
_TIE = 1e-6


@dataclass(frozen=True)
class Fit:
    shapenet_from_partnet: np.ndarray  # [4, 4]: rotation, translation and a scale per axis; never a mirror
    residual: float  # the mean distance between the surfaces, both ways, over the model's box diagonal
    method: str  # "usual turn", "axis turn" or "icp"


def align(partnet: Surface, shapenet: Surface) -> Fit:
    pair = Pair(partnet, shapenet)
    [usual] = pair.boxes_matched(np.eye(3), [HALF_TURN])
    if (residual := pair.residual(usual, _SAMPLES)) < EXACT:  # this also keeps a symmetric table from flipping
        return Fit(usual, residual, "usual turn")

    turns = pair.boxes_matched(np.eye(3), AXIS_TURNS)
    turned = _measured(pair, _best_turn(pair, turns), "axis turn")
    if turned.residual < EXACT:
        return turned

    from scan2part_core.geometry.alignment import icp  # SciPy is slow to load, and few shapes come this far

    refined = _measured(pair, icp.search(pair, turns), "icp")
    if refined.residual >= EXACT:  # the unequal scales may lie along ShapeNet's axes rather than PartNet's
        back = icp.search(Pair(shapenet, partnet), [np.linalg.inv(turn) for turn in turns])
        refined = min(refined, _measured(pair, np.linalg.inv(back), "icp"), key=lambda fit: fit.residual)
    # ICP can stretch any chair some way towards any other. Only a gain far beyond that shows a re-posed shape.
    return refined if refined.residual < turned.residual / 3 else turned


def _best_turn(pair: Pair, turns: list[np.ndarray]) -> np.ndarray:
    """Of turns that fit equally well, as on a symmetric shape, the least stretched and then the likeliest."""
    rough = np.array([pair.residual(turn, 256) for turn in turns])
    close = [turn for turn, residual in zip(turns, rough, strict=True) if residual <= 1.5 * rough.min() + 10 * EXACT]
    exact = np.array([pair.residual(turn, _SAMPLES) for turn in close])
    tied = [turn for turn, residual in zip(close, exact, strict=True) if residual <= exact.min() + _TIE]
    return min(tied, key=lambda turn: round(np.linalg.cond(turn[:3, :3]), 2))


def _measured(pair: Pair, shapenet_from_partnet: np.ndarray, method: str) -> Fit:
    """Measure in ShapeNet's frame, where distances hold whatever the scales."""
    moved = Surface(Mesh(pair.source.vertices, pair.source.faces).moved(shapenet_from_partnet))
    residual = Pair(moved, pair.target).residual(np.eye(4), _SAMPLES) if len(moved.faces) else 1.0
    return Fit(shapenet_from_partnet, residual, method)
