"""The rows of the IAM paper's Table 1, trained small on simulated rooms: python benchmarks/iam_ablation.py HOME

Every run takes as many steps, and is tested on all the scans of a second simulation, since a few rare objects would
decide a smaller test. Finished runs are kept in HOME, so it can be stopped and resumed.
Further arguments such as `centroid_margin=0.1` change the recipe.
"""

import argparse
import json
import statistics
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from scan2part_core.base.digest import digest_values
from scan2part_core.config.home import Home
from scan2part_core.simulate import simulate
from scan2part_core.stages.point_sets import DatasetSpec, prepare
from scan2part_core.store.clouds import Cloud
from scan2part_training import runs
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.points.assembly import load_predictor
from scan2part_training.points.blocks import Blocks
from scan2part_training.points.inference import BlockOutput, BlockPredictor, assemble
from scan2part_training.points.recipes import ABLATION, SMALL
from scan2part_training.points.scoring import evaluate_clouds

FIGURES = ("ap50", "ap25", "miou", "no beds", "true classes")


def with_sources(home: Home, given: Path | None, scenes: int, seed: int) -> Home:
    home.create()
    sources = given or simulate(home.path / "sources", scenes=scenes, seed=seed).folder
    home.update("sources", root=str(sources.absolute()))
    return home


def label(predictor: BlockPredictor, cloud: Cloud) -> tuple[tuple[Sample, Prediction], ...]:
    """The model's output; and that when the network only groups the points, and the truth classifies them."""
    blocks, known = Blocks(cloud.xyz, cloud.rgb, predictor.network.side_m), cloud.label >= 0

    def told(output: BlockOutput) -> BlockOutput:
        truth = cloud.label[output.rows, None] == np.arange(output.probs.shape[1])
        return output._replace(probs=np.where(known[output.rows, None], truth, output.probs))

    outputs = list(predictor.all_outputs(blocks))
    sample = Sample.of_points(cloud.xyz, cloud.rgb, cloud.label, cloud.instance)
    return tuple((sample, assemble(blocks.xyz, own, predictor.min_sizes)) for own in (outputs, map(told, outputs)))


def run(home: Home, unseen: list[Cloud], keys: dict[str, Any]) -> dict[str, float]:
    changes = {key: value for key, value in keys.items() if key not in ("preset", "seed")}
    name = f"{keys['preset'].replace('-', '_')}_{keys['seed']}_{digest_values(SMALL, changes)[:6]}"
    if not (file := home.path / f"{name}.json").exists():
        home.update("experiments", name, **SMALL | keys)
        runs.train(home, name)
        trained = runs.open_model(home, name)
        model = trained.record
        predictor = load_predictor(trained)
        both = zip(*(label(predictor, cloud) for cloud in unseen), strict=True)
        file.write_text(json.dumps([vars(evaluate_clouds(pairs, model.experiment, model.names)[0]) for pairs in both]))
    found, told = json.loads(file.read_text())
    ap50 = {key: value for key, value in found["per_class"]["ap50"].items() if value is not None}
    print(name, *(f"{key} {100 * value:.0f}," for key, value in ap50.items()), flush=True)
    no_beds = statistics.mean(value for key, value in ap50.items() if key != "bed")
    return found["means"] | {"no beds": no_beds, "true classes": told["means"]["ap50"]}


def spread(values: list[float]) -> str:
    return f"{100 * statistics.mean(values):.1f} ({100 * min(values):.1f} to {100 * max(values):.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Home.at)
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--sources", type=Path, help="simulated sources; by default 72 scans are made in HOME")
    parser.add_argument("--unseen", type=Path, help="those to test on; by default 48 scans of another seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--presets", nargs="+", choices=list(ABLATION), default=list(ABLATION))
    arguments = parser.parse_intermixed_args()
    home, changes = arguments.home, tomllib.loads("\n".join(arguments.changes))
    with_sources(home, arguments.sources, scenes=72, seed=0)
    other = with_sources(Home.at(home.path / "unseen"), arguments.unseen, scenes=48, seed=1)
    points = prepare(other, DatasetSpec("scannet"))
    unseen = [cloud for _, cloud in points.clouds(other.store(), points.items("train", "test"), "1")]

    results = {preset: [] for preset in arguments.presets}
    for seed in arguments.seeds:
        for preset, found in results.items():
            found.append(run(home, unseen, changes | {"preset": preset, "seed": seed}))
    print("\n| preset | AP50 | AP25 | mIoU | AP50 without beds | AP50 given true classes |\n|---|---|---|---|---|---|")
    for preset, found in results.items():
        print(f"| `{preset}` |", " | ".join(spread([means[key] for means in found]) for key in FIGURES), "|")


if __name__ == "__main__":
    main()
