"""The task that loads one scan once, and writes its voxel stores, its labelled vertices and its survey."""

from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from scan2part_core.base.errors import error_context
from scan2part_core.config.settings import VoxelSettings
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.transforms import apply
from scan2part_core.io.files import fetch_again
from scan2part_core.sources.protocols import ScanRef
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.store.shapes import place_shapes, read_samples
from scan2part_core.store.vertices import put_vertices
from scan2part_core.store.voxels import put_voxels
from scan2part_core.voxels.columns import NYU40_STRUCTURE, PlacedPart, Voxels, among
from scan2part_core.voxels.grid import at_rows, rows_at

if TYPE_CHECKING:
    from scan2part_core.labels.transfer import ObjectFit, PlacedModel
    from scan2part_core.voxels.point_labels import PointLabels

SURVEY_CM = 5
"""Parts are counted at this size, whichever sizes are stored."""

_VERTEX_CM = 2
_NYU40_FURNITURE = {3: "cabinet", 4: "bed", 5: "chair", 7: "table", 10: "bookshelf", 14: "desk", 17: "dresser"}


class PlacedShape(NamedTuple):
    object: int
    shape: Record
    scan_from_partnet: np.ndarray
    instance: int = -1  # the scan's instance that it stands for, if that is known


@dataclass(frozen=True)
class ScanTask:
    store: Store
    scene: str
    scan: ScanRef
    shapes: list[PlacedShape]
    settings: VoxelSettings
    stores: dict[int, str]  # the artifact to make for each size in cm
    vertices: str | None
    survey: str | None


def read_checked(scene: str, ref: ScanRef) -> Scan:
    from scan2part_core.voxels.voxelize import check_limits  # loads Numba

    scan = ref.read()
    with error_context(ref.file, fetch_again(scene)):
        check_limits(scan.mesh)
    return scan


def voxelize_scan(task: ScanTask) -> list[Record]:
    from scan2part_core.voxels.voxelize import Furniture, check_limits, voxelize

    scan, settings, fix = read_checked(task.scene, task.scan), task.settings, fetch_again(task.scene)
    fits, labels, annotation = _transfer(task, scan)
    poses = [(placed.shape, fit.scan_from_partnet) for placed, fit in zip(task.shapes, fits, strict=True)]
    furniture = Furniture(*place_shapes(task.store, poses))
    with error_context(f"the furniture placed in {task.scene}", fix):
        check_limits(furniture.mesh)
    parts = [
        PlacedPart.from_json(part | {"object": placed.object})
        for placed in task.shapes
        for part in placed.shape.meta["parts"]
    ]

    surface, surface_labels, lost_frames = scan, labels, 0
    if task.scan.frames:
        surface, lost_frames = task.scan.frames.fuse(scan)
        surface_labels = labels.on(surface.mesh.vertices) if labels else None

    @cache
    def voxels(size_cm: int) -> Voxels:
        with error_context(task.scan.file, fix):
            return voxelize(surface, furniture, size_cm, settings.reach_m, settings.mask_structure, surface_labels)

    records = [put_voxels(task.store, name, voxels(cm), task.scene, cm, parts) for cm, name in task.stores.items()]
    if task.vertices:
        part = labels.part[: len(scan.rgb)] if labels else _held_parts(voxels(_VERTEX_CM), scan, settings)
        records.append(put_vertices(task.store, task.vertices, scan, part, task.scene, parts))
    if task.survey:
        about = {"lost_frames": lost_frames, "annotation": annotation, "fits": [fit.to_json() for fit in fits]}
        given_from_fitted = {
            placed.object: placed.scan_from_partnet @ np.linalg.inv(fit.scan_from_partnet)
            for placed, fit in zip(task.shapes, fits, strict=True)
            if fit.scan_from_partnet is not placed.scan_from_partnet
        }
        records.append(task.store.put(task.survey, {}, _survey(voxels(SURVEY_CM), parts, given_from_fitted) | about))
    return records


def _transfer(task: ScanTask, scan: Scan) -> "tuple[list[ObjectFit], PointLabels | None, str | None]":
    """Each shape's fit, the scan's labels, and the annotation that they rest on. The nearest rule fits nothing."""
    from scan2part_core.labels.matching import annotation_of
    from scan2part_core.labels.retrieval.marked import boxes_of, with_boxes_as_instances
    from scan2part_core.labels.transfer import ObjectFit, transfer_parts

    if task.settings.transfer == "nearest":
        return [ObjectFit(one.scan_from_partnet, one.instance, np.nan, np.nan) for one in task.shapes], None, None
    boxes = boxes_of(task.scan.marked)
    shapes = [one._replace(instance=one.object) if one.object in boxes else one for one in task.shapes]
    annotated = with_boxes_as_instances(scan, task.scan.marked) if boxes else scan
    models = placed_models(task.store, shapes)
    fits, labels = transfer_parts(annotated, models, task.settings.reach_m, task.settings.mask_structure)
    return [replace(fit, instance=-1) if fit.instance in boxes else fit for fit in fits], labels, annotation_of(scan)


def placed_models(store: Store, shapes: list[PlacedShape]) -> "list[PlacedModel]":
    from scan2part_core.labels.transfer import PlacedModel

    records = {one.shape.name: one.shape for one in shapes}
    samples = {name: read_samples(store, record) for name, record in records.items()}
    return [
        PlacedModel(samples[one.shape.name], _category(one.shape), one.scan_from_partnet, one.instance)
        for one in shapes
    ]


def _category(shape: Record) -> str:
    return shape.meta["parts"][0]["path"].partition("/")[0]


def _held_parts(voxels: Voxels, scan: Scan, settings: VoxelSettings) -> np.ndarray:
    """The nearest rule labels voxels, so a vertex takes the part of the voxel that holds it."""
    part = at_rows(voxels.part, rows_at(voxels.coords, _VERTEX_CM, scan.mesh.vertices))
    return np.where(among(scan.nyu40, NYU40_STRUCTURE) & settings.mask_structure, -1, part)


def _survey(voxels: Voxels, parts: list[PlacedPart], given_from_fitted: dict[int, np.ndarray]) -> dict[str, Any]:
    """All that the taxonomy, the split and the checks ask of a scan, so that they open no store.

    What the scan shows of a model is counted at its given pose: fitting would hide that a mesh is in another frame.
    """

    def per_part(column: np.ndarray) -> list[int]:
        return np.bincount(column + 1, minlength=len(parts) + 1)[1:].tolist()

    voted = voxels.cad_part[voxels.cad_part >= 0]
    centres_m = (voxels.coords[voxels.cad_part >= 0] + 0.5) * (SURVEY_CM / 100)
    owners = np.array([part.object for part in parts], int)[voted]
    for owner, move in given_from_fitted.items():
        centres_m[owners == owner] = apply(move, centres_m[owners == owner])
    shown = voxels.coords[voxels.observed & ~among(voxels.nyu40, NYU40_STRUCTURE)]
    furniture = voxels.part[among(voxels.nyu40, _NYU40_FURNITURE)]
    return {
        "labelled": per_part(voxels.part),
        "voted": per_part(voted),
        "voted_and_seen": per_part(voted[rows_at(shown, SURVEY_CM, centres_m) >= 0]),
        "coverage": float((furniture >= 0).mean()) if len(furniture) else None,
    }
