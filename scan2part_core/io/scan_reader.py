"""One reader for the scans that people bring. Whatever the file, the scan is upright, level and in metres."""

from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.geometry.floor import diagonal
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.normals import flipped_faces
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.strays import find_strays
from scan2part_core.geometry.triangles import areas
from scan2part_core.geometry.upright import find_pose, stated_pose
from scan2part_core.io.raw_scan import GREY, RawScan, Sidecar
from scan2part_core.io.scan_formats import parse_raw_scan

_NYU40_FLOOR = 2
_FEWEST_POINTS = 100


@dataclass(frozen=True)
class LoadedScan:
    scan: Scan  # upright, in metres; without the vertices that are not finite or are stray
    scan_from_file: np.ndarray  # [4, 4]
    file_mesh: Mesh  # as the file has it
    kept: np.ndarray  # bool, for each vertex of the file: is it one of the scan's?
    floor_m: float | None  # the height of the lowest floor; None if `up` was stated and no floor shows
    has_colour: bool  # if not, the scan is grey
    has_labels: bool
    notes: tuple[str, ...]  # what was assumed or repaired


def read_scan(
    data: bytes,
    name: str,
    *,
    sidecar: Sidecar = lambda _: None,
    up: str | None = None,
    unit_m: float | None = None,
    room: bool = True,
) -> LoadedScan:
    """The suffix of `name` gives the format, and `up` is one of `AXES`. Only a `room` is searched for its pose.

    Raises `FormatError`; or its subclass `UnknownPose`, if the scan needs `up` or `unit_m` to be stated.
    """
    raw = parse_raw_scan(data, name, sidecar)
    mesh, kept, notes = _usable(raw)
    _check_precision(mesh.vertices)
    nyu40, label_notes = _nyu40(raw.label, kept)
    usual_up = "+y" if PurePath(name).suffix.lower() == ".glb" else "+z"
    if room:
        pose = find_pose(mesh, up, unit_m, usual_up, mesh.vertices[nyu40 == _NYU40_FLOOR][::10])
    else:
        pose = stated_pose(mesh, up or usual_up, unit_m)
    notes += [*raw.notes, *label_notes, *pose.notes]

    mesh = mesh.moved(pose.scan_from_file)
    if (extent_m := np.ptp(mesh.vertices, axis=0).max()) > limits.EXTENT_M:
        raise FormatError(f"it spans {extent_m:,.0f} m, past the limit of {limits.EXTENT_M:.0f} m")
    if len(mesh.faces) and (flipped := flipped_faces(mesh)).any():
        mesh = Mesh(mesh.vertices, np.where(flipped[:, None], mesh.faces[:, ::-1], mesh.faces))
        notes.append(f"reversed {flipped.sum():,} faces that pointed into the surface")

    has_colour = raw.rgb is not None and bool((raw.rgb != raw.rgb[0]).any())
    rgb = raw.rgb[kept] if raw.rgb is not None and has_colour else np.full(mesh.vertices.shape, GREY, np.uint8)
    if not has_colour:
        notes.append("it has no colours, so it is grey")
    instance = None
    if raw.instance is not None:
        instance = _whole_numbers(raw.instance[kept], "instance")
        instance[instance <= 0] = -1
    return LoadedScan(
        scan=Scan(mesh, rgb, nyu40, instance, pose.scan_from_file, kept),
        scan_from_file=pose.scan_from_file,
        file_mesh=Mesh(raw.vertices, raw.faces),
        kept=kept,
        floor_m=pose.floor_m,
        has_colour=has_colour,
        has_labels=raw.label is not None,
        notes=tuple(notes),
    )


def _usable(raw: RawScan) -> tuple[Mesh, np.ndarray, list[str]]:
    """The mesh in float64 without its unusable vertices and their faces; which vertices it keeps; and notes."""
    with np.errstate(invalid="ignore"):
        kept = (np.abs(raw.vertices) < 1e15).all(axis=1)  # some scanners write the largest float for "none"
    mesh, notes = _subset(Mesh(raw.vertices, raw.faces), kept), list[str]()
    if not kept.all():
        notes.append(f"left out {np.sum(~kept):,} of its vertices, which are not finite")
    if len(mesh.vertices) < (3 if len(mesh.faces) else _FEWEST_POINTS):
        raise FormatError(f"it has {len(mesh.vertices)} usable vertices, which is too few for a scan")
    if (strays := find_strays(mesh)).any():
        mesh = _subset(mesh, ~strays)
        kept[kept] = ~strays
        notes.append(f"left out {strays.sum():,} of its vertices, which lie far from the rest")
    if len(mesh.faces) and not areas(mesh.vertices, mesh.faces).any():
        raise FormatError("none of its faces has any area")
    return mesh, kept, notes


def _subset(mesh: Mesh, kept: np.ndarray) -> Mesh:
    if kept.all():
        return Mesh(mesh.vertices.astype(float), mesh.faces)
    rows = np.cumsum(kept, dtype=np.int32) - 1
    return Mesh(mesh.vertices[kept].astype(float), rows[mesh.faces[kept[mesh.faces].all(axis=1)]])


def _check_precision(vertices: np.ndarray) -> None:
    """Map coordinates that were ever stored as float32 lie on a coarse grid, and the scan's shape is lost."""
    some = vertices[:: len(vertices) // 5000 + 1]
    if not (size := diagonal(some)):
        raise FormatError("nearly all its vertices lie at one point")
    for column in some.T[np.argsort(-np.abs(some[0]))]:
        step = np.spacing(np.float32(np.abs(column).max()))
        if step > min(0.002 * size, 0.02 * max(1, size / 50)) and (column == column.astype(np.float32)).all():
            raise FormatError(
                f"its map coordinates were stored as 32-bit floats, which is too coarse: they lie {step:.2g} apart. "
                "Export it from the original with 64-bit coordinates, or moved to the origin"
            )


def _nyu40(label: np.ndarray | None, kept: np.ndarray) -> tuple[np.ndarray, list[str]]:
    if label is None:
        return np.zeros(kept.sum(), np.uint8), []
    label = _whole_numbers(label[kept], "label")
    if len(unknown := np.unique(label[label > 40])) > 2:
        raise FormatError(f"its `label` has {len(unknown)} values over 40, such as {unknown[0]}, so it is not NYU40")
    notes = [f"took label {value}, which NYU40 lacks, as no label" for value in unknown]
    return np.where((label > 0) & (label <= 40), label, 0).astype(np.uint8), notes


def _whole_numbers(values: np.ndarray, name: str) -> np.ndarray:
    """int32 from any numeric type. NaN, and -1 written as an unsigned number of 16 bits or more, mean none."""
    if values.dtype.kind == "u" and values.dtype.itemsize > 1:
        values = np.where(values == np.iinfo(values.dtype).max, 0, values)
    numbers = np.nan_to_num(values.astype(float))
    if (bad := (numbers != numbers.round()) | (np.abs(numbers) >= 2**31)).any():
        raise FormatError(f"its `{name}` holds {numbers[bad][0]:g}, which is not a whole number below 2³¹")
    return numbers.astype(np.int32)
