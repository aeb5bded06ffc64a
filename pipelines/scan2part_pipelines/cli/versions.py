"""`versions`, `tag`, `diff`, `trace`, `verify`, `gc` and `pack`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scan2part_pipelines.cli.common import (
    TypedPath,
    echo_json,
    echo_table,
    home_option,
    json_option,
    showing_progress,
    version_option,
)

if TYPE_CHECKING:
    from scan2part_core.config.home import Home

_LISTED = 20


@click.command()
@home_option
@json_option
def versions(home: "Home", as_json: bool) -> None:
    """List the versions, the last built first."""
    from scan2part_core.store.versions import Versions

    entries = Versions(home.store()).describe()
    if as_json:
        return echo_json(entries)
    if not entries:
        return click.echo("Nothing is built yet: run `scan2part build`.")
    rows = [("version", "built", "tags", "threshold", "reach_m", "overrides", "Dagster run")]
    for entry in entries:
        settings, last = entry["settings"], entry["builds"][-1] if entry["builds"] else {}
        tags = " ".join(["latest", *entry["tags"]] if entry["latest"] else entry["tags"])
        overrides = " ".join(f"{key}={value}" for key, value in last.get("overrides", {}).items())
        shaping = settings["taxonomy"]["threshold"], settings["voxels"]["reach_m"]
        rows.append((entry["version"], last.get("time", ""), tags, *shaping, overrides, last.get("run_id", "")))
    return echo_table(rows)


@click.command()
@click.argument("name")
@click.argument("version", required=False)
@click.option("--move", is_flag=True, help="Move the tag from the version that has it now.")
@click.option("--delete", is_flag=True, help="Remove the tag.")
@home_option
def tag(name: str, version: str | None, move: bool, delete: bool, home: "Home") -> None:
    """Give a version, by default the latest, a name. `gc` keeps tagged versions."""
    from scan2part_core.store.lock import writing
    from scan2part_core.store.versions import Versions

    stored = Versions(home.store())
    # Under the lock, so that `gc` is not removing the version meanwhile.
    with showing_progress() as progress, writing(home.path, stored.store, progress):
        if delete:
            stored.untag(name)
        else:
            stored.tag(version := stored.resolve(version), name, move=move)
    click.echo(f"The tag {name} is removed." if delete else f"{name} is version {version}.")


@click.command()
@click.argument("old", metavar="A")
@click.argument("new", metavar="B", required=False)
@home_option
@json_option
def diff(old: str, new: str | None, home: "Home", as_json: bool) -> None:
    """Show what changed from version A to B, by default the latest."""
    from scan2part_core.dataset.version import open_dataset
    from scan2part_core.upkeep.diff import diff

    found = diff(open_dataset(home, old), open_dataset(home, new))
    if as_json:
        return echo_json(asdict(found))
    sections = found.sections()
    click.secho(f"{found.old} -> {found.new}", bold=True)
    for title, lines in sections.items():
        click.echo("\n  ".join([title, *lines[:_LISTED]]))
        if len(lines) > _LISTED:
            click.echo(f"  and {len(lines) - _LISTED:,} more; --json lists all")
    if not sections:
        click.echo("Nothing differs.")
    return None


@click.command()
@click.argument("scan")
@click.argument("part", type=int, required=False)
@click.option("--object", "number", type=int, metavar="N", help="Trace this object, in place of a part.")
@version_option
@home_option
@json_option
def trace(scan: str, part: int | None, number: int | None, version: str | None, home: "Home", as_json: bool) -> None:
    """Show where a part or an object comes from: its model, annotation, transforms and corrections."""
    from scan2part_core.base.ids import folded
    from scan2part_core.dataset.version import open_dataset

    dataset = open_dataset(home, version)
    scene = next((scene for scene in dataset.scenes.scene if folded(scene) == folded(scan)), scan)
    traced = {"version": dataset.version, **dataset.trace(scene, part, object=number)}
    if as_json:
        return echo_json(traced)
    rows = []
    for key, value in traced.items():
        if key == "corrections":
            lines = [", ".join(f"{name} = {given}" for name, given in one.items()) for one in value]
        elif isinstance(value, list):
            lines = [" ".join(f"{number:9.4f}" for number in value[first : first + 4]) for first in (0, 4, 8)]
        else:
            lines = [f"{name}: {text}" for name, text in value.items()] if isinstance(value, dict) else [value]
        rows += [("" if number else key, line) for number, line in enumerate(lines)]
    return echo_table(rows)


@click.command()
@click.option("--sources/--no-sources", default=True, help="Read and parse every source file.  [default: yes]")
@click.option("--store/--no-store", default=True, help="Check every file of every version.  [default: yes]")
@home_option
@json_option
def verify(sources: bool, store: bool, home: "Home", as_json: bool) -> None:
    """Check the sources, the store and the training runs, and list every fault."""
    from scan2part_core.upkeep.verify import verify
    from scan2part_training.runs.storage import verify_runs

    with showing_progress() as progress:
        found = verify(home, sources=sources, store=store, progress=progress)
    runs, damaged = verify_runs(home) if store else (0, [])
    found.faults += damaged
    if as_json:
        echo_json(vars(found) | {"runs": runs, "faults": [vars(fault) for fault in found.faults]})
    else:
        click.echo("\n".join(map(str, found.faults)) or "No fault.")
        read = {name: count for name, count in vars(found).items() if name != "faults"} | {"runs": runs}
        click.echo(f"Read {', '.join(f'{name}: {count:,}' for name, count in read.items())}.")
    if found.faults:
        raise click.ClickException(f"bad files: {len(found.faults):,}.")


@click.command()
@click.option("--remove", "--yes", is_flag=True, help="Remove them, once no build is running.")
@click.option("--forget", multiple=True, metavar="HOME", help="Stop keeping versions for a home that no longer exists.")
@home_option
@json_option
def gc(remove: bool, forget: tuple[str, ...], home: "Home", as_json: bool) -> None:
    """Show, or remove, the versions that nothing needs and the files that only they use."""
    from scan2part_core.upkeep.gc import collect, find_garbage

    with showing_progress() as progress:
        garbage = collect(home, progress, forget) if remove else find_garbage(home, forget)
    size = sum(garbage.artifacts.values())
    if as_json:
        return echo_json(asdict(garbage) | {"bytes": size, "removed": remove})
    for version, reasons in garbage.kept.items():
        click.echo(f"keep    {version}  {', '.join(reasons)}")
    for version in garbage.versions:
        click.echo(f"remove  {version}")
    if not garbage.versions and not garbage.artifacts:
        return click.echo("There is nothing to remove.")
    kinds = Counter(name.partition("/")[0] for name in garbage.artifacts)
    amount = ", ".join(f"{kind}: {count:,}" for kind, count in {"versions": len(garbage.versions), **kinds}.items())
    amount = f"{size / 1e6:,.1f} MB ({amount})"
    return click.echo(f"Removed {amount}." if remove else f"Nothing is removed yet. --remove frees {amount}.")


@click.command()
@click.argument("version")
@click.argument("folder", type=TypedPath(file_okay=False, path_type=Path), metavar="DIR")
@home_option
@json_option
def pack(version: str, folder: Path, home: "Home", as_json: bool) -> None:
    """Copy one version, with its card, into a new home that needs no sources."""
    from scan2part_core.dataset.version import open_dataset
    from scan2part_core.upkeep.pack import pack

    with showing_progress() as progress:
        packed = pack(open_dataset(home, version), folder, progress)
    if as_json:
        return echo_json(asdict(packed))
    return click.echo(f"Packed version {packed.version} ({packed.bytes / 1e6:,.1f} MB) into {packed.path}")
