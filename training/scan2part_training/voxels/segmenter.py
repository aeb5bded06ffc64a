"""The model: a backbone, a classifier for the levels, and perhaps a head for each level's instances."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from scan2part_training.batches import Batch, quarter_turns
from scan2part_training.data.levels import Level, by_level, column
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.statistics import Statistics
from scan2part_training.data.tree import Tree
from scan2part_training.engines import Engine
from scan2part_training.engines.rows import Rows, arrange
from scan2part_training.engines.threads import sharing_cores
from scan2part_training.losses import lovasz_softmax
from scan2part_training.networks.backbone import Backbone
from scan2part_training.voxels.hierarchy import Classifier, Hierarchy
from scan2part_training.voxels.instances import HEADS, InstanceHead, Instances


@dataclass(frozen=True)
class Method:
    """docs/training.md explains these, as an experiment's settings."""

    loss_weights: tuple[float, ...]
    hierarchy: Hierarchy = "flat"
    instances: Instances = "none"
    instance_weight: float = 1.0
    balance: float = 1.0
    lovasz: float = 0.0
    size_cm: int = 5
    test_rotations: int = 1


class Segmenter(nn.Module):
    def __init__(self, backbone: Backbone, tree: Tree, method: Method) -> None:
        super().__init__()
        self.backbone, self.tree, self.method = backbone, tree, method
        self.classifier = Classifier(backbone.out_channels, tree, method.loss_weights, method.hierarchy)
        self.instance_head_of: dict[Level, InstanceHead] = {
            level: HEADS[method.instances](backbone.out_channels, len(tree.classes[level]), method.size_cm)
            for level, weight in by_level(method.loss_weights).items()
            if weight and method.instances != "none"
        }
        self.instance_heads = nn.ModuleList(self.instance_head_of.values())

    def set_statistics(self, statistics: Statistics) -> None:
        """Take what is counted and not trained: class weights, and the usual size of an instance."""
        for head in self.classifier.levels:
            head.set_statistics(statistics, self.method.balance)
        for level, instance_head in self.instance_head_of.items():
            instance_head.typical.copy_(torch.from_numpy(statistics.typical_instances(level)))

    def forward(self, rows: Rows, engine: Engine) -> Tensor:
        """Features (rows, backbone.out_channels)."""
        return self.backbone.encode(rows, engine)

    def loss(self, rows: Rows, engine: Engine) -> Tensor:
        """Cross-entropy is a sum over scans, as in the paper, so the other terms are multiplied by their number."""
        features, scan, method = self(rows, engine), rows.scan, self.method
        scans, terms = scan.where(rows.keys >= 0, 0).max() + 1, []
        for level, logits in self.classifier(features).items():
            term = self.classifier.loss(level, logits, rows.labels, scan, scans)
            if method.lovasz:
                term = term + scans * method.lovasz * lovasz_softmax(logits, rows.labels[:, column(level)])
            if (head := self.instance_head_of.get(level)) and rows.instances is not None:
                instances = rows.instances[:, column(level)]
                instance_loss = head.loss(head(features), rows.coords, instances, scan, rows.instance_shape)
                term = term + scans * method.instance_weight * instance_loss
            terms.append(method.loss_weights[column(level)] * term)
        return torch.stack(terms).sum()

    @torch.no_grad()
    def predict(self, batch: Batch, engine: Engine) -> np.ndarray:
        """A class for each voxel and level, int64 (N, levels), in the batch's order. Call `eval()` first."""
        return self.classifier.decode(self.classifier(self._features(batch, engine))).cpu().numpy()

    @torch.no_grad()
    @sharing_cores()
    def label(self, batch: Batch, engine: Engine) -> Prediction:
        """Classes and instances for a batch of one scan. Its true labels reach only `given_true_parent`."""
        batch = batch.to(engine.device)
        features = self._features(batch, engine)
        rotated = (
            self._features(quarter_turns(batch, turns), engine) for turns in range(1, self.method.test_rotations)
        )
        logits = self.classifier(sum(rotated, features) / self.method.test_rotations)  # the heads are linear
        labels, instances, confidence = self.classifier.decode(logits), {}, {}
        for level, head in self.instance_head_of.items():
            ids, scores = np.full(len(labels), -1, np.int32), np.zeros(len(labels), np.float32)
            own = labels[:, column(level)]
            things = (own >= 0) & (own < len(self.tree.things[level]))
            if things.any():
                rows, probs = things.cpu().numpy(), logits[level][things].softmax(1)
                out = head(features[things])
                ids[rows], scores[rows] = head.find(out, batch.coords[things, 1:], own[things], probs)
            instances[level], confidence[level] = ids, scores
        given_true_parent = {}
        if self.method.hierarchy == "top-down":
            given_true_parent = by_level(self.classifier.descend(logits, batch.labels).cpu().numpy().T)
        return Prediction(by_level(labels.cpu().numpy().T), instances, confidence, given_true_parent=given_true_parent)

    def _features(self, batch: Batch, engine: Engine) -> Tensor:
        """In the batch's order."""
        if not len(batch.coords):
            return torch.empty(0, self.backbone.out_channels, device=engine.device)
        rows, order = arrange(batch.to(engine.device), engine, self.backbone.depth)
        features = self(rows, engine)[: len(order)]
        return torch.empty_like(features).index_copy_(0, order, features)
