"""What each further scan and each further shape costs on one core, beside trimesh and Open3D.

python -m benchmarks.voxelize SAMPLES
"""

import json
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import open3d as o3d
import trimesh

from benchmarks.timing import best_s, hardware, use_one_core, versus
from scan2part_core.config.home import Home
from scan2part_core.geometry.alignment.pair import HALF_TURN
from scan2part_core.stages.build import Build
from tests import oracle, real, tiny

SCANS = 8
BASELINE_SAMPLES_PER_FACE = 16  # far too few to pass the tests' 98%, so the comparison favours the baseline
BASELINE_ICP_SAMPLES = 8192


def stage_s(home: Home, stage: str) -> float:
    """The best time of one stage of a real build, with its artifacts and the digests forgotten before each try."""

    def forget() -> None:
        for kind in ("voxels", "vertices", "surveys") if stage == "voxels" else ("shapes",):
            for name in home.store().names(kind):
                home.store().remove(name)
        for file in home.cache.glob("digests-scannet*" if stage == "voxels" else "digests-*net*"):
            file.unlink()

    def run() -> None:
        with Build(home) as build:
            assert build.result(stage).counts.built

    return best_s(run, before=forget)


def new_home(folder: Path) -> Home:
    home = Home.at(folder)
    home.create()
    home.update("compute", workers=1)
    return home


def scans(samples: Path, folder: Path, name: str, scan: tuple, record: dict, shapes: dict) -> None:
    home, sources = new_home(folder), folder / "sources"
    real.copy_shapes(samples, sources)
    records = [real.write_moved(sources, f"scene{n:04}_00", scan, record, 41 * n, [n, -n, 0]) for n in range(SCANS)]
    tiny.write(tiny.annotations_file(sources), json.dumps(records))
    ours = stage_s(home, "voxels") / SCANS
    home.update("voxels", transfer="nearest")
    nearest = stage_s(home, "voxels") / SCANS

    def baseline(icp: bool) -> None:
        for moved in records:
            loaded, furniture = oracle.read_scan(sources, moved["id_scan"]), oracle.place_parts(moved, shapes)
            if icp:
                fit_with_open3d(loaded, furniture, [len(shapes[one["id_cad"]][0]) for one in moved["aligned_models"]])
            options = {"samples_per_face": BASELINE_SAMPLES_PER_FACE, "neighbours": 1}
            closest = oracle.closest_points(loaded[0])
            for size_cm in 5, 2:
                columns = oracle.voxelize(loaded, furniture, size_cm / 100, closest=closest, **options)
                oracle.write(folder / f"baseline-{size_cm}.zarr", columns)

    plain, with_icp = (best_s(partial(baseline, icp), tries=2) / SCANS for icp in (False, True))
    name = f"{name}, {scan[0].area:.0f} m², each scan"
    versus(f"{name}, nearest", nearest, "baseline", plain)
    versus(f"{name}, fitted", ours, "baseline", plain)
    versus(f"{name}, fitted", ours, "baseline with Open3D's ICP", with_icp)


def fit_with_open3d(scan: tuple, furniture: tuple, part_counts: list[int]) -> None:
    """Move each model by robust point-to-plane ICP from the scan's furniture round it, with Open3D's defaults."""
    (mesh, labels), (cad, face_part), registration = scan, furniture, o3d.pipelines.registration
    points, vertices = np.asarray(mesh.vertices)[~np.isin(labels, [1, 2, 22])], np.array(cad.vertices)
    owner = np.repeat(np.arange(len(part_counts)), part_counts)[face_part]
    method = registration.TransformationEstimationPointToPlane(registration.CauchyLoss(0.02))
    for number in range(len(part_counts)):
        faces = np.asarray(cad.faces)[owner == number]
        own = np.unique(faces)
        model = trimesh.Trimesh(vertices, faces, process=False)
        samples, on = trimesh.sample.sample_surface(model, BASELINE_ICP_SAMPLES, seed=0)
        near = ((points > samples.min(axis=0) - 0.1) & (points < samples.max(axis=0) + 0.1)).all(axis=1)
        source, target = (o3d.geometry.PointCloud(o3d.utility.Vector3dVector(p)) for p in (points[near], samples))
        target.normals = o3d.utility.Vector3dVector(model.face_normals[on])
        model_from_scan = registration.registration_icp(source, target, 0.1, np.eye(4), method).transformation
        vertices[own] = trimesh.transform_points(vertices[own], np.linalg.inv(model_from_scan))
    cad.vertices = vertices


