"""Every feature beside its floor: from Python, the command line and Dagster's UI, on few and on many simulated scans.

python -m benchmarks.interfaces

Python times are of a warm process. A command includes its start. The UI's time runs from the request to the run's end.
A floor is the time to read a feature's input files and write its output files, or the time that its network takes.
"""

import contextlib
import io
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import dagster as dg
import zarr
from dagster_graphql import DagsterGraphQLClient
from torch.utils.data import DataLoader

from benchmarks.timing import best_s, hardware, versus
from scan2part_core import open_dataset
from scan2part_core.config.home import Home
from scan2part_core.upkeep.diff import diff
from scan2part_pipelines.cli import main as scan2part
from scan2part_training import runs
from scan2part_training.batches import collate
from scan2part_training.data import PartDataset
from scan2part_training.loop.step import Step
from scan2part_training.voxels.segmenter import Segmenter
from tests import tiny
from tests.pipelines.commands import eventually, serving

COMMAND = str(Path(sys.executable).with_name("scan2part"))
SEED = 2028  # used nowhere else


@dataclass(frozen=True)
class Feature:
    words: Sequence[object]
    floor: Callable[[Callable[[], object]], float]  # it is given the Python call, after that has run
    python: Callable[[], object] | None = None  # by default, the command's own function
    makes: Path | None = None  # deleted before each run
    in_dagster: tuple[str, list[str] | None] | None = None  # its job and assets

    def forget(self) -> None:
        if self.makes:
            shutil.rmtree(self.makes, ignore_errors=True)


def process_s(*command: object, tries: int = 1, before: Callable[[], object] = lambda: None) -> float:
    return best_s(lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True), tries, before)


def files(folder: Path, *patterns: str) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern) if file.is_file()]


def moving(folder: Path, reads: Iterable[str] = (), writes: Iterable[str] = ()) -> Callable[[object], float]:
    def floor(_: object) -> float:
        inputs, outputs = files(folder, *reads), [file.read_bytes() for file in files(folder, *writes)]
        with tempfile.TemporaryDirectory() as scratch:
            writing = best_s(lambda: [Path(scratch, str(n)).write_bytes(data) for n, data in enumerate(outputs)], 1)
        return best_s(lambda: [len(file.read_bytes()) for file in inputs]) + writing

    return floor


def inside(owner: type, methods: str, before: Callable[[], object] = lambda: None) -> Callable[[Callable], float]:
    def floor(run: Callable[[], object]) -> float:
        times = []

        def timing(original: Callable) -> Callable:
            def timed(*arguments: object) -> object:
                start, result = time.perf_counter(), original(*arguments)
                times.append(time.perf_counter() - start)
                return result

            return timed

        before()
        with mock.patch.multiple(owner, **{name: timing(getattr(owner, name)) for name in methods.split()}):
            run()
        return sum(times)

    return floor


def features(home: Home, scenes: int) -> Iterable[tuple[str, Feature]]:
    """Each needs those before it to have run."""
    root, out, sources = home.path, home.path / "out", home.path / "sources"
    source_files = ["sources/**/*.ply", "sources/**/*.obj", "sources/scan2cad/*", "sources/partnet/data_v0/*/result*"]
    words = ["simulate", sources, "--scenes", scenes, "--seed", SEED]
    yield "simulate", Feature(words, moving(root, writes=["sources/**/*"]), makes=sources)

    def build() -> object:
        return tiny.build(home)

    def asking(_: object) -> float:
        listed = files(root, *source_files, "store/**/*")
        return best_s(lambda: [file.stat() for file in listed])

    whole = moving(root, source_files, ["store/**/*"])
    yield "build", Feature(["build"], whole, build, root / "store", ("build", None))
    yield "build, nothing to do", Feature(["build"], asking, build, None, ("build", None))
    old = open_dataset(home).version
    home.update("taxonomy", threshold=600)
    scene = build()[1].stores.sort_values("rows").scene.iloc[-1]
    yield "verify", Feature(["verify"], moving(root, [*source_files, "store/**/*"]))
    tables, largest = ["store/tables/**/*"], [f"store/voxels/{scene}-2cm*/**/*"]
    yield (
        "diff",
        Feature(["diff", old], moving(root, tables), lambda: diff(open_dataset(home, old), open_dataset(home))),
    )
    yield "report", Feature(["report"], moving(root, tables + largest * 14, ["reports/*"]))
    yield "view", Feature(["view", scene, "--no-open"], moving(root, largest, ["views/*"]))
    for kind in "ply", "pointcept", "scannet":
        copying = moving(root, ["store/voxels/*-2cm*/**/*"], ["out/**/*"])
        yield f"export {kind}", Feature(["export", kind, out], copying, makes=out)
    steps, forward = inside(Step, "accumulate update", lambda: shutil.rmtree(home.models)), inside(Segmenter, "forward")
    model, evaluation = (("experiments", [asset]) for asset in ("model_net", "evaluation_net"))
    yield "train", Feature(["train", "net"], steps, lambda: runs.train(home, "net"), home.models, model)
    yield "evaluate", Feature(["evaluate", "net"], forward, lambda: runs.evaluate(home, "net"), None, evaluation)
    yield "predict", Feature(["predict", "net", tiny.mesh_file(sources, scene), "--out", out / "a.ply"], forward)
    runs.evaluate(home, "net", out=root / "predicted")
    tested = [f"store/voxels/{file.stem}-5cm*/**/*" for file in files(root, "predicted/*.npz")]
    yield "score", Feature(["score", "scan2part", root / "predicted", root], moving(root, ["predicted/*", *tested]))


