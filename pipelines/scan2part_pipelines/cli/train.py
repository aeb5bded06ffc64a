"""`train`, `evaluate`, `runs` and `results`."""

from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_pipelines.cli.common import TypedPath, echo_json, echo_table, home_option, json_option, showing_progress

if TYPE_CHECKING:
    from scan2part_core.config.home import Home
    from scan2part_training.experiment.run import Run
    from scan2part_training.experiment.sheets import Sheet
    from scan2part_training.metrics.scores import Scores


@click.command()
@click.argument("name")
@click.option("--version", metavar="ID", help="[default: an interrupted run's, the experiment's `dataset`, the latest]")
@click.option("--force", is_flag=True, help="Train a new run from the start, even if one has these settings.")
@home_option
@json_option
def train(name: str, version: str | None, force: bool, home: "Home", as_json: bool) -> None:
    """Train an experiment, or resume it."""
    run_training(home, name, version, force=force, as_json=as_json)


@click.command()
@click.argument("name")
@click.option("--version", metavar="ID", help="[default: the one that the model was trained on]")
@click.option("--split", type=click.Choice(["train", "val", "test"], False), default="test", show_default=True)
@click.option(
    "--out",
    type=TypedPath(file_okay=False, resolve_path=True),
    metavar="DIR",
    help="Also write the predictions here, as `scan2part score` reads them.",
)
@home_option
@json_option
def evaluate(name: str, version: str | None, split: str, out: str | None, home: "Home", as_json: bool) -> None:
    """Score an experiment's newest finished run, or NAME@RUN."""
    run_evaluation(home, name, version, split, out, as_json=as_json)


@click.command()
@click.argument("name", required=False)
@click.option("--remove", is_flag=True, help="Delete the run NAME@RUN, with its weights and scores.")
@home_option
@json_option
def runs(name: str | None, remove: bool, home: "Home", as_json: bool) -> None:
    """List the training runs, newest first: all, an experiment's, or NAME@RUN."""
    from scan2part_training.runs import find_run, list_runs, remove_run
    from scan2part_training.runs.storage import all_scores

    if remove:
        if not name:
            raise click.UsageError("Name the run to remove, as NAME@RUN.")
        removed = remove_run(home, name)
        return echo_json({"removed": str(removed)}) if as_json else click.echo(f"Removed {removed}.")
    listed = [find_run(home, name)] if name and "@" in name else list_runs(home, name)
    if as_json:
        return echo_json([_run_as_json(run, all_scores(run)) for run in listed])
    if not listed:
        return click.echo(f"There is no run. `scan2part train {name or 'NAME'}` makes one.")
    heading = ["run", "started", "version", "seed", "epochs", "parent", "mean mIoU"]
    return echo_table([heading, *(_run_as_row(run, all_scores(run)) for run in listed)])


def _run_as_json(run: "Run", scores: list["Scores"]) -> dict[str, Any]:
    record = run.record.model_dump(mode="json")
    by_version: dict[str, dict[str, Any]] = {}
    for one in scores:
        by_version.setdefault(one.dataset, {})[one.split] = one.model_dump(mode="json")
    return {
        "name": run.name,
        **{key: record[key] for key in ("run", "dataset", "parent", "started", "finished", "best_epoch", "engine")},
        "init": run.record.init and run.record.init.run,
        "min_confidence": run.record.min_confidence,
        "status": "finished" if run.is_finished else "unfinished",
        "path": run.path,
        "settings": record["experiment"],
        "code_revision": run.record.environments[-1].code_revision if run.record.environments else None,
        "training_revision": record["training_revision"],
        "environments": record["environments"],
        "scores": by_version,
    }


def _run_as_row(run: "Run", scores: list["Scores"]) -> list[object]:
    from scan2part_training.metrics.semantic import mean_of_known

    record, cells = run.record, []
    for one in scores:
        if (miou := mean_of_known(list(one.miou.values()))) is not None:
            other_version = "" if one.dataset == record.dataset else f" of {one.dataset}"
            cells.append(f"{miou:.3f} on {one.split}{other_version}")
    started = f"{record.started.astimezone():%Y-%m-%d %H:%M}" if record.started else "-"
    epochs = len(record.curves) if run.is_finished else "unfinished"
    return [
        run,
        started,
        record.dataset,
        str(record.experiment.seed),
        epochs,
        record.parent or "-",
        ", ".join(cells) or "-",
    ]


