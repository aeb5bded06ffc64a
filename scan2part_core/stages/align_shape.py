"""The task that parses one shape, aligns it onto its model and stores both results."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_core.geometry.mesh import Mesh, concatenate
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.sources.protocols import Shape, ShapeRef
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.store.shapes import put_shape

if TYPE_CHECKING:
    from scan2part_core.geometry.surface import Surface

DOUBTFUL_RESIDUAL = 0.002
REJECTED_RESIDUAL = 0.02


@dataclass(frozen=True)
class ShapeTask:
    store: Store
    name: str
    ref: ShapeRef
    model: Pinned | None


def align_shape(task: ShapeTask) -> list[Record]:
    shape, alignment = read_and_align(task.ref, task.model)
    meshes = [_without_doubles(part.mesh) for part in shape.parts]
    parts = [
        {key: value for key, value in vars(part).items() if key != "mesh"} | {"faces": len(mesh.faces)}
        for part, mesh in zip(shape.parts, meshes, strict=True)
    ]
    meta = alignment | {"parts": parts, "absent": shape.absent, "has_original_tree": shape.has_original_tree}
    _surface(whole := concatenate(meshes), task.ref.folder, fetch_again(task.ref.annotation.model_id))
    return [put_shape(task.store, task.name, whole, meta)]


def read_and_align(ref: ShapeRef, model: Pinned | None) -> tuple[Shape, dict[str, Any]]:
    """A shape may lack meshes if it was published so, or if the rest still matches its model."""
    # Numba takes half a second to load, which a build with nothing to do should not pay.
    from scan2part_core.geometry.alignment.fit import align
    from scan2part_core.io.obj import parse_obj

    shape, fix = ref.read(), fetch_again(ref.annotation.model_id)
    surface = _surface(shape.surface, ref.folder, fix)
    alignment: dict[str, Any] = {"shapenet_from_partnet": None, "residual": None, "method": "none"}
    if model:
        fit = align(surface, _surface(model.parse(parse_obj, fix), model.file.name, fix))
        alignment = vars(fit) | {"shapenet_from_partnet": fit.shapenet_from_partnet.ravel().tolist()}
    matches = model and alignment["residual"] <= DOUBTFUL_RESIDUAL
    if shape.absent and not (shape.parts and (ref.as_published or matches)):
        raise InputError(f"{ref.folder}/{shape.absent[0]}", "it is missing, though the shape's part tree lists it", fix)
    return shape, alignment


def _surface(mesh: Mesh, file: str, fix: str) -> "Surface":
    from scan2part_core.geometry.surface import Surface

    if not len((surface := Surface(mesh)).faces):
        raise InputError(file, "it has no face with any area", fix)
    return surface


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
