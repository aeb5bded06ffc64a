"""An experiment with `seeds` has a run for each. `NAME` then stands for them all in scores and tables."""

from scan2part_core.base.errors import InputError
from scan2part_core.config.home import Home
from scan2part_training.catalog import saved_experiment
from scan2part_training.experiment.run import Run
from scan2part_training.metrics.scores import Scores
from scan2part_training.runs.storage import find_run, list_runs, read_scores


def named_runs(home: Home, reference: str) -> list[Run]:
    """The run `NAME@RUN`. Or NAME's newest finished run, and then those that differ from it only in a saved seed."""
    newest, saved = find_run(home, reference), saved_experiment(home, reference)
    if not saved or newest.record.experiment.seed not in saved.seeds:
        return [newest]
    runs = {newest.record.experiment.seed: newest}
    for run in list_runs(home, newest.name):
        settings = run.record.experiment
        reseeded = newest.updated(experiment=newest.record.experiment.model_copy(update={"seed": settings.seed}))
        if run.is_finished and settings.seed in saved.seeds and run.record.id == reseeded.record.id:
            runs.setdefault(settings.seed, run)
    return list(runs.values())


def stored_scores(runs: list[Run], version: str | None, split: str) -> list[Scores]:
    """Of each run, on `version` or else on its own."""
    found = []
    for run in runs:
        if (scores := read_scores(run, version or run.record.dataset, split)) is None:
            fix = f"run `scan2part evaluate {run} --split {split}`, and see that this folder is writable"
            raise InputError(run.path, f"it holds no {split} scores of version {version or run.record.dataset}", fix)
        found.append(scores)
    return found
