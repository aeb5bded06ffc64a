"""The task that parses one PartNet shape, fits it to its ShapeNet model and stores both results."""

from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_core.geometry.mesh import Mesh, concatenate
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.sources.partnet.shapes import ORIGINAL_TREE, TREE, Annotation, is_piece
from scan2part_core.sources.partnet.tree import Part, parse_parts
from scan2part_core.stages.sources import Sources
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.store.shapes import put_shape

if TYPE_CHECKING:
    from scan2part_core.geometry.surface import Surface

REVISION = 1
"""Raise it whenever the same files would give another artifact."""


@dataclass(frozen=True)
class ShapeFiles:
    annotation: Annotation
    partnet: dict[str, Pinned]
    shapenet: Pinned

    @classmethod
    def of(cls, sources: Sources) -> dict[str, "ShapeFiles"]:
        """By model id, for each model whose files are all there."""
        partnet, shapenet = sources.pinned("partnet").items, sources.pinned("shapenet").items
        return {
            model: cls(sources.annotations[model], files, shapenet[model]["mesh"])
            for model, files in partnet.items()
            if model in shapenet
        }


@dataclass(frozen=True)
class ShapeTask:
    store: Store
    name: str
    files: ShapeFiles


def read_shape_files(files: ShapeFiles) -> tuple[list[Part], dict[str, Mesh], "Surface", "Surface"]:
    """The parts, the meshes in `objs/` by stem, and the whole of PartNet's and of ShapeNet's surface."""
    # Numba takes half a second to load, which a build with nothing to do should not pay.
    from scan2part_core.geometry.surface import Surface
    from scan2part_core.io.obj import parse_obj

    fix, tree = fetch_again(files.annotation.model_id), files.partnet[TREE]
    folder = PurePath(tree.file.name).parent / "objs"
    parts = tree.parse(partial(parse_parts, category=files.annotation.category), fix)
    pieces = {PurePath(name).stem: file.parse(parse_obj, fix) for name, file in files.partnet.items() if is_piece(name)}
    if missing := [stem for part in parts for stem in part.pieces if stem not in pieces]:
        raise InputError(folder / f"{missing[0]}.obj", f"it is missing, though {TREE} lists it", fix)

    partnet, shapenet = Surface(concatenate(list(pieces.values()))), Surface(files.shapenet.parse(parse_obj, fix))
    for file, surface in (folder, partnet), (files.shapenet.file.name, shapenet):
        if not len(surface.faces):
            raise InputError(file, "it has no face with any area", fix)
    return parts, pieces, partnet, shapenet


def align_shape(task: ShapeTask) -> Record:
    from scan2part_core.geometry.alignment.fit import align

    parts, pieces, partnet, shapenet = read_shape_files(task.files)
    fit = align(partnet, shapenet)
    meshes = [_without_doubles(concatenate([pieces[stem] for stem in part.pieces])) for part in parts]
    meta = {
        "shapenet_from_partnet": fit.shapenet_from_partnet.ravel().tolist(),
        "residual": fit.residual,
        "method": fit.method,
        "parts": [
            {
                "path": part.path,
                "nodes": part.nodes,
                "original_path": original.path,
                "original_nodes": original.nodes,
                "faces": len(mesh.faces),
            }
            for part, original, mesh in zip(parts, _originals(task.files, parts, pieces), meshes, strict=True)
        ],
    }
    return put_shape(task.store, task.name, concatenate(meshes), meta)


def _originals(files: ShapeFiles, parts: list[Part], pieces: dict[str, Mesh]) -> list[Part]:
    """For each part, the part of the tree before merging that holds its largest mesh; failing that, itself."""
    if ORIGINAL_TREE not in files.partnet:
        return parts
    parse, fix = partial(parse_parts, category=files.annotation.category), fetch_again(files.annotation.model_id)
    owners = {stem: original for original in files.partnet[ORIGINAL_TREE].parse(parse, fix) for stem in original.pieces}
    return [owners.get(max(part.pieces, key=lambda stem: len(pieces[stem].faces)), part) for part in parts]


def _without_doubles(mesh: Mesh) -> Mesh:
    """Keep the first of triangles that have the same three points, in any order, and only the vertices in use."""
    points = np.zeros(len(mesh.vertices), np.uint64)
    for bits in (mesh.vertices + np.float32(0)).view(np.uint32).T:  # adding zero turns -0 into 0
        points = (points ^ bits) * np.uint64(0x9E3779B97F4A7C15)
        points ^= points >> np.uint64(29)
    a, b, c = points.take(mesh.faces.T)
    order = np.argsort(triangles := a + b + c)  # np.unique would take a stable sort, five times as slow
    starts = np.flatnonzero(np.diff(triangles[order], prepend=~triangles[order[:1]]))
    faces = mesh.faces.take(np.sort(np.minimum.reduceat(order, starts)), axis=0)
    used = np.zeros(len(points), bool)
    used[faces] = True
    return Mesh(mesh.vertices.compress(used, axis=0), (used.cumsum(dtype=np.int32) - 1).take(faces))
