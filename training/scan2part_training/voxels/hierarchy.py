"""From each level's logits to each level's class: four ways to use the tree, or not to."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scan2part_training.data.levels import LEVELS, Level, by_level, column, parent_level
from scan2part_training.data.statistics import Statistics
from scan2part_training.data.tree import Tree
from scan2part_training.losses import median_frequency_weights, scan_cross_entropy, sibling_cross_entropy
from scan2part_training.networks.unet import Linear

Hierarchy = Literal["flat", "top-down", "bottom-up", "tree"]
Logits = dict[Level, Tensor]
"""float32 (rows, classes) for each trained level."""


def source_level(level: Level, loss_weights: Sequence[float]) -> Level:
    """The level whose head predicts this one: itself or the next finer that is trained, else the next coarser."""
    trained = [other for other, weight in by_level(loss_weights).items() if weight]
    return min((other for other in trained if other >= level), default=trained[-1])


class Head(Linear):
    """One level's classifier. A level with no loss looks its class up from that of level `source`."""

    class_weights: Tensor
    sibling_weights: Tensor
    """(parents, classes): the weights among each parent's children."""
    lookup: Tensor
    is_child: Tensor
    """bool (parents, classes). Level 1 has one parent, the root."""
    leaves: Tensor
    """(finest classes, classes): each finest class's share in those of this level."""
    on_branch: Tensor
    """int64 (branches,): each branch's class, or -1."""

    def __init__(self, features: int, tree: Tree, level: Level, source: Level) -> None:
        classes = len(tree.classes[level])
        super().__init__(features, classes, bias=False)
        self.level, self.source = level, source
        self.above = parent_level(level)
        is_child = torch.from_numpy(tree.links(self.above, level) if self.above else np.ones((1, classes), bool))
        leaves = torch.from_numpy(tree.links(LEVELS[-1], level)).float()
        self.register_buffer("class_weights", torch.ones(classes))
        self.register_buffer("sibling_weights", is_child.float())
        self.register_buffer("lookup", torch.arange(len(tree.classes[source])).clamp(max=classes - 1))
        self.register_buffer("is_child", is_child, persistent=False)
        self.register_buffer("leaves", F.normalize(leaves, 1), persistent=False)
        self.register_buffer(
            "on_branch", torch.tensor([branch[column(level)] for branch in tree.branches]), persistent=False
        )

    def set_statistics(self, statistics: Statistics, balance: float) -> None:
        def weights(counts: np.ndarray) -> Tensor:
            return torch.from_numpy(median_frequency_weights(counts) ** balance * (counts > 0))

        by_parent = statistics.together[self.above, self.level] if self.above else statistics.counts[self.level][None]
        self.class_weights.copy_(weights(statistics.counts[self.level]))
        self.sibling_weights.copy_(torch.stack([weights(counts) for counts in by_parent]))
        self.lookup.copy_(torch.from_numpy(statistics.majority_map(self.source, self.level)))


class Classifier(nn.Module):
    """A head for each level, and the rule that makes classes of their logits."""

    def __init__(self, features: int, tree: Tree, loss_weights: Sequence[float], hierarchy: Hierarchy) -> None:
        super().__init__()
        self.hierarchy = hierarchy
        sources = {level: source_level(level, loss_weights) for level in tree.classes}
        self.levels = [
            Head(features, tree, level, source).requires_grad_(source == level) for level, source in sources.items()
        ]
        self.heads = nn.ModuleList(self.levels)

    def forward(self, features: Tensor) -> Logits:
        return {head.level: head(features).float() for head in self.levels if head.source == head.level}

    def loss(self, level: Level, logits: Tensor, labels: Tensor, scan: Tensor, scans: Tensor) -> Tensor:
        """One level's cross-entropy, on the scale of a sum over `scans` scans. `labels` is (rows, levels)."""
        head, own = self.levels[column(level)], labels[:, column(level)]
        if self.hierarchy != "top-down":
            return scan_cross_entropy(logits, own, head.class_weights, scan)
        parents = labels[:, column(head.above)] if head.above else torch.zeros_like(scan)
        return scans * sibling_cross_entropy(logits, own, parents, head.sibling_weights)

    def decode(self, logits: Logits) -> Tensor:
        """int64 (rows, levels). A branch that has no class at a level gives -1 there."""
        if self.hierarchy == "top-down":
            return self.descend(logits)
        if self.hierarchy == "bottom-up":
            finest = logits[LEVELS[-1]].softmax(1)
            labels = [(finest @ head.leaves).argmax(1) for head in self.levels]
        elif self.hierarchy == "tree":
            best = self._best_branch(logits)
            labels = [head.on_branch[best] for head in self.levels]
        else:
            labels = [head.lookup[logits[head.source].argmax(1)] for head in self.levels]
        return torch.stack(labels, 1)

    def descend(self, logits: Logits, truth: Tensor | None = None) -> Tensor:
        """Choose among the children of the class chosen one level up; with `truth`, among those of the true class."""
        labels = [logits[LEVELS[0]].argmax(1)]
        for head in self.levels[1:]:
            parents = labels[-1]
            if truth is not None and head.above:
                true_parents = truth[:, column(head.above)]
                parents = true_parents.where(true_parents >= 0, parents)
            among = head.is_child[parents] & (parents >= 0)[:, None]
            labels.append(logits[head.level].where(among, -torch.inf).argmax(1).where(among.any(1), -1))
        return torch.stack(labels, 1)

    def _best_branch(self, logits: Logits) -> Tensor:
        """The branch whose classes have the greatest sum of probabilities. One that ends early repeats its last."""
        on_branch = torch.stack([self.levels[column(level)].on_branch for level in logits])
        sizes = [values.shape[1] for values in logits.values()]
        counts = term = torch.zeros(on_branch.shape[1], sum(sizes), device=on_branch.device)
        for classes, first in zip(on_branch, accumulate(sizes, initial=0), strict=False):
            term = F.one_hot(classes.clamp(min=0) + first, sum(sizes)).where(classes[:, None] >= 0, term)
            counts = counts + term  # (branches, all levels' classes): how often each class counts for each branch
        probs = torch.cat([values.T.softmax(0) for values in logits.values()])
        return (probs.T @ counts.T).max(1).indices
