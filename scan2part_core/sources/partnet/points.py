"""PartNet's instance benchmark: `ins_seg_h5`, loose or in its zip, and the lists of each level's classes."""

import io
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from scan2part_core.base.errors import FormatError, InputError, InputErrors
from scan2part_core.base.ids import is_id
from scan2part_core.config.settings import SourceSettings
from scan2part_core.io.archive import search
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import Pinned, SourceFile, fetch_again, find_file, find_nested, parse_file
from scan2part_core.io.hdf5 import read_hdf5
from scan2part_core.io.text import parse_json, parse_lines
from scan2part_core.labels.benchmark_classes import PARTNET_LEVELS
from scan2part_core.sources.access import ACCESS
from scan2part_core.sources.points import CloudTask, PointSetPlan
from scan2part_core.store.clouds import Parsed

FOLDER = "ins_seg_h5"
ARCHIVE = f"{FOLDER}.zip"
LEVEL_FOLDER = "after_merging_label_ids"
SIMULATED = "simulated"
"""An attribute of the files that the simulator writes."""
MEMBERS = re.compile(r"(?:^|/)(?P<owner>[A-Za-z]+)/(?P<role>(?:train|val|test)-[0-9]+\.(?:h5|json))\Z")
"""The owner is the category."""

_LEVEL_NESTINGS = ("stats", "partnet_dataset/stats", "partnet_dataset-master/stats", ".")
_DOWNLOAD = ACCESS["partnet"].by_download("partnet-instances")

Shape = tuple[str, list[tuple[str, list[int]]]]
"""An annotation's id, and the path and leaves of each node of its tree."""


def level_name(category: str, level: int) -> str:
    return f"{LEVEL_FOLDER}/{category}-level-{level}.txt"


def find_level(folder: Path, category: str, level: int) -> SourceFile | None:
    return find_nested(_beside(folder), _LEVEL_NESTINGS, level_name(category, level))


def archives(folder: Path) -> list[Path]:
    return [path for nesting in ("", "PartNet-archive") if (path := _beside(folder) / nesting / ARCHIVE).is_file()]


def locate(folder: Path, category: str, cache: SourceCache) -> dict[str, SourceFile]:
    """A category's files by name. A loose one goes before a packed one."""
    folder = _beside(folder)
    zipped = search([(path, [category]) for path in archives(folder)], MEMBERS, cache).get(category, {})
    if isinstance(zipped, InputError):
        raise zipped
    paths = (path for nesting in (FOLDER, f"{FOLDER}/{FOLDER}") for path in (folder / nesting / category).glob("*"))
    loose = {path.name: file for path in paths if MEMBERS.search(path.as_posix()) and (file := find_file(path))}
    return {name: loose.get(name) or zipped[name] for name in sorted({*zipped, *loose})}


def plan(folder: Path, settings: SourceSettings, category: str, cache: SourceCache) -> PointSetPlan:
    files, usual = locate(folder, category, cache), _beside(folder) / FOLDER / category
    lists = {level: find_level(folder, category, level) for level in PARTNET_LEVELS[category]}
    fix = f"copy stats/ there from the partnet_dataset repository; or {_DOWNLOAD}"
    faults = [
        InputError(_beside(folder) / "stats" / level_name(category, level), "it is missing", fix)
        for level, file in lists.items()
        if not file
    ]
    if not files:
        cause = f"it is missing, and no {ARCHIVE} holds it"
        faults.insert(0, InputError(usual, cause, f"put {ARCHIVE} in {_beside(folder)}; or {_DOWNLOAD}"))
    stems = sorted({name.partition(".")[0] for name in files})
    absent = [name for stem in stems for name in (f"{stem}.h5", f"{stem}.json") if name not in files]
    if faults := faults + [
        InputError(usual / name, "it is missing, though its twin is there", _DOWNLOAD) for name in absent
    ]:
        raise InputErrors(faults)

    classes = {str(level): parse_file(file, parse_level, fetch_again()) for level, file in lists.items() if file}
    pairs = {f"{category}-{stem}": {kind: files[f"{stem}.{kind}"] for kind in ("h5", "json")} for stem in stems}
    pinned, faults = cache.pin("partnet-instances", pairs)
    tasks = [
        CloudTask(
            name, name.split("-")[1], [file.digest for file in pair.values()], partial(read_shapes, pair, classes)
        )
        for name, pair in pinned.items()
    ]
    return PointSetPlan(f"partnet-{category}", classes, tasks, faults, _gaps(stems))


