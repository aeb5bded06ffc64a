"""The training loop: optimiser, schedule, early stopping, checkpoints and progress. A `Task` brings the rest."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress, silent
from scan2part_training.engines.threads import sharing_cores
from scan2part_training.loop import parallel
from scan2part_training.loop.graphs import make_step
from scan2part_training.loop.schedule import Schedule
from scan2part_training.loop.step import Step
from scan2part_training.loop.task import Task

CHECKPOINT_SHARE = 0.05
"""A checkpoint follows each epoch, unless writing them would take more than this share of the time."""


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

    def describe(self) -> str:
        """The last epoch, for the log."""
        last, best = self.curves[-1], self.curves[self.best_epoch - 1]
        scores = f", val score {last['score']:.3f} (best {best['score']:.3f})" if "score" in last else ""
        return f"loss {last['loss']:.4f}{scores}"

    def is_over(self, schedule: Schedule) -> bool:
        return len(self.curves) >= schedule.epochs or 0 < schedule.patience <= len(self.curves) - self.best_epoch


@sharing_cores()
def fit(
    task: Task,
    schedule: Schedule,
    checkpoint: Path | None = None,
    progress: Progress = silent,
    *,
    start_from: Path | None = None,
    log: Callable[[list[dict[str, float]]], None] | None = None,
) -> History:
    """Train, and leave the best epoch's weights in `task.model`.

    It resumes from `checkpoint` if that exists, or else from `start_from`, which is only read. `log` gets the curves.
    An epoch's randomness comes from the seed and its number alone, so a resumed run is the run that was interrupted.
    Among several processes, each takes a share of the batches, and the main one alone validates and writes.
    """
    step = make_step(task, schedule.weight_decay, schedule.decoupled_decay, schedule.clip_grad)
    source = checkpoint if checkpoint and checkpoint.exists() else start_from
    history, best = _resume(source, task, step) if source else (History(), {})
    next_checkpoint = 0.0
    if log:
        log(history.curves)
    while not history.is_over(schedule):
        started = time.monotonic()
        figures, batches = _train_epoch(task, step, schedule, history, progress)
        if parallel.is_main():
            with torch.no_grad():
                figures |= step.within_memory(task.eval().validate)
        figures = parallel.broadcast(figures)
        if history.add(figures | {"seconds": time.monotonic() - started}):
            best = {name: tensor.clone() for name, tensor in task.model.state_dict().items()}
        if log:
            log(history.curves)
        due = (now := time.monotonic()) >= next_checkpoint or history.is_over(schedule)
        if checkpoint and due and parallel.is_main():
            _save(checkpoint, task, step, history, best)
            next_checkpoint = now + (time.monotonic() - now) / CHECKPOINT_SHARE
        progress(f"epoch {len(history.curves)} of {schedule.epochs}, {history.describe()}", batches, batches)
    task.model.load_state_dict(best)
    return history


def _train_epoch(
    task: Task, step: Step, schedule: Schedule, history: History, progress: Progress
) -> tuple[dict[str, float], int]:
    """The epoch's figures, and how many batches it had."""
    epoch = len(history.curves)
    rng = np.random.default_rng([schedule.seed, epoch])
    torch.manual_seed(int(rng.integers(1 << 63)) + parallel.rank())
    label = f"epoch {epoch + 1} of {schedule.epochs}"
    if history.curves:
        label += f", previous {history.describe()}"

    task.epochs_done = epoch
    count, batches = task.train().share(rng)
    losses = []
    for done, batch in enumerate(step.feed(iter(batches))):
        progress(label, done, count)
        losses.append(step.accumulate(batch))
        if (done + 1) % schedule.gradient_accumulation_steps == 0 or done + 1 == count:
            step.update(schedule.rate(epoch + done / count))
    loss = torch.stack(losses).mean().item()
    if not math.isfinite(loss):
        raise Scan2PartError(f"The loss became {loss} in epoch {epoch + 1}. Lower learning_rate and train again.")
    return {"epoch": epoch + 1, "loss": loss, "learning_rate": schedule.rate(epoch)}, count


def _save(file: Path, task: Task, step: Step, history: History, best: dict[str, Tensor]) -> None:
    from scan2part_training.loop.checkpoint import save_tensors

    groups = {"model": task.model.state_dict(), "best": best}
    groups |= {str(index): state for index, state in step.optimiser.state_dict()["state"].items()}
    tensors = {f"{group}/{name}": tensor for group, state in groups.items() for name, tensor in state.items()}
    save_tensors(file, tensors, vars(history))


def _resume(file: Path, task: Task, step: Step) -> tuple[History, dict[str, Tensor]]:
    from scan2part_training.loop.checkpoint import load_tensors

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
