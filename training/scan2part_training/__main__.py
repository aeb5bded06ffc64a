"""`torchrun --nproc-per-node N -m scan2part_training NAME [--home DIR]`: train one experiment on several GPUs."""

import os

import click

from scan2part_core.base.errors import Scan2PartError
from scan2part_training import runs


@click.command("torchrun --nproc-per-node N -m scan2part_training")
@click.argument("name")
@click.option("--version", metavar="ID", help="As for `scan2part train`.")
@click.option("--force", is_flag=True, help="As for `scan2part train`.")
@click.option("--home", metavar="DIR", help="The folder with scan2part.toml.")
def main(name: str, version: str | None, force: bool, home: str | None) -> None:
    """Train an experiment, or resume it, in all the processes that torchrun starts."""
    if "LOCAL_RANK" not in os.environ:
        raise click.UsageError(f"Start this with torchrun. To train in one process, run `scan2part train {name}`.")

    def log(label: str, done: int, total: int) -> None:
        if done == total and parallel.is_main():
            click.echo(label, err=True)

    try:
        runs.require_torch()
        from scan2part_training.loop import parallel

        with parallel.joined():
            runs.train(home, name, version, force=force, progress=log)
    except Scan2PartError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
