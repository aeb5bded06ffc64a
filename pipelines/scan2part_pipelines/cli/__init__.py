"""The `scan2part` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import sys
from typing import Any

import click

from scan2part_core.errors import Scan2PartError
from scan2part_pipelines.cli import building, downloading, keeping, learning, predicting, scoring, showing, trying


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
        *(trying.demo, trying.simulate),
        *(building.init, downloading.download, building.build, building.ui),
        *(keeping.versions, keeping.tag, keeping.diff, keeping.trace, keeping.verify, keeping.gc),
        *(showing.report, showing.view, showing.export),
        *(learning.train, learning.evaluate, learning.results, predicting.predict),
        *(scoring.score, scoring.submit, scoring.iam_results),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="scan2part")
def main() -> None:
    """Label the parts of furniture in room scans, and train on the result."""
    # Dagster and torch make many lasting objects. Looking for garbage among them takes a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would list its objects as leaks
        gc.freeze()