def growth(samples: Path, folder: Path, rooms: int) -> None:
    """One scan of several sample rooms in a row, each with its furniture."""
    home, sources, record = new_home(folder), folder / "sources", real.room_record(samples)
    mesh, labels = oracle.read_scan(samples / "room", real.ROOM)
    world_step = oracle.matrix(record["trs"])[:3, 0] * 5
    record["aligned_models"] = [
        model | {"trs": model["trs"] | {"translation": list(model["trs"]["translation"] + n * world_step)}}
        for n in range(rooms)
        for model in record["aligned_models"]
    ]
    row = trimesh.util.concatenate([mesh.copy().apply_translation([5 * n, 0, 0]) for n in range(rooms)])
    real.copy_shapes(samples, sources)
    record = real.write_moved(sources, real.ROOM, (row, np.tile(labels, rooms)), record, 0, [0, 0, 0])
    tiny.write(tiny.annotations_file(sources), json.dumps([record]))
    seconds = stage_s(home, "voxels")
    tracemalloc.start()
    stage_s(home, "voxels")
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    print(f"one scan of {row.area:.0f} m²: {1e3 * seconds:.0f} ms, {peak_mb:.0f} MB allocated")
    tracemalloc.stop()


def shapes(samples: Path, folder: Path, triangles: int) -> None:
    home, sources = new_home(folder), folder / "sources"
    tiny.write_sources(sources, tiny.SCENES[:1], [tiny.CHAIR])
    pieces = sources / "partnet/data_v0" / tiny.CHAIR.anno_id / "objs"
    original = oracle.load_obj(next((samples / "room/shapenet").glob("*/235c8ef29*/models/*.obj")))
    mesh = real.subdivided(trimesh.Trimesh(original.vertices, original.faces), triangles)
    tiny.write(tiny.model_file(sources, tiny.CHAIR), tiny.obj_text(mesh.vertices, mesh.faces))
    for number, faces in enumerate(np.array_split(np.argsort(mesh.triangles_center[:, 1]), len(tiny.CHAIR.boxes))):
        piece = mesh.submesh([faces], append=True)
        tiny.write(pieces / f"new-{number}.obj", tiny.obj_text(2 * piece.vertices @ HALF_TURN + 0.1, piece.faces))
    ours = stage_s(home, "shape_alignments")

    def baseline() -> None:
        partnet = trimesh.util.concatenate([oracle.load_obj(file) for file in pieces.iterdir()])
        shapenet = oracle.load_obj(tiny.model_file(sources, tiny.CHAIR))
        start = np.diag([*np.diag(HALF_TURN) * shapenet.scale / partnet.scale, 1])
        start[:3, 3] = shapenet.bounds.mean(axis=0) - start[:3, :3] @ partnet.bounds.mean(axis=0)
        source, target = (
            o3d.geometry.PointCloud(o3d.utility.Vector3dVector(m.sample(4096))) for m in (partnet, shapenet)
        )
        icp = o3d.pipelines.registration
        icp.registration_icp(source, target, 0.05, start, icp.TransformationEstimationPointToPoint(with_scaling=True))

    theirs, size_mb = best_s(baseline), sum(file.stat().st_size for file in pieces.iterdir()) / 1e6
    versus(f"shape of {size_mb:.1f} MB", ours, "trimesh and Open3D ICP", theirs)


def main(samples: Path) -> None:
    use_one_core()
    print(hardware())
    record, room_shapes = real.room_record(samples), oracle.room_shapes(samples)
    large = trimesh.load_mesh(next(samples.glob("scans/*/*.labels.ply")), process=False)
    inputs = {
        "sample room": oracle.read_scan(samples / "room", real.ROOM),
        "scene0000_00 with that furniture": (large, np.where(large.vertices[:, 2] < 0.15, 2, 40)),
    }
    for name, scan in inputs.items():
        with tempfile.TemporaryDirectory() as folder:
            scans(samples, Path(folder), name, scan, record, room_shapes)
    for rooms in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            growth(samples, Path(folder), rooms)
    for triangles in 85_000, 250_000:
        with tempfile.TemporaryDirectory() as folder:
            shapes(samples, Path(folder), triangles)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