def read_shapes(files: Mapping[str, Pinned], classes: Mapping[str, list[str]]) -> Parsed:
    """At each level, every node whose path the level lists is an instance. Other points have no label."""
    xyz, rgb, leaves, simulated = files["h5"].parse(parse_points, fetch_again())
    shapes = files["json"].parse(parse_shapes, fetch_again())
    if len(shapes) != len(xyz):
        cause = f"it has {len(shapes):,} shapes, but {files['h5'].file.name} has {len(xyz):,}"
        raise InputError(files["json"].file.name, cause, "download both files again")
    levels = {level: np.full((2, *leaves.shape), -1, np.int16) for level in classes}
    for row, (_, nodes) in enumerate(shapes):
        ids, leaf = np.unique(leaves[row], return_inverse=True)
        for level, names in classes.items():
            of_leaf = np.full((2, len(ids)), -1)
            for number, (path, members) in enumerate(node for node in nodes if node[0] in names):
                of_leaf[:, np.isin(ids, members)] = [[names.index(path)], [number]]
            levels[level][:, row] = of_leaf[:, leaf]
    columns = {level: (label.ravel(), instance.ravel()) for level, (label, instance) in levels.items()}
    sizes = {anno_id: xyz.shape[1] for anno_id, _ in shapes}
    return Parsed(sizes, xyz.reshape(-1, 3), rgb.reshape(-1, 3), columns, simulated)


def parse_points(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Positions and colours [S, N, 3], each point's leaf [S, N], and whether the simulator wrote them."""
    (xyz, rgb, leaves), attributes = read_hdf5(io.BytesIO(data), {"pts": "sn3", "rgb": "sn3", "label": "sn"})
    if not xyz.size or not np.isfinite(xyz).all():
        raise FormatError("`pts` is empty, or holds a point that is not finite")
    return xyz, rgb.astype(np.uint8), leaves, SIMULATED in attributes


def parse_shapes(data: bytes) -> list[Shape]:
    try:
        shapes = [
            (str(shape["anno_id"]), [_node(node["part_name"], node["leaf_id_list"]) for node in shape["ins_seg"]])
            for shape in parse_json(data)
        ]
    except (KeyError, TypeError, AttributeError):
        raise FormatError("it is not a list of `anno_id` and `ins_seg`, with `part_name` and `leaf_id_list`") from None
    if len({anno_id for anno_id, _ in shapes if is_id(anno_id)}) < len(shapes):
        raise FormatError("an `anno_id` of it is no id, or occurs twice")
    return shapes


def parse_level(data: bytes) -> list[str]:
    """A class is its line's place in the file, not the number that the line starts with."""
    paths = []
    for number, line in parse_lines(data):
        if len(words := line.split()) != 3 or not words[0].isdecimal() or words[1].lower() in paths:
            raise FormatError(f"line {number} is not `id path kind` with a new path: {line[:80]!r}")
        paths.append(words[1].lower())
    if not paths:
        raise FormatError("it lists no class")
    return paths


def _node(path: str, leaves: list[int]) -> tuple[str, list[int]]:
    if not set(map(type, leaves)) <= {int}:
        raise TypeError
    return path.strip().lower(), list(leaves)


def _gaps(stems: list[str]) -> list[str]:
    """The files of each set are numbered from 0, so a gap shows one that is missing."""
    numbers = {(split, int(number)) for split, _, number in (stem.partition("-") for stem in stems)}
    expected = {(split, earlier) for split, number in numbers for earlier in range(min(number, 100))}
    return [f"{split}-{number:02}.h5" for split, number in sorted(expected - numbers)]


def _beside(folder: Path) -> Path:
    """`[sources] partnet` may name the zip of the meshes."""
    return folder.parent if folder.is_file() else folder
