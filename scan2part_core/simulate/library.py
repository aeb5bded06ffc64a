"""Real PartNet shapes to furnish rooms with."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_core.io.files import find_file, parse_file
from scan2part_core.io.obj import parse_obj
from scan2part_core.simulate.furniture.design import Shape
from scan2part_core.simulate.furniture.kinds import CATEGORIES
from scan2part_core.simulate.solids import join
from scan2part_core.sources.partnet import shapes as partnet
from scan2part_core.sources.partnet.tree import parse_parts, with_table_base

PARTNET_AXES = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])  # from the model frame to Y up, front +Z

_CANDIDATES = 6
_MOST_STRETCH = 1.7  # of one axis against another
_FIX = "download that shape again, or move its folder away"


@dataclass(frozen=True)
class Library:
    folder: Path
    annotations: tuple[partnet.Annotation, ...]

    @classmethod
    def open(cls, folder: Path) -> "Library":
        """Every shape of the 13 categories in a PartNet folder, or in its `data_v0`."""
        metas = sorted([*folder.glob("*/meta.json"), *folder.glob("data*/*/meta.json")])
        found = (parse_file(meta, partnet.parse_meta, _FIX) for meta in map(find_file, metas) if meta)
        wanted = {category.name for category in CATEGORIES}
        if not (annotations := tuple(annotation for annotation in found if annotation.category in wanted)):
            cause = "it holds no PartNet shape of a furniture category"
            raise InputError(folder, cause, "give the folder that holds <anno_id>/meta.json, such as PartNet's data_v0")
        return cls(folder, annotations)

    def shape_like(self, category: str, size_m: np.ndarray, rng: np.random.Generator) -> Shape | None:
        """A shape of the category with roughly these proportions, stretched to this size."""
        candidates = [annotation for annotation in self.annotations if annotation.category == category]
        for number in rng.permutation(len(candidates))[:_CANDIDATES]:
            shape = _read(self.folder, candidates[number])
            stretch = size_m / shape.size_m.clip(min=1e-9)
            if stretch.max() < _MOST_STRETCH * stretch.min():
                return shape.mapped(partial(np.multiply, stretch))
        return None


def _read(folder: Path, annotation: partnet.Annotation) -> Shape:
    files = partnet.find(folder, annotation)
    parts, pieces = parse_file(files[partnet.TREE], partial(parse_parts, category=annotation.category), _FIX), []
    for part in with_table_base(parts):
        if missing := [stem for stem in part.pieces if f"{stem}.obj" not in files]:
            raise InputError(files[partnet.TREE].name, f"it lists {missing[0]}.obj, which objs/ lacks", _FIX)
        mesh = join(parse_file(files[f"{stem}.obj"], parse_obj, _FIX) for stem in part.pieces)
        steps = [f"{name}#{node}" for name, node in zip(part.path.split("/"), part.nodes, strict=True)]
        pieces.append(("/".join(steps[1:]), mesh.mapped(lambda points: points @ PARTNET_AXES)))
    return Shape.standing(pieces)
