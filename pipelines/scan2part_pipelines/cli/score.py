"""`score`, `submit` and `iam-results`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_pipelines.cli.common import TypedPath, echo_json, home_option, json_option, showing_progress
from scan2part_pipelines.cli.train import echo_scores, format_option, run_results

if TYPE_CHECKING:
    from scan2part_core.config.home import Home

_PROTOCOLS = ["scannet-semantic", "scannet-instance", "s3dis", "partnet-semantic", "partnet-instance", "scan2part"]
_FOLDER = TypedPath(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("protocol", metavar="PROTOCOL", type=click.Choice(_PROTOCOLS, False))
@click.argument("predictions", metavar="PRED_DIR", type=_FOLDER)
@click.argument("truths", metavar="GT_DIR", type=_FOLDER)
@click.option("--classes", type=click.IntRange(1, 1000), help="PartNet: how many the level has.  [default: as seen]")
@click.option("--version", metavar="ID", help="scan2part.  [default: PRED_DIR's own, else the latest]")
@click.option(
    "--split", type=click.Choice(["train", "val", "test"], False), help="scan2part.  [default: likewise, test]"
)
@click.option("--size-cm", type=click.IntRange(min=1), help="scan2part.  [default: likewise, 5]")
@click.option("--view", type=click.Choice(["objects", "scene"], False), help="scan2part.  [default: likewise, objects]")
@click.option("--vertices", is_flag=True, help="scan2part: score the scans' vertices, not voxels.")
@click.option("--home", hidden=True, expose_value=False)  # taken like any command's; opening it would double the start
@json_option
def score(protocol: str, predictions: Path, truths: Path, classes: int | None, as_json: bool, **chosen: Any) -> None:
    """Score any model's predictions as a benchmark does, from its own file formats.

    PROTOCOL is scannet-semantic, scannet-instance, s3dis, partnet-semantic, partnet-instance or scan2part. For
    scan2part, GT_DIR is a home. docs/scoring.md describes the files.
    """
    if (classes and not protocol.startswith("partnet")) or (any(chosen.values()) and protocol != "scan2part"):
        raise click.UsageError(f"An option that was given is not one of {protocol}'s. See --help.")
    if protocol == "scan2part":
        from scan2part_training.scoring import score_folder

        with showing_progress() as progress:
            scores = score_folder(predictions, truths, **chosen, progress=progress)
        if as_json:
            return echo_json(scores.model_dump(mode="json"))
        unit = "by vertex" if scores.vertices else f"at {scores.size_cm} cm"
        click.echo(f"The {scores.split} split of version {scores.dataset}, {unit}, in the {scores.view} view:")
        return echo_scores(scores.summary())

    from scan2part_training.protocols.folders import score_folders

    metrics = score_folders(protocol, predictions, truths, classes)
    if missing := metrics["missing"]:
        names = some(missing, 20)
        click.secho(f"PARTIAL: {len(missing):,} files of {truths} have no prediction: {names}", fg="yellow", err=True)
    if rooms := metrics["training_rooms"]:
        click.echo(f"Note: The model was trained on {some(rooms)}, so its scores are too high.", err=True)
    if as_json:
        return echo_json(metrics)
    rows = zip(metrics["names"], *metrics["per_class"].values(), strict=True)
    echo_scores([["class", *metrics["per_class"]], *map(list, rows)])
    means = list(metrics)[: list(metrics).index("classes")]
    click.echo()
    return echo_scores(
        [["files", *means], [f"{metrics['files']:,}{' (partial)' if missing else ''}", *map(metrics.get, means)]]
    )


@click.command()
@click.argument("name")
@click.argument("folder", metavar="DIR", type=TypedPath(file_okay=False, path_type=Path))
@home_option
def submit(name: str, folder: Path, home: "Home") -> None:
    """Label ScanNet's test scans, and write a submission to its benchmark.

    Nothing is sent anywhere. The scans are those in scans_test/ of the scannet source.
    """
    from scan2part_training.points.record import PointModel
    from scan2part_training.runs import open_model

    run = open_model(home, name)
    if not isinstance(run.record, PointModel) or run.record.experiment.data != "scannet":
        raise Scan2PartError(f"{name} does not know ScanNet's classes. Name an experiment with a preset such as iam.")
    from scan2part_training.points import assembly, evaluation

    with showing_progress() as progress:
        scenes = evaluation.submit(home, assembly.load_model(run), folder, progress)
    click.echo(
        f"Labelled {len(scenes):,} scans. Zip the contents of {folder / 'semantic'}, or of {folder / 'instance'}."
    )


@click.command("iam-results")
@format_option
@home_option
@json_option
def iam_results(text_format: str | None, home: "Home", as_json: bool) -> None:
    """Run every experiment on points, and lay out the IAM paper's tables."""
    run_results(home, "points", "iam_results", as_json, text_format)
