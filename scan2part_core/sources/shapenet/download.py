"""Downloading the placed models, by ranges, from each synset's zip."""

from functools import partial
from pathlib import Path

from scan2part_core.io.archive import Archive, Member
from scan2part_core.io.transfer import Transfer
from scan2part_core.sources.base import Sources
from scan2part_core.sources.hosts import fetch_folders, repository
from scan2part_core.sources.shapenet import models
from scan2part_core.sources.shapenet.source import ShapeNet


def fetch_models(sources: Sources, transfer: Transfer, token: str) -> None:
    host, by_synset = repository("shapenet", "ShapeNet/ShapeNetCore", token, transfer), dict[str, list[str]]()
    shapenet = sources.get(ShapeNet)
    for model in shapenet.found.missing:
        by_synset.setdefault(shapenet.synsets[model], []).append(f"{shapenet.synsets[model]}/{model}")

    def listed(synset: str) -> dict[str, dict[str, Member]]:
        archive = Archive.open(f"{synset}.zip", host.find, sources.cache)
        return archive.members(models.MEMBERS, by_synset[synset], sources.cache)

    zips = {transfer.folder / f"{synset}.zip": synset for synset in by_synset}
    listings = transfer.each("Listing shapenet", {path: partial(listed, synset) for path, synset in zips.items()})
    folders, members = dict[str, Path](), dict[str, dict[str, Member]]()
    for path, synset in zips.items():
        if path in listings:
            members |= listings[path]
            folders |= {owner: transfer.folder / owner for owner in by_synset[synset]}
        else:  # the zip's fault is that of each of its models
            for owner in by_synset[synset]:
                transfer.fail(transfer.folder / owner / models.MESH, transfer.fetched.faults[str(path)])
    fetch_folders(transfer, host, folders, members, models.MESH)
