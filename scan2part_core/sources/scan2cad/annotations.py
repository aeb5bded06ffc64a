"""Scan2CAD: which ShapeNet model stands where in each scan."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scan2part_core.base.errors import FormatError, InputError
from scan2part_core.base.ids import is_id
from scan2part_core.geometry.transforms import from_trs
from scan2part_core.io.archive import find_archives, search
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import SourceFile, fetch_again, find_file, find_nested
from scan2part_core.io.text import parse_json

ANNOTATIONS = "full_annotations.json"
MEMBERS = re.compile(rf"(?:^|/)(?P<owner>(?P<role>{re.escape(ANNOTATIONS)}))\Z")
_AS_SERVED = "scan2cad_download_link"  # the zip's name, if wget saved it
_NESTINGS = ("", _AS_SERVED, "Routines/Script", "scan2cad")

Trs = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]
"""Translation, rotation as a quaternion (w, x, y, z), and scale."""


@dataclass(frozen=True, slots=True)
class PlacedModel:
    synset: str
    model_id: str
    world_from_shapenet: Trs


@dataclass(frozen=True, slots=True)
class ScanRecord:
    scene: str
    world_from_scan: Trs
    objects: tuple[PlacedModel, ...]  # in the order of `aligned_models`
    simulated: bool

    def scan_from_shapenet(self) -> np.ndarray:
        """[objects, 4, 4], into the raw scan frame: ScanNet's `axisAlignment` plays no part."""
        world_from_shapenet = np.reshape([from_trs(*placed.world_from_shapenet) for placed in self.objects], (-1, 4, 4))
        return np.linalg.inv(from_trs(*self.world_from_scan)) @ world_from_shapenet


def find(folder: Path) -> SourceFile | None:
    """The loose annotations. `folder` may be that file."""
    if folder.is_file():
        return None if folder.suffix.lower() == ".zip" or folder.name == _AS_SERVED else find_file(folder)
    return find_nested(folder, _NESTINGS, ANNOTATIONS)


def find_zipped(folder: Path, cache: SourceCache) -> SourceFile | None:
    served = [path for path in (folder, folder / _AS_SERVED) if path.name == _AS_SERVED and path.is_file()]
    archives = [(path, [ANNOTATIONS]) for path in (*find_archives(folder, _NESTINGS), *served)]
    if isinstance(found := search(archives, MEMBERS, cache).get(ANNOTATIONS, {}), InputError):
        raise found
    return found.get(ANNOTATIONS)


def parse_annotations(data: bytes) -> dict[str, Any]:
    """Each scan's record, still as JSON but without its bulky keypoints."""
    entries = parse_json(data)
    if not isinstance(entries, list) or not entries:
        raise FormatError("it is not a list of scans")
    records: dict[str, Any] = {}
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or not is_id(scene := entry.get("id_scan")):
            raise FormatError(f"entry {number} has no valid `id_scan`")
        for model in entry["aligned_models"] if isinstance(entry.get("aligned_models"), list) else ():
            for unused in model.keys() - {"catid_cad", "id_cad", "trs"} if isinstance(model, dict) else ():
                del model[unused]
        if records.setdefault(str(scene).lower(), entry) != entry:
            raise FormatError(f"it has two different records of {scene}")
    return records


def read_record(file: SourceFile, scene: str, entry: dict[str, Any]) -> ScanRecord:
    """One scan's record. A bad one is a fault of that scan alone."""
    try:
        models = entry.get("aligned_models")
        if not isinstance(models, list) or not all(isinstance(model, dict) for model in models):
            raise FormatError("`aligned_models` is not a list of models")
        objects = tuple(_placed(model, f"object {number}") for number, model in enumerate(models))
        return ScanRecord(scene, _trs(entry, "the scan"), objects, entry.get("simulated") is True)
    except FormatError as error:
        raise InputError(file.name, f"in the record of {scene}, {error}", fetch_again(scene)) from None


def _placed(model: dict[str, Any], owner: str) -> PlacedModel:
    if not is_id(model.get("catid_cad")) or not is_id(model.get("id_cad")):
        raise FormatError(f"{owner} needs `catid_cad` and `id_cad` as strings")
    return PlacedModel(model["catid_cad"], model["id_cad"].lower(), _trs(model, owner))


def _trs(entry: dict[str, Any], owner: str) -> Trs:
    def numbers(key: str, count: int) -> tuple[float, ...]:
        values = entry["trs"].get(key) if isinstance(entry.get("trs"), dict) else None
        sound = isinstance(values, list) and all(type(value) in (int, float) and abs(value) < 1e9 for value in values)
        if not values or not sound or len(values) != count:
            raise FormatError(f"{owner} needs {count} finite numbers as `trs.{key}`")
        return tuple(map(float, values))

    translation, rotation, scale = numbers("translation", 3), numbers("rotation", 4), numbers("scale", 3)
    if math.hypot(*rotation) < 1e-9 or min(map(abs, scale)) < 1e-9:
        raise FormatError(f"{owner} has a rotation or a scale of zero")
    return translation, rotation, scale
