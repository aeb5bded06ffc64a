"""Triangle meshes as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.transforms import apply


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # float [V, 3]
    faces: np.ndarray  # int32 [F, 3]

    def moved(self, new_from_old: np.ndarray) -> "Mesh":
        return Mesh(apply(new_from_old, self.vertices), self.faces)

    def crosses(self) -> np.ndarray:
        """[F, 3]: each face's normal, as long as twice its area."""
        a, b, c = self.vertices.take(self.faces.T, axis=0)
        return np.cross(b - a, c - a)

    def scatter(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Random points [count, 3], even by area; their unit normals; and their faces."""
        sizes = np.linalg.norm(crosses := self.crosses(), axis=1)
        faces = rng.choice(len(sizes), count, p=sizes / sizes.sum())
        points = np.einsum("nc,nca->na", rng.dirichlet([1, 1, 1], count), self.vertices[self.faces[faces]])
        return points, crosses[faces] / sizes[faces, None], faces


def concatenate(meshes: Sequence[Mesh]) -> Mesh:
    """One mesh with the vertices and faces of all, in order."""
    if not meshes:
        return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32))
    firsts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]], dtype=np.int32)
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + first for mesh, first in zip(meshes, firsts, strict=True)]),
    )
