"""ScanNet v2: a scan's coloured mesh and its NYU40 labels."""

from pathlib import Path

import numpy as np

from scan2part_core.base.errors import FormatError, InputError
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.files import Pinned, SourceFile, fetch_again, find_nested
from scan2part_core.io.ply import parse_ply

MESH = "_vh_clean_2.ply"
LABELS = "_vh_clean_2.labels.ply"
FRAMES = ".sens"
_NESTINGS = ("scans", "", "v2/scans", "scannet/scans", "scans/scans")
_NYU40_FLOOR, _RAW_FLOOR = 2, 3


def usual_path(folder: Path, scene: str, suffix: str) -> Path:
    return folder / _NESTINGS[0] / scene / (scene + suffix)


def find(folder: Path, scene: str, suffix: str) -> SourceFile | None:
    return find_nested(folder, _NESTINGS, f"{scene}/{scene}{suffix}")


def read_scan(scene: str, mesh_file: Pinned, labels_file: Pinned | None) -> Scan:
    fix = fetch_again(scene)
    mesh, rgb = mesh_file.parse(_parse_mesh, fix)
    if not labels_file:
        return Scan(mesh, rgb, np.zeros(len(rgb), np.uint8))
    labels = labels_file.parse(_parse_labels, fix)
    if len(labels) != len(rgb):
        cause = f"it has {len(labels):,} vertices, but {mesh_file.file.name} has {len(rgb):,}"
        raise InputError(labels_file.file.name, cause, "download both files again, from the same release")
    if _holds_raw_ids(labels, mesh.vertices[:, 2]):
        cause = "its labels are the raw ids of ScanNet's older release, not NYU40 classes"
        raise InputError(labels_file.file.name, cause, "download this file from ScanNet v2")
    if mesh_file.digest == labels_file.digest and _colours_stand_for(labels, rgb):
        cause = "it is a copy of the label file, whose colours stand for the labels and are not the room's"
        raise InputError(mesh_file.file.name, cause, fix)
    return Scan(mesh, rgb, np.where((labels > 0) & (labels <= 40), labels, 0).astype(np.uint8))


def _parse_mesh(data: bytes) -> tuple[Mesh, np.ndarray]:
    ply = parse_ply(data)
    mesh, rgb = Mesh(ply.positions(), ply.triangles()), ply.colours()
    if not len(mesh.faces):
        raise FormatError("it has no faces")
    if rgb is None:
        raise FormatError("its vertices have no red, green and blue")
    return mesh, rgb


def _parse_labels(data: bytes) -> np.ndarray:
    if (labels := parse_ply(data).vertex.get("label")) is None:
        raise FormatError("its vertices have no `label`")
    return np.ascontiguousarray(labels)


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
