"""Fetches what a build lacks, once the user has accepted a source's terms and given a credential of their own."""

import os
from pkgutil import resolve_name

from scan2part_core.base.errors import InputError, InputErrors
from scan2part_core.io.fetched import Fetched
from scan2part_core.sources.access import ACCESS, DOWNLOADS, how_to_get
from scan2part_core.sources.base import Sources


def refusal(sources: Sources, source: str) -> InputError | None:
    """Why this source may not be downloaded, if it may not."""
    access, lacks = ACCESS[source], []
    if source not in sources.settings.download.accepted_terms:
        lacks.append("its terms are not accepted")
    if not _credential(source):
        lacks.append(f"{access.variable} is not set")
    cause = f"{access.title} cannot be downloaded: {' and '.join(lacks)}"
    return how_to_get(source, sources.folder(source), cause) if lacks else None


def download(sources: Sources, name: str) -> Fetched:
    """Fetch the files of one of `DOWNLOADS` that are needed and not there."""
    source, function = DOWNLOADS[name]
    needs = sources.all[name].needs(sources.kinds) if name in sources.all else []
    faults = [how_to_get(other.name, other.folder) for other in sources if other.name in needs and other.absent]
    if faults := [*filter(None, [refusal(sources, source)]), *faults]:
        raise InputErrors(faults)
    from scan2part_core.io.transfer import Transfer  # a build that downloads nothing loads no HTTP client

    connections = sources.settings.download.connections
    with Transfer(source, sources.folder(source), connections, sources.cache.progress) as transfer:
        resolve_name(f"{__package__}.{source}.download:{function}")(sources, transfer, _credential(source))
    if transfer.locked and name in sources.all:
        sources.forget(name, transfer.fetched.faults)
    return transfer.fetched


def fetch_for_build(sources: Sources, name: str, *, attended: bool) -> Fetched:
    """Download if a person started the build and has allowed it. First name every source that is out of reach."""
    allowed = [
        source.name for source in sources if attended and source.name in ACCESS and not refusal(sources, source.name)
    ]
    if absent := [source for source in sources if source.absent and source.name not in allowed]:
        raise InputErrors(how_to_get(source.name, source.folder) for source in absent)
    return download(sources, name) if name in allowed else Fetched()


def _credential(source: str) -> str:
    return os.environ.get(ACCESS[source].variable, "").strip()
