"""Losses. None waits for the device, so each can be part of a CUDA graph."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LOVASZ_BINS = 512


def median_frequency_weights(counts: np.ndarray) -> np.ndarray:
    """The lower median of the counts over each count. A class with no voxel weighs 0 and takes no part."""
    present = np.sort(counts[counts > 0])
    median = present[(len(present) - 1) // 2] if len(present) else 0
    return np.where(counts > 0, median / np.maximum(counts, 1), 0)


def scan_totals(values: Tensor, scan: Tensor) -> Tensor:
    """For each row, the sum of `values` (N,) over its scan. `scan` (N,) must be sorted."""
    running = F.pad(values.cumsum(0, dtype=torch.float64), (1, 0))
    first, end = torch.searchsorted(scan, scan), torch.searchsorted(scan, scan, right=True)
    return (running[end] - running[first]).to(values.dtype)


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """For each row; meaningless where the label is -1. On a CPU, softmax is slow along a short last axis."""
    return -logits.T.log_softmax(0).gather(0, labels.clamp(min=0)[None])[0]


def scan_cross_entropy(logits: Tensor, labels: Tensor, class_weights: Tensor, scan: Tensor) -> Tensor:
    """Each scan's class-weighted mean cross-entropy, summed over scans. A scan whose labels are all -1 adds 0."""
    weights = class_weights[labels] * (labels >= 0)
    totals = scan_totals(weights, scan)
    losses = _cross_entropy(logits.to(weights.dtype), labels)
    return (losses * (weights / totals.where(totals > 0, 1))).sum()


def sibling_cross_entropy(logits: Tensor, labels: Tensor, parents: Tensor, weights: Tensor) -> Tensor:
    """For each parent, the weighted mean cross-entropy among its children, over its true voxels; summed over parents.

    `weights` is (parents, classes), and 0 where a class is not that parent's child.
    """
    among = weights[parents]
    own = among.gather(1, labels.clamp(min=0)[:, None])[:, 0] * (labels >= 0) * (parents >= 0)
    totals = own.new_zeros(len(weights)).index_add_(0, parents.clamp(min=0), own)[parents]
    losses = _cross_entropy(logits.float().where(among > 0, -1e4), labels)
    return (losses * (own / totals.where(totals > 0, 1))).sum()


def lovasz_softmax(logits: Tensor, labels: Tensor) -> Tensor:
    """A convex stand-in for 1 - IoU, averaged over the classes that occur. Shapes are (N, classes) and (N,).

    It weighs each class's errors by their rank. Counting them in bins takes the place of sorting, and errors in one bin
    share a weight, which moves the loss by less than a bin's width.
    """
    is_narrow = logits.is_cpu and logits.shape[1] < 16  # on a CPU, softmax is slow along a short last axis
    probs = logits.T.softmax(0).T if is_narrow else logits.softmax(1)
    with torch.no_grad():
        known, true_class = (labels >= 0).to(probs.dtype)[:, None], labels.clamp(min=0)[:, None]
        # The error is p for another class, and 1 - p for the true one, whose bins follow the others.
        bins = (probs * (LOVASZ_BINS - 1)).nan_to_num_().long()
        bins.scatter_(1, true_class, 2 * LOVASZ_BINS - 1 - bins.gather(1, true_class))
        counts = probs.new_zeros(2 * LOVASZ_BINS, probs.shape[1]).scatter_add_(0, bins, known.expand_as(probs))
        negatives, positives = counts.chunk(2)
        total = positives.sum(0)
        # Intersection and union, once the rows of this bin and the higher ones are all counted as mistakes.
        intersection = positives.cumsum(0) - positives
        union_before = (total + negatives.sum(0) - negatives.cumsum(0)).clamp(min=1)
        per_positive = (total > 0) / (total > 0).sum().clamp(min=1) / union_before
        per_negative = per_positive * intersection / (union_before + negatives)
        weights = torch.cat([per_negative, -per_positive]).gather(0, bins).mul_(known)
    return (per_positive * positives).sum() + (probs * weights).sum()


class _InstanceTable:
    """Carries values between rows (N, D) and instances (scenes, slots, D)."""

    def __init__(self, instance: Tensor, scene: Tensor, shape: tuple[int, int]) -> None:
        self.shape, self.known = shape, (instance >= 0)[:, None]
        self.slot = (scene * shape[1] + instance).where(instance >= 0, 0)
        self.sizes = self.sums(self.known.float())

    def sums(self, values: Tensor) -> Tensor:
        zeros = values.new_zeros(self.shape[0] * self.shape[1], values.shape[1])
        return zeros.index_add_(0, self.slot, values * self.known).unflatten(0, self.shape)

    def means(self, values: Tensor) -> Tensor:
        return self.sums(values) / self.sizes.clamp(min=1)

    def by_row(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.slot)


def offset_loss(offsets: Tensor, coords: Tensor, instance: Tensor, scene: Tensor, shape: tuple[int, int]) -> Tensor:
    """The mean L1 error of `offsets` (N, 3), from `coords` to their instance's centre, plus 1 - the mean cosine.

    The other arguments are as for `discriminative_loss`.
    """
    offsets, table = offsets.float(), _InstanceTable(instance, scene, shape)
    wanted = table.by_row(table.means(coords)) - coords
    errors = (offsets - wanted).abs().sum(1) + 1 - F.cosine_similarity(offsets, wanted, eps=1e-2)
    return (errors * table.known[:, 0]).sum() / table.known.sum().clamp(min=1)


def discriminative_loss(
    embedding: Tensor,
    instance: Tensor,
    scene: Tensor,
    shape: tuple[int, int],
    *,
    norm: int = 2,
    pull_per_instance: bool = False,
    pull_margin: float = 0.5,
    push_margin: float = 1.5,
    push_weight: float = 1.0,
    centre_weight: float = 0.001,
) -> Tensor:
    """Pull rows to their instance's centre, and push a scene's centres apart; the mean over scenes with an instance.

    `embedding` is (N, D). `scene` and `instance` are int64 (N,), below the two numbers of `shape`. Instances count
    within their scene and may leave gaps; rows of instance -1 are ignored. Both hinges are squared, and centres are
    pushed to twice `push_margin`. The pull is a mean over a scene's rows, or over the means of its instances.
    """
    embedding, table = embedding.float(), _InstanceTable(instance, scene, shape)
    centres, sizes = table.means(embedding), table.sizes[..., 0]
    present = sizes > 0
    count = present.sum(1)

    spread = (embedding - table.by_row(centres)).norm(norm, 1, keepdim=True)
    pulls = table.sums((spread - pull_margin).relu().square())[..., 0]
    if pull_per_instance:
        pull = (pulls / sizes.clamp(min=1)).sum(1) / count.clamp(min=1)
    else:
        pull = pulls.sum(1) / sizes.sum(1).clamp(min=1)

    pairs = present[:, :, None] & present[:, None] & ~torch.eye(shape[1], dtype=torch.bool, device=scene.device)
    apart = torch.cdist(centres, centres, norm, compute_mode="donot_use_mm_for_euclid_dist")
    push = ((2 * push_margin - apart).relu().square() * pairs).sum((1, 2)) / (count * (count - 1)).clamp(min=1)

    drift = centres.norm(norm, 2).sum(1) / count.clamp(min=1)
    return (pull + push_weight * push + centre_weight * drift).sum() / (count > 0).sum().clamp(min=1)
