"""Normals that point out of the scanned surface, for a bare cloud and for a mesh whose winding is mixed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scan2part_core.geometry.hexagons import hexagons
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.neighbours import nearest_rows, plane_normals, thin
from scan2part_core.geometry.triangles import areas, dot, kernel, minus, row
from scan2part_core.geometry.visibility import seen_side

_SURFEL_SIZES_M = (0.01, 0.02, 0.04)  # a dense cloud takes the first that is larger than its noise
_NEIGHBOURS = 12
_FALLOFF = 3.0
_ROUNDS = 8
_SAMPLES_PER_M2 = 1000
_MOST_SAMPLES = 2_000_000
_VOTERS = 20_000
_LEAST_FLIPPED = 0.02  # of the area. Below this, the file's own winding is the better evidence.


@dataclass(frozen=True)
class Surfels:
    """A cloud's points with their normals. Points within a few centimetres may share one surfel."""

    points_m: np.ndarray  # [S, 3]
    normals: np.ndarray  # [S, 3]
    neighbours: np.ndarray  # [S, K]: the nearest surfels, itself first
    rows: np.ndarray  # [V]: the surfel of each point of the cloud

    @cached_property
    def hexagons_m(self) -> np.ndarray:
        return hexagons(self.points_m, self.normals, self.neighbours)

    @property
    def point_normals(self) -> np.ndarray:
        """[V, 3]: each point's unit normal, on the side from which it was scanned."""
        return self.normals[self.rows]

    @property
    def areas_m2(self) -> np.ndarray:
        """[V]: the surface that each point of the cloud stands for."""
        spokes_m = np.linalg.norm(self.hexagons_m - self.points_m[:, None], axis=2)
        hexagons_m2 = np.sin(np.pi / 3) / 2 * np.sum(spokes_m * np.roll(spokes_m, 1, axis=1), axis=1)
        return (hexagons_m2 / np.bincount(self.rows))[self.rows]


def surfels(points_m: np.ndarray) -> Surfels:
    """The cloud [V, 3] must be upright."""
    for cell_m in _SURFEL_SIZES_M:
        points, rows = thin(np.asarray(points_m, float), cell_m)
        neighbours = nearest_rows(points, points, _NEIGHBOURS)
        normals, farthest = plane_normals(points, neighbours, _FALLOFF), neighbours[::10, -1]
        is_sparse = np.median(np.linalg.norm(points[farthest] - points[::10], axis=1)) > max(1.8 * cell_m, 0.03)
        if is_sparse or np.median(np.abs(np.sum(normals[farthest] * normals[::10], axis=1))) > 0.95:
            break
    sides = _spread(points, normals, neighbours, seen_side(points, points, normals))
    return Surfels(points, np.where(sides[:, None] < 0, -normals, normals), neighbours, rows)


@kernel
def _spread(points: np.ndarray, normals: np.ndarray, neighbours: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Diffuse the votes along the surface. Mirroring in the plane between two points carries a normal round a bend."""
    agreement = np.zeros(neighbours.shape, np.float32)
    for at in range(len(points)):
        for slot in range(1, neighbours.shape[1]):
            other = neighbours[at, slot]
            mine, theirs, step = row(normals, at), row(normals, other), minus(row(points, other), row(points, at))
            mirrored = dot(mine, theirs) - 2 * dot(mine, step) * dot(theirs, step) / (dot(step, step) + 1e-12)
            agreement[at, slot] = mirrored**3 / (neighbours.shape[1] - 1)
    sides = votes.copy()
    for _ in range(_ROUNDS):
        for at in range(len(points)):
            total = 0.1 * votes[at]
            for slot in range(1, neighbours.shape[1]):
                total += agreement[at, slot] * sides[neighbours[at, slot]]
            sides[at] = total
    return sides


def flipped_faces(mesh: Mesh) -> np.ndarray:
    """bool [F]: the faces of an upright mesh in metres whose winding is the wrong way round.

    Faces that share edges form a patch with one winding, and each patch faces the side from which it is seen.
    """
    mesh = Mesh(np.asarray(mesh.vertices, float), mesh.faces)
    face_m2, rng = areas(mesh.vertices, mesh.faces), np.random.default_rng(0)
    patch, side = _patches(len(mesh.faces), *_shared_edges(mesh))
    count = int(np.clip(face_m2.sum() * _SAMPLES_PER_M2, _VOTERS, _MOST_SAMPLES))
    points, normals, faces = mesh.scatter(count, rng)
    voters = faces[:_VOTERS]
    votes = seen_side(points, points[:_VOTERS], normals[:_VOTERS]) * side[voters]

    def per_patch(faces: np.ndarray | slice, values: np.ndarray) -> np.ndarray:
        return np.bincount(patch[faces], values, len(patch))

    seen = per_patch(voters, votes) / (per_patch(voters, np.abs(votes)) + 0.5)
    as_saved = per_patch(slice(None), face_m2 * side) / (per_patch(slice(None), face_m2) + 1e-30)
    trust = (votes @ side[voters]) / (np.abs(votes).sum() + 0.5)  # in the file's winding: -1 if all of it is reversed
    flipped = (seen + 0.4 * trust * as_saved)[patch] * side < 0
    return flipped & (face_m2[flipped].sum() > _LEAST_FLIPPED * face_m2.sum())


def _shared_edges(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two faces [E] at each edge that just two share, and whether their windings agree.

    Vertices at one place count as one, since files split them along texture seams.
    """
    welded = np.unique(mesh.vertices @ [1, np.e, np.pi**2], return_inverse=True)[1]
    starts, ends = welded[mesh.faces].ravel(), welded[mesh.faces[:, [1, 2, 0]]].ravel()
    edges = np.minimum(starts, ends) << 32 | np.maximum(starts, ends)
    order = np.argsort(edges)
    same = np.pad(np.diff(edges[order]) == 0, 1)
    pairs = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    first, second = order[pairs], order[pairs + 1]
    return first // 3, second // 3, starts[first] != starts[second]


@kernel
def _patches(count: int, first: np.ndarray, second: np.ndarray, agree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By union-find: each face's patch, named by one of its faces, and 1 or -1 as it is wound like that face."""
    parent, side = np.arange(count), np.ones(count, np.int64)

    def root(face: int) -> tuple[int, int]:
        sign = 1
        while parent[face] != face:
            side[face] *= side[parent[face]]
            parent[face] = parent[parent[face]]
            face, sign = parent[face], sign * side[face]
        return face, sign

    for edge in range(len(first)):
        (a, side_a), (b, side_b) = root(first[edge]), root(second[edge])
        if a != b:
            parent[max(a, b)], side[max(a, b)] = min(a, b), side_a * side_b * (1 if agree[edge] else -1)
    for face in range(count):
        parent[face], side[face] = root(face)
    return parent, side
