"""The record and the scores of a model of points."""

from typing import Any, ClassVar

from pydantic import Field

from scan2part_core.base.errors import some
from scan2part_core.dataset.version import Dataset
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.metrics.scores import Scores, Table
from scan2part_training.points.recipes import PointExperiment
from scan2part_training.scoring.leakage import scan_rooms


class PointModel(ModelRecord):
    """Its rooms are the scans, rooms or shapes of its point set."""

    family: str = "points"
    experiment: PointExperiment
    scan_rooms: dict[str, str] = Field(default_factory=dict)
    """The room of each of those, where the version that it was trained on names one."""
    mean_sizes: tuple[float, ...] = ()
    """Of each class's instances in training, in 5 cm cells."""
    blocks: int = 0
    skipped_blocks: int = 0
    """Those with too few points, or with no label."""

    @property
    def names(self) -> list[str]:
        return self.classes[self.experiment.predicted_level]

    def rooms_of(self, listed: list[str], dataset: Dataset | None) -> list[str]:
        return sorted({self.scan_rooms.get(scan, room) for scan, room in scan_rooms(listed, dataset).items()})


class PointScores(Scores):
    """Fractions; None is undefined."""

    data: str
    means: dict[str, float | None]
    """As the benchmark's protocol defines them."""
    over_defined: dict[str, float | None]
    """For each figure, its mean over the classes that have it."""
    per_class: dict[str, dict[str, float | None]]
    partial: bool
    missing: list[str]
    """What the benchmark has, in any split, and these points lack."""
    remarks: list[str]
    """On the points: classes that have none, and lines that were repaired or dropped."""
    recipe: dict[str, Any]
    counts: list[list[float]]
    """Of S3DIS: sums that add up over folds."""

    main_keys: ClassVar[set[str]] = {"miou", "means", "over_defined"}

    def summary(self) -> Table:
        """Where a mean is undefined because one class is, the mean of the others stands beside it."""
        rows: Table = [["protocol", *self.means.values()]]
        if None in self.means.values():
            figures = (name.removeprefix("part_").removeprefix("m") for name in self.means)
            rows.append(["defined classes", *map(self.over_defined.get, figures, self.means.values())])
        if self.partial:
            rows = [[f"{kind}, PARTIAL without {some(self.missing)}", *values] for kind, *values in rows]
        return [["means of", *self.means], *rows]

    def tables(self) -> dict[str, Table]:
        rows = [[name, *(values.get(name) for values in self.per_class.values())] for name in self.per_class["iou"]]
        return {"classes": [["class", *self.per_class], *rows]}
