"""Iterative closest points with a scale per axis, for a shape that no axis turn fits."""

import numpy as np
from scipy.spatial.transform import Rotation

from scan2part_core.geometry.alignment.pair import AXIS_TURNS, Pair
from scan2part_core.geometry.surface import Surface
from scan2part_core.geometry.transforms import affine, apply

# Each round keeps the best few transforms and refines them: (how many, samples, steps).
_ROUNDS = ((12, 128, 8), (3, 512, 15), (1, 2048, 20))


def search(pair: Pair, starts: list[np.ndarray]) -> np.ndarray:
    """The best `target_from_source`, of the form translation · rotation · scale, near `starts` or a natural frame."""
    candidates = list(starts)
    for axes_of in _principal_axes, _facing_axes:
        own_axes, axes = axes_of(pair.source), axes_of(pair.target)
        candidates += pair.boxes_matched(axes, AXIS_TURNS)  # for a source that stands square to its frame
        candidates += [pair.boxes_matched(axes @ turn @ own_axes.T, [np.eye(3)])[0] for turn in AXIS_TURNS]
    for keep, count, steps in _ROUNDS:
        candidates.sort(key=lambda candidate: pair.residual(candidate, count))
        candidates = [_refine(pair, candidate, count, steps) for candidate in candidates[:keep]]
    return candidates[0]


def _refine(pair: Pair, target_from_source: np.ndarray, count: int, steps: int) -> np.ndarray:
    """Gauss-Newton on the distances between the surfaces, both ways."""
    centre = pair.samples(count)[0].mean(axis=0)
    scale = np.linalg.norm(target_from_source[:3, :3], axis=0)
    rotation, position = target_from_source[:3, :3] / scale, apply(target_from_source, centre)
    least, most = scale / 4, scale * 4
    for _ in range(steps):
        matches = pair.match(target_from_source, count)
        gaps = (apply(target_from_source, matches.source) - matches.target) / pair.diagonal
        normals = np.vstack(
            [pair.target.normals(matches.target_faces), pair.source.normals(matches.source_faces) / scale @ rotation.T]
        )
        # The distance grows along the gap; where the surfaces touch already, along the normal.
        lengths = np.linalg.norm(gaps, axis=1, keepdims=True)
        ways = np.where(lengths > 1e-7, gaps, normals)
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        arms = (matches.source - centre) * scale / pair.diagonal
        jacobian = np.hstack([np.cross(arms @ rotation.T, ways), ways @ rotation * arms, ways])
        damped = jacobian.T @ jacobian + 1e-5 * count * np.eye(9)  # a symmetric shape leaves some motions free
        step = np.linalg.solve(damped, -jacobian.T @ (gaps * ways).sum(axis=1))
        rotation = Rotation.from_rotvec(step[:3]).as_matrix() @ rotation
        scale, position = np.clip(scale * np.exp(step[3:6]), least, most), position + step[6:] * pair.diagonal
        target_from_source = affine(rotation * scale, position - rotation * scale @ centre)
        if np.abs(step).max() < 1e-7:
            break
    return target_from_source


def _principal_axes(surface: Surface) -> np.ndarray:
    axes = np.linalg.eigh(np.cov(surface.sample(8192)[0].T))[1]
    return axes * np.linalg.det(axes)


def _facing_axes(surface: Surface) -> np.ndarray:
    """The way that most of the surface faces, and the commonest way across it.

    These find the axes of a cube-like cabinet or a square table, whose principal axes point anywhere.
    """
    normals = surface.normals(surface.sample(512)[1])
    agreement = np.abs(normals @ normals.T)
    support = (agreement > 0.9995).sum(axis=1)
    first = support.argmax()
    second = (support * (agreement[first] < 0.7) - agreement[first]).argmax()
    axes = np.linalg.qr(normals[[first, second]].T, mode="complete")[0]
    return axes * np.linalg.det(axes)
