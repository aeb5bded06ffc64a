"""Replays against eager steps, on the small network with every loss."""

import numpy as np
import torch

from scan2part_training.engines.point_operators import open_operators
from scan2part_training.loop.graph_check import compare_replays
from scan2part_training.networks.iam import Network
from scan2part_training.networks.pointnet import SHAPES
from scan2part_training.points.blocks import Blocks
from scan2part_training.points.task import InstanceTask, Room, TrainConfig


def check(device: torch.device, engine: str) -> None:
    clouds = np.random.default_rng(0).random((6, 300, 3))
    rooms = [Room(Blocks(xyz, None, 0), *(2 * xyz.T[:2]).astype(np.int64)) for xyz in clouds]
    network = Network(SHAPES["small"], 2, open_operators(engine, device), context=True, geometry=True)
    compare_replays(InstanceTask(network.to(device), rooms, TrainConfig(points=256, batch=2)))
