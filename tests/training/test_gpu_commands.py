"""The commands and tests for a GPU, run on the CPU at a tiny size with only the packages that such a machine has."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import pytest

from scan2part_training.points.recipes import ABLATION, PointExperiment
from scan2part_training.voxels.recipes import PRESETS, Experiment
from tests import tiny

pytest.importorskip("triton")

ROOT = Path(__file__).parents[2]
ONLY_THEIR_PACKAGES = """
import sys
from importlib.metadata import packages_distributions

PRESENT = '''torch triton numba numpy llvmlite typing-extensions sympy mpmath networkx jinja2 markupsafe setuptools
    pytest pluggy iniconfig packaging pygments scan2part'''.split()
for module, packages in packages_distributions().items():
    if not {package.lower().replace("_", "-") for package in packages} & set(PRESENT):
        sys.modules.setdefault(module, None)
"""


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    (folder / "sitecustomize.py").write_text(ONLY_THEIR_PACKAGES)
    changes = {"PYTHONPATH": str(folder), "CUDA_VISIBLE_DEVICES": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(*words):
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, cwd=ROOT, env=os.environ | changes, capture_output=True, text=True)

    return run


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_the_other_packages_really_are_missing(bare_python):
    names = "pydantic dagster zarr numcodecs fsspec xxhash click pandas scipy safetensors hypothesis"
    done = bare_python("-c", f"from importlib.util import find_spec; print(any(map(find_spec, {names.split()})))")
    assert done.stdout == "False\n", done.stderr


def test_the_gpu_tests_start(bare_python):
    done = bare_python("-m", "pytest", "--confcutdir", "tests/gpu", "tests/gpu", "-k", "beyond_the_limit")
    assert done.returncode == 0, done.stdout


def test_every_stage_of_the_check_runs(bare_python, benchmark_module, tmp_path):
    done = bare_python("benchmarks/gpu_check.py", "--in-this-process", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    results = lines_of(tmp_path / "out")
    assert {result["stage"] for result in results} == set(benchmark_module("gpu_check").LIMITS_S)
    assert {"error", "loader wait, ms a batch", "top kernels, ms a step"} <= set().union(*results)


def test_a_stage_that_fails_or_hangs_lets_the_others_go_on(benchmark_module, tmp_path, monkeypatch):
    check = benchmark_module("gpu_check")
    (stand_in := tmp_path / "stage.py").write_text(
        "import sys, time; stage = sys.argv[-1]; time.sleep(60 * (stage == 'graphs')); sys.exit(stage == 'step')"
    )
    monkeypatch.setattr(check, "__file__", str(stand_in))
    assert max(check.CHECKS.values()) + sum(check.TIMINGS.values()) < 600
    monkeypatch.setitem(check.LIMITS_S, "graphs", 0.2)
    assert check.main(["--out", str(tmp_path / "out"), "graphs", "step", "points"]) == 1
    assert [result["status"] for result in lines_of(tmp_path / "out")] == ["timed out", "failed", "passed"]


def test_the_long_runs_train_from_an_exported_file_and_are_not_repeated(bare_python, benchmark_module, home, tmp_path):
    home.update("voxels", sizes_cm=[5])
    tiny.build(home)
    benchmark_module("gpu_train").export(home.path, tmp_path / "rooms.npz")
    (out := tmp_path / "out").touch()
    command = ["benchmarks/gpu_train.py", "train", tmp_path / "rooms.npz", "--out", out, "--seeds", 1]
    done = bare_python(*command, "--epochs", 1, "--iam-epochs", 1, "--only", "paper", "tuned", "paper", "iam")
    assert done.returncode == 0, done.stderr
    runs = lines_of(out)
    assert [run["name"] for run in runs] == ["paper", "tuned", "iam"]
    assert 0 <= runs[1]["scores"]["mIoU 3"] <= 1 and 0 <= runs[2]["scores"]["AP50 1"] <= 1


@pytest.mark.parametrize("size_cm", [5, 2])
def test_their_recipes_are_the_presets(size_cm, benchmark_module):
    recipes = benchmark_module("gpu_recipes")
    for preset, recipe in ("tuned", recipes.tuned), ("mtt-123-coarse", recipes.paper):
        settings = Experiment(**PRESETS[preset] | {"size_cm": size_cm, "patience": 0})
        want = settings.model_dump() | {
            "batch_voxels": settings.voxels_per_batch,
            "crop_voxels": settings.crop_voxels,
            "one_cycle": settings.schedule == "one-cycle",
            "decoupled_decay": settings.optimiser == "adamw",
        }
        for part in map(asdict, recipe(size_cm)):
            assert part == {key: want[key] for key in part}
    for name, keys in ABLATION.items():
        settings = PointExperiment(**keys)
        assert recipes.ABLATION[name] == tuple(key for key in recipes.ABLATION["iam"] if getattr(settings, key))
