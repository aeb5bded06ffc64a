"""Fetches what a build lacks, once the user has accepted a source's terms and given a credential of their own."""

import os

from scan2part_core.base.errors import InputError, InputErrors
from scan2part_core.config.settings import SOURCES, DownloadSettings
from scan2part_core.io.fetched import Fetched
from scan2part_core.sources.access import ACCESS, EXTRAS, how_to_get
from scan2part_core.stages.sources import Sources

__all__ = ["NEEDS", "Fetched", "download", "download_extra", "fetch_for_build", "refusal"]

NEEDS = {"scan2cad": (), "scannet": ("scan2cad",), "partnet": ("scan2cad",), "shapenet": ("scan2cad", "partnet")}
"""The sources that tell which files of each are wanted. Each comes after those that it needs."""


def refusal(sources: Sources, source: str, settings: DownloadSettings) -> InputError | None:
    """Why this source may not be downloaded, if it may not."""
    access = ACCESS[source]
    lacks = ["its terms are not accepted"] * (source not in settings.accepted_terms)
    lacks += [f"{access.variable} is not set"] * (not _credential(source))
    cause = f"{access.title} cannot be downloaded: {' and '.join(lacks)}"
    return how_to_get(source, sources.home.source_folder(sources.settings, source), cause) if lacks else None


def download(sources: Sources, source: str, settings: DownloadSettings) -> Fetched:
    """Fetch the files of one source that the chosen scans need and that are not there."""
    if faults := [*filter(None, [refusal(sources, source, settings)]), *sources.absent(NEEDS[source])]:
        raise InputErrors(faults)
    from scan2part_core.download.plans import PLANS  # a build that downloads nothing loads no HTTP client
    from scan2part_core.io.transfer import Transfer

    with Transfer(source, sources.folders[source], settings.connections, sources.cache.progress) as transfer:
        PLANS[source](sources, transfer, _credential(source))
    if transfer.locked:
        sources.forget(source, transfer.fetched.faults)
    return transfer.fetched


def download_extra(sources: Sources, name: str, settings: DownloadSettings) -> Fetched:
    """Fetch what is not there of one of `EXTRAS`."""
    source = EXTRAS[name]
    if fault := refusal(sources, source, settings):
        raise fault
    from scan2part_core.download.extras import PLANS
    from scan2part_core.io.transfer import Transfer

    folder = sources.home.source_folder(sources.settings, source)
    with Transfer(source, folder, settings.connections, sources.cache.progress) as transfer:
        PLANS[name](sources, transfer, _credential(source))
    return transfer.fetched


def fetch_for_build(sources: Sources, source: str, settings: DownloadSettings, *, attended: bool) -> Fetched:
    """Download if a person started the build and has allowed it. First name every source that is out of reach."""
    allowed = [name for name in SOURCES if attended and not refusal(sources, name, settings)]
    if absent := sources.absent(name for name in SOURCES if name not in allowed):
        raise InputErrors(absent)
    return download(sources, source, settings) if source in allowed else Fetched()


def _credential(source: str) -> str:
    return os.environ.get(ACCESS[source].variable, "").strip()
