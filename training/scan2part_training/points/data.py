"""An experiment's point set, and its three sets of rooms or shapes."""

import pandas as pd

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Progress
from scan2part_core.config.home import Home
from scan2part_core.dataset.point_set import SETS, PointSet
from scan2part_core.labels.split import listed_split
from scan2part_core.stages.point_sets import DatasetSpec, prepare
from scan2part_training.points.recipes import PointExperiment

VAL_SHARE = 0.05
"""Of all rooms, set aside from training to choose the epoch, where a benchmark has no such set of its own."""


def dataset_spec(experiment: PointExperiment, version: str | None = None) -> DatasetSpec:
    if experiment.data == "scan2part":
        return DatasetSpec("scan2part", "", version or experiment.dataset or None, experiment.size_cm, experiment.view)
    return DatasetSpec(experiment.data, experiment.category if experiment.data == "partnet" else "")


def open_points(home: Home, experiment: PointExperiment, version: str | None, progress: Progress) -> PointSet:
    """Those of today's sources; or those with the id `version`, which need no source while they are stored whole."""
    store, pinned = home.store(), version if experiment.data != "scan2part" else None
    label = f"partnet-{experiment.category}" if experiment.data == "partnet" else experiment.data
    if pinned and pinned.isalnum() and store.whole([name := f"{SETS}/{label}-{pinned}"]):
        points = PointSet.open(store, name)
        if store.whole(points.artifacts()).keys() == points.artifacts():
            return points
    points = prepare(home, dataset_spec(experiment, version), progress)
    if pinned and points.id != pinned:
        raise Scan2PartError(
            f"The store does not hold the {label} points {pinned}, and today's sources give {points.id}. "
            f"Name those with --version {points.id}, or restore the sources."
        )
    return points


def id_of(points: PointSet) -> str:
    """What a model records as its `dataset`."""
    return points.about.get("version", points.id)


def split(points: PointSet, experiment: PointExperiment) -> dict[str, list[str]]:
    """The rooms or shapes of train, val and test. The experiment's seed plays no part."""
    if experiment.data in ("partnet", "scan2part"):
        return {name: points.items(name) for name in ("train", "val", "test")}
    tested = points.items(f"Area_{experiment.test_area}" if experiment.data == "s3dis" else "test")
    counts = pd.DataFrame({entry.items[0]: pd.Series(entry.counts["1"], dtype=float) for entry in points.entries}).T
    sets = listed_split(counts, tested, VAL_SHARE, seed=0) if len(tested) < len(counts) else pd.Series("test", tested)
    return {name: sorted(sets.index[sets == name]) for name in ("train", "val", "test")}
