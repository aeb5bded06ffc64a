"""`scan2part score scannet-instance` beside a direct per-mask NumPy scorer: python -m benchmarks.scoring

Both read the same files: 20 made-up scans of ScanNet's size. Times are CPU seconds; the command's include its start.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import hardware
from scan2part_training.protocols import scannet
from scan2part_training.protocols.columns import integers_text, mask_text
from scan2part_training.protocols.masks import Masks
from tests.protocols import direct

SCANS, POINTS, INSTANCES, PREDICTIONS = 20, 150_000, 32, 50


def write_scans(folder: Path) -> list[str]:
    rng, names = np.random.default_rng(0), [f"scene{number:04}_00.txt" for number in range(SCANS)]
    (folder / "pred/masks").mkdir(parents=True)
    (folder / "gt").mkdir()
    for name in names:
        truth, masks, labels, confidences = direct.random_scan(rng, POINTS, INSTANCES, PREDICTIONS)
        (folder / "gt" / name).write_bytes(integers_text(truth))
        for number, mask in enumerate(masks):
            (folder / f"pred/masks/{number}_{name}").write_bytes(mask_text(np.flatnonzero(mask), POINTS))
        listed = (f"masks/{number}_{name} {labels[number]} {confidences[number]}\n" for number in range(PREDICTIONS))
        (folder / "pred" / name).write_text("".join(listed))
    return names


def children_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    with tempfile.TemporaryDirectory() as place:
        names = write_scans(folder := Path(place))
        words = ["score", "scannet-instance", folder / "pred", folder / "gt", "--json"]
        before_s = children_s()
        ours = json.loads(subprocess.check_output([sys.executable, "-m", "scan2part_pipelines", *words]))
        ours_s, start = children_s() - before_s, time.process_time()
        scans = [direct.read_scan(folder / "pred" / name, folder / "gt" / name) for name in names]
    read = time.process_time()
    theirs = direct.score(scans)
    scored = time.process_time()
    scannet.instance((truth, Masks.of_table(*map(np.array, found))) for truth, *found in scans)
    in_memory_s = time.process_time() - scored
    assert all(abs(ours[key] - value) < 1e-9 for key, value in theirs.items())
    print(hardware())
    print(f"From files: {ours_s:.2f} s; direct: {scored - start:.2f} s; {(scored - start) / ours_s:.1f}x")
    print(f"From masks in memory: {in_memory_s:.2f} s; direct: {scored - read:.2f} s")


if __name__ == "__main__":
    main()
