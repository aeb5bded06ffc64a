"""A scanned room, whichever source it comes from."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scan2part_core.geometry.mesh import Mesh

if TYPE_CHECKING:
    from scan2part_core.geometry.normals import Surfels


@dataclass(frozen=True)
class Scan:
    mesh: Mesh  # metres
    rgb: np.ndarray  # uint8 [V, 3]
    nyu40: np.ndarray  # uint8 [V]
    instance: np.ndarray | None = None  # int32 [V], -1 for none; None if the scan has no instances
    # For a scan that was posed or repaired as it was read: the way back to its file's frame and vertices.
    scan_from_file: np.ndarray | None = None
    kept: np.ndarray | None = None  # bool, for each vertex of the file: is it one of the scan's?

    @property
    def is_cloud(self) -> bool:
        return len(self.mesh.vertices) > 0 and not len(self.mesh.faces)

    def in_file_order(self, values: np.ndarray, absent: float = -1) -> np.ndarray:
        """From a row for each vertex of the scan to a row for each vertex of its file."""
        if self.kept is None:
            return values
        rows = np.full((len(self.kept), *values.shape[1:]), absent, values.dtype)
        rows[self.kept] = values
        return rows

    @cached_property
    def surfels(self) -> "Surfels":
        """A cloud's normals, which are estimated once however many steps need them."""
        from scan2part_core.geometry.normals import surfels  # loads Numba and SciPy

        return surfels(self.mesh.vertices)


class Box(NamedTuple):
    """Upright, in the scan's frame."""

    center_m: tuple[float, float, float]
    size_m: tuple[float, float, float]
    heading_deg: float  # its rotation about +z


@dataclass(frozen=True)
class MarkedObject:
    """An object that a scan marks by an instance or a box. Retrieval finds a shape for it."""

    number: int  # in its scan; no other object or placement of the scan has it, and it never changes
    name: str = ""  # a PartNet category or ScanNet's name for it, if known
    nyu40: int = 0
    instance: int = -1  # in `Scan.instance`
    box: Box | None = None
