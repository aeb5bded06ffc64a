"""Labels real scans by retrieval, fine-tunes the demo's model on them and on simulated rooms, and scores it.

    SCAN2PART_SAMPLES=DIR python -m benchmarks.whole_loop DEMO_HOME DIR [--epochs 8] [--seeds 3]

DEMO_HOME is what `scan2part demo` made. DIR becomes a second home.
"""

import argparse
import shutil
import time
from pathlib import Path

from benchmarks.real_rooms import report, scans_of
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import open_dataset
from scan2part_core.stages.build import Build
from scan2part_training.runs import train

COPIES = 3
"""Of each real scan, so that the few there are make up about a quarter of the voxels."""


def publish(home):
    with Build(home) as build:
        return build.publish().dataset


def make_dataset(demo, home):
    """The demo's scans and the development scans. Only scans that the demo's model was not trained on go to `val`."""
    home.create()
    (local := home.path / "local").mkdir(exist_ok=True)
    for file in scans_of("development"):
        (room := local / file.stem.partition("_")[0]).mkdir(exist_ok=True)
        for copy in range(COPIES):
            shutil.copyfile(file, room / f"{file.stem}-{copy}.ply")
    simulated = open_dataset(demo).scenes
    home.update("store", url=str(demo.path / "store"))
    home.update("voxels", sizes_cm=[5])
    home.update("sources", root=str(demo.path / "sources"), local=str(local))
    home.update("sources", exclude=simulated.scene[simulated.split != "train"].tolist())
    home.update("split", test=0, val=0, keep="")
    for_training = publish(home).version
    home.update("sources", exclude=[])
    home.update("split", val=0.07, keep=for_training)
    return publish(home)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Home.at)
    parser.add_argument("home", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    home = Home.at(options.home)
    dataset = make_dataset(options.demo, home)
    real = dataset.objects[dataset.objects.scene.str.endswith("-0")]
    print(dataset.scenes.split.value_counts().to_dict(), real.groupby(["category", "status"]).size(), sep="\n")

    shutil.copytree(options.demo.models / "demo", home.models / "demo", dirs_exist_ok=True)
    for seed in range(options.seeds):
        name, start = f"seed_{seed}", time.process_time()
        home.update(
            "experiments", name, preset="demo", init="demo", learning_rate=0.003, epochs=options.epochs, seed=seed
        )
        train(home, name)
        print(f"\n{name} took {time.process_time() - start:.0f} CPU s", flush=True)
        report(home, name, "held-out")


if __name__ == "__main__":
    main()
