"""`demo` and `simulate`."""

import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.errors import InputError
from scan2part_pipelines.cli.build import run_build
from scan2part_pipelines.cli.common import TypedPath, home_option, showing_progress
from scan2part_pipelines.cli.train import run_evaluation, run_training

if TYPE_CHECKING:
    from scan2part_core.config.home import Home


def _scenes_option(default: int) -> Callable[..., Any]:
    return click.option(
        "--scenes", type=click.IntRange(min=1), default=default, show_default=True, help="How many scans."
    )


@click.command()
@_scenes_option(72)
@click.option("--train/--no-train", default=True, help="Also train and evaluate the experiment `demo`.  [default: yes]")
@home_option
def demo(scenes: int, train: bool, home: "Home") -> None:
    """Simulate rooms, build a dataset, write its card, and train a small network."""
    from scan2part_core.dataset.version import open_dataset
    from scan2part_core.pictures.card import card_path, write_card
    from scan2part_core.sources.registry import SOURCES
    from scan2part_training.runs import require_torch

    if train:
        require_torch()
    home.create()
    sources = home.settings().sources
    root = home.resolve(sources.root)
    if any(getattr(sources, source.name, "") for source in SOURCES) or not root.resolve().is_relative_to(home.path):
        cause = "it names sources of your own, which the demo would replace"
        raise InputError(home.settings_file, cause, "give the demo a new folder with --home")
    _simulate(home, root, scenes)
    run_build(home)
    dataset = open_dataset(home)
    card = write_card(dataset, card_path(home, dataset))
    where = f"--home {shlex.quote(str(home.path))}"
    program = (
        "scan2part" if shutil.which("scan2part") else shlex.quote(str(Path(sys.executable).with_name("scan2part")))
    )
    places = {
        "The dataset card": str(card),
        "A room in 3D": f"{program} view {dataset.scenes.scene[0]} {where}",
        "The graph and its runs": f"{program} ui {where}",
    }
    directions = "\n".join(["", *(f"{what + ':':24}{how}" for what, how in places.items()), ""])
    click.echo(directions)
    if train:
        if "demo" not in home.settings().experiments:
            home.update("experiments", "demo", preset="demo")
        run_training(home, "demo")
        run_evaluation(home, "demo")
        click.echo(directions)


@click.command()
@click.argument("folder", metavar="DIR", type=TypedPath(file_okay=False, path_type=Path))
@_scenes_option(24)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--shapes",
    type=TypedPath(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder of real PartNet shapes to furnish the rooms with too.",
)
@home_option
def simulate(folder: Path, scenes: int, seed: int, shapes: Path | None, home: "Home") -> None:
    """Write simulated rooms as all the sources, in their native formats."""
    _simulate(home, folder, scenes, seed, shapes)


def _simulate(home: "Home", folder: Path, scenes: int, seed: int = 0, shapes: Path | None = None) -> None:
    from scan2part_core.simulate import simulate

    workers = home.settings().compute.workers if home.settings_file.exists() else 0
    with showing_progress() as progress:
        made = simulate(folder, scenes=scenes, seed=seed, shapes=shapes, workers=workers, progress=progress)
    click.echo(
        f"Simulated {made.scenes:,} scans of {made.rooms:,} rooms, with {made.objects:,} objects, in {made.folder}"
    )
