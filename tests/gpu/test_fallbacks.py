"""Each way in which GPU code can fail, simulated on the CPU: training finishes on the fallback, and says so."""

import numpy as np
import pytest
import torch

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines import choice, open_engine, probe
from scan2part_training.engines.point_operators import open_operators
from scan2part_training.engines.torch_engine import TorchEngine
from scan2part_training.loop import Schedule, fit, graphs
from scan2part_training.loop.graph_check import compare_replays
from scan2part_training.points import graph_check as point_graph_check
from scan2part_training.voxels.graph_check import small_task
from scan2part_training.voxels.segmentation import Batching
from tests.training.scenes import CPU, sample, task

pytest.importorskip("triton")

OLD_TRITON = "import triton.language; del triton.language.reduce_or"
NO_COMPILER = """
from triton.runtime.interpreter import InterpretedFunction
def run(*args, **options):
    raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")
InterpretedFunction.run = run
"""
WRONG_GRADIENT = """
from scan2part_training.engines.triton_conv import TritonMap
right = TritonMap.weight_gradient
TritonMap.weight_gradient = lambda *args: 1.05 * right(*args)
"""
WRONG_SEARCH = """
from scan2part_training.engines.point_operators.gpu import TritonOperators
right = TritonOperators.ball
TritonOperators.ball = lambda *args: right(*args).flip(2)
"""
CRASH = "import os; os._exit(139)"
GPU_IS_FULL = "import os; print('RuntimeError: out of memory', flush=True); os._exit(75)"


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """Have Triton seem present, and run this code at the start of each check's process."""
    monkeypatch.setattr(choice, "has_triton", lambda *_: True)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.syspath_prepend(tmp_path)
    return (tmp_path / "sitecustomize.py").write_text


def trained(engine=None, change=lambda learner: None):
    """The weights after three epochs, in which every shape of batch recurs."""
    learner = task([sample(seed) for seed in range(3)], [sample(9)], engine, batching=Batching(1))
    learner.static_shapes, learner.graph_check = True, None
    change(learner)
    assert len(fit(learner, Schedule(3, 0.01)).curves) == 3
    return list(learner.parameters())


def notes(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Note: Checking")]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(OLD_TRITON, "reduce_or"), (NO_COMPILER, "C compiler"), (WRONG_GRADIENT, "is off by 5.0%"), (CRASH, "status 139")],
    ids=["old Triton", "no compiler", "wrong kernel", "crash"],
)
def test_training_falls_back_to_the_torch_engine(fault, reason, simulate, capsys):
    simulate(fault)
    engine = open_engine("auto", "cpu")
    assert engine.name == "torch"
    trained(engine)
    [note] = notes(capsys)
    assert "torch engine" in note and reason in note
    with pytest.raises(Scan2PartError, match=reason):
        open_engine("triton", "cpu")


def test_right_kernels_pass_and_are_checked_once_for_each_version(simulate, monkeypatch, capsys):
    assert open_engine("auto", "cpu").name == open_operators("auto", CPU).name == "triton"
    simulate(CRASH)
    assert open_engine("auto", "cpu").name == "triton"
    assert not notes(capsys)
    monkeypatch.setattr(torch, "__version__", "3.0")
    assert open_engine("auto", "cpu").name == "torch"


def test_wrong_point_operators_are_not_used(simulate, capsys):
    simulate(WRONG_SEARCH)
    assert open_operators("auto", CPU).name != "triton"
    assert "the ball query is off" in notes(capsys)[0]


def test_a_full_gpu_is_not_remembered_and_a_damaged_result_is_checked_again(simulate, check_results, monkeypatch):
    check = probe.Check("it", "unused")
    simulate(GPU_IS_FULL)
    assert "out of memory" in probe.failure(check, CPU)
    assert not check_results.exists()
    simulate(CRASH)
    reason, [file] = probe.failure(check, CPU), check_results.iterdir()
    assert str(file) in reason
    file.write_text("[")
    simulate("import time; time.sleep(60)")
    monkeypatch.setattr(probe, "TIMEOUT_S", 0.2)
    assert "did not end" in probe.failure(check, CPU)


def test_a_failed_check_of_graphs_leaves_eager_steps(imitated_graphs, simulate, monkeypatch, capsys):
    simulate(CRASH)
    monkeypatch.setattr(graphs, "GraphStep", None)
    trained(change=lambda learner: delattr(learner, "graph_check"))  # which leaves the real one
    [note] = notes(capsys)
    assert "without CUDA graphs" in note and "status 139" in note


def failing_at(call, error, function):
    calls = iter(range(1, 1000))

    def failing(*args, **options):
        if next(calls) == call:
            raise error
        return function(*args, **options)

    return failing


@pytest.mark.parametrize(
    ("place", "call", "error", "reason"),
    [
        ("recording", 2, RuntimeError("operation not permitted when stream is capturing"), "not permitted"),
        ("recording", 2, torch.OutOfMemoryError(), "out of memory"),
        ("forward", 6, torch.OutOfMemoryError(), "out of memory"),
        ("validate", 2, torch.OutOfMemoryError(), "out of memory"),
    ],
)
def test_training_drops_its_graphs_and_learns_the_same(
    place, call, error, reason, imitated_graphs, monkeypatch, capsys
):
    def break_once(learner):
        owner, name = (torch.cuda, "graph") if place == "recording" else (learner, place)
        monkeypatch.setattr(owner, name, failing_at(call, error, getattr(owner, name)))

    want = trained(change=lambda learner: setattr(learner, "static_shapes", False))
    torch.testing.assert_close(trained(change=break_once), want, rtol=0, atol=0)
    [note] = notes(capsys)
    assert "without CUDA graphs" in note and reason in note


def test_running_out_of_memory_without_graphs_names_the_setting():
    learner = task([sample(0)])
    learner.forward = failing_at(1, torch.OutOfMemoryError(), None)
    with pytest.raises(Scan2PartError, match="batch_voxels"):
        fit(learner, Schedule(1, 0.01))


def test_the_checks_of_graphs_pass_right_replays_and_catch_stale_ones(imitated_graphs, monkeypatch):
    assert compare_replays(small_task(TorchEngine(CPU)))["replays"] == 10
    point_graph_check.check(CPU, "torch")
    monkeypatch.setattr(graphs, "Recording", lambda graph, inputs, loss, real=graphs.Recording: real(
        graph, graphs.map_tensors(torch.clone, inputs), loss  # so that new batches never reach the graph
    ))  # fmt: skip
    with pytest.raises(ArithmeticError, match="a replay is off"):
        compare_replays(small_task(TorchEngine(CPU)))


def test_shapes_beyond_the_limit_run_eagerly(imitated_graphs, monkeypatch):
    monkeypatch.setattr(graphs.GraphStep, "MAX_GRAPHS", 1)
    learner = small_task(TorchEngine(CPU))
    step = graphs.GraphStep(learner, graphs.adam(learner, 0))
    for batch in learner.epoch(np.random.default_rng(0))[1]:
        step(batch, 0.01)
    assert (len(step.graphs), step.replays) == (1, 2)
