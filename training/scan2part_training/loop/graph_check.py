"""Graph replays against eager steps."""

import numpy as np
from torch import Tensor

from scan2part_training.engines.probe import relative_error, require_within
from scan2part_training.loop.graphs import GraphStep
from scan2part_training.loop.step import Step, adam
from scan2part_training.loop.task import Inputs, Task


def compare_replays(task: Task) -> dict[str, float]:
    """Train for two short epochs, and raise unless each batch's loss and gradient are those of an eager step.

    Sums on a GPU are not ordered, so the limit allows for how much two eager steps differ.
    """
    failures: list[str] = []
    step = GraphStep(task.train(), adam(task, 0), notify=failures.append)
    errors, noise = list[float](), list[float]()

    def eager(batch: Inputs) -> list[Tensor]:
        results = [Step._add_gradient(step, batch), step.gradient.clone()]
        step.discard()
        return results

    for epoch in range(2):
        plain, fed = (task.epoch(np.random.default_rng(epoch))[1] for _ in range(2))
        for batch, fed_batch in zip(list(plain), step.feed(fed), strict=True):
            want = eager(batch)
            noise += map(relative_error, eager(batch), want)
            errors += map(relative_error, [step.accumulate(fed_batch), step.gradient], want)
            step.update(1e-3)
    if failures or not step.replays:
        raise RuntimeError(failures[0].partition(": ")[2] if failures else "no graph was replayed")
    require_within({"a replay": float(np.max(errors))}, 0.05 + 3 * max(noise))
    return {"replays": step.replays, "error": max(errors), "error between eager steps": max(noise)}
