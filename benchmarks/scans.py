"""The scan reader: its speed, how often it finds the pose of real rooms, and how a cloud's voxels compare to a mesh's.

python -m benchmarks.scans SAMPLES
"""

import sys
import time
import timeit
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.timing import use_one_core
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.normals import surfels
from scan2part_core.geometry.room_cues import UNITS_M
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.upright import UnknownPose
from scan2part_core.io.scan_reader import read_scan
from scan2part_core.voxels.grid import rows_at
from scan2part_core.voxels.voxelize import NO_FURNITURE, voxelize
from tests.scans import files


def speed(room: files.Room) -> None:
    print(f"Reading {len(room.vertices):,} vertices and {len(room.faces):,} triangles")
    for variant in (
        "float32",
        "cloud",
        "obj",
        "obj with a texture",
        "glb with a texture",
        "draco",
        "laz on a map",
        "pcd",
    ):
        _, name, data, sidecars = files.VARIANTS[variant](room)
        read = partial(read_scan, data, name, sidecar=sidecars.get)
        print(f"  {variant}: {min(timeit.repeat(read, timer=time.process_time, number=1)):.2f} CPU s")


def outcome(room: files.Room) -> str:
    try:
        linear = (read_scan(files.ply(room), "room.ply").scan_from_file @ room.file_from_clean)[:3, :3]
    except UnknownPose:
        return "asked"
    return "right" if np.allclose(linear[2], [0, 0, 1], atol=np.sin(np.radians(6))) else "wrong"


def poses(rooms: list[files.Room]) -> None:
    rng, any_axes = np.random.default_rng(1), Rotation.create_group("O").as_matrix()
    for title, axes in ("+z or +y up", np.array([np.eye(3), files.Y_UP])), ("any axis up", any_axes):
        counts = {"with labels": Counter[str](), "without": Counter[str]()}
        for room in rooms:
            for unit_m in UNITS_M.values():
                moved = room.moved(rng.choice(axes) @ files.tilt(rng.uniform(0, 20), rng.uniform(0, 7)) / unit_m)
                counts["with labels"][outcome(moved)] += 1
                counts["without"][outcome(replace(moved, label=0 * moved.label))] += 1
        print(f"{len(rooms)} scans in five units, tilted by up to 20°, {title}: {counts}")


def clouds(room: files.Room) -> None:
    mesh = Scan(Mesh(room.vertices, room.faces.astype(np.int32)), room.rgb, room.label.astype(np.uint8))
    points, normals, faces = mesh.mesh.scatter(50_000, np.random.default_rng(0))
    cloud = Scan(Mesh(points, files.NO_FACES), mesh.rgb[room.faces[faces, 0]], mesh.nyu40[room.faces[faces, 0]])
    truth, voxels = (voxelize(scan, NO_FURNITURE, 2, 0) for scan in (mesh, cloud))
    rows = rows_at(voxels.coords, 2, (truth.coords + 0.5) * 0.02)
    shared, rows = rows >= 0, rows[rows >= 0]
    print(
        f"50,000 points on {np.linalg.norm(mesh.mesh.crosses(), axis=1).sum() / 2:.0f} m²: "
        f"{np.mean(np.sum(surfels(points).point_normals * normals, axis=1) > 0):.0%} of normals on the right side; "
        "at 2 cm, "
        f"{shared.mean():.0%} of the mesh's voxels, {1 - len(rows) / len(voxels):.0%} extra, median sdf error "
        f"{1e3 * np.median(np.abs(voxels.sdf[rows] - truth.sdf[shared])):.1f} mm, "
        f"same nyu40 {np.mean(voxels.nyu40[rows] == truth.nyu40[shared]):.0%}"
    )


def main(samples: Path) -> None:
    use_one_core()
    small, large = (files.load_room(path) for path in sorted(samples.glob("room*/scannet/scans/*/*_vh_clean_2.ply")))
    speed(large)
    scans = [read_scan(path.read_bytes(), path.name).scan for path in sorted(samples.glob("rooms/local/*.ply"))]
    poses([large, *(files.Room(scan.mesh.vertices, files.NO_FACES, scan.rgb, scan.nyu40) for scan in scans)])
    clouds(small)
    clouds(large)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
