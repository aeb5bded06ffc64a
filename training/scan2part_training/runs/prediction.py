"""Labelling a new scan with a run's model."""

from pathlib import Path

from scan2part_core.config.home import Home
from scan2part_training.catalog import FAMILIES
from scan2part_training.data.inspection import check_pose
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.raw_scan import read_raw_scan
from scan2part_training.runs.labelled_ply import check_output, write_labelled
from scan2part_training.runs.loading import open_model
from scan2part_training.runs.storage import HomeLike, PathLike


def predict(
    home: HomeLike, name: str, scan: PathLike, out: PathLike | None = None, *, check: bool = True
) -> Prediction:
    """Label each vertex of a PLY file in metres, with +z up, using the run `NAME` or `NAME@RUN`.

    With `out`, also write the labels as a PLY file. `check=False` skips the checks of the scan's units and pose.
    """
    if out is not None:
        check_output(Path(out))
    run = open_model(Home.at(home), name)
    raw = read_raw_scan(Path(scan))
    if check and run.record.experiment.labels_rooms:
        check_pose(raw)
    prediction = FAMILIES[run.record.family].predict(run, raw)
    if out is not None:
        write_labelled(Path(out), raw, prediction)
    return prediction