def measure(home: Home, scenes: int) -> None:
    home.create()
    home.update("taxonomy", threshold=300)
    home.update("experiments", "net", preset="demo", epochs=1)
    print(f"{scenes} scans, in seconds\n| | floor | Python | command |")
    launchable = {"an asset with no work": Feature([], float, in_dagster=("build", ["taxonomy_settings"]))}
    for name, feature in features(home, scenes):
        words = [*map(str, feature.words), "--home", str(home.path)]
        python = feature.python or (lambda words=words: scan2part(words, standalone_mode=False))
        tries = 1 if name == "simulate" else 2
        command = process_s(COMMAND, *words, tries=tries, before=feature.forget)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            warm, floor = best_s(python, tries, feature.forget), feature.floor(python)
        print(f"| {name} | {floor:.3f} | {warm:.2f} | {command:.2f} |", flush=True)
        launchable |= {name: feature} if feature.in_dagster else {}
    with serving(home) as url:
        client = DagsterGraphQLClient("127.0.0.1", urlsplit(url).port)
        launch(client, "build", ["taxonomy_settings"])  # the daemon is still starting
        for name, feature in launchable.items():
            seconds = best_s(lambda feature=feature: launch(client, *feature.in_dagster), 1, feature.forget)
            print(f"from the UI, {name}: {seconds:.1f} s", flush=True)


def launch(client: DagsterGraphQLClient, job: str, assets: list[str] | None) -> None:
    run_id = client.submit_job_execution(
        job, "scan2part_pipelines.definitions", "__repository__", asset_selection=assets
    )
    eventually(lambda: client.get_run_status(run_id) == dg.DagsterRunStatus.SUCCESS, 120)


def reading(home: Home) -> None:
    dataset = open_dataset(home)
    store = dataset.stores.sort_values("rows").iloc[-1]

    def by_zarr(*scenes: str) -> None:
        for scene in scenes:
            for _, array in zarr.open_group(dataset.zarr_url(scene, 2), mode="r").arrays():
                array[:]

    whole = best_s(lambda: dataset.voxels(store.scene, 2).labels(3), 20)
    versus(f"read {store.rows:,} voxels with labels", whole, "zarr.open", best_s(lambda: by_zarr(store.scene), 20))
    window = best_s(lambda: dataset.voxels(store.scene, 2, box=([1, 1, 0], [2, 2, 1])).labels(3), 20)
    versus("read a window of 1 m³", window, "the whole scan", whole)
    scans = PartDataset(dataset, "train", size_cm=2, colour=True)
    batches = best_s(lambda: [len(batch.coords) for batch in DataLoader(scans, 4, collate_fn=collate)])
    versus(
        "load batches, a scan", batches / len(scans), "zarr.open", best_s(lambda: by_zarr(*scans.scenes)) / len(scans)
    )
    opening = f"import scan2part_core; scan2part_core.open_dataset({str(home.path)!r}).scenes"
    print(f"import and open a version: {process_s(sys.executable, '-c', opening, tries=5):.2f} s")
    print(f"scan2part --help: {process_s(COMMAND, '--help', tries=5):.2f} s")
    for code in "pass", "import pandas", "import dagster", "import torch":
        print(f"python -c {code!r}: {process_s(sys.executable, '-c', code, tries=3):.2f} s")


def main() -> None:
    print(hardware())
    for scenes in 5, 40:
        with tempfile.TemporaryDirectory() as folder:
            measure(home := Home.at(folder), scenes)
            if scenes == 40:
                reading(home)


if __name__ == "__main__":
    main()
