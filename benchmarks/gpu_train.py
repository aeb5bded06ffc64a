"""Train the recipe comparison and IAM's ablation at full size, on a machine with only torch, Triton, Numba and NumPy.

    python benchmarks/gpu_train.py export HOME rooms.npz      # where scan2part is installed
    python benchmarks/gpu_train.py train rooms.npz [--only NAME ...] [--seeds 3] [--out FILE]

`export` writes the `scene` view of HOME's latest version at 5 cm; an empty HOME first gets 80 simulated scans. `train`
appends each run's test scores to FILE and skips the runs that are there, so it can be stopped and started again. The
recipes' AP50 needs SciPy. Without a GPU the networks are the small ones.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("", "training"))

import numpy as np
import torch
from gpu_recipes import ABLATION, new_task, paper, tuned

from scan2part_training.batches import collate
from scan2part_training.data.levels import by_level, column
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.data.tree import Tree
from scan2part_training.engines import open_engine
from scan2part_training.engines.point_operators import open_operators
from scan2part_training.loop import fit
from scan2part_training.metrics.instance import InstanceEvaluator, min_instance_voxels
from scan2part_training.metrics.semantic import SemanticEvaluator
from scan2part_training.networks.iam import Network
from scan2part_training.networks.pointnet import SHAPES
from scan2part_training.networks.unet import RES16UNET34C, SMALL
from scan2part_training.points.blocks import Blocks
from scan2part_training.points.inference import BlockPredictor
from scan2part_training.points.task import HalvingSchedule, InstanceTask, Room, TrainConfig

GPU = torch.cuda.is_available()
SIZE_CM = 5
RECIPES = {"paper": (paper, "auto"), "tuned": (tuned, "auto"), "tuned-on-torch": (tuned, "torch")}
COLUMNS = {  # as stored, and as used
    "coords": (np.int16, np.int32),
    "features": (np.float16, np.float32),
    "labels": (np.int16, np.int16),
    "instances": (np.int16, np.int32),
}


def export(folder, file):
    from recipes import prepare

    from scan2part_core import open_dataset
    from scan2part_training.data.scans import ScanSet

    dataset = open_dataset(folder if (folder / "scan2part.toml").exists() else prepare(folder))
    arrays, counts = {}, {}
    for split in "train", "val", "test":
        scans = ScanSet(dataset, split, size_cm=SIZE_CM, view="scene", colour=True)
        counts[split] = len(scans)
        for index in range(len(scans)):
            sample = scans[index]
            sample = replace(sample, coords=sample.coords - sample.coords.min(0))
            for name, (stored, _) in COLUMNS.items():
                arrays[f"{split}/{index}/{name}"] = np.asfortranarray(getattr(sample, name), stored)
    origin = {"version": dataset.version, "simulated": dataset.simulated}
    about = {"classes": scans.tree.classes, "branches": scans.tree.branches, "origin": origin, "scans": counts}
    with file.open("wb") as stream:
        np.savez_compressed(stream, about=json.dumps(about), **arrays)


def read_rooms(file):
    def read(scan):
        return Sample(*(np.ascontiguousarray(arrays[f"{scan}/{name}"], used) for name, (_, used) in COLUMNS.items()))

    with np.load(file) as arrays:
        about = json.loads(arrays["about"].item())
        splits = {split: [read(f"{split}/{at}") for at in range(count)] for split, count in about["scans"].items()}
    return Tree(about["classes"], list(map(tuple, about["branches"]))), splits, about["origin"]


def score(predict, samples, tree):
    """mIoU and AP50 at each level that the model predicts."""
    predictions, scores = [predict(sample) for sample in samples], {}
    for level in predictions[0].labels:
        semantic = SemanticEvaluator(len(tree.classes[level]))
        instance = InstanceEvaluator(len(tree.things[level]), min_instance_voxels(SIZE_CM))
        for sample, found in zip(samples, predictions, strict=True):
            labels, ids = sample.labels[:, column(level)], sample.instances[:, column(level)]
            semantic.add(labels, found.labels[level])
            if level in found.instances:
                instance.add(ids, labels, found.instances[level], found.labels[level], found.confidence[level])
        scores[f"mIoU {level}"] = semantic.scores().miou
        if level in predictions[0].instances:
            scores[f"AP50 {level}"] = instance.scores(tree.classes[level]).ap
    return scores


def train_recipe(name, seed, epochs, tree, splits):
    """All recipes have as many epochs, to which the paper's milestones are scaled."""
    recipe, engine = RECIPES[name][0](SIZE_CM), open_engine(RECIPES[name][1])
    milestones = tuple(milestone * epochs // recipe.schedule.epochs or 1 for milestone in recipe.schedule.milestones)
    recipe = recipe._replace(schedule=replace(recipe.schedule, epochs=epochs, milestones=milestones, seed=seed))
    task = new_task(recipe, engine, RES16UNET34C if GPU else SMALL, tree, splits["train"], splits["val"])
    fit(task, recipe.schedule)
    model = task.model.eval()
    if find_spec("scipy"):
        return lambda sample: model.label(collate([sample]), engine)
    return lambda sample: Prediction(by_level(model.predict(collate([sample]), engine).T))


def train_ablation(name, seed, epochs, tree, splits):
    """Objects, from the voxels' centres and colours. The learning rate halves four times; the last epoch is kept."""
    on, device, classes = ABLATION[name], torch.device("cuda" if GPU else "cpu"), len(tree.classes["1"])

    def blocks(sample):
        return Blocks((sample.coords + 0.5) * SIZE_CM / 100, np.rint(127.5 * (sample.features[:, 1:] + 1)), 1.0)

    torch.manual_seed(seed)
    shape, operators = SHAPES["pointnet2" if GPU else "small"], open_operators("auto", device)
    network = Network(shape, classes, operators, context="context" in on, geometry="geometry" in on).to(device)
    rooms = [Room(blocks(sample), sample.labels[:, 0], sample.instances[:, 0]) for sample in splits["train"]]
    config = TrainConfig(
        points=4096 if GPU else 128,
        halve_every=max(1, epochs * sum(len(room.blocks) for room in rooms) // 5),
        focal=(2 if "focal" in on else 0, 1),
        centroid_margin=0.5 if "centroid_loss" in on else None,
    )
    fit(InstanceTask(network, rooms, config), HalvingSchedule(epochs, 0.01, seed=seed, epochs_per_halving=epochs / 5))
    min_sizes = [min_instance_voxels(SIZE_CM) if label in tree.things["1"] else np.inf for label in tree.classes["1"]]
    predictor = BlockPredictor(network.eval(), config.points, config.batch, 0.6, min_sizes)
    return lambda sample: predictor(blocks(sample))


def train(options):
    tree, splits, origin = read_rooms(options.file)
    options.out.touch()
    runs, found = list(map(json.loads, options.out.read_text().splitlines())), {name: [] for name in options.only}
    for seed in range(options.seeds):
        for name in options.only:
            learn, epochs = (train_recipe, options.epochs) if name in RECIPES else (train_ablation, options.iam_epochs)
            keys = {"name": name, "seed": seed, "epochs": epochs, "gpu": GPU} | origin
            if not (run := next((run for run in runs if keys.items() <= run.items()), None)):
                started = time.monotonic()
                scores = score(learn(name, seed, epochs, tree, splits), splits["test"], tree)
                run = keys | {"seconds": round(time.monotonic() - started), "scores": scores}
                runs.append(run)
                with options.out.open("a") as file:
                    file.write(json.dumps(run) + "\n")
                print(json.dumps(run), flush=True)
            found[name].append(run["scores"])
    print("Simulated rooms." if origin["simulated"] else "Real scans.", "Percent: the mean over seeds, and the range.")
    for name, scores in found.items():
        values = {key: 100 * np.array([one[key] for one in scores], float) for key in scores[0]}
        print(name, *(f"| {key} {v.mean():.1f} ({v.min():.1f} to {v.max():.1f})" for key, v in values.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    exporting, training = commands.add_parser("export"), commands.add_parser("train")
    exporting.add_argument("home", type=Path)
    exporting.add_argument("file", type=Path)
    training.add_argument("file", type=Path)
    training.add_argument("--only", nargs="+", choices=[*RECIPES, *ABLATION], default=[*RECIPES, *ABLATION])
    training.add_argument("--seeds", type=int, default=3)
    training.add_argument("--epochs", type=int, default=200)
    training.add_argument("--iam-epochs", type=int, default=40)
    training.add_argument("--out", type=Path, default=Path("gpu_train.jsonl"))
    options = parser.parse_args()
    if options.command == "export":
        export(options.home, options.file)
    else:
        train(options)


if __name__ == "__main__":
    main()
