"""A ScanNet scan from its files: the coloured mesh, its NYU40 labels and its instances."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import FormatError, InputError
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.files import Pinned, digest_file, fetch_again
from scan2part_core.io.ply import parse_ply
from scan2part_core.sources.scannet.instances import read_instances
from scan2part_core.sources.scannet.layout import FRAMES, INSTANCE_FILES, LABELS, MESH, SEGMENTS, find, usual_path

if TYPE_CHECKING:
    import pandas as pd

_NYU40_FLOOR, _RAW_FLOOR = 2, 3


def read_scan(scene: str, files: Mapping[str, Pinned]) -> Scan:
    """`files` are by suffix. Only the mesh is needed."""
    mesh, rgb = files[MESH].parse(_parse_mesh, fetch_again(scene))
    nyu40 = _read_labels(scene, files, mesh, rgb) if LABELS in files else np.zeros(len(rgb), np.uint8)
    instance = read_instances(scene, files, len(rgb)).of_vertex if SEGMENTS in files else None
    return Scan(mesh, rgb, nyu40, instance)


def read_built_mesh(folder: Path, scene: str, sources: "pd.DataFrame", fix: str) -> Mesh:
    """The very mesh that a version was built from. `sources` is that version's table."""
    [digest] = sources.digest[(sources.source == "scannet") & (sources.id == scene)]
    suffixes = MESH, LABELS, *INSTANCE_FILES, FRAMES
    if not (mesh := find(folder, scene, MESH)):
        raise InputError(usual_path(folder, scene, MESH), "it is missing", fix)
    digests: dict[str, str] = {}
    for suffix in suffixes:  # the later files may have been added since
        if file := find(folder, scene, suffix):
            digests[suffix] = digest_file(file, fix)
        if digest_values(digests, None) == digest:
            return read_scan(scene, {MESH: Pinned(mesh, digests[MESH])}).mesh
    raise InputError(mesh.name, "it, or a file of its labels, is not what this version was built from", fix)


def _read_labels(scene: str, files: Mapping[str, Pinned], mesh: Mesh, rgb: np.ndarray) -> np.ndarray:
    mesh_file, labels_file, fix = files[MESH], files[LABELS], fetch_again(scene)
    labels, at_origin = labels_file.parse(_parse_labels, fix)
    if len(labels) != len(rgb):
        cause = f"it has {len(labels):,} vertices, but {mesh_file.file.name} has {len(rgb):,}"
        raise InputError(labels_file.file.name, cause, "download both files again, from the same release")
    if _holds_raw_ids(labels, mesh.vertices[:, 2]):
        cause = "its labels are the raw ids of ScanNet's older release, not NYU40 classes"
        raise InputError(labels_file.file.name, cause, "download this file from ScanNet v2")
    if mesh_file.digest == labels_file.digest and _colours_stand_for(labels, rgb):
        cause = "it is a copy of the label file, whose colours stand for the labels and are not the room's"
        raise InputError(mesh_file.file.name, cause, fix)
    if mesh.vertices[at_origin].any(axis=1).sum() > 1:
        raise InputError(labels_file.file.name, "some of its vertices are overwritten with zeros", fix)
    nyu40 = np.where((labels > 0) & (labels <= 40), labels, 0).astype(np.uint8)
    if (nyu40 == nyu40[0]).all():
        cause = f"all its vertices have the label {nyu40[0]}, so walls and floors cannot be told from furniture"
        raise InputError(labels_file.file.name, cause, fix)
    return nyu40


def _parse_mesh(data: bytes) -> tuple[Mesh, np.ndarray]:
    ply = parse_ply(data)
    mesh, rgb = Mesh(ply.positions(), ply.triangles()), ply.colours()
    if not len(mesh.faces):
        raise FormatError("it has no faces")
    if rgb is None:
        raise FormatError("its vertices have no red, green and blue")
    return mesh, rgb


def _parse_labels(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's label, and the numbers of the unlabelled vertices that lie at the origin."""
    ply = parse_ply(data)
    if (labels := ply.vertex.get("label")) is None:
        raise FormatError("its vertices have no `label`")
    unlabelled = np.flatnonzero(labels == 0)
    return np.ascontiguousarray(labels), unlabelled[~ply.positions()[unlabelled].any(axis=1)]


def _colours_stand_for(labels: np.ndarray, rgb: np.ndarray) -> bool:
    _, first, label = np.unique(labels, return_index=True, return_inverse=True)
    return bool((rgb == rgb[first][label]).all()) and len(np.unique(rgb[first], axis=0)) > 2


def _holds_raw_ids(labels: np.ndarray, heights_m: np.ndarray) -> bool:
    """The floor is 2 in NYU40 and 3 in raw ids. With no floor to tell, one or two ids over 40 are only strays."""
    step = len(labels) // 4096 + 1
    some_labels, heights_m = labels[::step], heights_m[::step]
    bottom_m = np.quantile(heights_m, 0.02)

    def is_floor(label: int) -> bool:
        above_m = heights_m[some_labels == label] - bottom_m
        return len(above_m) > 0.02 * len(heights_m) and (np.abs(above_m) < 0.1).mean() > 0.8

    if is_floor(_NYU40_FLOOR):
        return False
    return is_floor(_RAW_FLOOR) or len(np.unique(labels[labels > 40])) > 2
