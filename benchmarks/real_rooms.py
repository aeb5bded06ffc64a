"""Scores models on real ScanNet rooms, against ScanNet's own labels.

    SCAN2PART_SAMPLES=DIR python -m benchmarks.real_rooms HOME [NAME ...] [--split held-out|development]

HOME holds the trained `scene` models NAME, by default `demo`; `scan2part demo --home HOME` makes one.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

from scan2part_core.io.ply import parse_ply
from scan2part_training.metrics.instance import InstanceEvaluator
from scan2part_training.runs import Predictor

ROOMS = {
    "development": ("scene0000", "scene0001", "scene0007"),
    "held-out": ("scene0003", "scene0005", "scene0006", "scene0009"),
}
"""Nothing is trained or tuned on the held-out rooms."""
CLASSES = {"Chair": (5, 6), "Table": (7, 14), "StorageFurniture": (3, 10, 15, 17, 32), "Bed": (4,)}
"""The NYU40 classes of each."""
IN_THE_MEAN = ["Chair", "Table", "StorageFurniture"]
UNSCORED = (0, 12)
"""Unlabelled vertices; and counters, which are a part of a cabinet in PartNet and a class apart in ScanNet."""
OTHER = len(CLASSES)


def scans_of(split):
    files = sorted(Path(os.environ["SCAN2PART_SAMPLES"], "rooms/local").glob("*.ply"))
    return [file for file in files if file.stem.startswith(ROOMS[split])]


def read_truth(file):
    """Each vertex's position in CLASSES, OTHER, or -1 if it is not scored; and its instance, or -1."""
    vertex = parse_ply(file.read_bytes()).vertex
    labels = np.where(np.isin(vertex["label"], UNSCORED), -1, OTHER)
    for number, nyu40 in enumerate(CLASSES.values()):
        labels[np.isin(vertex["label"], nyu40)] = number
    return labels, np.where((labels >= 0) & (labels < OTHER), vertex["instance"].astype(int) - 1, -1)


def labels_of(prediction):
    numbers = [list(CLASSES).index(name) if name in CLASSES else OTHER for name in prediction.classes["1"]]
    return np.array([*numbers, OTHER])[prediction.labels["1"]]


def score(predictor, files):
    """A row for each class, pooled over the scans. AP50 ranks every object; the rest is at the default cut.

    A false object is a reported one that has no true object of its class to itself, at an IoU of 0.5.
    """
    confusion, reported = np.zeros((OTHER + 1, OTHER + 1), int), np.zeros(OTHER, int)
    ranked, kept = InstanceEvaluator(OTHER), InstanceEvaluator(OTHER)
    for file in files:
        labels, instances = read_truth(file)
        usual, every = (predictor(file, up="+z", unit_m=1, min_confidence=cut) for cut in (None, 0))
        np.add.at(confusion, (labels[labels >= 0], labels_of(usual)[labels >= 0]), 1)
        reported += [sum(found.class_name == name for found in usual.objects) for name in CLASSES]
        for evaluator, prediction in (kept, usual), (ranked, every):
            evaluator.add(
                instances, labels, prediction.instances["1"], labels_of(prediction), prediction.confidence["1"]
            )
    right, union = confusion.diagonal(), confusion.sum(0) + confusion.sum(1) - confusion.diagonal()
    found = np.rint(np.nan_to_num(np.array(kept.scores(list(CLASSES)).class_recall, float)) * kept.num_true).astype(int)
    columns = {
        "IoU": (right / union.clip(1))[:OTHER],
        "AP50": np.array(ranked.scores(list(CLASSES)).class_ap, float),
        "true objects": kept.num_true,
        "reported": reported,
        "false": reported - found,
    }
    return pd.DataFrame(columns, list(CLASSES))


def report(home, name, split):
    files = scans_of(split)
    table = score(Predictor(home, name), files)
    main = table.loc[IN_THE_MEAN]
    print(f"\n{name}, on {len(files)} scans of the {len(ROOMS[split])} {split} rooms\n{table.round(2).to_string()}")
    print(
        f"Without beds: mean IoU {main['IoU'].mean():.3f}, mean AP50 {main['AP50'].mean():.3f}, "
        f"{main['reported'].sum() / main['true objects'].sum():.2f} times as many objects as there are. "
        f"With beds: {table['false'].sum() / len(files):.1f} false objects a scan."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home")
    parser.add_argument("names", nargs="*", default=["demo"])
    parser.add_argument("--split", choices=ROOMS, default="held-out")
    options = parser.parse_args()
    for name in options.names:
        report(options.home, name, options.split)
