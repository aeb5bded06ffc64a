"""What the loop needs to know of a model and its data."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor, nn

from scan2part_training.engines.probe import Check
from scan2part_training.loop import parallel

Inputs = tuple[Any, ...]
"""A batch: a named tuple of tensors on the device and of hashable values."""


class Task(nn.Module, ABC):
    """What is learnt from what. Calling it on a batch gives the loss."""

    model: nn.Module
    """The part whose state is kept."""
    static_shapes = False
    """Whether batches recur in shape and the loss never waits for the device, so that steps can be CUDA graphs."""
    graph_check: Check | None = None
    """What must pass on a GPU before they are."""
    epochs_done = 0
    """The loop sets this before each epoch."""

    @abstractmethod
    def epoch(self, rng: np.random.Generator) -> tuple[int, Iterator[Inputs]]:
        """How many batches an epoch has, and those batches on the device. `rng` is its only source of randomness."""

    def share(self, rng: np.random.Generator) -> tuple[int, Iterator[Inputs]]:
        """This process's part of an epoch. Override it to avoid loading the other processes' batches."""
        count, batches = self.epoch(rng)
        mine = parallel.share(count)
        return len(mine), itertools.islice(batches, mine.start, mine.stop, mine.step)

    @abstractmethod
    def forward(self, batch: Inputs) -> Tensor: ...

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Figures for the curves. The highest "score" chooses the epoch; if there is none, the last is kept."""
