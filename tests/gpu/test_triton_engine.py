"""The Triton kernels against the torch engine: interpreted on a CPU, compiled where there is a GPU."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.batches import collate
from scan2part_training.engines import open_engine
from scan2part_training.engines.point_operators import open_operators
from scan2part_training.engines.rows import arrange
from scan2part_training.loop.graphs import GraphStep
from scan2part_training.loop.step import Step, adam
from scan2part_training.points import graph_check as point_graph_check
from scan2part_training.voxels import graph_check as voxel_graph_check
from tests.training.scenes import assert_near, empty, ignored, sample, scattered, task

pytest.importorskip("triton")

from scan2part_training.engines.triton_check import LIMITS, Comparison, Conv, Norm
from scan2part_training.engines.triton_conv import TritonMap
from scan2part_training.engines.triton_engine import TritonEngine

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DTYPES = [torch.float32, torch.bfloat16] if DEVICE.type == "cuda" else [torch.float32]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(
    ("layer", "side", "sort"),
    [
        (Conv("wide", 0, 3, 16), 5, False),
        (Conv("same", 0, 48, 32), 12, True),
        (Conv("same", 1, 32, 144), 8, False),
        (Conv("down", 0, 32, 64), 12, False),
        (Conv("up", 0, 160, 96), 8, False),
        *[
            (Norm(0, *options, training), 8, False)
            for options in [(64, True, True), (48, False, True), (32, False, False)]
            for training in (True, False)
        ],
    ],
    ids=str,
)
def test_a_layer_and_its_gradients_ignore_the_padding(layer, side, sort, dtype, monkeypatch):
    if dtype == torch.bfloat16 and not getattr(layer, "training", True):
        pytest.skip("torch's own operators round before the ReLU, which moves its gradient")
    monkeypatch.setattr(TritonMap, "SORT_FROM_ROWS", 0 if sort else 1 << 30)
    errors = Comparison(TritonEngine(DEVICE, dtype), scattered(side), 2).errors(layer)
    assert all(error <= LIMITS[dtype] for error in errors.values()), errors


@pytest.mark.parametrize(
    "samples",
    [[sample(1, 6), empty(), ignored(2), sample(3, 5)], [sample(1).rows(np.arange(1))]],
    ids=["with an empty and an ignored scan", "one voxel"],
)
def test_a_whole_step_and_prediction_match(samples):
    batch, results, predictions = collate(samples), [], []
    for engine in TritonEngine(DEVICE), None:
        learner = task(samples, engine=engine)
        loss = learner(arrange(batch.to(learner.engine.device), learner.engine, 2)[0])
        statistics = [tensor for name, tensor in learner.named_buffers() if "running" in name]
        results.append([loss, *statistics, *torch.autograd.grad(loss, list(learner.parameters()))])
        predictions.append(learner.model.eval().predict(batch, learner.engine))
    assert_near(*results, 1e-3)
    assert np.array_equal(*predictions)


def test_batches_of_changing_size_share_a_few_shapes():
    engine, rng = TritonEngine(DEVICE), np.random.default_rng(0)
    shapes = set()
    for _ in range(2000):
        counts = rng.uniform(85_000, 100_000) * np.cumprod([1, *rng.uniform(0.2, 0.25, 4)])
        counts = tuple(int(count) for count in counts)
        shapes.add(sizes := engine.sizes(counts))
        assert all(size > count and size % 512 == 0 for size, count in zip(sizes, counts, strict=True))
        assert sum(sizes) < 1.3 * sum(counts)
    assert len(shapes) < GraphStep.MAX_GRAPHS / 2
    with pytest.raises(Scan2PartError, match="batch_voxels"):
        engine.sizes((5_000_000, 1_000_000))


@pytest.mark.skipif(DEVICE.type != "cuda", reason="needs a GPU")
def test_the_checks_pass_on_this_gpu():
    assert open_engine("triton").name == open_operators("triton", DEVICE).name == "triton"
    voxel_graph_check.check(DEVICE)
    point_graph_check.check(DEVICE, "triton")


@pytest.mark.parametrize(
    "method", [{"lovasz": 1, "instances": "offsets"}, {"hierarchy": "top-down", "instances": "embedding"}], ids=str
)
def test_a_step_never_asks_the_device_for_a_value(method):
    """That could not be recorded in a graph."""
    learner = task([sample(0, 4)], engine=TritonEngine(DEVICE), **method)
    [rows] = learner.epoch(np.random.default_rng(0))[1]
    step, operators = Step(learner, adam(learner, 1e-4)), set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            operators.add(operator.overloadpacket.__name__)
            return operator(*args, **kwargs or {})

    step(rows, 0.01)  # as before a recording
    with Recorder():
        step.accumulate(rows)
    assert {"searchsorted", "_foreach_add_"} <= operators
    assert not operators & {"_local_scalar_dense", "nonzero", "masked_select", "equal", "bincount", "lift_fresh"}


@pytest.mark.parametrize(("capability", "shared_kib"), [(90, 227), (86, 99)], ids=["H100", "RTX 3090"])
def test_the_bfloat16_kernels_compile_for_a_gpu_and_fit_it(capability, shared_kib, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-m", "tests.gpu.compile_kernels", str(capability)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    needs = json.loads(done.stdout)
    assert len(needs) == 7
    assert max(needs.values()) <= 1024 * shared_kib
