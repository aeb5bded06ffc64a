"""Train, evaluate and use the experiments of a home. torch is imported only when a model runs."""

from scan2part_training.runs.evaluation import evaluate
from scan2part_training.runs.loading import open_model, require_torch
from scan2part_training.runs.prediction import Predictor, predict
from scan2part_training.runs.results import compare_runs
from scan2part_training.runs.storage import find_run, list_runs, remove_run
from scan2part_training.runs.sync import status
from scan2part_training.runs.training import train

__all__ = [
    "Predictor",
    "compare_runs",
    "evaluate",
    "find_run",
    "list_runs",
    "open_model",
    "predict",
    "remove_run",
    "require_torch",
    "status",
    "train",
]
