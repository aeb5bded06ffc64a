"""What `predict` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from scan2part_training.data.prediction import Prediction

if TYPE_CHECKING:  # these load SciPy and Numba
    from scan2part_core.io.scan_reader import LoadedScan
    from scan2part_training.data.objects import PredictedObject


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanPrediction(Prediction):
    """Its arrays follow the file's vertices, and its boxes are in the file's frame and unit."""

    objects: list["PredictedObject"]
    """The most confident first."""
    notes: list[str]
    """What was assumed or repaired."""
    run: str
    min_confidence: float
    file: Path
    source: "LoadedScan"
