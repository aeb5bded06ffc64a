"""`predict` on real scans: whether the file's form matters, and the command's time and memory.

    SCAN2PART_SAMPLES=DIR python -m benchmarks.predict HOME [NAME]

HOME holds a trained `scene` model NAME, by default `demo`; `scan2part demo --home HOME` makes one.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from scan2part_training.runs import Predictor
from tests.scans import files

SAMPLES = Path(os.environ["SCAN2PART_SAMPLES"])
ROOM = SAMPLES / "room/scannet/scans/scene0470_00/scene0470_00_vh_clean_2.ply"
FLAT = SAMPLES / "rooms/scannet/scans/scene0000_00/scene0000_00_vh_clean_2.ply"
NYU40 = {"Chair": 5, "Table": 7}
VERTICES, FURTHER_ROOMS, REPEATS = 100_000, 4, 3


def forms(home, name, scratch):
    """IoU is over the vertices that ScanNet labels."""
    room, predictor = files.load_room(ROOM), Predictor(home, name)
    saved = {
        "mesh.ply": files.ply(room),
        "cloud.ply": files.ply(room.cloud()),
        "cloud without colour.ply": files.ply(room.cloud(), label=room.label),
        "y-up, textured.glb": files.glb(room.moved(files.Y_UP), textured=True),
    }
    for form, data in saved.items():
        (scratch / form).write_bytes(data)
        found, ious = predictor(scratch / form), []
        for category, nyu40 in NYU40.items():
            true, given = room.label == nyu40, found.labels["1"] == found.classes["1"].index(category)
            ious.append(f"{category} {(true & given).sum() / (true | (given & (room.label > 0))).sum():.3f}")
        chairs = [" ".join(part.class_name for part in one.parts) for one in found.objects if one.class_name == "Chair"]
        whole = sum(all(word in parts for word in ("seat", "back", "base")) for parts in chairs)
        print(
            f"scene0470_00, {form}: IoU {', '.join(ious)}; {len(found.objects)} objects; "
            f"{len(chairs)} chairs, {whole} with a seat, a back and a base"
        )


def large_room():
    """scene0000_00, with enough of its faces divided to reach `VERTICES`."""
    room = files.load_room(FLAT)
    columns, faces = np.hstack([room.vertices, room.rgb]), room.faces
    while len(columns) < VERTICES:
        columns, faces = trimesh.remesh.subdivide(columns, faces, np.arange(1000))
    label = np.zeros(len(columns), np.uint8)
    return replace(room, vertices=columns[:, :3], faces=faces, rgb=columns[:, 3:].astype(np.uint8), label=label)


def cost(*arguments):
    """The least CPU seconds, and the gigabytes, of the whole command on one thread."""
    command = [sys.executable, "-m", "scan2part_pipelines", "predict", *arguments]
    environment, usages = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}, []
    for _ in range(REPEATS):
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        usages.append(usage)
    return min(usage.ru_utime + usage.ru_stime for usage in usages), max(usage.ru_maxrss for usage in usages) / 2**20


def speed(home, name, scratch):
    room = large_room()
    for form, saved, kind in ("mesh", room, "json"), ("mesh", room, "glb"), ("cloud", room.cloud(), "ply"):
        scans = [scratch / f"{form}{number}.ply" for number in range(1 + FURTHER_ROOMS)]
        for scan in scans:
            scan.write_bytes(files.ply(saved))
        options = ["--home", home, "--out", scratch / "out", "--format", kind]
        (one_s, gigabytes), (all_s, _) = cost(name, scans[0], *options), cost(name, *scans, *options)
        print(
            f"a {form} of {len(room.vertices):,} vertices, to {kind}: {one_s:.2f} CPU s and {gigabytes:.2f} GB; "
            f"each further room {(all_s - one_s) / FURTHER_ROOMS:.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in forms, speed:
            part(sys.argv[1], [*sys.argv, "demo"][2], Path(scratch))
