"""Scans with materials, as phones save them: GLB and OBJ. A texture becomes the colour of each vertex."""

import re
from dataclasses import replace
from io import BytesIO
from typing import Any
from urllib.parse import unquote

import numpy as np

from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.mesh import Mesh, concatenate
from scan2part_core.geometry.transforms import apply
from scan2part_core.io.obj import parse_obj_scan
from scan2part_core.io.raw_scan import GREY, RawScan, Sidecar, check_point_count, library_errors, to_uint8


class _Resolver:
    """Gives trimesh the files that a scan names, and no others. trimesh hides any error, so they are kept here."""

    def __init__(self, sidecar: Sidecar) -> None:
        self.sidecar = sidecar
        self.missing: list[str] = []
        self.errors: list[Exception] = []

    def get(self, name: str) -> bytes:
        try:
            data = self.sidecar(name) or self.sidecar(unquote(name))
        except Exception as error:
            self.errors.append(error)
            raise
        if data is None:
            self.missing.append(name)
            raise FormatError(f"it needs the file {name!r}, which is missing")
        return data

    __getitem__ = get

    def notes(self) -> tuple[str, ...]:
        if self.errors:
            raise self.errors[0]
        return tuple(f"{name!r} is missing, so its colours are grey" for name in dict.fromkeys(self.missing))


def parse_glb(data: bytes, sidecar: Sidecar) -> RawScan:
    """Vertices come in the order of the file's meshes and primitives, each placed by its node."""
    from trimesh.exchange.gltf import load_glb
    from trimesh.scene.transforms import SceneGraph

    resolver, meshes, colours = _Resolver(sidecar), list[Mesh](), list[np.ndarray | None]()
    with library_errors("GLB"):
        loaded = load_glb(BytesIO(data), resolver=resolver)  # type: ignore[arg-type]
        graph = SceneGraph(base_frame=loaded["base_frame"])
        for edge in loaded["graph"]:
            graph.update(**edge)
        for name, primitive in loaded["geometry"].items():
            if "entities" in primitive:  # lines, such as a measurement
                continue
            for node in graph.geometry_nodes.get(name, ()):
                meshes.append(_placed(primitive, graph[node][0]))
                colours.append(_vertex_colours(primitive))
                check_point_count(sum(len(mesh.vertices) for mesh in meshes))
    whole = concatenate(meshes)
    return RawScan(whole.vertices, whole.faces, _joined(colours, meshes), notes=resolver.notes())


def parse_textured_obj(data: bytes, sidecar: Sidecar) -> RawScan:
    """trimesh splits and renumbers an OBJ's vertices, so it gives only the colours, matched by position."""
    raw = parse_obj_scan(data)
    if raw.rgb is not None or not len(raw.faces) or not re.search(rb"mtllib\s", data):
        return raw
    from scipy.spatial import KDTree
    from trimesh.exchange.obj import load_obj

    resolver = _Resolver(sidecar)
    with library_errors("OBJ"):
        pieces = load_obj(BytesIO(data), resolver=resolver).get("geometry", {}).values()  # type: ignore[arg-type]
        meshes = [Mesh(piece["vertices"], piece["faces"]) for piece in pieces]
        rgb = _joined([_vertex_colours(piece) for piece in pieces], meshes)
    if rgb is not None:
        tree = KDTree(np.nan_to_num(concatenate(meshes).vertices), balanced_tree=False)
        rgb = rgb[tree.query(np.nan_to_num(raw.vertices, posinf=0, neginf=0))[1]]
    return replace(raw, rgb=rgb, notes=resolver.notes())


def _placed(primitive: dict[str, Any], file_from_primitive: np.ndarray) -> Mesh:
    vertices, faces = primitive["vertices"], np.asarray(primitive.get("faces", np.empty((0, 3))), np.int32)
    if not vertices.any():  # what trimesh leaves when it cannot decode a mesh
        raise FormatError("its compressed mesh is damaged, or is compressed with something other than Draco")
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise FormatError("a face uses a vertex that the file does not have")
    return Mesh(apply(file_from_primitive, vertices), faces)


def _vertex_colours(piece: dict[str, Any]) -> np.ndarray | None:
    """From the texture, else the vertices' own colours, else the material's plain colour."""
    visual = piece.get("visual")
    if visual is None:
        return to_uint8(piece["vertex_colors"][:, :3]) if "vertex_colors" in piece else None
    material = visual.material
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is not None and image.format and visual.uv is not None:  # trimesh's stand-in image has no format
        return _sample(np.asarray(image.convert("RGB")), np.nan_to_num(visual.uv))
    if "color" in visual.vertex_attributes:
        return to_uint8(visual.vertex_attributes["color"][:, :3])
    plain = getattr(material, "baseColorFactor", None)
    if plain is None and "kd" in getattr(material, "kwargs", {}):
        plain = material.diffuse
    return None if plain is None else np.tile(plain[:3], (len(piece["vertices"]), 1))


def _sample(image: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """The pixel at each texture coordinate [V, 2]. The image repeats, and v runs upward."""
    height, width = image.shape[:2]
    u, v = np.where((uv < 0) | (uv > 1), uv % 1, uv).T
    return image[((1 - v) * height).astype(int).clip(0, height - 1), (u * width).astype(int).clip(0, width - 1)]


def _joined(colours: list[np.ndarray | None], meshes: list[Mesh]) -> np.ndarray | None:
    if all(rgb is None for rgb in colours):
        return None
    pieces = zip(colours, meshes, strict=True)
    return np.concatenate([np.full(m.vertices.shape, GREY, np.uint8) if rgb is None else rgb for rgb, m in pieces])
