"""ScanNet v2's instances: a mesh's vertices, labelled through its segments, their aggregation and the label table."""

import csv
import re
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
from scan2part_core.io.text import parse_json, parse_lines, parse_scan_list
from scan2part_core.labels.benchmark_classes import SCANNET
from scan2part_core.points.sets import Order, Unit
from scan2part_core.sources.access import ACCESS
from scan2part_core.sources.scannet import scans as scannet
from scan2part_core.store.clouds import Parsed, check_extent

SEGMENTS = "_vh_clean_2.0.010000.segs.json"
AGGREGATION = ".aggregation.json"
SUFFIXES = (scannet.MESH, SEGMENTS, AGGREGATION)
TABLE = "scannetv2-labels.combined.tsv"
LISTS = {"train": "scannetv2_train.txt", "test": "scannetv2_val.txt"}
"""The official validation scans are our test set."""
SIMULATED = "simulated by scan2part"
"""A comment in the meshes that the simulator writes."""

_NESTINGS = ("", "tasks", "v2/tasks", "Tasks/Benchmark", "ScanNet/Tasks/Benchmark", "meta_data")
_DOWNLOAD = ACCESS["scannet"].by_download("scannet-instances")


def find_list(folder: Path, name: str) -> SourceFile | None:
    """One of `LISTS`, or `TABLE`."""
    return find_nested(folder, _NESTINGS, name)


def chosen_scans(folder: Path, settings: SourceSettings) -> tuple[dict[str, str], list[str]]:
    """The set of each listed scan that `[sources] scenes` and `exclude` leave, and the scans that they leave out."""
    train, test = (parse_file(_require(folder, name), parse_scan_list, fetch_again()) for name in LISTS.values())
    if both := sorted(set(map(room_of, train)).intersection(map(room_of, test))):
        cause = f"{LISTS['train']} lists a scan of {both[0]} too, so the test would not be of new rooms"
        raise InputError(_require(folder, LISTS["test"]).name, cause, "keep all scans of a room in one list")
    listed = dict.fromkeys(train, "train") | dict.fromkeys(test, "test")

    def is_chosen(scene: str) -> bool:
        if settings.scenes == "present":
            return bool(scannet.find(folder, scene, scannet.MESH))
        return settings.scenes == "all" or scene in settings.scenes

    chosen = {scene: listed[scene] for scene in sorted(listed) if is_chosen(scene) and scene not in settings.exclude}
    return chosen, sorted(listed.keys() - chosen.keys())


def order(folder: Path, settings: SourceSettings, cache: SourceCache) -> Order:
    if absent := [_absent(folder / name) for name in (*LISTS.values(), TABLE) if not find_list(folder, name)]:
        raise InputErrors(absent)
    table = parse_file(_require(folder, TABLE), parse_table, fetch_again())
    chosen, left_out = chosen_scans(folder, settings)
    located, faults = dict[str, dict[str, SourceFile]](), list[InputError]()
    for scene in chosen:
        files = {suffix: file for suffix in SUFFIXES if (file := scannet.find(folder, scene, suffix))}
        if len(files) == len(SUFFIXES):
            located[scene] = files
        else:
            faults.append(_incomplete(folder, scene, next(suffix for suffix in SUFFIXES if suffix not in files)))
    if not located and len(faults) > 1:
        cause = f"all {len(faults):,} listed scans lack files, such as {faults[0].file}"
        raise InputError(folder, cause, _DOWNLOAD)
    pinned, unreadable = cache.pin("scannet-instances", located)
    units = [
        Unit(
            scene,
            chosen[scene],
            [table, [file.digest for file in files.values()]],
            partial(read_scan, scene, files, table),
        )
        for scene, files in pinned.items()
    ]
    return Order("scannet", {"1": list(SCANNET.values())}, units, faults + unreadable, left_out)


def hidden_scans(folder: Path) -> dict[str, SourceFile]:
    """The meshes of the benchmark's own test scans, which have no labels."""
    scenes = sorted(path.name for path in (folder / "scans_test").glob("scene*"))
    meshes = {scene: find_nested(folder, ["scans_test"], f"{scene}/{scene}{scannet.MESH}") for scene in scenes}
    fix = "fetch the test scans' meshes with ScanNet's own script"
    if absent := [scene for scene, mesh in meshes.items() if not mesh]:
        raise InputError(folder / "scans_test" / absent[0], f"it has no {absent[0]}{scannet.MESH}", fix)
    if not meshes:
        raise InputError(folder / "scans_test", "it is missing or holds no scan", fix)
    return {scene: mesh for scene, mesh in meshes.items() if mesh}


