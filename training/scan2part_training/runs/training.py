"""Training an experiment. Each training is a new run, or resumes an interrupted one; no run's work is ever deleted."""

import secrets
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from scan2part_core.base.digest import digest_bytes
from scan2part_core.base.errors import InputError
from scan2part_core.base.output import write_whole
from scan2part_core.base.progress import Notify, Progress, silent, to_stderr
from scan2part_core.config.home import Home
from scan2part_training.catalog import PRESETS, find_experiment
from scan2part_training.experiment.curves import CurveWriter
from scan2part_training.experiment.record import Init, ModelRecord
from scan2part_training.experiment.run import WEIGHTS, Run
from scan2part_training.experiment.settings import BaseExperiment
from scan2part_training.runs.loading import require_torch, with_network
from scan2part_training.runs.storage import (
    RUN_DIGITS,
    HomeLike,
    experiment_folder,
    find_run,
    list_runs,
    locked,
    run_time,
)
from scan2part_training.runs.sync import network_digest, newer_parent, resolve_version, weights_id


def train(
    home: HomeLike,
    name: str,
    version: str | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    notify: Notify = to_stderr,
) -> ModelRecord:
    """Make the experiment's newest finished run one with the saved settings, using earlier runs' work where it can.

    The version is `version`; else that of the interrupted run; else the experiment's `dataset`; else the latest.
    `force` trains a new run from the start. With `seeds`, each seed gets a run, and the result is the newest.
    """
    require_torch("tensorboardX")
    from scan2part_training.loop import parallel

    home = Home.at(home)
    experiment = find_experiment(home, name)
    family = PRESETS[experiment.preset]
    if not parallel.is_main():  # the main process holds the lock, chooses the runs and writes
        while run := parallel.broadcast(None):
            family.train(home, with_network(home, run), progress)
        return find_run(home, name).record

    with locked(home, name):
        _remove_leftovers(home, name)
        earlier = [] if force else list_runs(home, name)
        earlier = [run for run in earlier if run.record.training_revision == family.revision or run.is_finished]
        version = version or _interrupted_version(home, experiment, earlier, notify) or experiment.dataset or None
        plan = family.plan(home, experiment, version, progress)
        if not home.hold(plan.dataset):
            notify(f"The store is read-only here. Ask its owner to tag {plan.dataset}, or their `gc` may remove it.")
        code = {"training_revision": family.revision, "network_digest": network_digest(home, experiment)}
        plan = plan.model_copy(update=code)
        if experiment.follows:
            plan = plan.model_copy(update={"init": _describe_init(_find_init(home, name, plan))})

        runs = []
        try:
            for settings in experiment.per_seed():
                run = _choose_run(home, name, plan.model_copy(update={"experiment": settings}), earlier, notify)
                if not run.is_finished:
                    if experiment.seeds:
                        notify(f"Training seed {settings.seed} as {run}.")
                    parallel.broadcast(run)
                    run = family.train(home, with_network(home, run), progress).updated(finished=_next_time(home, name))
                    run.save()
                runs.append(run)
        finally:
            _remove_leftovers(home, name)
        newest = find_run(home, name)
        if newest.record.run not in (run.record.run for run in runs):
            newest = _reuse(home, runs[-1], notify)
        parallel.broadcast(None)
        return newest.record


def _interrupted_version(home: Home, experiment: BaseExperiment, earlier: list[Run], notify: Notify) -> str | None:
    """That of a run which these settings can resume, unless another run has finished since."""
    for run in takewhile(lambda run: not run.is_finished, earlier):
        used = run.record.experiment
        can_continue = any(settings.can_continue(used) for settings in experiment.per_seed())
        same_start = run.record.network_digest == network_digest(home, experiment) and not newer_parent(home, run)
        if run.checkpoint.exists() and can_continue and same_start and experiment.dataset == used.dataset:
            version = run.record.dataset
            if (current := resolve_version(home, experiment, experiment.dataset or None)) != version:
                newer = f"which is older than {current}" if current else "even if the sources have changed since"
                notify(f"{run} goes on with version {version}, {newer}. Train again afterwards for today's data.")
            return version
    return None


