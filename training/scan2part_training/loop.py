"""The training loop: optimiser, schedule, early stopping, checkpoints and progress. A `Task` brings the rest."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress, silent
from scan2part_training import parallel
from scan2part_training.step import GraphStep, Inputs, Step, adam

WARM_UP = 0.1
CHECKPOINT_SHARE = 0.05
"""A checkpoint follows each epoch, unless writing them would take more than this share of the time."""


class Task(nn.Module, ABC):
    """What is learnt from what. Calling it on a batch gives the loss, so torch's module wrappers apply to it."""

    model: nn.Module
    """The part whose state is kept."""
    static_shapes = False
    """Whether batches recur in shape and the loss never waits for the device, so that steps can be CUDA graphs."""

    @abstractmethod
    def epoch(self, rng: np.random.Generator) -> tuple[int, Iterator[Inputs]]:
        """How many batches an epoch has, and those batches on the device. `rng` is its only source of chance."""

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


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    milestones: tuple[int, ...] = ()
    decay: float = 0.2
    patience: int = 0
    """Stop after this many epochs with no better score; 0 never stops early."""
    seed: int = 0
    one_cycle: bool = False
    """In place of the milestones: rise to `learning_rate` over the first `WARM_UP` of the epochs, then fall to 0."""
    decoupled_decay: bool = False
    """AdamW in place of Adam."""

    def rate(self, epoch: float) -> float:
        """The learning rate after this many epochs, fractions included."""
        if self.one_cycle:
            done = epoch / self.epochs
            rising, falling = 0.04 + 0.96 * done / WARM_UP, (1 - done) / (1 - WARM_UP)
            return self.learning_rate * min(rising, falling)
        return self.learning_rate * self.decay ** sum(epoch >= milestone for milestone in self.milestones)


@dataclass
class History:
    curves: list[dict[str, float]] = field(default_factory=list)
    """For each epoch: epoch (from 1), loss, learning_rate, seconds, and what the task's validation gave."""
    best_epoch: int = 0

    def add(self, figures: dict[str, float]) -> bool:
        """Whether this epoch is the best so far."""
        best = self.curves[self.best_epoch - 1].get("score", -math.inf) if self.curves else -math.inf
        self.curves.append(figures)
        if better := figures.get("score", math.inf) > best:
            self.best_epoch = len(self.curves)
        return better

    def is_over(self, schedule: Schedule) -> bool:
        return len(self.curves) >= schedule.epochs or 0 < schedule.patience <= len(self.curves) - self.best_epoch


def make_step(task: Task, weight_decay: float, decoupled: bool = False) -> Step:
    optimiser = adam(task, weight_decay, decoupled)
    if parallel.processes() > 1:
        return Step(DistributedDataParallel(task), optimiser)
    graphs = task.static_shapes and next(task.parameters()).is_cuda
    return (GraphStep if graphs else Step)(task, optimiser)


def fit(task: Task, schedule: Schedule, checkpoint: Path | None = None, progress: Progress = silent) -> History:
    """Train, going on from `checkpoint` if it exists, and leave the best epoch's weights in `task.model`.

    An epoch's chance comes from the seed and its number alone, so a resumed run is the run that was interrupted.
    Among several processes, each takes a share of the batches, and the leader alone validates and writes.
    """
    step = make_step(task, schedule.weight_decay, schedule.decoupled_decay)
    history, best = _resume(checkpoint, task, step) if checkpoint and checkpoint.exists() else (History(), {})
    next_checkpoint = 0.0
    while not history.is_over(schedule):
        started = time.monotonic()
        figures = _train_epoch(task, step, schedule, history, progress)
        if parallel.leads():
            with torch.no_grad():
                figures |= task.eval().validate()
        figures = parallel.from_leader(figures)
        if history.add(figures | {"seconds": time.monotonic() - started}):
            best = {name: tensor.clone() for name, tensor in task.model.state_dict().items()}
        due = (now := time.monotonic()) >= next_checkpoint and not history.is_over(schedule)
        if checkpoint and due and parallel.leads():
            _save(checkpoint, task, step, history, best)
            next_checkpoint = now + (time.monotonic() - now) / CHECKPOINT_SHARE
    task.model.load_state_dict(best)
    return history


def _train_epoch(task: Task, step: Step, schedule: Schedule, history: History, progress: Progress) -> dict[str, float]:
    epoch = len(history.curves)
    rng = np.random.default_rng([schedule.seed, epoch])
    torch.manual_seed(int(rng.integers(1 << 63)) + parallel.rank())
    label = f"epoch {epoch + 1} of {schedule.epochs}"
    if history.curves and "score" in history.curves[-1]:
        label += f", best val score {history.curves[history.best_epoch - 1]['score']:.3f}"

    count, batches = task.train().share(rng)
    losses = []
    for done, batch in enumerate(batches):
        progress(label, done, count)
        losses.append(step(batch, schedule.rate(epoch + done / count)))
    progress(label, count, count)
    loss = torch.stack(losses).mean().item()
    if not math.isfinite(loss):
        raise Scan2PartError(f"The loss became {loss} in epoch {epoch + 1}. Lower learning_rate and train again.")
    return {"epoch": epoch + 1, "loss": loss, "learning_rate": schedule.rate(epoch)}


def _save(file: Path, task: Task, step: Step, history: History, best: dict[str, Tensor]) -> None:
    from scan2part_training.checkpoint import save_tensors

    groups = {"model": task.model.state_dict(), "best": best}
    groups |= {str(index): state for index, state in step.optimiser.state_dict()["state"].items()}
    tensors = {f"{group}/{name}": tensor for group, state in groups.items() for name, tensor in state.items()}
    save_tensors(file, tensors, vars(history))


def _resume(file: Path, task: Task, step: Step) -> tuple[History, dict[str, Tensor]]:
    from scan2part_training.checkpoint import load_tensors

    tensors, notes = load_tensors(file)
    groups: dict[str, dict[str, Tensor]] = {}
    for path, tensor in tensors.items():
        group, name = path.split("/")
        groups.setdefault(group, {})[name] = tensor
    task.model.load_state_dict(groups.pop("model"))
    best = groups.pop("best")
    moments = {int(index): state for index, state in groups.items()}
    step.optimiser.load_state_dict(step.optimiser.state_dict() | {"state": moments})
    return History(**notes), best
