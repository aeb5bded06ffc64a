"""`predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from scan2part_pipelines.cli.common import TypedPath, echo_json, echo_table, home_option, json_option

if TYPE_CHECKING:
    from scan2part_core.config.home import Home


@click.command()
@click.argument("name")
@click.argument("scan", type=TypedPath(path_type=Path), metavar="SCAN.ply")
@click.option(
    "--out",
    type=TypedPath(dir_okay=False, path_type=Path),
    required=True,
    metavar="OUT.ply",
    help="The file to write.",
)
@click.option("--no-check", is_flag=True, help="Take it on trust that the scan is in metres, with +z up.")
@home_option
@json_option
def predict(name: str, scan: Path, out: Path, no_check: bool, home: "Home", as_json: bool) -> None:
    """Label each vertex of a new scan with an experiment's model."""
    from scan2part_training import runs
    from scan2part_training.runs.labelled_ply import legend

    prediction = runs.predict(home, name, scan, out, check=not no_check)
    levels, vertices = legend(prediction), len(next(iter(prediction.labels.values())))
    if as_json:
        return echo_json({"path": out.resolve(), "vertices": vertices, "classes": prediction.classes, "legend": levels})
    rows = [
        (level, *("-" if cell is None else cell for cell in row.values()))
        for level, classes in levels.items()
        for row in classes
        if row["vertices"]
    ]
    echo_table([("level", "label", "class", "colour", "vertices", "instances"), *rows])
    return click.echo(f"Wrote {vertices:,} vertices, coloured by level {list(levels)[-1]}, to {out}")
