"""PartNet's instance benchmark: points on each annotated model, and the classes of each level."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from scan2part_core.geometry.transforms import affine
from scan2part_core.labels.benchmark_classes import PARTNET_LEVELS
from scan2part_core.simulate.inventory import Model
from scan2part_core.simulate.library import PARTNET_AXES
from scan2part_core.simulate.writers.models import part_tree
from scan2part_core.sources.partnet.points import FOLDER, SIMULATED, level_name

POINTS = 10_000
_SETS = ("test", "train", "train", "val", "test", "train", "train", "train")  # of the rooms in turn


@dataclass(frozen=True)
class ShapeFile:
    """One room's models of one category. Its number among its set's files is known once all rooms are made."""

    category: str
    split: str
    stem: Path
    leaves: frozenset[str]  # their paths


def write_shapes(folder: Path, room: int, models: Iterable[Model]) -> list[ShapeFile]:
    by_category = defaultdict[str, list[Model]](list)
    for model in models:
        by_category[model.category.name].append(model)
    return [_write_file(folder / "partnet" / FOLDER / name, room, some) for name, some in by_category.items()]


def finish_shapes(folder: Path, files: Sequence[ShapeFile]) -> None:
    """Number the files, and list the classes: the nodes at a level's depth, and at level 3 the leaves."""
    numbers, leaves = Counter[tuple[str, str]](), defaultdict[str, set[str]](set)
    for file in files:
        for suffix in ".h5", ".json":
            name = f"{file.split}-{numbers[file.category, file.split]:02}{suffix}"
            file.stem.with_suffix(suffix).rename(file.stem.with_name(name))
        numbers[file.category, file.split] += 1
        leaves[file.category] |= file.leaves
    for category, paths in leaves.items():
        for level in PARTNET_LEVELS[category]:
            classes = sorted({"/".join(path.split("/")[: level + 1 if level < 3 else None]) for path in paths})
            kinds = ["leaf" if path in paths else "subcomponents" for path in classes]
            target = folder / "partnet" / "stats" / level_name(category, level)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text("".join(map("{} {} {}\n".format, range(1, len(classes) + 1), classes, kinds)))


def _write_file(into: Path, room: int, models: list[Model]) -> ShapeFile:
    into.mkdir(parents=True, exist_ok=True)
    stem, nodes = into / f"room{room}", [list(_nodes(part_tree(model), "")) for model in models]
    with h5py.File(stem.with_suffix(".h5"), "w") as file:
        file.attrs[SIMULATED] = True
        for key, arrays in zip(("pts", "nor", "label"), zip(*map(_sample, models), strict=True), strict=True):
            file[key] = np.stack(arrays)
        file.create_dataset("rgb", (len(models), POINTS, 3), np.uint8, fillvalue=128)
        file.create_dataset("opacity", (len(models), POINTS), np.float32, fillvalue=1)
    shapes = [
        {
            "model_id": model.model_id,
            "anno_id": model.anno_id,
            "ins_seg": [{"part_name": path, "leaf_id_list": pieces} for path, pieces, _ in own],
        }
        for model, own in zip(models, nodes, strict=True)
    ]
    stem.with_suffix(".json").write_text(json.dumps(shapes))
    leaves = frozenset(path for own in nodes for path, _, is_leaf in own if is_leaf)
    return ShapeFile(into.name, _SETS[room % len(_SETS)], stem, leaves)


def _nodes(node: dict[str, Any], above: str) -> Iterator[tuple[str, list[int], bool]]:
    """Each node's path, the numbers of its pieces, and whether it is a leaf."""
    path = above + node["name"]
    yield path, [int(stem.rpartition("-")[2]) for stem in node["objs"]], "children" not in node
    for child in node.get("children", []):
        yield from _nodes(child, f"{path}/")


def _sample(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, even by area and fitted into the unit sphere; their normals; and the piece of each."""
    mesh = model.cad.whole.moved(affine(PARTNET_AXES))
    points, normals, faces = mesh.scatter(POINTS, np.random.default_rng([model.seed, 1]))
    points -= (points.min(0) + points.max(0)) / 2
    piece = np.repeat(np.arange(len(model.cad.pieces)), [len(solid.faces) for _, solid in model.cad.pieces])
    points /= np.linalg.norm(points, axis=1).max()
    return points.astype(np.float32), normals.astype(np.float32), piece[faces].astype(np.int32)
