import numpy as np

from scan2part_training.engines.point_operators import Operators
from scan2part_training.loop import Schedule, fit, parallel
from scan2part_training.networks.iam import Network
from scan2part_training.networks.pointnet import Shape
from scan2part_training.points.blocks import Blocks
from scan2part_training.points.task import InstanceTask, Room, TrainConfig

TINY = Shape((12, 4), (0.3, 0.7), 4, ((8, 8), (8, 16)), ((8,), (8,)), 0)


def eight_batches_of_two():
    xyz, zeros = np.random.default_rng(0).random((120, 3)), np.zeros(120, np.int64)
    network = Network(TINY, 2, Operators(), context=False, geometry=False)
    return InstanceTask(network, [Room(Blocks(xyz, None, 0), zeros, zeros)] * 16, TrainConfig(32, 2, halve_every=8))


def test_momentum_halves_with_the_blocks_of_all_processes_and_each_loads_only_its_own(monkeypatch):
    monkeypatch.setattr(parallel, "share", lambda batches: range(0, batches, 4))  # the first of four processes
    task, momenta, loaded = eight_batches_of_two(), [], []
    task.register_forward_pre_hook(lambda _, inputs: momenta.append(inputs[0].momentum))
    sample = task._sample
    monkeypatch.setattr(task, "_sample", lambda *block: loaded.append(block) or sample(*block))
    fit(task, Schedule(2, 0.01))
    assert momenta == [0.5, 0.25, 0.125, 0.0625]
    assert len(loaded) == 8
