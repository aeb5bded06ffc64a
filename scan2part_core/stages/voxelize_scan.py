"""The task that loads one scan once, and writes its voxel stores and its survey."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scan2part_core.base.errors import error_context
from scan2part_core.config.settings import VoxelSettings
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.files import fetch_again
from scan2part_core.sources.protocols import ScanRef
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.store.shapes import place_shapes
from scan2part_core.store.voxels import put_voxels
from scan2part_core.voxels.columns import NYU40_STRUCTURE, PlacedPart, Voxels, among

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
    scan: ScanRef
    shapes: list[PlacedShape]
    settings: VoxelSettings
    stores: dict[int, str]  # the artifact to make for each size in cm
    survey: str | None


def read_checked(scene: str, ref: ScanRef) -> Scan:
    from scan2part_core.voxels.voxelize import check_limits  # loads Numba

    scan = ref.read()
    with error_context(ref.file, fetch_again(scene)):
        check_limits(scan.mesh)
    return scan


def voxelize_scan(task: ScanTask) -> list[Record]:
    from scan2part_core.voxels.voxelize import Furniture, check_limits, voxelize

    scan, lost_frames = read_checked(task.scene, task.scan), 0
    if task.scan.frames:
        scan, lost_frames = task.scan.frames.fuse(scan)
    furniture = Furniture(*place_shapes(task.store, [(shape, matrix) for _, shape, matrix in task.shapes]))
    parts = [
        PlacedPart.from_json(part | {"object": placed.object})
        for placed in task.shapes
        for part in placed.shape.meta["parts"]
    ]
    fix, records = fetch_again(task.scene), []
    with error_context(f"the furniture placed in {task.scene}", fix):
        check_limits(furniture.mesh)
    with error_context(task.scan.file, fix):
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
