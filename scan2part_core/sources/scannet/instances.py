"""ScanNet's objects: each vertex has a segment, and the aggregation lists each object's name and segments."""

import csv
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scan2part_core.base.errors import FormatError, InputError
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.io.text import parse_json, parse_lines
from scan2part_core.sources.scannet.layout import AGGREGATION, MESH, SEGMENTS


class Instances(NamedTuple):
    of_vertex: np.ndarray  # int32 [V]: the object's position in the aggregation, which is its objectId; or -1
    names: list[str]  # each object's raw name
    notes: list[str]  # what was odd


def read_instances(scene: str, files: Mapping[str, Pinned], vertex_count: int) -> Instances:
    segments = files[SEGMENTS].parse(parse_segments, fetch_again(scene))
    groups = files[AGGREGATION].parse(parse_aggregation, fetch_again(scene))
    fix = "download both files again, at the same resolution"
    if len(segments) != vertex_count:
        cause = f"it has {len(segments):,} entries, but {files[MESH].file.name} has {vertex_count:,} vertices"
        raise InputError(files[SEGMENTS].file.name, cause, fix)

    ids, segment_of_vertex = np.unique(segments, return_inverse=True)
    listed = np.concatenate([ids[:0], *(members for _, members in groups)])
    if len(strays := listed[~np.isin(listed, ids)]) > len(listed) / 2:
        cause = f"most of its segments are not in {files[SEGMENTS].file.name}"
        raise InputError(files[AGGREGATION].file.name, cause, fix)
    notes = [f"{scene}: {len(strays)} aggregated segments have no vertex"] if len(strays) else []

    group_of_segment = np.full(len(ids), -1, np.int32)
    for number, (_, members) in enumerate(groups):
        group_of_segment[np.isin(ids, members)] = number
    if repeated := sum(np.isin(members, ids).any() for _, members in groups) - len(set(group_of_segment) - {-1}):
        notes.append(f"{scene}: {repeated} objects are listed twice, and keep their later number")
    return Instances(group_of_segment[segment_of_vertex], [name for name, _ in groups], notes)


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
