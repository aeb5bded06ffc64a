"""Retrieval's accuracy and speed: python -m benchmarks.retrieval {real,simulated,speed} SAMPLES SCRATCH

Each part builds its home in SCRATCH, or finds it built. The method was developed on the simulator's seed 101 and on the
real rooms 0000, 0001 and 0003.
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset
from scan2part_core.geometry.scan_points import ScanPoints
from scan2part_core.io.ply import parse_ply
from scan2part_core.labels.retrieval.categories import Kind
from scan2part_core.labels.retrieval.library import Library, main_part
from scan2part_core.labels.retrieval.marked import marked_rows
from scan2part_core.labels.retrieval.search import retrieve
from scan2part_core.labels.retrieval.target import Target
from scan2part_core.simulate import read_truth, simulate
from scan2part_core.simulate.inventory import draw_inventory
from scan2part_core.simulate.writers.models import write_partnet
from scan2part_core.sources.partnet.shapes import INDEX
from scan2part_core.sources.protocols import marked_objects
from scan2part_core.stages.build import Build
from scan2part_core.store.libraries import read_library
from tests import tiny

SCANS, ROOMS_SEED, LIBRARY_SEED, LIBRARY_ROOMS = 30, 202, 303, 180
DEVELOPMENT_ROOMS = "0000", "0001", "0003"
NYU40_CHAIR, NYU40_TABLE = 5, 7


def real(samples: Path, scratch: Path) -> None:
    ds = tiny.build(_home(scratch / "real", local=samples / "rooms/local", partnet=samples / "library/partnet"))[1]
    objects = ds.objects.merge(pd.read_csv(samples / "tables/scannet_objects.csv.gz"), on=["scene", "instance"])
    objects["rooms"] = np.where(objects.scene.str[5:9].isin(DEVELOPMENT_ROOMS), "development", "held out")
    fronts = [
        np.nan if pose is None else np.degrees(np.arctan2(pose[6], pose[2])) for pose in objects.scan_from_partnet
    ]
    objects["within 20°"] = ((fronts - objects.front_deg + 180) % 360 - 180).abs() <= 20
    faced = objects[objects.front_deg.notna()]
    print("Chairs and sofas that face the right way; one that is left out counts as wrong:")
    seats = faced[faced.category == "Chair"]
    print(seats.groupby(["rooms", seats.name.str.endswith("chair")])["within 20°"].agg(["sum", "count"]))
    print("Storage:", faced[faced.category == "StorageFurniture"]["within 20°"].agg(["sum", "count"]).tolist())

    files = [samples / f"rooms/local/{scene}.ply" for scene in ds.scenes.scene]
    label = np.concatenate([parse_ply(file.read_bytes()).vertex["label"] for file in files])
    labelled = np.concatenate([ds.vertices(scene).part >= 0 for scene in ds.scenes.scene])
    for name, nyu40 in {"chair": [NYU40_CHAIR], "table": [NYU40_TABLE], "both": [NYU40_CHAIR, NYU40_TABLE]}.items():
        print(f"Points with a part, {name}: {labelled[np.isin(label, nyu40)].mean():.3f}")
    print(ds.objects.groupby(["category", "status"]).size())


def simulated(samples: Path, scratch: Path) -> None:
    for name, partnet in {"simulated": _simulated_library(scratch), "mixed": samples / "library/partnet"}.items():
        print(f"\nSimulated rooms, with the library {partnet}")
        home = _simulated_home(scratch, name, partnet)
        _score(tiny.build(home)[1], scratch)
        start = time.process_time()
        tiny.build(home)
        print(f"A build with nothing to do: {time.process_time() - start:.2f} s of CPU time")


def _score(ds: Dataset, scratch: Path) -> None:
    rows = []
    for scene in ds.scenes.scene:
        vertices, truth = ds.vertices(scene), read_truth(scratch / "rooms", scene)
        objects = ds.objects[ds.objects.scene == scene]
        confidence = dict(zip(objects.object, objects.confidence, strict=True))
        paths = [part.path for part in vertices.parts] + [""]
        columns = {
            "category": np.char.partition(truth.path, "/")[:, 0],
            "main": _main_parts(paths)[vertices.part] == _main_parts(truth.part_path.tolist())[truth.part],
            "exact": np.array(paths)[vertices.part] == truth.path,
            "confidence": np.array([confidence[part.object] for part in vertices.parts] + [np.nan])[vertices.part],
        }
        rows.append(pd.DataFrame(columns)[truth.part >= 0])
    table = pd.concat(rows)
    print("Furniture vertices with the right part; one with no part counts as wrong:")
    print(table[["main", "exact"]].mean().round(3).to_dict(), f"unlabelled: {table.confidence.isna().mean():.3f}")
    for groups in table.category, pd.cut(table.confidence, [0, 0.6, 0.8, 0.9, 0.95, 1]):
        shares = table.groupby(groups, observed=True).agg(
            share=("main", "size"), main=("main", "mean"), exact=("exact", "mean")
        )
        print(shares.assign(share=shares.share / len(table)).round(3))
    print(ds.objects.status.value_counts().to_dict())


def speed(samples: Path, scratch: Path) -> None:
    """Real chairs, against the simulated library of chairs repeated to each size."""
    with Build(_simulated_home(scratch, "simulated", _simulated_library(scratch))) as build:
        chairs = read_library(build.store, build.result("library").indexes["Chair"].name)
    with Build(_home(scratch / "real", local=samples / "rooms/local", partnet=samples / "library/partnet")) as build:
        scans, marked, objects = build.result("catalog").scans, marked_objects(build.sources), []
    for scene in "scene0001_01", "scene0005_00", "scene0006_00":
        points = ScanPoints.of(scan := scans[scene].ref.read())
        rows = marked_rows(scan, points, marked[scene])
        objects += [(points, rows[one.number]) for one in marked[scene] if one.nyu40 == NYU40_CHAIR]
    for count in 1000, 10_000:
        library, times = _repeated(chairs, count), []
        for points, own in objects[:1] + objects:
            start = time.process_time()
            retrieve(Target.of(points, own), Kind("Chair"), library)
            times.append(time.process_time() - start)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{count:,} shapes: {1e3 * np.mean(times[1:]):.0f} ms of CPU time an object; peak {peak_gb:.2f} GB")


def _home(path: Path, **folders: Path) -> Home:
    (home := Home.at(path)).create()
    home.update("sources", **{name: str(folder) for name, folder in folders.items()})
    home.update("compute", workers=1)
    return home


def _simulated_library(scratch: Path) -> Path:
    """The furniture of other rooms."""
    if not (index := scratch / "library/partnet" / INDEX).exists():
        models = dict.fromkeys(model for room in range(LIBRARY_ROOMS) for model in draw_inventory(LIBRARY_SEED, room))
        index.write_text("".join([write_partnet(scratch / "library", model) for model in models if model.anno_id]))
    return index.parent


def _simulated_home(scratch: Path, name: str, partnet: Path) -> Home:
    """Its rooms have instances, and no Scan2CAD."""
    if not (scratch / "rooms").exists():
        simulate(scratch / "rooms", scenes=SCANS, seed=ROOMS_SEED)
    home = _home(scratch / name, scannet=scratch / "rooms/scannet", partnet=partnet)
    home.update("placement", retrieve_missing=True)
    home.update("voxels", sizes_cm=[5])
    return home


def _main_parts(paths: list[str]) -> np.ndarray:
    return np.array([*map(main_part, paths), ""])


def _repeated(library: Library, count: int) -> Library:
    rows = np.arange(count) % len(library)
    by_shape = ("points", "normals", "path", "size", "area", "unit_from_partnet")
    return replace(
        library, misfit=library.misfit.take(rows, 1), **{key: getattr(library, key)[rows] for key in by_shape}
    )


if __name__ == "__main__":
    part = {"real": real, "simulated": simulated, "speed": speed}[sys.argv[1]]
    part(Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve())
