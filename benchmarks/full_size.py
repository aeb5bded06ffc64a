"""A build of the real job's size, from the command line: 1,506 scans of 50 m² and 2,477 shapes of 5 MB, on average.

python -m benchmarks.full_size SAMPLES

Each scan is the real sample room, moved and refurnished; nearly one in five has `scene0000_00` beside it. The shapes
are the room's six, subdivided and hard-linked under different ids, so that each is parsed. It needs 20 GB in $TMPDIR.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import distributed
import numpy as np
import psutil
import trimesh

from benchmarks.timing import hardware
from scan2part_core.config.home import Home
from scan2part_core.geometry.transforms import apply
from scan2part_core.store.versions import Versions
from tests import oracle, real, tiny
from tests.browser import browser_page
from tests.pipelines.commands import SCAN2PART, eventually, serving

SCANS, SHAPES, TRIANGLES, PIECES = 1506, 2477, 128_000, 30


def write_template(folder: Path, parts: list, shapenet_from_partnet: np.ndarray) -> None:
    whole = trimesh.util.concatenate(parts)
    pieces, nodes = [], []
    for number, part in enumerate(parts):
        mesh = real.subdivided(part, int(TRIANGLES * part.area / whole.area))
        cuts = np.array_split(np.argsort(mesh.triangles_center[:, 1]), -(-PIECES // len(parts)))
        stems = [f"new-{len(pieces) + cut}" for cut in range(len(cuts))]
        pieces += [mesh.submesh([faces], append=True) for faces in cuts]
        nodes.append({"name": f"group_{number % 3}", "children": [{"name": f"part_{number}", "objs": stems}]})
    for number, piece in enumerate(pieces):
        tiny.write(folder / f"partnet/objs/new-{number}.obj", tiny.obj_text(piece.vertices, piece.faces))
    tiny.write(folder / "partnet/result_after_merging.json", json.dumps([{"name": "root", "children": nodes}]))
    whole = trimesh.util.concatenate(pieces)
    text = tiny.obj_text(apply(shapenet_from_partnet, whole.vertices), whole.faces)
    tiny.write(folder / "shapenet/models/model_normalized.obj", text)


def write_sources(samples: Path, root: Path) -> list[str]:
    record, index = real.room_record(samples), []
    templates = oracle.room_shapes(samples)
    for model, template in templates.items():
        write_template(root / "templates" / model, *template)
    room = oracle.read_scan(samples / "room", real.ROOM)
    beside = trimesh.load_mesh(next(samples.glob("scans/*/*.labels.ply")), process=False).apply_translation([5, 0, 0])
    flat = trimesh.util.concatenate(room[0], beside), np.append(room[1], np.where(beside.vertices[:, 2] < 0.15, 2, 40))

    random, records, made, area_m2 = np.random.default_rng(0), [], {model: [] for model in templates}, 0
    for number in range(SCANS):
        objects = []
        for placed in [*record["aligned_models"], record["aligned_models"][number % 7]]:
            copies = made[placed["id_cad"]]
            if not copies or (len(index) < SHAPES * (number + 1) / SCANS and random.random() < 0.5):
                copies.append(model := f"{len(index):032x}")
                index.append(f"{len(index)} 1 {['Chair', 'Table', 'Bed'][len(index) % 3]} {model} nobody\n")
                for source, to in ("partnet", f"data_v0/{len(index) - 1}"), ("shapenet", f"03001627/{model}"):
                    shutil.copytree(
                        root / "templates" / placed["id_cad"] / source, root / source / to, copy_function=os.link
                    )
            else:
                model = random.choice(copies)
            objects.append(placed | {"catid_cad": "03001627", "id_cad": model})
        scan, scene = flat if number % 50 in range(0, 45, 5) else room, f"scene{number // 2:04}_{number % 2:02}"
        moved = random.uniform(0, 360), random.uniform(-5, 5, 3)
        records.append(real.write_moved(root, scene, scan, record | {"aligned_models": objects}, *moved))
        area_m2 += scan[0].area
    tiny.write(tiny.annotations_file(root), json.dumps(records))
    tiny.write(root / "partnet/all_valid_anno_info.txt", "".join(index))
    shape_mb = np.mean([file.stat().st_size for file in root.glob("shapenet/*/*/models/*.obj")]) / 1e6
    print(f"{SCANS:,} scans of {area_m2 / SCANS:.1f} m²; {len(index):,} shapes of {shape_mb:.1f} MB on each side")
    return [moved["id_scan"] for moved in records]


def command(what: str, home: Home, *words: str) -> float:
    """Run a command, and print its time and the most memory that its processes held together, and one alone."""
    start, together, alone = time.perf_counter(), 0, 0
    process = psutil.Popen(
        [*SCAN2PART, *words, "--home", home.path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in [process, *process.children(recursive=True)]]
            together, alone = max(together, sum(sizes)), max(alone, *sizes[1:], 0)
        time.sleep(0.1)
    assert process.returncode == 0, what
    seconds = time.perf_counter() - start
    print(f"{what}: {seconds:.1f} s; {together / 1e9:.2f} GB in all, {alone / 1e9:.2f} GB a worker", flush=True)
    return seconds


def browse(home: Home) -> None:
    """How long the UI's pages take to show their content, and a saved threshold to become a version."""
    versions = Versions(home.store())
    latest = versions.latest()
    pages = {
        "the graph": ("locations/scan2part_pipelines.definitions/jobs/build", "scan2cad"),
        "the runs": ("runs", latest.run_id[:8]),
        "a run": (f"runs/{latest.run_id}", "RUN_SUCCESS"),
        "voxels_2cm": ("assets/voxels_2cm", "frames without a pose"),
        "dataset": ("assets/dataset", latest.version),
    }
    with browser_page() as page, serving(home) as url:
        page.goto(f"{url}/runs")  # the browser fetches and compiles Dagster's scripts once
        page.get_by_text(latest.run_id[:8]).first.wait_for(timeout=120_000)
        for name, (path, text) in pages.items():
            start = time.perf_counter()
            page.goto(f"{url}/{path}")
            page.get_by_text(text).first.wait_for(state="attached")
            print(f"UI, {name}: {time.perf_counter() - start:.1f} s", flush=True)
        start = time.perf_counter()
        home.update("taxonomy", threshold=50_000)
        eventually(lambda: versions.latest() != latest, 120)
        print(f"UI, from saving a threshold to its version: {time.perf_counter() - start:.1f} s", flush=True)


