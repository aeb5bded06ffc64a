"""One scan's files in each format, by their path in the export's folder."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_core.dataset.version import Dataset
from scan2part_core.geometry.transforms import apply
from scan2part_core.io.ply_writer import ply_bytes
from scan2part_core.labels.labelled import LabelledVertices, LabelledVoxels, View
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS
from scan2part_core.pictures.colours import class_colours, paint
from scan2part_core.sources.scannet import scans as scannet
from scan2part_core.voxels.grid import at_rows, normals, rows_at

_INSTANCES_PER_CLASS = 1000


@dataclass(frozen=True)
class Recipe:
    """Everything that determines an export's bytes. A folder holds the files of one recipe."""

    version: str
    format: str
    level: int
    size_cm: int
    view: View


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    recipe: Recipe
    scannet_folder: Path

    @property
    def classes(self) -> list[str]:
        taxonomy, level = self.dataset.taxonomy, self.recipe.level
        return (
            taxonomy.targets(level, self.recipe.view) if self.recipe.format == "pointcept" else taxonomy.classes(level)
        )

    def voxels(self, scene: str) -> LabelledVoxels:
        return self.dataset.voxels(scene, self.recipe.size_cm).view("scene")


def _ply(job: Job, scene: str, split: str) -> dict[str, bytes]:
    voxels = job.voxels(scene).view(job.recipe.view)
    return _labelled_ply(job, split, voxels, voxels.centres_m.astype(np.float32), None, f"{job.recipe.size_cm} cm")


def _mesh(job: Job, scene: str, split: str) -> dict[str, bytes]:
    """In the source file's own frame and vertex order."""
    vertices = job.dataset.vertices(scene)
    positions = vertices.positions_m
    if not np.array_equal(vertices.scan_from_file, np.eye(4)):
        positions = apply(np.linalg.inv(vertices.scan_from_file), positions)
    return _labelled_ply(job, split, vertices, positions, vertices.faces if len(vertices.faces) else None, "vertices")


def _labelled_ply(
    job: Job,
    split: str,
    scan: LabelledVoxels | LabelledVertices,
    positions: np.ndarray,
    faces: np.ndarray | None,
    rows: str,
) -> dict[str, bytes]:
    level, levels = job.recipe.level, range(1, max(job.dataset.taxonomy.depth, BENCHMARK_LEVELS) + 1)
    properties = {f"label_{each}": scan.labels(each) for each in levels}
    data = ply_bytes(
        positions,
        faces,
        rgb=paint(scan.labels(level), class_colours(len(job.classes)), scan.rgb),
        properties=properties | {"instance": scan.instances(level)},
        comments=[f"scan2part {job.recipe.version}, {scan.scene}, {split}, level {level}, {rows}"],
    )
    return {f"{scan.scene}.ply": data}


def _pointcept(job: Job, scene: str, split: str) -> dict[str, bytes]:
    voxels, level = job.voxels(scene), job.recipe.level
    if not len(rows := voxels.rows_in(job.recipe.view)):  # Pointcept's transforms need a point
        return {}
    arrays = {
        "color": voxels.rgb,
        "normal": normals(voxels.coords, voxels.sdf),
        "segment": voxels.targets(level),
        "instance": voxels.instances(level),
        "coord": voxels.centres_m.astype(np.float32),  # last: Pointcept would take missing labels for "ignore"
    }
    return {f"{split}/{scene}/{name}.npy": _npy(array[rows]) for name, array in arrays.items()}


def _pointcept_config(job: Job) -> dict[str, bytes]:
    """Pointcept's own configs ignore classes 0 and 1, ScanNet's wall and floor. Here they are parts."""
    ignored = (-1, len(job.classes) - 1) if job.recipe.view == "scene" else (-1,)
    literals = (ascii(name).replace("{", r"\x7b") for name in job.classes)  # Pointcept expands {{ ... }} in configs
    lines = [
        f"# For Scan2Part version {job.recipe.version}. These lines replace their namesakes in a Pointcept config.",
        "# Pass segment_ignore_index to InstanceParser, to the model and to InsSegEvaluator.",
        'dataset_type = "DefaultDataset"',
        "class_names = [",
        *(f"    {literal}," for literal in literals),
        "]",
        f"num_classes = {len(job.classes)}",
        "ignore_index = -1",
        f"segment_ignore_index = {ignored}",
    ]
    return {"pointcept_config.py": "\n".join([*lines, ""]).encode()}


def _scannet(job: Job, scene: str, split: str) -> dict[str, bytes]:
    labels, instances = _by_vertex(job, scene)
    semantic, numbers = labels + 1, np.zeros_like(labels)
    for class_id in np.unique(semantic[semantic > 0]):
        members = semantic == class_id
        numbers[members] = np.unique(instances[members], return_inverse=True)[1] + 1
    if numbers.max() >= _INSTANCES_PER_CLASS:
        cause = f"it has {numbers.max():,} instances of one class, and ScanNet's format holds 999"
        raise InputError(scene, cause, "export a coarser level")
    return {
        f"semantic/{scene}.txt": _lines(semantic),
        f"instance/{scene}.txt": _lines(semantic * _INSTANCES_PER_CLASS + numbers),
    }


def _by_vertex(job: Job, scene: str) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's label and instance. Format 1 stores no vertices, so there they are those of its voxel."""
    level = job.recipe.level
    if job.dataset.has_vertices:
        vertices = job.dataset.vertices(scene)
        return vertices.labels(level), vertices.instances(level)
    fix = f"put back the scan that version {job.recipe.version} was built from, or build again and export that"
    mesh, voxels = scannet.read_built_mesh(job.scannet_folder, scene, job.dataset.sources, fix), job.voxels(scene)
    rows = rows_at(voxels.coords, job.recipe.size_cm, mesh.vertices)
    return at_rows(voxels.labels(level), rows), at_rows(voxels.instances(level), rows)


def _npy(array: np.ndarray) -> bytes:
    np.save(sink := io.BytesIO(), array, allow_pickle=False)
    return sink.getvalue()


def _lines(numbers: np.ndarray) -> bytes:
    return ("\n".join(map(str, numbers.tolist())) + "\n").encode()


@dataclass(frozen=True)
class Format:
    files: Callable[[Job, str, str], dict[str, bytes]]  # of a scan in a split, in the order of writing
    views: tuple[View, ...]  # the default first
    first_id: int = 0
    shared_files: Callable[[Job], dict[str, bytes]] = lambda job: {}  # written once for the folder


FORMATS = {
    "mesh": Format(_mesh, ("scene",)),
    "ply": Format(_ply, ("scene", "objects")),
    "pointcept": Format(_pointcept, ("objects", "scene"), shared_files=_pointcept_config),
    "scannet": Format(_scannet, ("scene",), first_id=1),
}
