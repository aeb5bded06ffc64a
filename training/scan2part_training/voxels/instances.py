"""Two heads that tell one level's instances apart: the paper's embedding, and offsets to each instance's centre."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from scan2part_training.clustering import mean_shift
from scan2part_training.data.grouping import instance_means, majority_labels, renumber
from scan2part_training.losses import discriminative_loss, offset_loss
from scan2part_training.metrics.instance import min_instance_voxels
from scan2part_training.networks.unet import Linear

Instances = Literal["none", "embedding", "offsets"]


class InstanceHead(nn.Module, ABC):
    typical: Tensor
    """(classes, 2): the mean voxel count and radius of each class's training instances."""

    def __init__(self, classes: int, size_cm: int) -> None:
        super().__init__()
        self.size_cm = size_cm
        self.register_buffer("typical", torch.ones(classes, 2))

    @abstractmethod
    def loss(self, out: Tensor, coords: Tensor, instance: Tensor, scan: Tensor, shape: tuple[int, int]) -> Tensor:
        """`out` is what this head gave for the voxels at `coords`. See `discriminative_loss` for the rest."""

    @abstractmethod
    def cluster(self, out: Tensor, coords: Tensor, labels: Tensor) -> np.ndarray:
        """An id for each voxel of one scan's furniture."""

    def find(self, out: Tensor, coords: Tensor, labels: Tensor, probs: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's instance or -1, and that instance's confidence. `probs` is (N, classes).

        Confidence is the mean probability of the instance's class, less for one that is small for that class.
        """
        ids = self.cluster(out.float(), coords, labels)
        ids = renumber(np.where(np.bincount(ids)[ids] >= min_instance_voxels(self.size_cm), ids, -1))
        classes, voxels = majority_labels(ids, labels.cpu().numpy()), np.bincount(ids + 1)[1:]
        mean_prob = instance_means(ids, probs.cpu().numpy())[np.arange(len(classes)), classes]
        confidence = mean_prob * np.tanh(2 * voxels / self.typical[:, 0].cpu().numpy()[classes])
        return ids, np.append(confidence, 0).astype(np.float32)[ids]


class Embedding(InstanceHead):
    """32 numbers for each voxel, near those of its instance, which mean-shift then gathers."""

    def __init__(self, features: int, classes: int, size_cm: int) -> None:
        super().__init__(classes, size_cm)
        self.layer = Linear(features, 32)

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(features)

    def loss(self, out: Tensor, coords: Tensor, instance: Tensor, scan: Tensor, shape: tuple[int, int]) -> Tensor:
        return discriminative_loss(out, instance, scan, shape)

    def cluster(self, out: Tensor, coords: Tensor, labels: Tensor) -> np.ndarray:
        every = max(1, min_instance_voxels(self.size_cm) // 2)  # the smallest instance still gets about two seeds
        return mean_shift(out, 1.0, every=every).cpu().numpy()


class Offsets(InstanceHead):
    """Each voxel votes, in metres, for its instance's centre. Votes of one class that lie together are an instance."""

    RADIUS_SHARE = 0.6
    """How near that is, as a share of the radius of the class's instances."""

    def __init__(self, features: int, classes: int, size_cm: int) -> None:
        super().__init__(classes, size_cm)
        self.layers = nn.Sequential(Linear(features, 32), nn.ReLU(), Linear(32, 3))

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features)

    def loss(self, out: Tensor, coords: Tensor, instance: Tensor, scan: Tensor, shape: tuple[int, int]) -> Tensor:
        return offset_loss(out, coords * (self.size_cm / 100), instance, scan, shape)

    def cluster(self, out: Tensor, coords: Tensor, labels: Tensor) -> np.ndarray:
        radius = (self.RADIUS_SHARE * self.typical[labels, 1:]).clamp(min=1.5)
        votes = (coords + out * (100 / self.size_cm)) / radius
        return climb_to_peaks(torch.cat([votes, 2 * labels[:, None]], 1).cpu().numpy())


def climb_to_peaks(points: np.ndarray) -> np.ndarray:
    """Cluster points (N, D): each follows ever denser neighbours, at most 1 away, to a peak."""
    grid = np.rint(3 * points).astype(np.int64)
    grid -= grid.min(0)
    _, cell, counts = np.unique(np.ravel_multi_index(tuple(grid.T), grid.max(0) + 1), False, True, True)
    from scipy.spatial import KDTree  # a training step needs only torch, Triton and Numba

    cells = KDTree(instance_means(cell, points))
    pairs = cells.sparse_distance_matrix(cells, 1, output_type="ndarray")  # each cell is its own neighbour too
    density = np.bincount(pairs["i"], counts[pairs["j"]] * (1 - pairs["v"] ** 2))
    order = density.argsort()
    rank = order.argsort()
    densest = rank.copy()
    np.maximum.at(densest, pairs["i"], rank[pairs["j"]])
    peak = order[densest]
    while not np.array_equal(further := peak[peak], peak):
        peak = further
    return peak[cell]


HEADS: dict[str, type[Embedding | Offsets]] = {"embedding": Embedding, "offsets": Offsets}
