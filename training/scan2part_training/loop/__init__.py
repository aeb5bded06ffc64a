"""The training loop."""

from scan2part_training.loop.schedule import Schedule
from scan2part_training.loop.task import Task
from scan2part_training.loop.trainer import fit

__all__ = ["Schedule", "Task", "fit"]
