"""ScanNet's instance benchmark as a point set: each listed scan's vertices, with their classes and instances."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import FormatError, InputError, InputErrors
from scan2part_core.base.ids import room_of
from scan2part_core.config.settings import SourceSettings
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import Pinned, SourceFile, fetch_again, find_nested, parse_file
from scan2part_core.io.ply import parse_ply
from scan2part_core.io.text import parse_scan_list
from scan2part_core.labels.benchmark_classes import SCANNET
from scan2part_core.sources.access import ACCESS
from scan2part_core.sources.points import CloudTask, PointSetPlan
from scan2part_core.sources.scannet.instances import parse_table, read_instances
from scan2part_core.sources.scannet.layout import (
    AGGREGATION,
    INSTANCE_FILES,
    LISTS,
    MESH,
    TABLE,
    find,
    find_list,
    usual_path,
)
from scan2part_core.store.clouds import Parsed, check_extent

SUFFIXES = (MESH, *INSTANCE_FILES)
SIMULATED = "simulated by scan2part"
"""A comment in the meshes that the simulator writes."""

_DOWNLOAD = ACCESS["scannet"].by_download("scannet-instances")


def chosen_scans(folder: Path, settings: SourceSettings) -> tuple[dict[str, str], list[str]]:
    """The split of each listed scan that `[sources] scenes` and `exclude` leave, and the scans that they leave out."""
    train, test = (parse_file(_require(folder, name), parse_scan_list, fetch_again()) for name in LISTS.values())
    if both := sorted(set(map(room_of, train)).intersection(map(room_of, test))):
        cause = f"{LISTS['train']} lists a scan of {both[0]} too, so the test would not be of new rooms"
        raise InputError(_require(folder, LISTS["test"]).name, cause, "keep all scans of a room in one list")
    listed = dict.fromkeys(train, "train") | dict.fromkeys(test, "test")

    def is_chosen(scene: str) -> bool:
        if settings.scenes == "present":
            return bool(find(folder, scene, MESH))
        return settings.scenes == "all" or scene in settings.scenes

    chosen = {scene: listed[scene] for scene in sorted(listed) if is_chosen(scene) and scene not in settings.exclude}
    return chosen, sorted(listed.keys() - chosen.keys())


def plan(folder: Path, settings: SourceSettings, category: str, cache: SourceCache) -> PointSetPlan:
    if absent := [_absent(folder / name) for name in (*LISTS.values(), TABLE) if not find_list(folder, name)]:
        raise InputErrors(absent)
    table = parse_file(_require(folder, TABLE), parse_table, fetch_again())
    chosen, left_out = chosen_scans(folder, settings)
    located, faults = dict[str, dict[str, SourceFile]](), list[InputError]()
    for scene in chosen:
        files = {suffix: file for suffix in SUFFIXES if (file := find(folder, scene, suffix))}
        if len(files) == len(SUFFIXES):
            located[scene] = files
        else:
            faults.append(_incomplete(folder, scene, next(suffix for suffix in SUFFIXES if suffix not in files)))
    if not located and len(faults) > 1:
        cause = f"all {len(faults):,} listed scans lack files, such as {faults[0].file}"
        raise InputError(folder, cause, _DOWNLOAD)
    pinned, unreadable = cache.pin("scannet-instances", located)
    tasks = [
        CloudTask(
            scene,
            chosen[scene],
            [table, [file.digest for file in files.values()]],
            partial(read_cloud, scene, files, table),
        )
        for scene, files in pinned.items()
    ]
    return PointSetPlan("scannet", {"1": list(SCANNET.values())}, tasks, faults + unreadable, left_out)


def hidden_scans(folder: Path) -> dict[str, SourceFile]:
    """The meshes of the benchmark's own test scans, which have no labels."""
    scenes = sorted(path.name for path in (folder / "scans_test").glob("scene*"))
    meshes = {scene: find_nested(folder, ["scans_test"], f"{scene}/{scene}{MESH}") for scene in scenes}
    fix = "fetch the test scans' meshes with ScanNet's own script"
    if absent := [scene for scene, mesh in meshes.items() if not mesh]:
        raise InputError(folder / "scans_test" / absent[0], f"it has no {absent[0]}{MESH}", fix)
    if not meshes:
        raise InputError(folder / "scans_test", "it is missing or holds no scan", fix)
    return {scene: mesh for scene, mesh in meshes.items() if mesh}


def read_cloud(scene: str, files: Mapping[str, Pinned], table: Mapping[str, int]) -> Parsed:
    xyz, rgb, simulated = files[MESH].parse(parse_vertices, fetch_again(scene))
    instances = read_instances(scene, files, len(xyz))
    classes = {nyu40: index for index, nyu40 in enumerate(SCANNET)}
    label = np.array([*(classes.get(table.get(name, 0), -1) for name in instances.names), -1])[instances.of_vertex]
    if len(unknown := [name for name in instances.names if name not in table]) > len(instances.names) / 2:
        cause = f"{TABLE} lacks the names of most of its objects, such as {unknown[0]!r}"
        raise InputError(files[AGGREGATION].file.name, cause, "download the label table again")
    notes = [f"{scene}: the label table lacks {name!r}" for name in sorted(set(unknown))] + instances.notes
    levels = {"1": (label, np.where(label < 0, -1, instances.of_vertex))}
    return Parsed({scene: len(xyz)}, xyz, rgb, levels, simulated, notes)


def parse_vertices(data: bytes) -> tuple[np.ndarray, np.ndarray, bool]:
    """Positions, colours, and whether the simulator wrote them."""
    ply = parse_ply(data)
    if (rgb := ply.colours()) is None or not len(rgb):
        raise FormatError("it has no vertices with red, green and blue")
    check_extent(xyz := ply.positions())
    return xyz, rgb, SIMULATED.encode() in data[:200]


def _require(folder: Path, name: str) -> SourceFile:
    if not (file := find_list(folder, name)):
        raise _absent(folder / name)
    return file


def _absent(path: Path) -> InputError:
    origin = "ScanNet's download script" if path.name == TABLE else "Tasks/Benchmark/ in ScanNet's repository"
    return InputError(path, "it is missing, and ScanNet's instances need it", f"copy it from {origin}; or {_DOWNLOAD}")


def _incomplete(folder: Path, scene: str, suffix: str) -> InputError:
    path = usual_path(folder, scene, suffix)
    if (folder / "scans_test" / scene).is_dir():
        cause = f"{scene} is one of ScanNet's test scans, which have no labels to train or score on"
        return InputError(path, cause, "take it off the list; `scan2part predict` and `submit` label such scans")
    fix = f'{_DOWNLOAD}; or add "{scene}" to [sources] exclude, or set [sources] scenes = "present"'
    return InputError(path, "it is missing, though ScanNet lists this scan", fix)