def read_scan(scene: str, files: Mapping[str, Pinned], table: Mapping[str, int]) -> Parsed:
    fix = fetch_again(scene)
    xyz, rgb, simulated = files[scannet.MESH].parse(parse_vertices, fix)
    segments, groups = files[SEGMENTS].parse(parse_segments, fix), files[AGGREGATION].parse(parse_aggregation, fix)
    mesh_name, segments_name, groups_name = (files[suffix].file.name for suffix in SUFFIXES)
    if len(segments) != len(xyz):
        cause = f"it has {len(segments):,} entries, but {mesh_name} has {len(xyz):,} vertices"
        raise InputError(segments_name, cause, "download both files again, at the same resolution")

    ids, segment_of_vertex = np.unique(segments, return_inverse=True)
    listed = np.concatenate([ids[:0], *(members for _, members in groups)])
    if len(strays := listed[~np.isin(listed, ids)]) > len(listed) / 2:
        cause = f"most of its segments are not in {segments_name}"
        raise InputError(groups_name, cause, "download both files again, at the same resolution")
    group_of_segment = np.full(len(ids), -1)
    for number, (_, members) in enumerate(groups):  # an object that is listed twice keeps its later number
        group_of_segment[np.isin(ids, members)] = number
    classes = {nyu40: index for index, nyu40 in enumerate(SCANNET)}
    group = group_of_segment[segment_of_vertex]
    label = np.array([*(classes.get(table.get(name, 0), -1) for name, _ in groups), -1])[group]

    if len(unknown := [name for name, _ in groups if name not in table]) > len(groups) / 2:
        cause = f"{TABLE} lacks the names of most of its objects, such as {unknown[0]!r}"
        raise InputError(groups_name, cause, "download the label table again")
    notes = [f"{scene}: the label table lacks {name!r}" for name in sorted(set(unknown))]
    notes += [f"{scene}: {len(strays)} aggregated segments have no vertex"] * bool(len(strays))
    return Parsed({scene: len(xyz)}, xyz, rgb, {"1": (label, np.where(label < 0, -1, group))}, simulated, notes)


def parse_vertices(data: bytes) -> tuple[np.ndarray, np.ndarray, bool]:
    """Positions, colours, and whether the simulator wrote them."""
    ply = parse_ply(data)
    if (rgb := ply.colours()) is None or not len(rgb):
        raise FormatError("it has no vertices with red, green and blue")
    check_extent(xyz := ply.positions())
    return xyz, rgb, SIMULATED.encode() in data[:200]


def parse_segments(data: bytes) -> np.ndarray:
    match parse_json(data):
        case {"segIndices": list(segments)}:
            return _integers(segments, "segIndices")
    raise FormatError("it has no list `segIndices`")


def parse_aggregation(data: bytes) -> list[tuple[str, np.ndarray]]:
    """Each object's raw name and segments."""
    document, groups = parse_json(data), []
    if not isinstance(document, dict) or not isinstance(document.get("segGroups"), list):
        raise FormatError("it has no list `segGroups`")
    for group in document["segGroups"]:
        match group:
            case {"label": str(label), "segments": list(segments)}:
                groups.append((label.strip().lower(), _integers(segments, "segments")))
            case _:
                raise FormatError(f"object {len(groups)} has no `label` or no `segments`")
    return groups


def parse_table(data: bytes) -> dict[str, int]:
    """The NYU40 id of each raw name. Classes are matched by id, since the table spells some its own way."""
    numbered = parse_lines(data)
    try:
        rows = [
            [cell.strip().lower() for cell in row] for row in csv.reader((line for _, line in numbered), "excel-tab")
        ]
    except csv.Error as error:
        raise FormatError(f"it is not a table: {error}") from None
    if len(rows) < 2 or not {"raw_category", "nyu40id"} <= set(rows[0]):
        raise FormatError("it is not a table, separated by tabs, with the columns raw_category and nyu40id")
    name, nyu40 = rows[0].index("raw_category"), rows[0].index("nyu40id")
    for (number, _), row in zip(numbered[1:], rows[1:], strict=False):
        if len(row) <= max(name, nyu40) or not re.fullmatch(r"(40|[0-3]?[0-9])(\.0*)?", row[nyu40]):  # pandas: 5.0
            raise FormatError(f"line {number} has no raw_category, or no nyu40id from 0 to 40")
    return {row[name]: int(float(row[nyu40])) for row in rows[1:]}


def _integers(values: list[object], name: str) -> np.ndarray:
    if set(map(type, values)) <= {int}:
        try:
            return np.array(values, np.int64)
        except OverflowError:
            pass
    raise FormatError(f"`{name}` is not a list of whole numbers")


def _require(folder: Path, name: str) -> SourceFile:
    if not (file := find_list(folder, name)):
        raise _absent(folder / name)
    return file


def _absent(path: Path) -> InputError:
    origin = "ScanNet's download script" if path.name == TABLE else "Tasks/Benchmark/ in ScanNet's repository"
    return InputError(path, "it is missing, and ScanNet's instances need it", f"copy it from {origin}; or {_DOWNLOAD}")


def _incomplete(folder: Path, scene: str, suffix: str) -> InputError:
    path = scannet.usual_path(folder, scene, suffix)
    if (folder / "scans_test" / scene).is_dir():
        cause = f"{scene} is one of ScanNet's test scans, which have no labels to train or score on"
        return InputError(path, cause, "take it off the list; `scan2part predict` and `submit` label such scans")
    fix = f'{_DOWNLOAD}; or add "{scene}" to [sources] exclude, or set [sources] scenes = "present"'
    return InputError(path, "it is missing, though ScanNet lists this scan", fix)
