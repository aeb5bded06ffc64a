"""The demo's network, trained on fitted and on nearest labels, and scored against the simulator's exact truth.

python -m benchmarks.transfer_training HOME [--scenes 48] [--seeds 3] [--epochs N]

HOME is a scratch folder. Both versions have the same rooms in each split and the same classes. The networks see
whole scenes, so neither is told by its labels which voxels are furniture, and both are scored on the same voxels.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.transfer import true_paths
from scan2part_core.config.home import Home
from scan2part_core.labels.taxonomy import LEVELS
from scan2part_core.simulate import simulate
from scan2part_core.stages.build import Build
from scan2part_training.metrics.semantic import SemanticEvaluator
from scan2part_training.runs import evaluate, train

SIZE_CM = 5


def exact_scores(home: Home, dataset, name: str) -> dict[str, float]:
    """mIoU at each level, with all that is no furniture as one more class."""
    names = {level: dataset.taxonomy.targets(level, "scene") for level in LEVELS}
    evaluators = {level: SemanticEvaluator(len(names[level])) for level in LEVELS}
    with tempfile.TemporaryDirectory() as folder:
        evaluate(home, name, out=folder)
        for file in Path(folder).glob("*.npz"):
            voxels, predicted = dataset.voxels(file.stem, SIZE_CM).view("scene"), np.load(file)
            assert np.array_equal(predicted["coords"], voxels.coords)
            true, counted = true_paths(home.path / "sources", dataset, voxels)
            paths, row = np.unique(true[counted], return_inverse=True)
            for level, evaluator in evaluators.items():
                labels = [dataset.taxonomy.label(path, level) if path else len(names[level]) - 1 for path in paths]
                evaluator.add(np.array(labels)[row], predicted[f"label_{level}"][counted])
    return {f"mIoU {level}": evaluators[level].scores(names[level]).miou for level in LEVELS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home")
    parser.add_argument("--scenes", type=int, default=48)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, help="by default the demo's")
    options = parser.parse_args()
    home, rows, first = Home.at(options.home), [], ""
    simulate(home.path / "sources", scenes=options.scenes, seed=15)
    home.create()
    home.update("voxels", sizes_cm=[SIZE_CM])
    recipe = {"preset": "demo", "view": "scene"} | ({"epochs": options.epochs} if options.epochs else {})
    for transfer in "nearest", "fitted":
        home.update("voxels", transfer=transfer)
        home.update("taxonomy", keep=first)
        home.update("split", test=0.25, val=0.1, keep=first)
        with Build(home) as build:
            dataset = build.publish().dataset
        first = first or dataset.version
        for seed in range(options.seeds):
            home.update("experiments", name := f"{transfer}_{seed}", **recipe, seed=seed)
            train(home, name)
            rows.append({"transfer": transfer, "seed": seed} | exact_scores(home, dataset, name))
            print(rows[-1], flush=True)
    print("Simulated rooms, test split, against the exact truth:")
    print(pd.DataFrame(rows).drop(columns="seed").groupby("transfer").agg(["mean", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
