"""`predict`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.errors import InputError, InputErrors
from scan2part_pipelines.cli.common import TypedPath, echo_json, echo_table, home_option, json_option

if TYPE_CHECKING:
    from scan2part_core.config.home import Home
    from scan2part_training.data.scan_prediction import ScanPrediction

up_option = click.option("--up", metavar="AXIS", help="A file's up axis, such as +y.  [default: found from the scan]")
unit_option = click.option(
    "--unit-m", type=float, metavar="X", help="A file's unit in metres, such as 0.001.  [default: found from the scan]"
)


@click.command()
@click.argument("name")
@click.argument("scans", type=TypedPath(path_type=Path), metavar="SCAN...", nargs=-1, required=True)
@click.option(
    "--out", type=TypedPath(), metavar="OUT", help="A .ply, .glb or .json file to write; for several scans, a folder."
)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["ply", "glb", "json"], case_sensitive=False),
    help="Of the files in a folder.  [default: ply]",
)
@up_option
@unit_option
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="X",
    help="Drop less confident objects.  [default: the cut that the run chose on its validation split]",
)
@click.option("--no-check", is_flag=True, help="The same as --up +z --unit-m 1.")
@home_option
@json_option
def predict(
    name: str,
    scans: tuple[Path, ...],
    out: str | None,
    file_format: str | None,
    no_check: bool,
    home: "Home",
    as_json: bool,
    **options: Any,
) -> None:
    """Find the objects and parts in new scans. NAME is an experiment, NAME@RUN, or a run's folder."""
    from scan2part_training.runs import Predictor, prediction_files

    is_batch = len(scans) > 1 or (out is not None and _names_folder(out, file_format))
    outputs = _outputs(scans, out, file_format, is_batch)
    predictor, results, faults = Predictor(home, name), [], []
    for scan, output in zip(scans, outputs, strict=True):
        try:
            prediction = predictor(scan, output, check=not no_check, **options)
        except InputError as fault:  # the other scans are still labelled
            faults.append(fault)
            continue
        if as_json:
            results.append({"path": output and output.resolve()} | prediction_files.as_json(prediction))
        else:
            _echo_prediction(prediction, output, briefly=is_batch and output is not None)
    if results:
        echo_json(results if is_batch else results[0])
    if faults:
        raise InputErrors(faults)


def _names_folder(out: str, file_format: str | None) -> bool:
    return out.endswith(("/", os.sep)) or Path(out).is_dir() or (file_format is not None and not Path(out).suffix)


def _outputs(scans: tuple[Path, ...], out: str | None, file_format: str | None, is_batch: bool) -> list[Path | None]:
    from scan2part_training.runs.prediction_files import check_output, outputs_in

    if out is None:
        if file_format:
            raise click.UsageError("--format needs --out, the folder to write into.")
        return [None for _ in scans]
    path = Path(out)
    if not is_batch:
        if file_format and path.suffix.lower() != f".{file_format}":
            raise click.UsageError(f"--format is {file_format}, but --out ends in {path.suffix}.")
        check_output(path, scans)
        return [path]
    if path.suffix.lower() in (".ply", ".glb", ".json") and not path.is_dir():
        raise click.UsageError("For several scans --out names a folder, and --format the kind of its files.")
    return [*outputs_in(path, scans, f".{file_format or 'ply'}")]


def _echo_prediction(prediction: "ScanPrediction", output: Path | None, *, briefly: bool) -> None:
    from scan2part_training.runs.labelled_ply import legend

    for note in prediction.notes:
        click.echo(f"{prediction.file}: {note}", err=True)
    if not briefly and (not prediction.instances or (output and output.suffix.lower() == ".ply")):
        rows = [
            (level, *("-" if cell is None else cell for cell in row.values()))
            for level, classes in legend(prediction).items()
            for row in classes
            if row["vertices"]
        ]
        echo_table([("level", "label", "class", "colour", "vertices", "instances"), *rows])
        click.echo()
    if not briefly and prediction.objects:
        rows = [
            (
                found.id,
                found.class_name,
                f"{found.confidence:.2f}",
                " x ".join(f"{side:.3g}" if side < 100 else f"{side:.0f}" for side in found.box.size),
                ", ".join(dict.fromkeys(part.class_name.rpartition("/")[2] for part in found.parts)),
            )
            for found in prediction.objects
        ]
        echo_table([("object", "class", "confidence", "size", "parts"), *rows])
    written = f", written to {output}" if output else ""
    click.echo(
        f"{prediction.file}: {len(prediction.objects):,} objects in {len(prediction.source.kept):,} vertices{written}"
    )
