"""Replays against eager steps, on a small network with the default recipe's losses."""

import numpy as np
import torch

from scan2part_training.data.cache import SampleCache
from scan2part_training.data.sample import Sample
from scan2part_training.data.statistics import Statistics
from scan2part_training.data.tree import Tree
from scan2part_training.engines import Engine
from scan2part_training.loop.graph_check import compare_replays
from scan2part_training.networks.unet import UNet, UNetShape
from scan2part_training.voxels.segmentation import Batching, Segmentation
from scan2part_training.voxels.segmenter import Method, Segmenter


def check(device: torch.device) -> None:
    from scan2part_training.engines.triton_engine import TritonEngine, activation_dtype

    compare_replays(small_task(TritonEngine(device, activation_dtype(device))))


def small_task(engine: Engine) -> Segmentation:
    """Its batches have two shapes, so that two graphs share a pool."""
    rng, samples = np.random.default_rng(0), []
    for side in (10, 16) * 3:
        coords = np.argwhere(np.ones((side, side, 4))).astype(np.int32)
        labels = rng.integers(2, size=coords.shape, dtype=np.int16)
        samples.append(Sample(coords, rng.random((len(coords), 4), np.float32), labels, labels.astype(np.int32)))
    tree = Tree({level: ["a", "b"] for level in "123"}, [(0, 0, 0), (1, 1, 1)])
    network = UNet(4, UNetShape(32, widths=(32, 32), blocks=(1, 0)))
    model = Segmenter(network, tree, Method((1, 1, 1), "tree", "offsets", lovasz=1))
    train, val = SampleCache(samples), SampleCache([])
    return Segmentation(model, engine, train, Statistics(train, tree.sizes), val, Batching(1))
