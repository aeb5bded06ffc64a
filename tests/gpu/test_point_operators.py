"""Numba and Triton against plain torch, and plain torch against cases worked by hand.

Points lie on a lattice, so distances are exact, ties abound, and indices must be equal.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines.point_operators import Operators, open_operators
from scan2part_training.engines.point_operators.cpu import NumbaOperators
from scan2part_training.engines.point_operators.plain import gather
from scan2part_training.networks.iam import Network
from scan2part_training.networks.pointnet import Shape

PLAIN = Operators()
TINY = Shape((12, 4), (0.3, 0.7), 4, ((8, 8), (8, 16)), ((8,), (8,)), 0)


@pytest.fixture(params=["numba", "triton"])
def fast(request):
    """Operators, and their device."""
    if request.param == "numba":
        return NumbaOperators(), "cpu"
    pytest.importorskip("triton")
    from scan2part_training.engines.point_operators.gpu import TritonOperators

    return TritonOperators(), "cuda" if torch.cuda.is_available() else "cpu"


def lattice(*shape):
    return torch.randint(-8, 9, (*shape, 3)) / 16


def on_a_line(*xs):
    return torch.tensor([[[x, 0.0, 0.0] for x in xs]])


def test_plain_operators_by_hand():
    points = on_a_line(0, 1, 10, 4, 6, 10)
    assert PLAIN.farthest(points, 4).tolist() == [[0, 2, 3, 4]]
    assert PLAIN.ball(points, on_a_line(4, 10), 4, 3).tolist() == [[[1, 3, 4], [2, 5, 2]]]
    index, weights = PLAIN.neighbours(points, on_a_line(2))
    assert index.tolist() == [[[1, 0, 3]]]
    values = torch.tensor([[[6.0], [3], [0], [12], [0], [0]]])
    assert PLAIN.three_interpolate(values, index, weights).item() == pytest.approx((3 + 6 / 4 + 12 / 4) / 1.5)


@pytest.mark.parametrize(("total", "count"), [(300, 40), (64, 64), (3, 1)])
def test_sampling(fast, total, count):
    (operators, device), points = fast, lattice(2, total)
    points[1, total // 8 :] = points[1, 0]  # fewer distinct points than are asked for
    assert operators.farthest(points.to(device), count).cpu().equal(PLAIN.farthest(points, count))


@pytest.mark.parametrize(("total", "radius", "count"), [(600, 0.25, 32), (600, 0.125, 12), (5, 2.0, 12)])
def test_ball_query(fast, total, radius, count):
    (operators, device), points = fast, lattice(2, total)
    centres = gather(points, torch.randint(total, (2, 11)))
    found = operators.ball(points.to(device), centres.to(device), radius, count)
    assert found.cpu().equal(PLAIN.ball(points, centres, radius, count))


@pytest.mark.parametrize(("total", "asked"), [(41, 130), (3, 600)])
def test_three_nearest(fast, total, asked):
    (operators, device), points, queries = fast, lattice(2, total), lattice(2, asked)
    assert operators.nearest(points.to(device), queries.to(device)).cpu().equal(PLAIN.nearest(points, queries))


def test_interpolation_and_its_gradients(fast):
    features, weights = torch.randn(2, 9, 70, requires_grad=True), torch.rand(2, 37, 3, requires_grad=True)
    index, gradient, results = torch.randint(9, (2, 37, 3)), torch.randn(2, 37, 70), []
    for operators, device in fast, (PLAIN, "cpu"):
        out = operators.three_interpolate(features.to(device), index.to(device), weights.to(device)).cpu()
        results.append([out, *torch.autograd.grad(out, [features, weights], gradient)])
    torch.testing.assert_close(*results)


def test_the_whole_network_learns_the_same_on_any_operators(fast):
    inputs, results = torch.cat([lattice(2, 40), torch.rand(2, 40, 6)], 2), []
    for operators, device in fast, (PLAIN, "cpu"):
        torch.manual_seed(1)
        network = Network(TINY, 3, operators, context=True, geometry=True).to(device)
        with torch.no_grad():
            network.reach[-1].weight.mul_(10)  # away from the lattice's ties
        outputs = network(inputs.to(device))
        gradients = torch.autograd.grad(sum(out.square().mean() for out in outputs), list(network.parameters()))
        results.append([tensor.cpu() for tensor in (*outputs, *gradients)])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def test_the_choice_of_operators():
    cpu = torch.device("cpu")
    assert [open_operators(engine, cpu).name for engine in ("auto", "torch")] == ["numba", "torch"]
    with pytest.raises(Scan2PartError, match="needs the triton package and an NVIDIA GPU"):
        open_operators("triton", cpu)


def test_the_kernels_compile_for_an_h100():
    pytest.importorskip("triton")
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-m", "tests.gpu.compile_point_kernels"]
    done = subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    needs = json.loads(done.stdout)
    assert needs.keys() == {"_farthest", "_ball", "_nearest", "_blend"}
    assert max(needs.values()) < 48 << 10
