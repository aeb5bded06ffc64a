"""The `scan2part` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import io
import sys
from typing import Any

import click

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.machine import respect_cpu_quota
from scan2part_pipelines.cli import build, demo, download, predict, score, train, versions, view


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Scan2PartError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[
        *(demo.demo, demo.simulate),
        *(build.init, download.download, build.build, build.ui),
        *(versions.versions, versions.tag, versions.diff, versions.trace, versions.verify, versions.gc, versions.pack),
        *(view.report, view.view, view.export),
        *(train.train, train.evaluate, train.runs, train.results, predict.predict),
        *(score.score, score.submit, score.iam_results),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="scan2part")
def main() -> None:
    """Label the parts of furniture in room scans, and train on the result."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # for a path or class name that the locale cannot show
    respect_cpu_quota()
    # Dagster and torch make many long-lived objects. Garbage collection among them takes a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would list its objects
        gc.freeze()
