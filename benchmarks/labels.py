"""What the real samples say of the labels: python -m benchmarks.labels SAMPLES"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from scan2part_core import balanced_split
from scan2part_core.config.home import Home
from scan2part_core.geometry.alignment.fit import align
from scan2part_core.geometry.alignment.pair import HALF_TURN
from scan2part_core.geometry.surface import Surface
from scan2part_core.geometry.transforms import affine
from scan2part_core.stages.align_shape import REJECTED_RESIDUAL
from tests import real, tiny


def room(samples: Path, folder: Path) -> None:
    (home := Home.at(folder)).create()
    home.update("sources", root=str(samples / "room"))
    nearest, fitted = (tiny.build(home, {"voxels": {"transfer": transfer}})[1] for transfer in ("nearest", "fitted"))
    for dataset in nearest, fitted:
        overlap(dataset)
    print(real.fit_report(nearest, fitted).round(4).to_string())


def overlap(dataset) -> None:
    print(f"transfer = {dataset.settings.voxels.transfer}")
    for size_cm in dataset.sizes_cm:
        voxels = dataset.voxels(real.ROOM, size_cm).view("scene")
        theirs = np.isin(voxels.nyu40, real.CHAIR_TABLE_BIN)
        ours, vote = (
            (part & theirs).sum() / (part | theirs).sum() for part in (voxels.part >= 0, voxels.cad_part >= 0)
        )
        print(f"IoU with ScanNet's furniture at {size_cm} cm: {ours:.2f}; the vote alone: {vote:.2f}")
        print(f"  voxels of the door with a part: {(voxels.part[voxels.nyu40 == real.DOOR] >= 0).sum()}")


def different_chairs(samples: Path) -> None:
    chairs = [mesh for category, mesh in real.shapes(samples).values() if category == "Chair"]
    residuals = sorted(
        align(Surface(one), Surface(other.moved(affine(HALF_TURN / 2)))).residual
        for one, other in itertools.combinations(chairs, 2)
    )
    passing = [round(residual, 4) for residual in residuals if residual <= REJECTED_RESIDUAL]
    print(f"Of {len(residuals)} pairs of different chairs, these are not rejected: {passing}")


def split(samples: Path) -> None:
    """The real job's objects, copied as other rooms, with 15 classes of parts for each category."""
    objects = pd.read_csv(samples / "tables/scene_class_counts.csv").pivot(
        index="scene", columns="class", values="count"
    )
    random = np.random.default_rng(0)
    for copies in 1, 11:
        scans = [f"{copy}-{scene}" for copy in range(copies) for scene in objects.index]
        rooms = {scan: scan.rpartition("_")[0] for scan in scans}
        per_object = np.tile(objects.fillna(0), (copies, 15))
        counts = pd.DataFrame(per_object * random.poisson(0.5, per_object.shape), scans)
        start, test = time.process_time(), balanced_split(counts, rooms=rooms) == "test"
        seconds, off = time.process_time() - start, (counts[test].sum() / counts.sum() - 0.2).abs()
        print(f"Splitting {len(set(rooms.values())):,} rooms takes {seconds:.1f} CPU s.")
        print(f"  The median class's test share is off by {off.median():.4f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        room(Path(sys.argv[1]).resolve(), Path(scratch))
    different_chairs(Path(sys.argv[1]))
    split(Path(sys.argv[1]))
