"""The task that loads one scan once, and writes its voxel stores and its survey."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scan2part_core.base.errors import error_context
from scan2part_core.config.settings import VoxelSettings
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.sources.scannet.scans import FRAMES, LABELS, MESH, read_scan
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.store.shapes import place_shapes
from scan2part_core.store.voxels import put_voxels
from scan2part_core.voxels.columns import NYU40_STRUCTURE, PlacedPart, Voxels, among

REVISION = 1
"""Raise it whenever the same inputs would give other voxels or another survey."""

SURVEY_CM = 5
"""Parts are counted at this size, whichever sizes are stored."""

_NYU40_FURNITURE = {3: "cabinet", 4: "bed", 5: "chair", 7: "table", 10: "bookshelf", 14: "desk", 17: "dresser"}


class PlacedShape(NamedTuple):
    object: int
    shape: Record
    scan_from_partnet: np.ndarray


@dataclass(frozen=True)
class ScanTask:
    store: Store
    scene: str
    files: dict[str, Pinned]
    annotations_file: str
    shapes: list[PlacedShape]
    settings: VoxelSettings
    stores: dict[int, str]  # the artifact to make for each size in cm
    survey: str | None


def read_scan_files(scene: str, files: dict[str, Pinned]) -> Scan:
    from scan2part_core.voxels.voxelize import check_limits  # loads Numba

    scan = read_scan(scene, files[MESH], files.get(LABELS))
    with error_context(files[MESH].file.name, fetch_again(scene)):
        check_limits(scan.mesh)
    return scan


def voxelize_scan(task: ScanTask) -> list[Record]:
    from scan2part_core.voxels.voxelize import Furniture, check_limits, voxelize

    scan, lost_frames = read_scan_files(task.scene, task.files), 0
    if FRAMES in task.files:
        from scan2part_core.stages.fuse_scan import fuse_scan

        scan, lost_frames = fuse_scan(task.scene, task.files[FRAMES], scan)
    furniture = Furniture(*place_shapes(task.store, [(shape, matrix) for _, shape, matrix in task.shapes]))
    parts = [
        PlacedPart.from_json(part | {"object": placed.object})
        for placed in task.shapes
        for part in placed.shape.meta["parts"]
    ]
    fix, records = fetch_again(task.scene), []
    with error_context(f"{task.annotations_file}, the furniture of {task.scene}", fix):
        check_limits(furniture.mesh)
    with error_context(task.files[MESH].file.name, fix):
        for size_cm in sorted({*task.stores, *[SURVEY_CM] * bool(task.survey)}):
            voxels = voxelize(scan, furniture, size_cm, task.settings.reach_m, task.settings.mask_structure)
            if size_cm in task.stores:
                records.append(put_voxels(task.store, task.stores[size_cm], voxels, task.scene, size_cm, parts))
            if size_cm == SURVEY_CM and task.survey:
                records.append(task.store.put(task.survey, {}, _survey(voxels, parts) | {"lost_frames": lost_frames}))
    return records


def _survey(voxels: Voxels, parts: list[PlacedPart]) -> dict[str, Any]:
    """All that the taxonomy, the split and the checks ask of a scan, so that they open no store."""

    def per_part(column: np.ndarray) -> list[int]:
        return np.bincount(column + 1, minlength=len(parts) + 1)[1:].tolist()

    furniture = voxels.part[among(voxels.nyu40, _NYU40_FURNITURE)]
    return {
        "labelled": per_part(voxels.part),
        "voted": per_part(voxels.cad_part),
        "voted_and_seen": per_part(voxels.cad_part[voxels.observed & ~among(voxels.nyu40, NYU40_STRUCTURE)]),
        "coverage": float((furniture >= 0).mean()) if len(furniture) else None,
    }
