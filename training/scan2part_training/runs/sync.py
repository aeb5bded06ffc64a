"""Whether an experiment's newest run is the one that its settings and data would give today."""

from dataclasses import dataclass

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.config.home import Home
from scan2part_core.store.versions import Versions
from scan2part_training.catalog import FAMILIES, find_experiment
from scan2part_training.experiment.run import Run
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.networks.own import source_digest
from scan2part_training.runs.seeds import named_runs
from scan2part_training.runs.storage import HomeLike, newest_finished


@dataclass(frozen=True)
class Status:
    runs: list[Run]
    """The newest finished run, and those of the experiment's other seeds."""
    reasons: list[str]
    """Why they are out of date."""

    @property
    def run(self) -> Run | None:
        return next(iter(self.runs), None)

    @property
    def dataset(self) -> str | None:
        """The id of the version or point set that the run was trained on."""
        return self.run.record.dataset if self.run else None

    @property
    def in_sync(self) -> bool:
        return not self.reasons


def status(home: HomeLike, name: str) -> Status:
    """A run is in sync if it has the saved settings, today's training revision, and the pinned or latest version.

    With `seeds`, each seed needs such a run. With `init = "NAME"`, it must have started from NAME's newest weights.
    A benchmark's points have no latest version, so they are not compared.
    """
    home = Home.at(home)
    experiment = find_experiment(home, name)
    if newest_finished(home, name) is None:
        return Status([], ["it has no finished run"])
    run, *_ = runs = named_runs(home, name)
    reasons = differences(home, run, experiment)
    trained = {one.record.experiment.seed for one in runs}
    if not reasons and (missing := [str(seed) for seed in experiment.seeds if seed not in trained]):
        reasons.append(f"it has no finished run for seed {some(missing)}")
    if not all(one.weights.is_file() for one in runs):
        reasons.append("its weights are missing")
    if (parent := newer_parent(home, run)) and run.record.init:
        reasons.append(f"it started from {run.record.init.run}, not from {parent}")
    try:
        wanted = resolve_version(home, experiment, experiment.dataset or None)
    except Scan2PartError:
        return Status(runs, [*reasons, f"there is no version {experiment.dataset or 'latest'!r}"])
    if wanted and wanted != run.record.dataset:
        reasons.append(f"it was trained on {run.record.dataset}, not on {wanted}")
    return Status(runs, reasons)


def resolve_version(home: Home, experiment: BaseExperiment, version: str | None) -> str | None:
    """The id that a tag, an id's first digits or None stands for. A point set is named by its id alone."""
    return Versions(home.store()).resolve(version) if experiment.uses_versions else version


def newer_parent(home: Home, run: Run) -> Run | None:
    """The newest run of the experiment that this one follows, if its weights are not those that it started from."""
    init, follows = run.record.init, run.record.experiment.follows
    parent = newest_finished(home, follows) if follows else None
    return parent if parent and init and weights_id(parent) != init.weights_digest else None


def weights_id(run: Run) -> str:
    """Format 1 recorded no checksum."""
    return run.record.weights_digest or run.record.run


def network_digest(home: Home, experiment: BaseExperiment) -> str:
    return source_digest(home, experiment.own_network) if experiment.own_network else ""


def differences(home: Home, run: Run, experiment: BaseExperiment | None) -> list[str]:
    """How a run's settings and training code differ from today's."""
    reasons, used = [], run.record.experiment.recipe
    recipes = [one.recipe for one in experiment.per_seed()] if experiment else [used]
    if used not in recipes:
        saved = next((recipe for recipe in recipes if recipe["seed"] == used["seed"]), recipes[0])
        changes = [
            f"{key} was {used.get(key)} and is {value}" for key, value in saved.items() if used.get(key) != value
        ]
        reasons.append(f"its settings are no longer the saved ones ({some(changes)})")
    if run.record.training_revision != FAMILIES[run.record.family].revision:
        reasons.append("the training code has been revised since")
    if network_digest(home, run.record.experiment) != run.record.network_digest:
        reasons.append(f"the code of {run.record.experiment.own_network} has changed since")
    return reasons
