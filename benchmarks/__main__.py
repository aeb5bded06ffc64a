"""Measures every figure in the docs again, each beside its peer. It takes about three hours on two cores.

SCAN2PART_SAMPLES=DIR python -m benchmarks [NAME ...]
"""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.timing import hardware

SCAN2PART = "{python} -m scan2part_pipelines"
ONE_THREAD = "env OMP_NUM_THREADS=1 PYTHONPATH=.:training"
RUNS = {
    "voxelize": ["{python} -m benchmarks.voxelize {samples}"],
    "scans": ["{python} -m benchmarks.scans {samples}"],
    "interfaces": ["{python} -m benchmarks.interfaces"],
    "looking": [
        SCAN2PART + " build --sources {samples}/room --home {scratch}/real",
        "{python} -m benchmarks.looking {scratch}/real",
        SCAN2PART + " demo --no-train --scenes 12 --home {scratch}/simulated",
        "{python} -m benchmarks.looking {scratch}/simulated",
    ],
    "demo": [SCAN2PART + " demo --home {scratch}", "{python} -m benchmarks.predict {scratch}"],
    "real-rooms": [
        SCAN2PART + " demo --home {scratch}/demo",
        "{python} -m benchmarks.real_rooms {scratch}/demo",
        "{python} -m benchmarks.whole_loop {scratch}/demo {scratch}/loop",
    ],
    "full-size": ["{python} -m benchmarks.full_size {samples}"],
    "labels": ["{python} -m benchmarks.labels {samples}"],
    "retrieval": [
        "{python} -m benchmarks.retrieval " + part + " {samples} {scratch}" for part in ("real", "simulated", "speed")
    ],
    "simulator": ["{python} -m benchmarks.simulator"],
    "transfer": ["{python} -m benchmarks.transfer {samples} {scratch}"],
    "transfer-training": ["{python} -m benchmarks.transfer_training {scratch}"],
    "clustering": ["{python} benchmarks/clustering.py"],
    "scoring": ["{python} -m benchmarks.scoring"],
    "iam-speed": ["{python} benchmarks/iam_speed.py"],
    "training": [ONE_THREAD + " {python} benchmarks/training.py"],
    "loader": [ONE_THREAD + " {python} -m benchmarks.training_loader {samples}"],
    "busy": ["{python} -m benchmarks.training_busy {scratch}"],
    "minkowski": [
        ONE_THREAD + " tests/parity/run --quiet --capture=no",
        ONE_THREAD + " .venv/parity/bin/python benchmarks/training.py --only minkowski",
    ],
    "recipes": ["{python} benchmarks/recipes.py {scratch}"],
    "iam-ablation": [ONE_THREAD + " {python} benchmarks/iam_ablation.py {scratch}"],
}


def main(names: list[str]) -> None:
    if not (samples := os.environ.get("SCAN2PART_SAMPLES")) or not set(names) <= RUNS.keys():
        sys.exit(f"{__doc__}\nNAME is one of {', '.join(RUNS)}.")
    print(hardware())
    failed = []
    for name in names or RUNS:
        print(f"\n# {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            places, start = {"python": sys.executable, "samples": samples, "scratch": scratch}, time.monotonic()
            commands = ([word.format_map(places) for word in run.split()] for run in RUNS[name])
            if any(subprocess.run(command).returncode for command in commands):
                failed.append(name)
            print(f"({name} took {time.monotonic() - start:.0f} s)", flush=True)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
