"""`train`, `evaluate` and `results`."""

from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_pipelines.cli.common import TypedPath, echo_json, echo_table, home_option, json_option, showing_progress

if TYPE_CHECKING:
    from scan2part_core.config.home import Home


@click.command()
@click.argument("name")
@click.option("--version", metavar="ID", help="[default: an interrupted run's, the experiment's `dataset`, the latest]")
@home_option
@json_option
def train(name: str, version: str | None, home: "Home", as_json: bool) -> None:
    """Train an experiment, or resume it."""
    run_training(home, name, version, as_json=as_json)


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
    """Score an experiment's model."""
    run_evaluation(home, name, version, split, out, as_json=as_json)


@click.command()
@home_option
@json_option
def results(home: "Home", as_json: bool) -> None:
    """Train and score every experiment on voxels, and lay out the paper's tables."""
    from scan2part_pipelines.outline import Outline

    if not Outline.of(home, home.settings()).compared:
        fix = 'add a table [experiments.paper] with the line preset = "paper-tables"'
        raise InputError(home.settings_file, "it has no experiment on voxels", fix)
    echo_sheets(run_job(home, "results")["results"]["sheets"], as_json)


def echo_sheets(sheets: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        return echo_json({"tables": sheets})
    for sheet in sheets:
        click.secho(f"\n{sheet['title']}", bold=True)
        echo_scores(sheet["table"])
        for departure in sheet["departures"]:
            click.echo(f"- {departure}")
    return None


def run_training(home: "Home", name: str, version: str | None = None, *, as_json: bool = False) -> None:
    made = _materialize(home, "model", name, {"version": version})
    if as_json:
        return echo_json(made["record"])
    epochs = f"epoch {made['best epoch']} of {made['epochs']}"
    return click.echo(f"The model of {epochs}, trained on version {made['dataset']}, is in {made['folder']}")


def run_evaluation(
    home: "Home",
    name: str,
    version: str | None = None,
    split: str = "test",
    out: str | None = None,
    *,
    as_json: bool = False,
) -> None:
    made = _materialize(home, "evaluation", name, {"version": version, "split": split, "out": out})
    scores = made["scores"]
    if as_json:
        return echo_json(scores)
    scans = f"{scores['scans']:,} {'simulated ' * scores['simulated']}{split} scans"
    click.echo(f"{name}, on {scans} of version {scores['dataset']}:")
    rows = [record.data for record in made["summary"].records]
    return echo_scores([list(rows[0]), *(list(row.values()) for row in rows)])


def echo_scores(table: list[list[Any]]) -> None:
    """A table whose floats are fractions, and in which None is unknown."""
    echo_table(
        ["-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in table
    )


def _materialize(home: "Home", kind: str, name: str, config: dict[str, Any]) -> dict[str, Any]:
    """Run one of an experiment's assets, and return its metadata."""
    from scan2part_training.catalog import find_experiment

    find_experiment(home, name)
    asset = f"{kind}_{name}"
    return run_job(home, "experiments", assets=[asset], config={"ops": {asset: {"config": config}}})[asset]


def run_job(home: "Home", job: str, **choices: Any) -> dict[str, dict[str, Any]]:
    """Run a job with progress bars, and return each asset's metadata."""
    from scan2part_pipelines.launch import launch

    with showing_progress() as progress:
        outcome = launch(home, job, progress=progress, **choices)
    if outcome.errors:
        raise Scan2PartError("\n".join(outcome.errors))
    return outcome.assets
