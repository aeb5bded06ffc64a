"""The tuned recipe beside the paper's, on simulated rooms, for equal compute.

    python benchmarks/recipes.py HOME [--seconds 60] [--seeds 3] [--split test] [--only NAME ...]

HOME is a scratch folder, which the first run fills with 80 simulated scans. Without a GPU it trains the small network,
and counts CPU time on one thread; with one, Res16UNet34C and wall time. A short trial sets each recipe's epochs.
"""

import argparse
import time

import numpy as np
import torch

from scan2part_core.config.home import Home
from scan2part_core.simulate import simulate
from scan2part_core.stages.build import Build
from scan2part_training.runs import evaluate, train

GPU = torch.cuda.is_available()
now = time.perf_counter if GPU else time.process_time
SHARED = {"view": "objects", "colour": True, "patience": 0} | ({} if GPU else {"network": "small"})
PAPER = {"preset": "mtt-123-coarse"} | ({} if GPU else {"batch_voxels": 50_000})
CROPS = {} if GPU else {"batch_voxels": 6_000, "crop_m2": 2.5}
RECIPES = {
    "paper": PAPER,
    "paper_crops": PAPER | {"instances": "embedding", "crop_m2": 5} | CROPS,
    "paper_light": PAPER | {"instances": "embedding", "crop_m2": 5, "instance_weight": 0.1} | CROPS,
    "tuned": {"preset": "tuned"} | CROPS,
}
INGREDIENTS = {
    "whole_scans": {"crop_m2": 0} | ({} if GPU else {"batch_voxels": 12_000}),
    "no_warp": {"warp": 0},
    "no_lovasz": {"lovasz": 0},
    "mix": {"mix": 0.5},
    "flat": {"hierarchy": "flat"},
}


def prepare(folder):
    home = Home.at(folder)
    if not home.settings_file.exists():
        simulate(home.path / "sources", scenes=80)
        home.create()
        home.update("voxels", sizes_cm=[5])
        home.update("split", test=0.25, val=0.15)
    with Build(home) as build:
        build.publish()
    return home


def timed_epochs(home, name, keys, epochs):
    """Train anew, with the paper's milestones scaled from its 200 epochs. The times at which epochs start and end."""
    milestones = [max(1, round(epochs * share)) for share in (0.2, 0.4, 0.6)]
    home.update("experiments", name, **SHARED | keys, epochs=epochs, milestones=milestones)
    starts, ends = [], []  # training goes on after the last epoch, to choose the confidence cut

    def note(label, done, _):
        if label.startswith("epoch"):
            (ends if done else starts).append(now())

    train(home, name, force=True, progress=note)
    return [*starts, ends[-1]]


def measure(home, name, options):
    trial = timed_epochs(home, f"{name}_trial", RECIPES[name], 4)
    epochs, runs = max(1, round(options.seconds / np.mean(np.diff(trial)[1:]))), []
    for seed in range(options.seeds):
        times = timed_epochs(home, f"{name}_{seed}", RECIPES[name] | {"seed": seed}, epochs)
        scores = evaluate(home, f"{name}_{seed}", split=options.split)
        runs.append([100 * value for value in [*scores.miou.values(), *scores.ap50.values()]])
        print(
            f"  {name}, seed {seed}: {epochs} epochs in {times[-1] - times[0]:.0f} s:",
            np.round(runs[-1], 1),
            flush=True,
        )
    cells = [
        f"{mean:.1f} ({low:.0f} to {high:.0f})"
        for mean, low, high in zip(np.mean(runs, 0), np.min(runs, 0), np.max(runs, 0), strict=True)
    ]
    print(f"| {name} | {epochs} | {' | '.join(cells)} |", flush=True)
    if name == "tuned":
        ingredients(home, epochs)


def ingredients(home, epochs):
    print("The first seed of `tuned` on val, then with one change: mIoU at levels 1 to 3, and their agreement.")
    for name in "tuned_0", *INGREDIENTS:
        if name in INGREDIENTS:
            timed_epochs(home, name, RECIPES["tuned"] | INGREDIENTS[name], epochs)
        scores = evaluate(home, name, split="val")
        cells = (f"{100 * value:.1f}" for value in [*scores.miou.values(), scores.agreement])
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", default="test")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=RECIPES)
    options = parser.parse_args()
    if not GPU:
        torch.set_num_threads(1)
    home = prepare(options.home)
    print("Simulated rooms. mIoU at levels 1 to 3, then AP50, in percent: the mean over seeds, and the range.")
    for name in options.only:
        measure(home, name, options)
