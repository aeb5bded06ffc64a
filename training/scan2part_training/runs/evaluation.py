"""Scoring a run, and storing the scores with it."""

from pathlib import Path

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import Notify, Progress, silent, to_stderr
from scan2part_core.config.home import Home
from scan2part_training.catalog import FAMILIES
from scan2part_training.experiment.family import Request
from scan2part_training.metrics.scores import Scores, with_seeds
from scan2part_training.runs.loading import open_model, require_torch
from scan2part_training.runs.seeds import named_runs
from scan2part_training.runs.storage import HomeLike, PathLike


def evaluate(
    home: HomeLike,
    name: str,
    version: str | None = None,
    split: str = "test",
    *,
    out: PathLike | None = None,
    progress: Progress = silent,
    notify: Notify = to_stderr,
) -> Scores:
    """Score the run `NAME` or `NAME@RUN` on one split of a version, by default the one that it was trained on.

    With `out`, also write its predictions into that folder, as `scan2part score` reads them.
    For a NAME with `seeds`, every seed's run is scored. The result and `out` are the newest run's, and the result's
    `seeds` holds the means.
    """
    require_torch()
    home, folder, found = Home.at(home), None if out is None else Path(out), list[Scores]()
    for named in named_runs(home, name):
        run = open_model(home, str(named), notify)
        request = Request(version or run.record.dataset, split, None if found else folder, progress, notify)
        found.append(scores := FAMILIES[run.record.family].evaluate(home, run, request))
        if version:
            home.hold(scores.dataset)
        try:
            run.save_scores(scores)
        except Scan2PartError as error:  # a model in a read-only home can still be scored
            notify(f"The scores are not stored: {error}")
    return with_seeds(found)
