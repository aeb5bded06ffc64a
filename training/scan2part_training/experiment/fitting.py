"""Joins the training loop to a run's folder."""

from contextlib import closing, nullcontext
from dataclasses import replace

import torch

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.progress import Progress, to_stderr
from scan2part_training.experiment.curves import CurveWriter
from scan2part_training.experiment.environment import describe_environment
from scan2part_training.experiment.run import WEIGHTS, Record, Run
from scan2part_training.loop import Schedule, Task, fit, parallel
from scan2part_training.loop.checkpoint import save_tensors


def fit_run(task: Task, schedule: Schedule, run: Run[Record], engine: str, progress: Progress) -> Run[Record]:
    """Train from the run's checkpoint, write the best weights, and return the run with its record completed."""
    if parallel.is_main():
        device = next(task.parameters()).device
        environment = describe_environment(
            engine=engine,
            device=torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            threads=torch.get_num_threads(),
            processes=parallel.processes(),
        )
        if environment not in run.record.environments[-1:]:
            run = run.updated(environments=[*run.record.environments, environment])
            run.save()

    if engine == "triton" and parallel.is_main():
        to_stderr("The first steps compile GPU kernels, which can take minutes. Later runs reuse them.")
    settings = run.record.experiment
    schedule = replace(
        schedule, clip_grad=settings.clip_grad, gradient_accumulation_steps=settings.gradient_accumulation_steps
    )
    with closing(CurveWriter(run)) if parallel.is_main() else nullcontext() as writer:
        history = fit(
            task, schedule, run.checkpoint, progress, start_from=run.start_from, log=writer.write if writer else None
        )
    run = run.updated(**vars(history), engine=engine, weights=WEIGHTS)
    if parallel.is_main():
        save_tensors(run.weights, task.model.state_dict())
        run = run.updated(weights_digest=digest_bytes(run.weights.read_bytes()))
    return run
