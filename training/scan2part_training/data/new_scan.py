"""A scan that belongs to no dataset: reading it as a model needs it, and making a sample of it."""

import posixpath
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.upright import AXES, UnknownPose
from scan2part_core.io.files import find_file, parse_file
from scan2part_core.io.scan_formats import SUFFIXES
from scan2part_core.io.scan_reader import LoadedScan, read_scan
from scan2part_core.labels.taxonomy import LEVELS
from scan2part_core.voxels.voxelize import NO_FURNITURE, check_limits, voxelize
from scan2part_training.data.sample import Sample, Subject, input_features
from scan2part_training.data.storeys import shows_floor

_OPTIONS = {"up": "--up, such as --up +z", "unit_m": "--unit-m, such as --unit-m 0.001 for millimetres"}
_FURNITURE_HEIGHTS_M = (0.1, 4.0)


def read_new_scan(file: Path, subject: Subject, up: str | None = None, unit_m: float | None = None) -> LoadedScan:
    """A room shows its own up axis and unit. Furniture and shapes have the usual ones, unless others are stated."""
    if up is not None:
        typed, up = up, up.strip().lower().rjust(2, "+")
        if up not in AXES:
            raise Scan2PartError(f"The up axis must be one of {', '.join(AXES)}, not {typed!r}.")
    if unit_m is not None and not 0 < unit_m < np.inf:
        raise Scan2PartError(f"The unit must be a length above 0 in metres, not {unit_m}.")
    if not file.is_file() or (found := find_file(file)) is None:
        raise InputError(file, "there is no such file", f"name a scan, as one of {', '.join(SUFFIXES)}")

    assumed = []
    if subject != "room" and up is None:
        up = "+y" if subject == "shape" or file.suffix.lower() == ".glb" else "+z"
        assumed.append(f"took {up} as up")
    if subject == "furniture" and unit_m is None:
        unit_m = 1
        assumed.append("took the unit as metres")

    def parse(data: bytes) -> LoadedScan:
        try:
            return read_scan(
                data, file.name, sidecar=lambda name: _beside(file, name), up=up, unit_m=unit_m, room=subject == "room"
            )
        except UnknownPose as unknown:
            raise InputError(file, unknown.cause, f"pass {_OPTIONS[unknown.setting]}") from None

    loaded = parse_file(found, parse, "export the scan again, or pass --unit-m if its unit was mistaken")
    if subject == "furniture":
        _check_furniture(file, loaded.scan)
    return replace(loaded, notes=(*loaded.notes, *assumed))


def _beside(scan: Path, name: str) -> bytes | None:
    """A texture or material that a scan names. Only a file in the scan's folder, or below it, can be one."""
    written = posixpath.normpath(unquote(name).replace("\\", "/"))
    for place in Path(written), Path(posixpath.basename(written)):
        if not place.anchor and ".." not in place.parts and (file := scan.parent / place).parent.is_dir():
            alike = [other for other in file.parent.iterdir() if other.name.casefold() == file.name.casefold()]
            if found := find_file(*filter(Path.is_file, [file, *alike])):
                return parse_file(found, bytes, "export the scan again")
    return None


def _check_furniture(file: Path, scan: Scan) -> None:
    lowest_m, highest_m = _FURNITURE_HEIGHTS_M
    fix = 'train a model with view = "scene", or cut the furniture out'
    if not lowest_m < (height_m := np.ptp(scan.mesh.vertices[:, 2])) < highest_m:
        cause = f"it is {height_m:,.3g} m tall, and a model of the `objects` view labels only furniture"
        raise InputError(file, cause, f"pass {_OPTIONS['unit_m']}. For a whole room, {fix}")
    if shows_floor(scan):
        cause = "it is a whole room, and a model of the `objects` view would call its floor and walls furniture"
        raise InputError(file, cause, fix)


def as_sample(scan: Scan, size_cm: int, colour: bool) -> tuple[Sample, np.ndarray]:
    """The scan's observed voxels, and its vertices (V, 3) among them, in voxels."""
    check_limits(scan.mesh)
    voxels = voxelize(scan, NO_FURNITURE, size_cm, 0)
    unknown = np.full((len(voxels), len(LEVELS)), -1, np.int32)
    features = input_features(voxels.sdf, voxels.rgb if colour else None)
    return Sample(voxels.coords, features, unknown, unknown), scan.mesh.vertices * (100 / size_cm)
