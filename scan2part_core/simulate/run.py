"""Simulate many rooms, and write them as a sources folder."""

import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.errors import InputError, InputErrors, Scan2PartError
from scan2part_core.base.executor import Executor
from scan2part_core.base.progress import Progress, silent
from scan2part_core.geometry.fusion import open3d
from scan2part_core.simulate.capture import capture
from scan2part_core.simulate.folder import ANNOTATIONS, MARKER, claim, replacing
from scan2part_core.simulate.inventory import Model, draw_inventory
from scan2part_core.simulate.layout import furnish
from scan2part_core.simulate.library import Library
from scan2part_core.simulate.room_types import room_type
from scan2part_core.simulate.writers.models import write_partnet, write_shapenet
from scan2part_core.simulate.writers.partnet_points import ShapeFile, finish_shapes, write_shapes
from scan2part_core.simulate.writers.s3dis import write_room
from scan2part_core.simulate.writers.scan2cad import annotate
from scan2part_core.simulate.writers.scannet import write_lists, write_scan
from scan2part_core.sources.partnet.shapes import INDEX

MOST_SCENES = 9000
_FIRST_ROOM = 1000  # ScanNet's own rooms end at scene0806
_SCANS_PER_ROOM = (1, 2, 1, 1, 1, 1, 3, 1, 1, 2, 1, 1)  # and round again


@dataclass(frozen=True)
class Simulation:
    """What a folder of simulated sources holds."""

    folder: Path
    seed: int
    scenes: int
    rooms: int
    objects: int  # placed in Scan2CAD, over all scans
    models: int  # in ShapeNet
    annotated: int  # of those, in PartNet


@dataclass(frozen=True)
class _RoomTask:
    folder: Path
    seed: int
    room: int
    scans: int
    library: Library | None


@dataclass(frozen=True)
class _RoomResult:
    records: list[dict[str, Any]]  # Scan2CAD's
    index_lines: list[str]  # PartNet's
    models: int
    shape_files: list[ShapeFile]
    nyu40_of_label: dict[str, int]


def simulate(
    folder: Path,
    *,
    scenes: int = 24,
    seed: int = 0,
    shapes: Path | None = None,
    workers: int = 0,
    progress: Progress = silent,
) -> Simulation:
    """Write `scenes` scans, with the files of all the other sources, to a new folder or one of its own.

    The files depend on `scenes`, `seed` and `shapes` alone. A folder that already holds them is left as it is.
    """
    if not 1 <= scenes <= MOST_SCENES:
        raise Scan2PartError(f"The number of scenes must be from 1 to {MOST_SCENES}, not {scenes}.")
    if seed < 0 or workers < 0:
        raise Scan2PartError("The seed and the number of workers cannot be negative.")
    folder, library = Path(folder).absolute(), Library.open(Path(shapes).absolute()) if shapes else None
    recipe = {"seed": seed, "scenes": scenes, "real_shapes": bool(library), "simulator": _revision()}
    with claim(folder) as whole:
        marker = json.loads((folder / MARKER).read_bytes()) if whole else {}
        if library or not recipe.items() <= marker.items():
            open3d()
            with replacing(folder) as staging, Executor(workers, progress) as executor:
                marker = recipe | _write_sources(staging, _tasks(staging, seed, scenes, library), executor)
                (staging / MARKER).write_text(json.dumps(marker, indent=2) + "\n")
    return Simulation(folder, seed, scenes, *(marker[key] for key in ("rooms", "objects", "models", "annotated")))


def _tasks(folder: Path, seed: int, scenes: int, library: Library | None) -> list[_RoomTask]:
    tasks = []
    for room in count():
        if not (scans := min(scenes, _SCANS_PER_ROOM[room % len(_SCANS_PER_ROOM)])):
            break
        tasks.append(_RoomTask(folder, seed, room, scans, library))
        scenes -= scans
    return tasks


def _write_sources(folder: Path, tasks: list[_RoomTask], executor: Executor) -> dict[str, int]:
    outcomes = executor.map("Simulating rooms", _write_room, tasks)
    rooms = [outcome for outcome in outcomes if isinstance(outcome, _RoomResult)]
    if len(rooms) < len(outcomes):
        raise InputErrors(outcome for outcome in outcomes if isinstance(outcome, InputError))
    records = [record for room in rooms for record in room.records]
    index_lines = [line for room in rooms for line in room.index_lines]
    for name, text in [(ANNOTATIONS, json.dumps(records)), (f"partnet/{INDEX}", "".join(index_lines))]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    scans = [[record["id_scan"] for record in room.records] for room in rooms]
    write_lists(folder, scans, {label: nyu40 for room in rooms for label, nyu40 in room.nyu40_of_label.items()})
    finish_shapes(folder, [file for room in rooms for file in room.shape_files])
    return {
        "rooms": len(rooms),
        "objects": sum(record["n_aligned_models"] for record in records),
        "models": sum(room.models for room in rooms),
        "annotated": len(index_lines),
    }


def _write_room(task: _RoomTask) -> _RoomResult:
    furniture = draw_inventory(task.seed, task.room, task.library)
    records, placed, nyu40_of_label = [], dict[str, Model](), dict[str, int]()
    for scan in range(task.scans):
        scene = f"scene{_FIRST_ROOM + task.room}_{scan:02d}"
        room_rng, scan_rng = (np.random.default_rng([task.seed, task.room, stream]) for stream in (1, 2 + scan))
        captured = capture(furnish(room_type(task.room), furniture, room_rng, scan_rng), scan_rng)
        write_scan(task.folder, scene, captured)
        records.append(annotate(scene, captured, scan_rng))
        placed |= {model.model_id: model for _, model in captured.room.furniture}
        nyu40_of_label |= {item.label: item.nyu40 for item in captured.room.items}
        if scan == 0:
            write_room(task.folder, task.room, captured)
    for model in placed.values():
        write_shapenet(task.folder, model)
    annotated = [model for model in placed.values() if model.anno_id]
    index_lines = [write_partnet(task.folder, model) for model in annotated]
    return _RoomResult(
        records, index_lines, len(placed), write_shapes(task.folder, task.room, annotated), nyu40_of_label
    )


def _revision() -> str:
    """Changes with the simulator's code, so that rooms from an older one are made afresh."""
    return digest_bytes(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))))[:16]
