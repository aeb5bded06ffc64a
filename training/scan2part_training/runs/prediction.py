"""Labelling new scans with a run's model."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from scan2part_core.base.errors import error_context
from scan2part_core.base.progress import Notify, to_stderr
from scan2part_core.config.home import Home
from scan2part_training.catalog import FAMILIES
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.scan_prediction import ScanPrediction
from scan2part_training.runs.loading import open_model
from scan2part_training.runs.prediction_files import check_output, write_prediction
from scan2part_training.runs.storage import HomeLike, PathLike


class Predictor:
    """The model of `NAME`, `NAME@RUN` or a run's folder, loaded once to label any number of scans."""

    def __init__(self, home: HomeLike, name: PathLike, notify: Notify = to_stderr) -> None:
        self.run = open_model(Home.at(home), os.fspath(name), notify)
        self._label = FAMILIES[self.run.record.family].labeller(self.run)

    def __call__(
        self,
        scan: PathLike,
        out: PathLike | None = None,
        *,
        up: str | None = None,
        unit_m: float | None = None,
        min_confidence: float | None = None,
        check: bool = True,
    ) -> ScanPrediction:
        """Label a scan's file. With `out`, also write the result to that .ply, .glb or .json file.

        `up`, such as "+y", and `unit_m` are found from the scan unless they are given; `check=False` gives "+z" and 1.
        Objects under `min_confidence` are dropped. The default is the run's own cut.
        """
        from scan2part_training.data.new_scan import read_new_scan
        from scan2part_training.data.objects import clear_doubtful, list_objects, nest_instances
        from scan2part_training.data.storeys import storeys

        file, record = Path(scan), self.run.record
        if out is not None:
            check_output(Path(out), [file])
        if not check and record.experiment.subject != "shape":
            up, unit_m = up or "+z", unit_m or 1
        loaded = read_new_scan(file, record.experiment.subject, up, unit_m)
        notes, by_storey = list(loaded.notes), list(storeys(loaded.scan, loaded.floor_m))
        if len(by_storey) > 1:
            notes.append(f"labelled {len(by_storey)} storeys, each from its own floor")
        with error_context(file, "cut it into smaller scans"):
            pieces = [(np.flatnonzero(loaded.kept)[own], self._label(storey)) for own, storey in by_storey]

        vertices, upward = loaded.file_mesh.vertices.astype(float), loaded.scan_from_file[2, :3]
        min_confidence = record.min_confidence if min_confidence is None else min_confidence
        prediction = Prediction.joined(pieces, len(vertices))
        if record.experiment.subject == "room":
            prediction = clear_doubtful(prediction, min_confidence)
        prediction = nest_instances(prediction, vertices, min_confidence)
        if not prediction.instances:
            notes.append('the model has instances = "none", so it finds no objects')
        result = ScanPrediction(
            **vars(prediction),
            objects=list_objects(prediction, vertices, upward / np.linalg.norm(upward)),
            notes=notes,
            run=str(self.run),
            min_confidence=min_confidence,
            file=file,
            source=loaded,
        )
        if out is not None:
            write_prediction(Path(out), result)
        return result


def predict(
    home: HomeLike, name: PathLike, scan: PathLike, out: PathLike | None = None, **options: Any
) -> ScanPrediction:
    """Label one scan. `options` are those of a `Predictor`'s call."""
    return Predictor(home, name)(scan, out, **options)
