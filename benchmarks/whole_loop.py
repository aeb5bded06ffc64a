"""Labels real scans by retrieval, trains the demo's model further on them and on simulated rooms, and scores it.

    SCAN2PART_SAMPLES=DIR python -m benchmarks.whole_loop DEMO_HOME DIR [--seeds 3]

DEMO_HOME is what `scan2part demo` made. DIR becomes a second home; finished work in it is used again.
"""

import argparse
import os
import shutil
import time
from pathlib import Path

from benchmarks.real_rooms import ROOMS, report, scans_of
from scan2part_core.config.home import Home
from scan2part_core.simulate import simulate
from scan2part_core.stages.build import Build
from scan2part_training.runs import train

SIMULATED, VALIDATION = 144, 12
COPIES = 6
"""Of each real scan, so that the few there are make up about a quarter of the voxels."""


def publish(home):
    with Build(home) as build:
        return build.publish().dataset


def make_datasets(home):
    """A version of simulated rooms, and one with the development scans too. Only simulated rooms go to `val`."""
    home.create()
    shapes, local, sources = (home.path / name for name in ("shapes", "local", "sources"))
    shutil.unpack_archive(Path(os.environ["SCAN2PART_SAMPLES"], "library/partnet/data_v0.zip"), shapes)
    if not (sources / "SIMULATED").exists():
        simulate(sources, scenes=SIMULATED, seed=17, shapes=shapes / "data_v0", workers=1)
    real = []
    for file in scans_of("development"):
        (room := local / file.stem.partition("_")[0]).mkdir(parents=True, exist_ok=True)
        real += [shutil.copyfile(file, room / f"{file.stem}-{copy}.ply").stem for copy in range(COPIES)]
    held_back = sorted(folder.name for folder in (sources / "scannet/scans").iterdir())[-VALIDATION:]
    home.update("voxels", sizes_cm=[5])
    home.update("compute", workers=1)
    home.update("sources", local=str(local), exclude=held_back)
    home.update("split", test=0, val=0, keep="")
    for_training = publish(home).version
    home.update("sources", exclude=[])
    home.update("split", val=0.06, keep=for_training)
    both = publish(home)
    home.update("sources", exclude=real)
    home.update("split", keep=both.version)
    return publish(home), both


def train_and_report(home, name, split, **settings):
    start = time.process_time()
    home.update("experiments", name, preset="demo", test_rotations=4, **settings)
    train(home, name)
    print(f"\n{name} took {time.process_time() - start:.0f} CPU s", flush=True)
    report(home, name, split)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Home.at)
    parser.add_argument("home", type=Home.at)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", choices=ROOMS, default="held-out")
    options = parser.parse_args()
    home, start = options.home, time.process_time()
    simulated, both = make_datasets(home)
    real = both.objects[both.objects.scene.str.endswith("-0")]
    print(both.scenes.split.value_counts().to_dict(), real.groupby(["category", "status"]).size(), sep="\n")
    print(f"The datasets took {time.process_time() - start:.0f} CPU s", flush=True)

    shutil.copytree(options.demo.models / "demo", home.models / "demo", dirs_exist_ok=True)
    train_and_report(home, "simulated", options.split, dataset=simulated.version, init="demo", epochs=20)
    for seed in range(options.seeds):
        settings = {"dataset": both.version, "init": "simulated", "learning_rate": 0.002, "epochs": 4, "seed": seed}
        train_and_report(home, f"seed_{seed}", options.split, **settings)


if __name__ == "__main__":
    main()
