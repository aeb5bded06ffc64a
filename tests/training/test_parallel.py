"""Two processes under torchrun, on this machine's loopback address."""

import os
import shutil
import subprocess
import sys

import numpy as np
import torch
from safetensors.torch import load_file

from scan2part_core.config.home import Home
from scan2part_training.loop.step import adam
from scan2part_training.runs import evaluate, find_run, train
from tests.pipelines.commands import free_port
from tests.training.scenes import sample, task

ONE_STEP_EACH = """
import sys
from safetensors.torch import save_file
from scan2part_training.loop import parallel
from scan2part_training.loop import Schedule, fit
from tests.training.scenes import sample, task

with parallel.joined():
    learner = task([sample(seed) for seed in range(5)], [sample(9)])
    fit(learner, Schedule(1, 0.01))
    save_file(learner.model.state_dict(), f"{sys.argv[1]}/{parallel.rank()}")
"""


def torchrun(*words):
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *options, *words],
        env=os.environ | loopback | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def test_two_processes_take_a_step_on_the_mean_gradient_of_two_batches(tmp_path):
    (script := tmp_path / "script.py").write_text(ONE_STEP_EACH)
    done = torchrun(script, tmp_path)
    assert done.returncode == 0, done.stderr

    alone, rng = task([sample(seed) for seed in range(5)]), np.random.default_rng([0, 0])
    rng.integers(1 << 63)  # the loop's seed for torch
    first, second, _left_out = alone.epoch(rng)[1]
    optimiser = adam(alone, 0)
    optimiser.param_groups[0]["lr"] = 0.01
    ((alone(first) + alone(second)) / 2).backward()
    optimiser.step()
    for rank in "01":
        found = load_file(tmp_path / rank)
        for name, want in alone.model.named_parameters():
            torch.testing.assert_close(found[name], want.data, atol=1e-4, rtol=0)


def test_an_experiment_trained_by_two_processes_is_an_ordinary_model(modelled, tmp_path):
    home = Home.at(shutil.copytree(modelled.path, tmp_path / "home"))
    home.update("experiments", "room", epochs=3, batch_voxels=1000, loss_weights=[1, 0, 1])
    done = torchrun("-m", "scan2part_training", "room", "--home", home.path)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("epoch 3 of 3") == 1
    model = find_run(home, "room").record
    assert len(model.curves) == 3
    assert train(home, "room", progress=None) == model
    assert list(evaluate(home, "room").ap50) == ["1", "3"]
