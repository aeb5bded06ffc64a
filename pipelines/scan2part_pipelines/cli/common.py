"""Options and output that the commands share."""

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.progress import Progress

if TYPE_CHECKING:
    from scan2part_core.config.home import Home


class TypedPath(click.Path):
    """A shell leaves the ~ in `--sources=~/data` as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111 - Path raises on an unknown ~user


def _to_home(context: click.Context, option: click.Parameter, path: Path | None) -> "Home":
    from scan2part_core.config.home import Home

    return Home.at(path)


home_option = click.option(
    "--home",
    type=TypedPath(file_okay=False, path_type=Path),
    callback=_to_home,
    metavar="DIR",
    help="The folder with scan2part.toml.  [default: $SCAN2PART_HOME, then the current folder]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")
version_option = click.option("--version", metavar="ID", help="A version's id or tag.  [default: the latest]")


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def echo_table(rows: Iterable[Sequence[object]]) -> None:
    """Columns of plain text, the first row being the heading."""
    cells = [[f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        click.secho("  ".join(map(str.ljust, row, widths)).rstrip(), bold=not number or None)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal, and a line every ten seconds in a log. Both go to standard error."""
    if not sys.stderr.isatty():
        shown_at = time.monotonic()

        def log(label: str, done: int, total: int) -> None:
            nonlocal shown_at
            if done == total or time.monotonic() > shown_at + 10:
                click.echo(f"{label}: {done:,} of {total:,}", err=True)
                shown_at = time.monotonic()

        yield log
        return

    from rich import console, progress

    columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
    columns += [progress.MofNCompleteColumn(), progress.TimeRemainingColumn(elapsed_when_finished=True)]
    with progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def draw(label: str, done: int, total: int) -> None:
            if (kind := re.sub(r"\d+", "", label.partition(",")[0])) not in tasks:  # all epochs share a bar
                tasks[kind] = bars.add_task(label)
            if not done:
                bars.reset(tasks[kind])
            bars.update(tasks[kind], description=label, completed=done, total=total)

        yield draw
