"""A scanned room, whichever source it comes from."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.mesh import Mesh


@dataclass(frozen=True)
class Scan:
    mesh: Mesh  # metres
    rgb: np.ndarray  # uint8 [V, 3]
    nyu40: np.ndarray  # uint8 [V]
    instance: np.ndarray | None = None  # int32 [V], -1 for none; None if the scan has no instances
