"""The Scan2Part benchmark: its scores, and folders of predictions."""

from scan2part_training.scoring.folder import score_folder

__all__ = ["score_folder"]
