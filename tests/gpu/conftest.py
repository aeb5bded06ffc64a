"""These tests need only pytest, torch, Triton, Numba and NumPy: `pytest --confcutdir tests/gpu tests/gpu`.

Without a GPU, Triton's interpreter runs the kernels, and graphs are imitated.
"""

import os
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from scan2part_training.loop import graphs
from scan2part_training.loop.step import Step

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    """These tensors are tiny, so more threads would only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def check_results(tmp_path, monkeypatch):
    """Where the results of GPU checks are kept."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "scan2part" / "gpu-checks"


@pytest.fixture
def imitated_graphs(monkeypatch):
    """As on a GPU, recording runs nothing, and a replay reads and writes the very tensors that were recorded."""
    run = Step._add_gradient

    @contextmanager
    def recording(graph, pool, capture_error_mode):
        def record(step, inputs):
            loss = torch.empty(())
            graph.replay = lambda: loss.copy_(run(step, inputs))
            return loss

        with monkeypatch.context() as patch:
            patch.setattr(Step, "_add_gradient", record)
            yield

    stream = Mock(torch.cuda.Stream)
    imitations = {"graph": recording, "CUDAGraph": SimpleNamespace, "graph_pool_handle": object, "stream": nullcontext}
    for name, imitation in (imitations | {"Stream": lambda priority: stream, "current_stream": lambda: stream}).items():
        monkeypatch.setattr(torch.cuda, name, imitation)
    monkeypatch.setattr(graphs, "has_graphs", lambda device: True)
