"""Kills builds at seeded random moments. `python -m tests.scale.faults 50` runs a long series."""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from scan2part_core.store.lock import being_written
from scan2part_core.upkeep.verify import verify
from scan2part_pipelines.instance import open_instance
from tests import tiny
from tests.pipelines.commands import SCAN2PART, answer, eventually, still_running

SCENES = [f"scene{room:04}_00" for room in range(40)]


def start_build(home):
    return psutil.Popen(
        [*SCAN2PART, "build", "--home", home.path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def kill_builds(folder, kills, seed=0):
    """Each build has a new reach, so it has everything to do. One that ends before its kill does not count."""
    home, calm = (tiny.make_home(folder / name, SCENES) for name in ("killed", "calm"))
    home.update("compute", workers=2)
    moments, cut_short, build_s = random.Random(seed), 0, None
    for number in range(400):
        if cut_short == kills:
            break
        for each in home, calm:
            each.update("voxels", reach_m=0.05 + number / 1000)
        build = start_build(home)
        eventually(lambda build=build: being_written(home.path, home.store()) or build.poll() is not None, 120)
        if build_s is None:  # the first is left alone, and tells how long one takes
            started = time.monotonic()
            assert build.wait() == 0
            build_s = time.monotonic() - started
            continue
        time.sleep(moments.uniform(0, 0.8 * build_s))
        workers = []
        with suppress(psutil.NoSuchProcess):
            workers = build.children(recursive=True)
            build.kill()
        if build.wait() == 0:
            build_s *= 0.9
            continue
        cut_short += 1
        assert not still_running(workers, 30)
        assert not being_written(home.path, home.store())
        assert not verify(home, sources=False).faults
        assert answer(home, "build")["version"] == tiny.build(calm)[1].version
        assert not verify(home, sources=False).faults
    with open_instance(home.path / ".dagster") as instance:
        assert all(run.is_finished for run in instance.get_runs())
    return cut_short


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{kill_builds(Path(scratch), int(sys.argv[1]))} builds were killed, and nothing was left broken")
