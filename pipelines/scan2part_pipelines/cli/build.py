"""`init`, `build` and `ui`."""

import os
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scan2part_core.base.errors import InputError
from scan2part_pipelines.cli.common import TypedPath, echo_json, echo_table, home_option, json_option, showing_progress

if TYPE_CHECKING:
    from scan2part_core.config.home import Home
    from scan2part_pipelines.launch import Outcome

_COUNTS = ("built", "reused", "skipped", "failed")


@click.command()
@home_option
def init(home: "Home") -> None:
    """Write a commented scan2part.toml."""
    click.echo(f"Wrote {home.settings_file}" if home.create() else f"{home.settings_file} exists, and is unchanged.")


@click.command()
@click.option(
    "--sources",
    type=TypedPath(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder with scannet/, scan2cad/, shapenet/ and partnet/. The settings remember it.",
)
@home_option
@json_option
def build(sources: Path | None, home: "Home", as_json: bool) -> None:
    """Build a version of the dataset, reusing finished work."""
    root = sources and _sources_root(home, sources.resolve())
    home.create()
    if root:
        home.update("sources", root=root)
    run_build(home, as_json=as_json)


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@home_option
def ui(port: int, home: "Home") -> None:
    """Serve Dagster's UI and daemon on 127.0.0.1."""
    from scan2part_pipelines.server import serve

    click.echo("Starting Dagster...", err=True)
    serve(home, port, click.echo)


def _sources_root(home: "Home", folder: Path) -> str:
    """The setting for `--sources`. A folder one level off is refused before it replaces a good setting."""
    from scan2part_core.config.settings import SourceSettings
    from scan2part_core.sources.registry import SOURCES

    names = [source.name for source in SOURCES]

    def count(root: Path) -> int:
        return sum(os.path.exists(home.source_folder(SourceSettings(root=str(root)), source)) for source in names)  # noqa: PTH110

    if not count(folder) and count(nearby := max([folder.parent, *sorted(folder.glob("*/"))], key=count)) > 1:
        raise InputError(folder, f"it has none of {', '.join(names)}", f"did you mean --sources {nearby}?")
    return str(folder.relative_to(home.path) if folder.is_relative_to(home.path) else folder)


def run_build(home: "Home", *, as_json: bool = False) -> None:
    """Build and print the summary. If no version is published, exit with the errors."""
    home.settings()  # a mistyped setting should not wait for Dagster to load
    from scan2part_pipelines.launch import launch

    with showing_progress() as progress:
        summary = _summary(launch(home, "build", progress=progress))
    if as_json:
        echo_json(summary)
    else:
        _echo_summary(summary)
    if summary["errors"]:
        click.echo("\n".join(["", *summary["errors"]]), err=True)
        raise click.ClickException("no version was published. Finished work is kept; fix the above and build again.")


def _summary(outcome: "Outcome") -> dict[str, Any]:
    """From the stages that ran."""
    from scan2part_core.labels.split import SPLITS
    from scan2part_core.labels.taxonomy import LEVELS
    from scan2part_core.stages.catalog import LABELLED
    from scan2part_core.stages.retrieval import PLACED_BY

    results, findings = (outcome.build.results, outcome.build.findings) if outcome.build else ({}, {})
    published, placed = results.get("dataset"), results.get("part_transforms")
    objects = [one for listed in placed.objects.values() for one in listed] if placed else []
    statuses = Counter(one.status for one in objects)
    shapes = results["retrieval"].shapes if "retrieval" in results else results.get("shape_alignments")
    stages = {"shapes": shapes, "scans": results.get("voxels")}
    return {
        "version": published and published.dataset.version,
        "new": bool(published and published.new),
        "run_id": outcome.run_id,
        **{name: asdict(result.counts) for name, result in stages.items() if result},
        "objects": statuses.pop(LABELLED, 0) if placed else None,
        "objects_retrieved": sum(one.placement.placed_by == PLACED_BY for one in objects if one.status == LABELLED),
        "objects_left_out": dict(statuses),
        "classes": [len(published.dataset.taxonomy.classes(level)) for level in LEVELS] if published else [],
        "split": {name: int((published.dataset.scenes.split == name).sum()) for name in SPLITS} if published else {},
        "warnings": [str(finding) for finding in findings.values() if not finding.passed and not finding.blocking],
        "errors": outcome.errors,
    }


def _echo_summary(summary: dict[str, Any]) -> None:
    if stages := [(name, *summary[name].values()) for name in ("shapes", "scans") if name in summary]:
        echo_table([("", *_COUNTS), *stages])
    if summary["objects"] is not None:
        left_out = "".join(f"; {count:,} left out ({why})" for why, count in summary["objects_left_out"].items())
        retrieved = f", {summary['objects_retrieved']:,} of them by retrieval" if summary["objects_retrieved"] else ""
        click.echo(f"Objects: {summary['objects']:,} with a PartNet annotation{retrieved}{left_out}")
    for warning in summary["warnings"]:
        click.echo(f"{click.style('Warning', fg='yellow')} {warning}")
    if summary["version"]:
        click.echo(f"Classes by level: {' / '.join(map(str, summary['classes']))}")
        click.echo(f"Scans: {', '.join(f'{count:,} {name}' for name, count in summary['split'].items())}")
        click.secho(f"Version {summary['version']} is {'published' if summary['new'] else 'up to date'}.", bold=True)
