"""Compiled arithmetic on single triangles. Points and vectors are tuples, which stay in registers."""

from typing import Any

import numpy as np
from numba import njit

Vector = tuple[float, float, float]

# Fused multiply-adds are allowed; reordering sums is not. Inputs are finite: the readers see to that.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nnan", "nsz"},
}
kernel = njit(**_OPTIONS)
inlined = njit(**_OPTIONS, forceinline=True)
"""For the body of a hot loop that is too long for LLVM to inline by itself."""


@kernel
def row(points: np.ndarray, at: int) -> Vector:
    return np.float64(points[at, 0]), np.float64(points[at, 1]), np.float64(points[at, 2])


@kernel
def corners(vertices: np.ndarray, faces: np.ndarray, face: int) -> tuple[Vector, Vector, Vector]:
    return row(vertices, faces[face, 0]), row(vertices, faces[face, 1]), row(vertices, faces[face, 2])


@kernel
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def box(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    low = min(a[0], b[0], c[0]), min(a[1], b[1], c[1]), min(a[2], b[2], c[2])
    high = max(a[0], b[0], c[0]), max(a[1], b[1], c[1]), max(a[2], b[2], c[2])
    return low, high


@kernel
def around(first: tuple[Vector, Vector], second: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
    """The box round two boxes."""
    return box(first[0], second[0], second[0])[0], box(first[1], second[1], second[1])[1]


@kernel
def area(a: Vector, b: Vector, c: Vector) -> float:
    """Zero for a degenerate triangle: one whose corners lie on a line, as far as float32 can tell."""
    ab, ac = minus(b, a), minus(c, a)
    normal = cross(ab, ac)
    squared = dot(normal, normal)
    return 0.5 * np.sqrt(squared) if squared > 1e-14 * (dot(ab, ab) + dot(ac, ac)) ** 2 else 0.0


@kernel
def areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    result = np.empty(len(faces))
    for face in range(len(faces)):
        a, b, c = corners(vertices, faces, face)
        result[face] = area(a, b, c)
    return result


@kernel
def bounds(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The low and high corner of the box round some faces. Vertices that no face uses do not count."""
    low = high = row(vertices, faces[0, 0])
    for face in range(len(faces)):
        low, high = around((low, high), box(*corners(vertices, faces, face)))
    return np.array(low), np.array(high)


@inlined
def nearest(ap: Vector, ab: Vector, ac: Vector) -> tuple[float, float, float]:
    """The point of a triangle nearest to p, as (squared distance, v, w): it lies at a + v·ab + w·ac.

    There are no branches, and what depends on the triangle alone moves out of the caller's loops.
    """
    normal = cross(ab, ac)
    bb, bc, cc = dot(ab, ab), dot(ab, ac), dot(ac, ac)
    pb, pc, pp = dot(ap, ab), dot(ap, ac), dot(ap, ap)

    on_ab = min(max(pb * (1 / bb), 0.0), 1.0)
    on_ac = min(max(pc * (1 / cc), 0.0), 1.0)
    along, length = pc - pb + (bb - bc), bb + cc - 2 * bc
    on_bc = min(max(along * (1 / length), 0.0), 1.0)
    to_ab = pp - on_ab * (2 * pb - on_ab * bb)
    to_ac = pp - on_ac * (2 * pc - on_ac * cc)
    to_bc = pp - 2 * pb + bb - on_bc * (2 * along - on_bc * length)
    best = (to_ab, on_ab, 0.0) if to_ab <= to_ac else (to_ac, 0.0, on_ac)
    best = best if best[0] <= to_bc else (to_bc, 1 - on_bc, on_bc)

    inverse = 1 / dot(normal, normal)
    v, w = (cc * pb - bc * pc) * inverse, (bb * pc - bc * pb) * inverse
    height = dot(ap, normal)
    return (height * height * inverse, v, w) if min(v, w, 1 - v - w) >= 0 else best
