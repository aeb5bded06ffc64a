"""A scan's voxels or vertices, seen through a version's taxonomy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.labels.taxonomy import Taxonomy
from scan2part_core.voxels.columns import NYU40_STRUCTURE, PlacedPart, Voxels, among

View = Literal["objects", "scene"]

NYU40_BACKGROUND = NYU40_STRUCTURE | {
    9: "window",
    11: "picture",
    13: "blinds",
    16: "curtain",
    20: "floor mat",
    21: "clothes",
    26: "paper",
    27: "towel",
    28: "shower curtain",
    29: "box",
    30: "whiteboard",
    31: "person",
    33: "toilet",
    36: "bathtub",
}
"""Classes that are neither a PartNet category nor, like a sink, mirror, pillow or door, a part of one."""

NYU40_FURNITURE = {
    3: "cabinet",
    4: "bed",
    5: "chair",
    6: "sofa",
    7: "table",
    10: "bookshelf",
    12: "counter",
    14: "desk",
    15: "shelves",
    17: "dresser",
    32: "night stand",
}


class _Labelled:
    """Classes and instances for rows that each have a part."""

    part: np.ndarray
    nyu40: np.ndarray
    parts: Sequence[PlacedPart]
    taxonomy: Taxonomy

    @property
    def background(self) -> np.ndarray:
        """Rows known to be no furniture. Others without a part, such as a chair with no CAD model, are unknown."""
        return (self.part < 0) & among(self.nyu40, NYU40_BACKGROUND)

    @property
    def clutter(self) -> np.ndarray:
        """Rows with no class, on something that the scan labels and that is no large furniture: a door, a stove."""
        return (self.labels(1) < 0) & (self.nyu40 > 0) & ~among(self.nyu40, NYU40_FURNITURE)

    def labels(self, level: int) -> np.ndarray:
        """int32 [N]: an index into `taxonomy.classes(level)`, or -1."""
        return self._by_part([self.taxonomy.label(path, level) for _, path, _ in self._lines()])

    def targets(self, level: int) -> np.ndarray:
        """The labels, with the background as one more class: an index into `taxonomy.targets`, or -1."""
        return np.where(self.background, len(self.taxonomy.classes(level)), self.labels(level))

    def instances(self, level: int) -> np.ndarray:
        """int32 [N]: the object at level 1; below it, the first part of the class's subtree; -1 where no class."""
        first_parts: dict[tuple[int, int], int] = {}
        ids = []
        for number, (owner, path, nodes) in enumerate(self._lines()):
            if not (depth := self.taxonomy.class_depth(path, level)):
                ids.append(-1)
            elif level == 1:
                ids.append(owner)
            else:
                ids.append(first_parts.setdefault((owner, nodes[depth - 1]), number))
        return self._by_part(ids)

    def _rows_in(self, view: View, observed: np.ndarray) -> np.ndarray:
        if view not in ("objects", "scene"):
            raise Scan2PartError(f'The view must be "objects" or "scene", not {view!r}.')
        return np.flatnonzero(self.part >= 0 if view == "objects" else observed)

    def _lines(self) -> list[tuple[int, str, tuple[int, ...]]]:
        """Each part's object, path and nodes, in the tree that the taxonomy is written for."""
        if self.taxonomy.column == "path":
            return [(part.object, part.path, part.nodes) for part in self.parts]
        return [(part.object, part.original_path, part.original_nodes) for part in self.parts]

    def _by_part(self, values: list[int]) -> np.ndarray:
        return np.array([*values, -1], np.int32).take(self.part)


@dataclass(frozen=True, eq=False)
class LabelledVoxels(Voxels, _Labelled):
    scene: str
    size_cm: int
    parts: Sequence[PlacedPart]  # what `part` and `cad_part` index
    taxonomy: Taxonomy

    @property
    def centres_m(self) -> np.ndarray:
        """float64 [N, 3], in the raw scan frame."""
        return (self.coords + 0.5) * (self.size_cm / 100)

    def rows_in(self, view: View) -> np.ndarray:
        """`objects`: the voxels with a part, which is the paper's input. `scene`: every observed voxel."""
        return self._rows_in(view, self.observed)

    def view(self, view: View) -> "LabelledVoxels":
        """Only the voxels of `rows_in(view)`."""
        rows = self.rows_in(view)
        return replace(self, **{name: column.take(rows, axis=0) for name, column in self.columns().items()})  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class LabelledVertices(_Labelled):
    """A row for each vertex of a scan's source file, in its order."""

    positions_m: np.ndarray  # float32 [V, 3], in the scan's frame; NaN for a vertex that was left out as stray
    faces: np.ndarray  # int32 [F, 3]; none for a cloud
    rgb: np.ndarray  # uint8 [V, 3]
    nyu40: np.ndarray  # uint8 [V]
    part: np.ndarray  # int32 [V]; -1 for none
    scan_from_file: np.ndarray  # [4, 4]; the identity for ScanNet
    scene: str
    parts: Sequence[PlacedPart]  # what `part` indexes
    taxonomy: Taxonomy

    def __len__(self) -> int:
        return len(self.part)

    def rows_in(self, view: View) -> np.ndarray:
        """`objects`: the vertices with a part. `scene`: all but the stray ones."""
        return self._rows_in(view, ~np.isnan(self.positions_m[:, 0]))
