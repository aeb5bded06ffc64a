"""`download`."""

from typing import TYPE_CHECKING

import click

from scan2part_core.base.errors import InputErrors
from scan2part_core.sources.access import ACCESS, EXTRAS
from scan2part_pipelines.cli.common import echo_json, echo_table, home_option, json_option, showing_progress

if TYPE_CHECKING:
    from scan2part_core.config.home import Home


@click.command()
@click.argument("names", metavar="SOURCE...", nargs=-1, required=True, type=click.Choice(list(ACCESS | EXTRAS), False))
@click.option("--accept-terms", is_flag=True, help="Record in the settings that you accept these sources' terms.")
@home_option
@json_option
def download(names: tuple[str, ...], accept_terms: bool, home: "Home", as_json: bool) -> None:
    """Fetch the files that the chosen scans need.

    SOURCE is scan2cad, scannet, partnet or shapenet. Each needs your own credential in the environment: SCAN2CAD_URL,
    SCANNET_URL, or HF_TOKEN for the last two.

    Experiments on points need scannet-instances, partnet-instances or s3dis, whose link goes in S3DIS_URL.
    """
    from scan2part_core import download as downloads
    from scan2part_core.io.cache import SourceCache
    from scan2part_core.stages.sources import Sources

    home.create()
    chosen = [name for name in downloads.NEEDS if name in names]
    extras = [name for name in EXTRAS if name in names]
    terms = list(dict.fromkeys(EXTRAS.get(name, name) for name in chosen + extras))
    if accept_terms:
        home.update("download", accepted_terms=sorted({*home.settings().download.accepted_terms, *terms}))
    settings = home.settings()
    with showing_progress() as progress:
        sources = Sources(home, settings.sources, SourceCache(home.cache, progress))
        if refusals := [fault for name in terms if (fault := downloads.refusal(sources, name, settings.download))]:
            raise InputErrors(refusals)
        fetched = {name: downloads.download(sources, name, settings.download) for name in chosen}
        fetched |= {name: downloads.download_extra(sources, name, settings.download) for name in extras}
    faults = [fault for tally in fetched.values() for fault in tally.faults.values()]
    faults += [fault for name in chosen if name != "scan2cad" for fault in sources.located(name).faults]
    rows = {
        name: {
            "files": tally.files,
            "bytes": tally.bytes,
            "folder": home.source_folder(settings.sources, EXTRAS.get(name, name)),
        }
        for name, tally in fetched.items()
    }
    if as_json:
        echo_json(rows)
    else:
        echo_table([("", "new files", "bytes", "folder"), *((name, *row.values()) for name, row in rows.items())])
    if faults:
        raise InputErrors(faults)
