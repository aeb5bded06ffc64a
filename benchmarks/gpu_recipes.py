"""The presets that the GPU commands train, without the settings' pydantic. A test holds them equal to the real ones."""

from typing import NamedTuple

import torch

from scan2part_training.data.cache import SampleCache
from scan2part_training.data.statistics import Statistics
from scan2part_training.loop import Schedule
from scan2part_training.networks.unet import UNet
from scan2part_training.voxels.segmentation import Batching, Segmentation
from scan2part_training.voxels.segmenter import Method, Segmenter


class Recipe(NamedTuple):
    method: Method
    batching: Batching
    schedule: Schedule


def tuned(size_cm):
    return Recipe(
        Method((0.3, 0.3, 0.4), "tree", "offsets", balance=0.5, lovasz=1, size_cm=size_cm),
        Batching(2_500_000 // size_cm**2, 100_000 // size_cm**2, augment=True, warp=0.5),
        Schedule(200, 6e-3, 0.05, (40, 80, 120, 200, 280), one_cycle=True, decoupled_decay=True),
    )


def paper(size_cm):
    """`mtt-123-coarse`, with no early stopping."""
    return Recipe(
        Method((0.7, 0.2, 0.1), size_cm=size_cm),
        Batching(2_500_000 // size_cm**2),
        Schedule(200, 3e-3, 1e-4, (40, 80, 120, 200, 280)),
    )


ABLATION = {
    "iam-baseline": (),
    "iam-focal": ("focal",),
    "iam-context": ("focal", "context"),
    "iam-centroid": ("focal", "context", "centroid_loss"),
    "iam": ("focal", "context", "centroid_loss", "geometry"),
}
"""What each row has switched on."""


def new_task(recipe, engine, shape, tree, train, val=()):
    torch.manual_seed(recipe.schedule.seed)
    model, statistics = Segmenter(UNet(4, shape), tree, recipe.method), Statistics(train, tree.sizes)
    return Segmentation(model, engine, SampleCache(train), statistics, SampleCache(val), recipe.batching)