def _choose_run(home: Home, name: str, plan: ModelRecord, earlier: list[Run], notify: Notify) -> Run:
    """A finished run that fulfils the plan, or a recorded run that is still to be trained."""
    for run in earlier:
        if run.record.id != plan.id:
            continue
        if run.is_finished and _has_intact_weights(run, notify):
            return run
        if not run.is_finished and run.record.format == plan.format and run.checkpoint.exists():
            notify(f"Resuming {run}.")
            return run.updated(experiment=plan.experiment)

    run = _new_run(home, name, plan)
    if parent := next((run for run in earlier if _can_continue(plan, run)), None):
        notify(f"{run} continues from the checkpoint of {parent}. To train from the start, use --force.")
        run = replace(run.updated(parent=parent.record.run, init=parent.record.init), start_from=parent.checkpoint)
    elif plan.experiment.init:
        parent = _find_init(home, name, plan)
        parent.check_weights()
        notify(f"{run} starts from the weights of {parent}.")
        run = replace(run.updated(parent=str(parent), init=_describe_init(parent)), init=parent)
    run.save()  # from now on `gc` keeps its version
    return run


def _find_init(home: Home, name: str, plan: ModelRecord) -> Run:
    """The run that `init` names. Once the plan has chosen one, it stays that one."""
    try:
        parent = find_run(home, plan.init.run if plan.init else plan.experiment.init)
    except InputError as fault:
        cause = f"experiments.{name}.init is {plan.experiment.init!r}, which names no finished run in {home.models}"
        raise InputError(home.settings_file, cause, fault.fix) from None
    ours, theirs = (f"{one.experiment.recipe['network']} on {one.family}" for one in (plan, parent.record))
    if not parent.is_finished or ours != theirs:
        why = f"its network is {theirs}, not {ours}" if parent.is_finished else "its training has not ended"
        cause = f"experiments.{name}.init names {parent}, but {why}"
        raise InputError(home.settings_file, cause, "name a finished run with the same `network`")
    return parent


def _describe_init(parent: Run) -> Init:
    return Init(run=str(parent), weights_digest=weights_id(parent), seen=parent.record.training_data(parent.name))


def _can_continue(plan: ModelRecord, parent: Run) -> bool:
    """A finished run is continued for more epochs, but with other batches only if it did not stop early.

    If only the way that it predicts has changed, it is continued too, and no epoch is left to train.
    """
    record, settings = parent.record, plan.experiment
    if not (record.origin == plan.origin and settings.can_continue(record.experiment) and parent.checkpoint.exists()):
        return False
    changed = {key for key, value in settings.recipe.items() if value != record.experiment.recipe[key]}
    if not parent.is_finished or (changed and changed <= settings.prediction_keys):
        return True
    only_epochs_differ = changed - settings.prediction_keys == {"epochs"}
    stopped_early = len(record.curves) < record.experiment.epochs
    return settings.epochs > record.experiment.epochs and (only_epochs_differ or not stopped_early)


def _has_intact_weights(run: Run, notify: Notify) -> bool:
    try:
        run.check_weights()
    except InputError as fault:
        notify(f"The weights of {run} cannot be used: {fault.cause}.")
        return False
    return True


def _reuse(home: Home, source: Run, notify: Notify) -> Run:
    """Make an older run's model the newest again, as a copy, so that either can be removed."""
    run = _new_run(home, source.name, source.record)
    run = run.updated(format=2, parent=source.record.run, finished=run.record.started, weights=WEIGHTS)
    write_whole(run.weights, weights := source.weights.read_bytes(), durable=True)
    run = run.updated(weights_digest=digest_bytes(weights))
    with closing(CurveWriter(run)) as writer:
        writer.write(run.record.curves)
    run.save()
    notify(f"{source} has these settings and this version. {run} is a copy of its model, so nothing is trained.")
    return run


def _new_run(home: Home, name: str, record: ModelRecord) -> Run:
    run_id = secrets.token_hex(RUN_DIGITS // 2)
    return Run(name, experiment_folder(home, name) / run_id, record).updated(run=run_id, started=_next_time(home, name))


def _next_time(home: Home, name: str) -> datetime:
    """Now, or just after the newest run if that came from a machine whose clock is ahead."""
    return max([datetime.now(UTC), *(run_time(run) + timedelta(microseconds=1) for run in list_runs(home, name))])


def _remove_leftovers(home: Home, name: str) -> None:
    """Half-written files, and runs that stopped before their first checkpoint and so hold no work."""
    folder = experiment_folder(home, name)
    for draft in folder.glob("*/.*.partial"):
        draft.unlink()
    for run in list_runs(home, name):
        if run.path == folder / run.record.run and not run.is_finished and not any(run.path.glob("*.safetensors")):
            shutil.rmtree(run.path)
