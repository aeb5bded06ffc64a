"""What the real samples say of the labels: python -m benchmarks.labels SAMPLES"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh

from scan2part_core.alignment.fit import align
from scan2part_core.alignment.pair import HALF_TURN
from scan2part_core.alignment.surface import Surface
from scan2part_core.checks import REJECTED_RESIDUAL
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.home import Home
from tests import oracle, real, tiny

CHAIR_TABLE_BIN = (5, 7, 39)  # NYU40: what the real room holds


def overlap(samples: Path, folder: Path) -> None:
    (home := Home.at(folder)).create()
    home.update("sources", root=str(samples / "room"))
    dataset = tiny.build(home)[1]
    for size_cm in dataset.sizes_cm:
        voxels = dataset.voxels(real.ROOM, size_cm).view("scene")
        theirs = np.isin(voxels.nyu40, CHAIR_TABLE_BIN)
        ours, vote = (
            (part & theirs).sum() / (part | theirs).sum() for part in (voxels.part >= 0, voxels.cad_part >= 0)
        )
        print(f"IoU with ScanNet's furniture at {size_cm} cm: {ours:.2f}; the vote alone: {vote:.2f}")


def different_chairs(samples: Path) -> None:
    chairs = {}
    for file in sorted(samples.glob("shapes/*/meta.json")):
        if json.loads(file.read_bytes())["model_cat"] == "Chair":
            mesh = trimesh.util.concatenate(
                [oracle.load_obj(piece) for piece in sorted(file.parent.glob("objs/*.obj"))]
            )
            chairs[file.parent.name] = np.array(mesh.vertices), np.array(mesh.faces, np.int32)
    residuals = sorted(
        align(Surface(Mesh(*one)), Surface(Mesh(vertices @ HALF_TURN / 2, faces))).residual
        for one, (vertices, faces) in itertools.combinations(chairs.values(), 2)
    )
    passing = [round(residual, 4) for residual in residuals if residual <= REJECTED_RESIDUAL]
    print(f"Of {len(residuals)} pairs of different chairs, these are not rejected: {passing}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        overlap(Path(sys.argv[1]).resolve(), Path(scratch))
    different_chairs(Path(sys.argv[1]))
