"""Joins the training loop to a model's folder."""

from scan2part_core.base.progress import Progress
from scan2part_training.experiment.family import Record
from scan2part_training.experiment.folder import RunFolder
from scan2part_training.loop import Schedule, Task, fit, parallel
from scan2part_training.loop.checkpoint import save_tensors


def fit_and_keep(task: Task, schedule: Schedule, model: Record, folder: RunFolder, progress: Progress) -> Record:
    """Train any family's task from the folder's checkpoint, write the best weights, and complete the record."""
    history = fit(task, schedule, folder.checkpoint, progress)
    weights = f"weights-{model.id}.safetensors"
    if parallel.is_main():
        save_tensors(folder.path / weights, task.model.state_dict())
    return model.model_copy(update=vars(history) | {"weights": weights})
