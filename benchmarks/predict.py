"""`predict` on real scans: a model's IoU against ScanNet's own labels, and the time and memory of the full network.

    SCAN2PART_SAMPLES=DIR python benchmarks/predict.py HOME [NAME]

HOME holds a trained `scene` model NAME, by default `demo`; `scan2part demo --home HOME` makes one.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from scan2part_core.config.home import Home
from scan2part_core.io.ply import parse_ply
from scan2part_training.experiment.run import Run
from scan2part_training.loop.checkpoint import save_tensors
from scan2part_training.runs import find_run, predict
from scan2part_training.voxels.assembly import new_segmenter

SAMPLES = Path(os.environ["SCAN2PART_SAMPLES"])
ROOM = SAMPLES / "room/scannet/scans/scene0470_00/scene0470_00_vh_clean_2"
FLAT = SAMPLES / "scans/scene0000_00/scene0000_00_vh_clean_2.labels.ply"
NYU40 = {"Chair": 5, "Table": 7}


def accuracy(home, name):
    """Over the vertices that ScanNet labels."""
    truth = parse_ply(Path(f"{ROOM}.labels.ply").read_bytes()).vertex["label"]
    prediction = predict(home, name, f"{ROOM}.ply")
    for category, nyu40 in NYU40.items():
        true, given = truth == nyu40, (prediction.labels["1"] == prediction.classes["1"].index(category)) & (truth > 0)
        print(f"scene0470_00, {category}: IoU {(true & given).sum() / (true | given).sum():.3f}")


def cost(home, name, scratch):
    """The command, on one thread. The weights are random, so the votes for instances are as scattered as can be."""
    model, full = find_run(home, name).record, Home.at(scratch)
    model = model.model_copy(
        update={"experiment": model.experiment.model_copy(update={"network": "res16unet34c"}), "weights_digest": ""}
    )
    full.create()
    torch.manual_seed(0)
    save_tensors(full.models / name / model.weights, new_segmenter(model).state_dict())
    Run(name, full.models / name, model).save()

    out = scratch / "out.ply"
    command = [sys.executable, "-m", "scan2part_pipelines", "predict", name, FLAT, "--out", out, "--home", scratch]
    started = time.perf_counter()
    process = subprocess.Popen(
        command, env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}, stdout=subprocess.DEVNULL
    )
    usage, wall_s = os.wait4(process.pid, 0)[2], time.perf_counter() - started
    before, after = (parse_ply(file.read_bytes()) for file in (FLAT, out))
    print(
        f"scene0000_00, Res16UNet34C at {model.experiment.size_cm} cm: {wall_s:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU time, {usage.ru_maxrss / 2**20:.2f} GB; "
        f"{len(after.positions()):,} vertices, in order: {np.array_equal(before.positions(), after.positions())}; "
        f"{(after.vertex['label_1'] >= 0).mean():.0%} furniture"
    )


if __name__ == "__main__":
    home, name = Home.at(sys.argv[1]), [*sys.argv, "demo"][2]
    accuracy(home, name)
    with tempfile.TemporaryDirectory() as scratch:
        cost(home, name, Path(scratch))
