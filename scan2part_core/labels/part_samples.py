"""A shape as the fitted transfer sees it: samples of its exposed surface, each with its part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.exposure import exposed_samples
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.oriented import OrientedPoints
from scan2part_core.geometry.triangles import areas

SAMPLES = 16_384
"""Drawn from the whole surface, before the hidden ones are dropped."""


@dataclass(frozen=True, eq=False)
class PartSamples:
    oriented: OrientedPoints  # in the shape's own frame and unit, in `search_order`
    part: np.ndarray  # int32 [N]
    parts: int  # how many the shape has, hidden ones included
    area: float  # of the exposed surface

    @classmethod
    def of(cls, mesh: Mesh, face_counts: Sequence[int], count: int = SAMPLES) -> "PartSamples":
        """`mesh` has the faces of each part in turn, and some area."""
        oriented, faces = exposed_samples(mesh, count)
        part = np.cumsum(face_counts).searchsorted(faces, side="right").astype(np.int32)
        return cls(oriented, part, len(face_counts), float(areas(mesh.vertices, mesh.faces).sum()) * len(part) / count)
