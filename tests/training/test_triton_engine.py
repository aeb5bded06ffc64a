"""The Triton kernels against the torch engine: interpreted on a CPU, compiled where there is a GPU."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from scan2part_core.base.errors import Scan2PartError
from scan2part_training import losses
from scan2part_training.batches import collate
from scan2part_training.engines.interface import SIDES
from scan2part_training.engines.keys import pad_rows, sort_voxels
from scan2part_training.engines.rows import arrange
from scan2part_training.engines.torch_engine import CpuGrid, TorchEngine
from scan2part_training.loop.step import GraphStep, Step, adam
from tests.training.scenes import CPU, assert_near, empty, ignored, sample, scattered, task

pytest.importorskip("triton")

from scan2part_training.engines.triton_conv import TritonMap
from scan2part_training.engines.triton_engine import TritonEngine

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DTYPES = [(torch.float32, 1e-5)] + [(torch.bfloat16, 2e-2)] * (DEVICE.type == "cuda")
RUBBISH = 7  # in the padding rows


def grids(coords, depth=2):
    keys, _, counts = sort_voxels(coords, depth)
    engine = TritonEngine(DEVICE)
    sizes = engine.sizes(counts)
    return engine.grid(pad_rows(keys, sizes[0], -1).to(DEVICE), sizes), sizes, CpuGrid(keys, counts), counts


@pytest.mark.parametrize(
    ("kind", "level", "channels", "side", "sort"),
    [
        ("wide", 0, (3, 16), 5, False),
        ("same", 0, (48, 32), 12, True),
        ("same", 1, (32, 144), 8, False),
        ("down", 0, (32, 64), 12, False),
        ("up", 0, (160, 96), 8, False),
    ],
)
def test_convolution_and_its_gradients(kind, level, channels, side, sort, monkeypatch):
    monkeypatch.setattr(TritonMap, "SORT_FROM_ROWS", 0 if sort else 1 << 30)
    grid, sizes, reference, counts = grids(scattered(side))
    source, target = level + (kind == "up"), level + (kind == "down")
    x = torch.randn(counts[source], channels[0], requires_grad=True)
    weight = torch.randn(SIDES[kind] ** 3, *channels, requires_grad=True)
    dy = torch.randn(counts[target], channels[1])
    y = reference.conv(x, weight, kind, level)
    want = [y, *torch.autograd.grad(y, [x, weight], dy)]
    for dtype, limit in DTYPES:
        y = grid.conv(pad_rows(x, sizes[source], RUBBISH).to(DEVICE, dtype), weight.to(DEVICE), kind, level)
        gradients = torch.autograd.grad(y, [x, weight], pad_rows(dy, len(y), RUBBISH).to(y))
        assert_near([y[: len(dy)], *gradients], want, limit)


@pytest.mark.parametrize(("width", "residual", "relu"), [(64, True, True), (48, False, True), (32, False, False)])
@pytest.mark.parametrize("training", [True, False])
def test_normalisation_ignores_the_padding(width, residual, relu, training):
    grid, sizes, reference, counts = grids(scattered(8))
    x, skip, dy = (torch.randn(counts[0], width).add(3 * (i == 0)).requires_grad_() for i in range(3))
    results = []
    for engine, device, rows in (grid, DEVICE, sizes[0]), (reference, CPU, counts[0]):
        bn = torch.nn.BatchNorm1d(width, momentum=0.05).train(training)
        bn.weight.data, bn.bias.data = torch.linspace(0.5, 2, width), torch.linspace(-1, 1, width)
        padded_x, padded_skip = (pad_rows(t, rows, RUBBISH).to(device) for t in (x, skip))
        y = engine.norm(padded_x, bn.to(device), 0, padded_skip if residual else None, relu)[: len(x)]
        gradients = torch.autograd.grad(y, [x, bn.weight, bn.bias] + [skip] * residual, dy.to(device))
        results.append([y, bn.running_mean, bn.running_var, *gradients])
    assert_near(*results, 1e-5)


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


def imitate_graphs(monkeypatch):
    """As on a GPU, recording runs nothing, and a replay reads and writes the very tensors that were recorded."""
    run = Step._run

    @contextmanager
    def recording(graph, pool, capture_error_mode):
        def record(step, inputs):
            loss = torch.empty(())
            graph.replay = lambda: loss.copy_(run(step, inputs))
            return loss

        with monkeypatch.context() as patch:
            patch.setattr(Step, "_run", record)
            yield

    monkeypatch.setattr(torch.cuda, "graph", recording)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", SimpleNamespace)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", object)


def test_replayed_steps_follow_new_batches_and_learning_rates(monkeypatch):
    engine = TritonEngine(DEVICE)
    if DEVICE.type == "cpu":
        imitate_graphs(monkeypatch)
        engine = TorchEngine(CPU)
    monkeypatch.setattr(GraphStep, "MAX_GRAPHS", 2)
    shapes = [sample(0, side) for side in (8, 16, 20)]
    samples = [replace(one, features=one.features + turn) for turn in range(3) for one in shapes]
    found = {}
    for kind in Step, GraphStep:
        learner = task(samples, engine=engine)
        step = kind(learner, adam(learner, 0))
        batches = [arrange(collate([one]).to(DEVICE), engine, 2)[0] for one in samples]
        found[kind] = [step(rows, 0.01 * (index % 4)) for index, rows in enumerate(batches)]
    assert len(step.graphs) == 2
    torch.testing.assert_close(found[GraphStep], found[Step], rtol=1e-2, atol=0)


@pytest.mark.parametrize(
    "method", [{"lovasz": 1, "instances": "offsets"}, {"hierarchy": "top-down", "instances": "embedding"}], ids=str
)
def test_a_step_never_asks_the_device_for_a_value(method, monkeypatch):
    """That could not be recorded in a graph."""
    monkeypatch.setattr(losses, "_descending", lambda values: values.argsort(dim=1, descending=True))  # as on a GPU
    learner = task([sample(0, 4)], engine=TritonEngine(DEVICE), **method)
    [rows] = learner.epoch(np.random.default_rng(0))[1]
    step, operators = Step(learner, adam(learner, 1e-4)), set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            operators.add(operator.overloadpacket.__name__)
            return operator(*args, **kwargs or {})

    step(rows, 0.01)  # as before a recording
    with Recorder():
        step(rows, 0.01)
    assert {"searchsorted", "_fused_adam_"} <= operators
    assert not operators & {"_local_scalar_dense", "nonzero", "masked_select", "equal", "bincount", "lift_fresh"}


@pytest.mark.parametrize(("capability", "shared_kib"), [(90, 227), (86, 99)], ids=["H100", "RTX 3090"])
def test_the_bfloat16_kernels_compile_for_a_gpu_and_fit_it(capability, shared_kib, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), str(capability)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    needs = json.loads(done.stdout)
    assert len(needs) == 7
    assert max(needs.values()) <= 1024 * shared_kib