def new_home(folder: Path, sources: Path, scenes: list[str]) -> Home:
    home = Home.at(folder)
    home.create()
    home.update("sources", root=str(sources), scenes=scenes)
    return home


def main(samples: Path, folder: Path) -> None:
    print(hardware())
    scenes = write_sources(samples, sources := folder / "sources")
    command("2 scans, to compile the kernels", new_home(folder / "warm", sources, scenes[:2]), "build")
    command("150 scans", new_home(folder / "tenth", sources, scenes[:150]), "build")
    command(f"{SCANS:,} scans", home := new_home(folder / "full", sources, scenes), "build")
    files = [file.stat().st_size for file in (home.path / "store").rglob("*") if file.is_file()]
    print(f"store: {sum(files) / 1e9:.2f} GB in {len(files):,} files")
    command("nothing to do", home, "build")
    command("tag", home, "tag", "first")
    home.update("taxonomy", threshold=100_000)
    command("a new threshold", home, "build")
    for words in ["diff", "first"], ["report"], ["gc"], ["verify", "--no-sources"]:
        command(" ".join(words), home, *words)
    browse(home)
    for workers in 1, 2:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with distributed.LocalCluster(n_workers=workers, **options) as cluster:
            home = new_home(folder / f"dask-{workers}", sources, scenes[:300])
            home.update("compute", scheduler=cluster.scheduler_address)
            command(f"300 scans, Dask workers: {workers}", home, "build")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
