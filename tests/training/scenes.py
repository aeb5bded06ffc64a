"""Small inputs for the training tests."""

import numpy as np
import torch

from scan2part_training.data.cache import SampleCache
from scan2part_training.data.sample import Sample
from scan2part_training.data.statistics import Statistics
from scan2part_training.data.tree import Tree
from scan2part_training.engines.torch_engine import TorchEngine
from scan2part_training.networks import UNet
from scan2part_training.networks.unet import UNetShape
from scan2part_training.voxels.segmentation import Batching, Segmentation
from scan2part_training.voxels.segmenter import Method, Segmenter

CPU = torch.device("cpu")
TINY = UNetShape(16, widths=(32, 16), blocks=(1, 0), features=16)
CLASSES = (2, 4, 4)
TREE = Tree({"1": list("ab"), "2": list("cdef"), "3": list("cdef")}, [(fine // 2, fine, fine) for fine in range(4)])


def scattered(side, share=0.2, scans=2):
    """Shuffled rows of (scan, x, y, z) in a cube round the origin."""
    coords = (torch.rand(scans, side, side, side) < share).nonzero() - torch.tensor([0, 1, 1, 1]) * (side // 2)
    return coords[torch.randperm(len(coords))]


def sample(seed, side=8):
    """Level 1 is the sign of the first feature, and the finer levels add that of the second."""
    rng = np.random.default_rng(seed)
    coords = rng.permutation(np.argwhere(rng.random((side,) * 3) < 0.3)).astype(np.int32) - side // 2
    signs = rng.random((len(coords), 2)) < (0.4, 0.3)
    fine = 2 * signs[:, 0] + signs[:, 1]
    labels = np.column_stack([signs[:, 0], fine, fine]).astype(np.int16)
    features = (2 * signs - 1 + 0.1 * rng.normal(size=signs.shape)).astype(np.float32)
    return Sample(coords, features, labels, labels.astype(np.int32))


def ignored(seed):
    whole = sample(seed)
    return Sample(whole.coords, whole.features, np.full_like(whole.labels, -1), np.full_like(whole.instances, -1))


def empty():
    return sample(0).rows(np.arange(0))


def task(train, val=(), engine=None, loss_weights=(0.5, 0.3, 0.2), batching=None, keep_bytes=1 << 30, **method):
    torch.manual_seed(0)
    model = Segmenter(UNet(2, TINY), TREE, Method(loss_weights, **method))
    statistics, train, val = Statistics(train, CLASSES), SampleCache(train, keep_bytes), SampleCache(val, keep_bytes)
    return Segmentation(model, engine or TorchEngine(CPU), train, statistics, val, batching or Batching(400))


def assert_near(got, want, limit):
    """Each tensor's error, relative to its norm."""
    for index, (a, b) in enumerate(zip(got, want, strict=True)):
        assert a.shape == b.shape
        error = (a.detach().cpu().double() - b.detach()).norm()
        assert error <= limit * (b.detach().norm() + 1e-3), (index, float(error), float(b.detach().norm()))
