"""ScanNet v2's files for one scan, and its lists of scans and labels."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from scan2part_core.io.ply_writer import ply_bytes
from scan2part_core.simulate.capture import Capture
from scan2part_core.simulate.segments import SEGMENT_PARAMS
from scan2part_core.simulate.truth import write_truth
from scan2part_core.simulate.writers.sens import sens_bytes
from scan2part_core.sources.scannet.layout import AGGREGATION, FRAMES, LABELS, LISTS, MESH, SEGMENTS, TABLE, usual_path
from scan2part_core.sources.scannet.points import SIMULATED

_PALETTE = np.vstack([[0, 0, 0], np.random.default_rng(0).integers(40, 256, (40, 3))]).astype(np.uint8)


def write_scan(folder: Path, scene: str, capture: Capture) -> None:
    scan, items, into = capture.scan, capture.room.items, usual_path(folder / "scannet", scene, MESH).parent
    into.mkdir(parents=True)
    nyu40 = np.array([item.nyu40 for item in items] + [0], np.uint16)[capture.painted_item]
    segments_name = scene + SEGMENTS
    groups = [
        {
            "id": number,
            "objectId": number,
            "segments": np.unique(capture.segments[capture.painted_item == item]).tolist(),
            "label": items[item].label,
        }
        for number, item in enumerate(np.unique(capture.painted_item[capture.painted_item >= 0]))
    ]
    aggregation = {"sceneId": f"scannet.{scene}", "segGroups": groups, "segmentsFile": f"scannet.{segments_name}"}
    segments = {"params": SEGMENT_PARAMS, "sceneId": scene, "segIndices": capture.segments.tolist()}
    centred_from_scan = np.linalg.inv(capture.scan_from_room)
    centred_from_scan[:2, 3] -= np.array(capture.room.size_m[:2]) / 2
    alignment = " ".join(f"{value:.6f}" for value in centred_from_scan.ravel())

    (into / (scene + MESH)).write_bytes(_ply(scan.vertices, scan.faces, scan.rgb))
    (into / (scene + LABELS)).write_bytes(_ply(scan.vertices, scan.faces, _PALETTE[nyu40], label=nyu40))
    (into / (scene + FRAMES)).write_bytes(sens_bytes(capture.frames, capture.camera))
    (into / segments_name).write_text(json.dumps(segments, separators=(",", ":")))
    (into / (scene + AGGREGATION)).write_text(json.dumps(aggregation))
    (into / f"{scene}.txt").write_text(f"axisAlignment = {alignment}\nsceneType = Misc.\n")
    write_truth(folder, scene, capture.truth)


def write_lists(folder: Path, rooms: Sequence[Sequence[str]], nyu40_of_label: Mapping[str, int]) -> None:
    """`rooms` holds each room's scans. Every fourth room is for validation, which we test on."""
    for group, name in LISTS.items():
        listed = (scans for room, scans in enumerate(rooms) if (room % 4 == 0) == (group == "test"))
        (folder / "scannet" / name).write_text("".join(f"{scene}\n" for scans in listed for scene in scans))
    rows = (f"{number}\t{label}\t{nyu40_of_label[label]}\n" for number, label in enumerate(sorted(nyu40_of_label), 1))
    (folder / "scannet" / TABLE).write_text("id\traw_category\tnyu40id\n" + "".join(rows))


def _ply(vertices: np.ndarray, faces: np.ndarray, rgb: np.ndarray, **more: np.ndarray) -> bytes:
    properties = {"alpha": np.full(len(rgb), 255, np.uint8), **more}
    return ply_bytes(vertices, faces, rgb=rgb, properties=properties, comments=[SIMULATED])