format_option = click.option(
    "--format",
    "text_format",
    type=click.Choice(["markdown", "csv", "latex"], case_sensitive=False),
    help="Print the tables in this format.",
)


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--version", metavar="ID", help="Score the named runs on this version.  [default: each run's own]")
@click.option("--split", type=click.Choice(["train", "val", "test"], False), help="Of the named runs.  [default: test]")
@format_option
@home_option
@json_option
def results(
    names: tuple[str, ...], version: str | None, split: str | None, text_format: str | None, home: "Home", as_json: bool
) -> None:
    """Train and score every experiment on voxels, and lay out the paper's tables.

    With names, each NAME or NAME@RUN, train nothing: compare those runs, and show the settings that differ.
    """
    from scan2part_training.runs import compare_runs, find_run
    from scan2part_training.runs.seeds import named_runs
    from scan2part_training.runs.storage import read_scores
    from scan2part_training.runs.sync import resolve_version

    if not names:
        if version or split:
            raise click.UsageError("--version and --split are for comparing runs, so name some.")
        return run_results(home, "voxels", "results", as_json, text_format)
    version, split = (
        version and resolve_version(home, find_run(home, names[0]).record.experiment, version),
        split or "test",
    )
    for name, named in {name: named_runs(home, name) for name in names}.items():
        if not all(read_scores(run, version or run.record.dataset, split) for run in named):
            _evaluate(home, name, version, split, None)
    return _echo_sheets(compare_runs(home, names, version, split), as_json, text_format)


def run_results(home: "Home", family: str, job: str, as_json: bool, text_format: str | None) -> None:
    """Run a family's job, and print its tables."""
    from scan2part_training.catalog import FAMILIES
    from scan2part_training.runs.results import experiments_of, result_sheets

    if not experiments_of(home, family):
        fix = f'add a table [experiments.NAME] with the line preset = "{FAMILIES[family].suite.preset}"'
        raise InputError(home.settings_file, f"it has no experiment on {family}", fix)
    run_job(home, job)
    _echo_sheets(result_sheets(home, family), as_json, text_format)


def _echo_sheets(sheets: list["Sheet"], as_json: bool, text_format: str | None) -> None:
    from scan2part_training.experiment.sheets import FORMATS

    if as_json:
        return echo_json({"tables": [sheet.to_json() for sheet in sheets]})
    if text_format:
        if text_format == "csv":  # it has no place for these
            for sheet in sheets:
                click.echo("\n- ".join([sheet.title, *sheet.departures]), err=True)
        return click.echo("\n".join(map(FORMATS[text_format], sheets)), nl=False)
    for sheet in sheets:
        click.secho(f"\n{sheet.title}", bold=True)
        echo_scores(sheet.table)
        for departure in sheet.departures:
            click.echo(f"- {departure}")
    return None


def run_training(
    home: "Home", name: str, version: str | None = None, *, force: bool = False, as_json: bool = False
) -> None:
    from scan2part_training.runs.seeds import named_runs

    _materialize(home, "model", name, {"version": version, "force": force})
    trained = named_runs(home, name)
    if as_json:
        return echo_json(trained[0].record.model_dump(mode="json"))
    for run in reversed(trained):
        epoch = f"epoch {run.record.best_epoch} of {len(run.record.curves)}"
        click.echo(f"{run}, the model of {epoch}, trained on version {run.record.dataset}, is in {run.path}")
    return None


def run_evaluation(
    home: "Home",
    name: str,
    version: str | None = None,
    split: str = "test",
    out: str | None = None,
    *,
    as_json: bool = False,
) -> None:
    from scan2part_training.metrics.scores import with_seeds
    from scan2part_training.metrics.spread import over_seeds

    scores = with_seeds(by_seed := _evaluate(home, name, version, split, out))
    if as_json:
        return echo_json(scores.model_dump(mode="json"))
    kind = f"simulated {split}" if scores.simulated else split
    scored = f"{name}, as mean ± std over {len(by_seed)} seeds" if scores.seeds else scores.run
    click.echo(f"{scored}, on {scores.scans:,} {kind} scans of version {scores.dataset}:")
    return echo_scores(over_seeds([one.summary() for one in by_seed]))


def _evaluate(home: "Home", name: str, version: str | None, split: str, out: str | None) -> list["Scores"]:
    """For each seed. An experiment's asset stands for its newest runs. Any other run is scored outside Dagster."""
    from scan2part_training.catalog import experiment_tables
    from scan2part_training.runs import evaluate, find_run
    from scan2part_training.runs.seeds import named_runs, stored_scores
    from scan2part_training.runs.sync import resolve_version

    run = find_run(home, name)
    if name not in experiment_tables(home.settings()):
        with showing_progress() as progress:
            return [evaluate(home, name, version, split, out=out, progress=progress)]
    version = version and resolve_version(home, run.record.experiment, version)
    _materialize(home, "evaluation", name, {"version": version, "split": split, "out": out})
    return stored_scores(named_runs(home, name), version, split)


def echo_scores(table: list[list[Any]]) -> None:
    """A table whose floats are fractions, and in which None is unknown."""
    from scan2part_training.metrics.spread import as_text

    echo_table([cell if isinstance(cell, int) else as_text(cell) for cell in row] for row in table)


def _materialize(home: "Home", kind: str, name: str, config: dict[str, Any]) -> None:
    """Run one of an experiment's assets."""
    from scan2part_training.catalog import find_experiment

    find_experiment(home, name)
    run_job(home, "experiments", asset=f"{kind}_{name}", config=config)


def run_job(home: "Home", job: str, **choices: Any) -> None:
    """Run a job with progress bars."""
    from scan2part_pipelines.launch import launch

    with showing_progress() as progress:
        outcome = launch(home, job, progress=progress, **choices)
    if outcome.errors:
        raise Scan2PartError("\n".join(outcome.errors))
