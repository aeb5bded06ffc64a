"""`report`, `view` and `export`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.errors import InputError
from scan2part_pipelines.cli.common import (
    TypedPath,
    echo_json,
    home_option,
    json_option,
    showing_progress,
    version_option,
)
from scan2part_pipelines.cli.predict import unit_option, up_option

if TYPE_CHECKING:
    from scan2part_core.config.home import Home

_level_option = click.option(
    "--level", type=click.IntRange(1), default=3, show_default=True, metavar="N", help="The level of detail."
)
_size_option = click.option(
    "--size", "size_cm", type=click.IntRange(1), metavar="CM", help="The voxel size.  [default: the finest stored]"
)


def _out_option(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    file = TypedPath(dir_okay=False, path_type=Path)
    return click.option("--out", type=file, metavar="FILE", help=f"{help}  [default: a page under the home]")


@click.command()
@_out_option("The page to write.")
@version_option
@home_option
@json_option
def report(out: Path | None, version: str | None, home: "Home", as_json: bool) -> None:
    """Write a version's dataset card, with links to its worst objects in 3D."""
    from scan2part_core.dataset.version import open_dataset
    from scan2part_core.pictures.card import card_path, write_card

    dataset = open_dataset(home, version)
    _echo_page(write_card(dataset, out or card_path(home, dataset)), dataset.version, as_json)


@click.command()
@click.argument("scan")
@click.option("--object", "selected", type=click.IntRange(0), metavar="N", help="Frame this object.")
@_level_option
@_size_option
@_out_option("The page to write, or a picture if it ends in .png.")
@click.option("--model", metavar="NAME", help="Add this experiment's predictions and errors, at its size and version.")
@up_option
@unit_option
@click.option("--no-open", is_flag=True, help="Only write the page.")
@version_option
@home_option
@json_option
def view(
    scan: str,
    selected: int | None,
    level: int,
    size_cm: int | None,
    model: str | None,
    out: Path | None,
    up: str | None,
    unit_m: float | None,
    no_open: bool,
    version: str | None,
    home: "Home",
    as_json: bool,
) -> None:
    """Show a scan and its labels in 3D in the browser, or draw them to a PNG file.

    SCAN is a scan's id in a version, or a scan's file for --model to label.
    """
    from scan2part_core.io.scan_formats import SUFFIXES

    suffix = out.suffix.lower() if out else ""
    if suffix not in ("", ".html", ".htm", ".png"):
        raise InputError(out, f"view cannot write {suffix}", "choose a name that ends in .html or .png")

    if (file := Path(scan).expanduser()).suffix.lower() in SUFFIXES:
        if not model or size_cm or version:
            raise click.UsageError("A scan's file is shown with --model NAME, and without --size and --version.")
        from scan2part_training.runs import Predictor
        from scan2part_training.runs.prediction_view import write_prediction_view

        predictor = Predictor(home, model)
        path = out or home.path / "views" / f"{file.name}-{predictor.run}.html"
        path = write_prediction_view(predictor(file, up=up, unit_m=unit_m), path, level, selected)
        version = predictor.run.record.dataset
    elif up or unit_m:
        raise click.UsageError("--up and --unit-m are for a scan's file.")
    else:
        path, version = _view_version(home, version, scan, size_cm, model, out, level=level, selected=selected)
    _echo_page(path, version, as_json)
    if suffix != ".png" and not no_open:
        click.launch(path.as_uri())


def _view_version(
    home: "Home", version: str | None, scan: str, size_cm: int | None, model: str | None, out: Path | None, **focus: Any
) -> tuple[Path, str]:
    """Write the page or picture of a version's scan. Returns its path, and the version's id."""
    from scan2part_core.dataset.version import open_dataset
    from scan2part_core.pictures.figure import write_figure
    from scan2part_core.pictures.scan_view import write_view

    if model:
        from scan2part_training.runs.viewing import ViewedModel

        viewed = ViewedModel(home, model)
        if size_cm not in (None, viewed.size_cm):
            raise click.UsageError(f"{model} labels voxels of {viewed.size_cm} cm, so leave --size out.")
        dataset, size_cm = open_dataset(home, version or viewed.version), viewed.size_cm
        predictions = viewed.predictions(dataset, scan)
    else:
        dataset, predictions = open_dataset(home, version), None
        size_cm = size_cm or min(dataset.sizes_cm)
    name = "-".join(filter(None, [scan, f"{size_cm}cm", dataset.version, model and Path(model).name]))
    path = out or home.path / "views" / f"{name}.html"
    write = write_figure if path.suffix.lower() == ".png" else write_view
    return write(dataset, scan, size_cm, path, predictions, **focus), dataset.version


@click.command()
@click.argument(
    "format", type=click.Choice(["mesh", "ply", "pointcept", "scannet"], case_sensitive=False), metavar="FORMAT"
)
@click.argument("folder", type=TypedPath(file_okay=False, resolve_path=True, path_type=Path), metavar="DIR")
@_level_option
@_size_option
@click.option(
    "--view",
    type=click.Choice(["objects", "scene"]),
    help="Voxels with a part, or all observed.  [default: objects for pointcept, else scene]",
)
@click.option(
    "--set", "sets", type=click.Choice(["train", "val", "test"]), multiple=True, help="Only this set; repeatable."
)
@click.option("--scan", "scans", metavar="ID", multiple=True, help="Only this scan; repeatable.")
@version_option
@home_option
@json_option
def export(format: str, folder: Path, version: str | None, home: "Home", as_json: bool, **choices: Any) -> None:
    """Write a version in another tool's format.

    \b
    FORMAT is one of:
      mesh       each scan's own mesh as a PLY file, coloured by class
      ply        a point cloud for each scan, coloured by class
      pointcept  Pointcept's folder of arrays for each scan
      scannet    ScanNet's benchmark ground truth, per vertex of the source mesh
    """
    from scan2part_core.dataset.version import open_dataset
    from scan2part_core.export.folder import export

    with showing_progress() as progress:
        summary = export(home, open_dataset(home, version), format, folder, progress=progress, **choices)
    if as_json:
        echo_json(summary)
    else:
        click.echo(
            "Exported version {version} at level {level} and {size_cm} cm to {path}\n"
            "Scans: {scans:,}; new files: {files_written:,}".format_map(summary)
        )
        if empty := summary["skipped_as_empty"]:
            click.echo(f"Skipped, having no labelled voxel: {', '.join(empty)}")


def _echo_page(page: Path, version: str, as_json: bool) -> None:
    if as_json:
        echo_json({"path": page, "version": version})
    else:
        click.echo(page)
