"""Whether an experiment's newest run is the one that its settings and data would give today."""

from dataclasses import dataclass

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.config.home import Home
from scan2part_core.store.versions import Versions
from scan2part_training.catalog import FAMILIES, find_experiment
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.runs.storage import HomeLike, newest_finished


@dataclass(frozen=True)
class Status:
    run: Run | None
    """The newest finished run."""
    reasons: list[str]
    """Why it is out of date."""

    @property
    def dataset(self) -> str | None:
        """The id of the version or point set that the run was trained on."""
        return self.run.record.dataset if self.run else None

    @property
    def in_sync(self) -> bool:
        return not self.reasons


def status(home: HomeLike, name: str, point_set: str | None = None) -> Status:
    """A run is in sync if it has the saved settings, today's training revision, and the pinned or latest version.

    A benchmark's points have no latest version. Pass the id of today's `point_set` to have that compared too.
    """
    home = Home.at(home)
    experiment = find_experiment(home, name)
    if (run := newest_finished(home, name)) is None:
        return Status(None, ["it has no finished run"])
    reasons = differences(run, experiment)
    if not run.weights.is_file():
        reasons.append("its weights are missing")
    try:
        wanted = resolve_version(home, experiment, experiment.dataset or None) or point_set
    except Scan2PartError:
        return Status(run, [*reasons, f"there is no version {experiment.dataset or 'latest'!r}"])
    if wanted and wanted != run.record.dataset:
        reasons.append(f"it was trained on {run.record.dataset}, not on {wanted}")
    return Status(run, reasons)


def resolve_version(home: Home, experiment: BaseExperiment, version: str | None) -> str | None:
    """The id that a tag, an id's first digits or None stands for. A point set is named by its id alone."""
    return Versions(home.store()).resolve(version) if experiment.uses_versions else version


def differences(run: Run, experiment: BaseExperiment | None) -> list[str]:
    """How a run's settings and training code differ from today's."""
    reasons, used = [], run.record.experiment.recipe
    if experiment and (saved := experiment.recipe) != used:
        changes = [
            f"{key} was {used.get(key)} and is {value}" for key, value in saved.items() if used.get(key) != value
        ]
        reasons.append(f"its settings are no longer the saved ones ({some(changes)})")
    if run.record.training_revision != FAMILIES[run.record.family].revision:
        reasons.append("the training code has been revised since")
    return reasons
