"""`download`."""

from typing import TYPE_CHECKING

import click

from scan2part_core.base.errors import InputErrors
from scan2part_core.sources.access import DOWNLOADS
from scan2part_pipelines.cli.common import echo_json, echo_table, home_option, json_option, showing_progress

if TYPE_CHECKING:
    from scan2part_core.config.home import Home


@click.command()
@click.argument("names", metavar="SOURCE...", nargs=-1, required=True, type=click.Choice(list(DOWNLOADS), False))
@click.option("--accept-terms", is_flag=True, help="Record in the settings that you accept these sources' terms.")
@click.option(
    "--library",
    type=click.IntRange(0),
    metavar="N",
    help="Fetch N of PartNet's shapes for each category that retrieval needs; 0 for all. The settings remember it.",
)
@home_option
@json_option
def download(names: tuple[str, ...], accept_terms: bool, library: int | None, home: "Home", as_json: bool) -> None:
    """Fetch the files that the chosen scans need.

    SOURCE is scan2cad, scannet, partnet or shapenet. Each needs your own credential in the environment: SCAN2CAD_URL,
    SCANNET_URL, or HF_TOKEN for the last two.

    Experiments on points need scannet-instances, partnet-instances or s3dis, whose link goes in S3DIS_URL.
    """
    from scan2part_core.sources import download as downloads
    from scan2part_core.sources.base import FileSource
    from scan2part_core.sources.registry import open_sources

    home.create()
    chosen = {name: source for name, (source, _) in DOWNLOADS.items() if name in names}
    terms = list(dict.fromkeys(chosen.values()))
    if accept_terms:
        home.update("download", accepted_terms=sorted({*home.settings().download.accepted_terms, *terms}))
    if library is not None:
        home.update("placement", library_size=library)
    with showing_progress() as progress:
        sources = open_sources(home, home.settings(), progress)
        if refusals := [fault for name in terms if (fault := downloads.refusal(sources, name))]:
            raise InputErrors(refusals)
        fetched = {name: downloads.download(sources, name) for name in chosen}
    faults = [fault for result in fetched.values() for fault in result.faults.values()]
    faults += [
        fault for source in sources.each(FileSource) if source.name in chosen for fault in source.missing_files()
    ]
    rows = {
        name: {"files": result.files, "bytes": result.bytes, "folder": sources.folder(chosen[name])}
        for name, result in fetched.items()
    }
    if as_json:
        echo_json(rows)
    else:
        echo_table([("", "new files", "bytes", "folder"), *((name, *row.values()) for name, row in rows.items())])
    if faults:
        raise InputErrors(faults)
